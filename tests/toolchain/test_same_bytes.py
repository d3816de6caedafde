"""Our .pte is plain ExecuTorch's, byte for byte, whatever work is skipped or comes from the cache."""

import contextlib
import copy
import gc
from pathlib import Path

import plain_recipe
import pytest
import torch
import torch.nn.functional as F
from executorch.backends.arm import _passes as arm
from executorch.backends.arm.tosa.specification import TosaLoweringContext, TosaSpecification
from executorch.exir import passes, to_edge
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from support import Wired, image
from torch import nn

import delegation_lab as lab
from delegation_lab import Target, models
from delegation_lab.models.builtin import networks
from delegation_lab.toolchain import internals, shortcuts, versions

U55, U65, U85 = Target("ethos-u55-128"), Target("ethos-u65-512"), Target()


def sort(x):
    return x.sort().values


def plain(network, inputs, target, fp32=False):
    chip = plain_recipe.compile_spec(target.npu, target.system_config, target.memory_mode)
    return plain_recipe.to_pte(copy.deepcopy(network).eval(), inputs, None if fp32 else [inputs], chip)


def ours(network, inputs, target, **options):
    return Path(lab.build(models.custom(network, inputs), target, **options).pte_path).read_bytes()


def shape(module):
    return [(str(node.target), len(node.all_input_nodes)) for node in module.graph.nodes]


@pytest.fixture
def passes_seen(monkeypatch):
    """The names of the passes that changed a graph, and of those that were skipped."""
    changed, skipped, real = set(), set(), shortcuts._run_unless_idle

    def watched(graph_pass, module):
        before, result = shape(module), real(graph_pass, module)
        if result.graph_module is module:
            skipped.add(type(graph_pass).__name__)
        elif shape(result.graph_module) != before:
            changed.add(type(graph_pass).__name__)
        return result

    monkeypatch.setattr(shortcuts, "_run_unless_idle", watched)
    return changed, skipped


NEEDED_BY = {
    "DecomposeGroupedConvPass": lambda: (nn.Conv2d(4, 8, 1, groups=2), (torch.randn(1, 4, 4, 4),)),
    "MemoryFormatOpsPass": lambda: wiring(lambda m, x: sort(m.a(x)).contiguous(memory_format=torch.channels_last)),
    "RemoveMixedTypeOperators": lambda: wiring(lambda m, x: m.a(x * (x > 0))),
    "RemoveNoopPass": lambda: wiring(lambda m, x: m.b(torch.cat([m.a(x)]).clone())),
    "RewriteHighRankSingletonPermutePass": lambda: wiring(
        lambda m, x: m.a(x).view(1, 2, 4, 8, 8).permute(0, 3, 1, 4, 2)
    ),
    "ScalarToTensorPass": lambda: wiring(lambda m, x: torch.fmod(sort(m.a(x)).long() + 2, 3)),
}


def wiring(function):
    return Wired(function), (image(),)


@pytest.mark.slow
@pytest.mark.parametrize("name", NEEDED_BY)
def test_a_model_that_needs_a_pass_gets_it(name, passes_seen):
    network, inputs = NEEDED_BY[name]()
    assert ours(network, inputs, U85, use_cache=False) == plain(network, inputs, U85)
    assert name in passes_seen[0]


def exported(function, dynamic=False):
    sizes = {"inputs": ({2: torch.export.Dim.AUTO},)} if dynamic else None
    return torch.export.export(Wired(function), (image(),), dynamic_shapes=sizes)


def edge(function, dynamic=False):
    return to_edge(exported(function, dynamic)).exported_program().graph_module


def pool_with_computed_padding():
    module = edge(lambda m, x: x.neg(), dynamic=True)
    (node,) = module.graph.find_nodes(op="call_function", target=ops.edge.aten.neg.default)
    with module.graph.inserting_before(node):
        size = module.graph.call_function(torch.ops.aten.sym_size.int, (node.args[0], 0))
    node.target = ops.backend.tosa.MAX_POOL2D.default
    node.args = (node.args[0], [2, 2], [1, 1], [size, 0, 0, 0])
    return module


# No model that the course accepts reaches these with work to do: they are for dynamic shapes, for
# floating-point regions, or for what an earlier pass has dealt with. So each gets a graph directly.
NEEDED_BY_A_GRAPH = {
    passes.ReplaceBrokenOpsWithFunctionalOpsPass: lambda: exported(lambda m, x: x.view(-1)).graph_module,
    passes.SymToTensorPass: lambda: exported(lambda m, x: x.long() * x.shape[2], dynamic=True).graph_module,
    arm.InsertDataLayoutCastsPass: lambda: edge(lambda m, x: x.permute(0, 1, 3, 2)),
    arm.SymbolicToTosaShapesPass: lambda: edge(lambda m, x: x.view(x.shape[2], -1), dynamic=True),
    arm.InsertDynamicPaddingPass: pool_with_computed_padding,
}


@pytest.mark.parametrize("kind", NEEDED_BY_A_GRAPH, ids=lambda kind: kind.__name__)
def test_a_graph_that_needs_a_pass_gets_it(kind):
    results = []
    spec = "TOSA-1.0+INT" if kind is arm.InsertDataLayoutCastsPass else "TOSA-1.1+FP+INT+shape"
    for context in (contextlib.nullcontext, shortcuts.taken):
        module = NEEDED_BY_A_GRAPH[kind]()
        shapes = next(iter(module.graph.nodes)).meta["val"].fake_mode.shape_env
        with TosaLoweringContext(TosaSpecification.create_from_string(spec), shapes), context():
            copy = ExportPass()(module).graph_module
            results.append(shape(kind()(copy).graph_module))
    assert results[0] == results[1] != shape(copy)


@pytest.mark.slow
def test_every_pass_that_can_be_skipped_is_tested_and_is_really_skipped(passes_seen):
    assert {*NEEDED_BY, *(kind.__name__ for kind in NEEDED_BY_A_GRAPH)} == shortcuts.OFTEN_IDLE
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.LocalResponseNorm(5), nn.Conv2d(8, 8, 3, groups=8))
    inputs = (image(),)
    assert ours(network, inputs, U85, use_cache=False) == plain(network, inputs, U85)
    assert passes_seen[1] == shortcuts.OFTEN_IDLE


VARIED = {
    "softmax": lambda: (networks.small("nn.Softmax(dim=1)", "middle"), (image(),)),
    "attention": lambda: wiring(lambda m, x: F.layer_norm((y := m.a(x)) @ y.mT, [8])),
    "batch norm": lambda: (nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU6(True), nn.Mish()), (image(),)),
    "containers": lambda: (
        Wired(lambda m, x, k: [m.a(x["a"]) * k, {"b": sort(x["b"])}]),
        ({"a": image(), "b": image()}, 2.0),
    ),
    "control flow": lambda: wiring(lambda m, x: torch.cond(x.sum() > 0, torch.relu, torch.neg, (m.a(x),))),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("softmax", U55),
        ("batch norm", U65),
        ("containers", U55),
        *(pytest.param(name, U85, marks=pytest.mark.thorough) for name in ("softmax", "attention", "control flow")),
        pytest.param("softmax", U65, marks=pytest.mark.thorough),
    ],
    ids=lambda value: getattr(value, "family", value),
)
def test_on_every_family_and_from_a_cached_converted_graph(name, target, empty_cache):
    network, inputs = VARIED[name]()
    model, expected, stages = models.custom(network, inputs), plain(network, inputs, target), []
    first = lab.build(model, target)
    assert Path(first.pte_path).read_bytes() == expected
    (empty_cache / "entries" / first.provenance.key / "manifest.json").unlink()
    second = lab.build(model, target, progress=stages.append)
    assert Path(second.pte_path).read_bytes() == expected
    assert second == first
    assert any("Lowering" in stage for stage in stages)
    assert not any("Calibrating" in stage for stage in stages)


@pytest.mark.slow
def test_fp32():
    network, inputs = wiring(lambda m, x: F.avg_pool2d(m.a(x).contiguous(memory_format=torch.channels_last), 4))
    assert ours(network, inputs, U55, fp32=True, use_cache=False) == plain(network, inputs, U55, fp32=True)


def stock():
    base = internals.ExportPassBase
    copier = vars(torch.fx.traceback.NodeSource).get("__deepcopy__")
    return torch.fx.GraphModule.recompile, base.call, base.ExportTracer.create_arg, copier, gc.get_threshold()


def test_shortcuts_end_with_the_build_even_a_failed_one():
    gc.unfreeze()
    before = stock()
    with pytest.raises(KeyboardInterrupt), shortcuts.taken():
        assert all(now != then for now, then in zip(stock(), before, strict=True))
        module = torch.fx.symbolic_trace(nn.Sequential(nn.ReLU()))
        raise KeyboardInterrupt
    assert stock() == before
    assert not gc.get_freeze_count()
    gc.collect()
    gc.freeze()  # as conftest.py left it
    assert "def forward" in module.code
    assert module(torch.tensor(-1.0)) == 0


@pytest.mark.parametrize("tool", versions.TESTED_ON)
def test_other_versions_take_no_shortcut(tool, monkeypatch):
    before = stock()
    monkeypatch.setitem(versions.TESTED_ON, tool, ("0.0",))
    with shortcuts.taken():
        assert stock() == before


def test_a_graph_that_was_edited_since_its_last_copy_is_copied_again():
    with shortcuts.taken():
        copy = ExportPass()(exported(lambda m, x: x * x).graph_module).graph_module
        assert passes.SymToTensorPass()(copy).graph_module is copy
        (node,) = copy.graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor)
        node.args = (node.args[0], node.args[0])
        assert passes.SymToTensorPass()(copy).graph_module is not copy


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_histogram_is_pytorchs_own(seed):
    torch.manual_seed(seed)
    for _ in range(50):
        x = (torch.randn(2, 7, 30, 30) + torch.randn(1)) * 10 ** float(4 * torch.randn(1))
        x = (x, x.relu(), x.round(), x.permute(0, 2, 3, 1)[..., ::2])[seed]
        ends = {"min": x.min() - x.std() * torch.randn(()).relu(), "max": x.max() + x.std() * torch.randn(()).relu()}
        assert torch.equal(shortcuts.histogram(x, 2048, **ends), torch.histc(x, 2048, **ends))


def test_weights_are_observed_once_and_again_after_a_change(monkeypatch):
    observed, real = [], shortcuts._STOCK_OBSERVE
    monkeypatch.setattr(shortcuts, "_STOCK_OBSERVE", lambda *call: observed.append(call) or real(*call))
    observer, weights = shortcuts.PerChannelMinMaxObserver(), nn.Parameter(torch.tensor([[1.0, 2.0]]))
    with shortcuts.taken(), torch.no_grad():
        for _ in range(3):
            assert observer(weights) is weights
        assert len(observed) == 1
        observer(weights.mul_(2))
        assert observer.max_val.tolist() == [4]
        observer(nn.Parameter(torch.tensor([[1.0, 5.0]])))
        assert observer.max_val.tolist() == [5]
