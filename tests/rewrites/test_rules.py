"""Each rule is exact over its arguments or declines, and what it writes really delegates."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.results.findings import code_listing
from delegation_lab.models.builtin.layers import Function
from delegation_lab.rewrites import applying, matching, proving
from delegation_lab.rewrites.rule import form
from delegation_lab.workflows.repair.repaired_model import RepairedModel

U55 = "ethos-u55-128"


def tensor(r, rank=4, low=2, high=9):
    return torch.randn(r.choice([1, 2]), r.randint(2, 6), *(r.randint(low, high) for _ in range(rank - 2)))


def either(r):
    return r.random() < 0.5


def some(r, axes, low, high):
    return r.randint(low, high) if either(r) else tuple(r.randint(low, high) for _ in range(axes))


def trained(layer):
    for value in layer.state_dict().values():
        if value.is_floating_point():
            value.uniform_(0.3, 2)
    return layer


def lrn(r):
    return nn.LocalResponseNorm(r.randint(1, 8), r.choice([1e-4, 0.3]), r.uniform(0.3, 1.5), r.uniform(0.5, 2)), tensor(
        r, r.choice([4, 4, 5])
    )


def instance_norm(r):
    x = tensor(r, r.randint(3, 5), 3)
    kind = (nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)[x.ndim - 3]
    return trained(kind(x.shape[1], r.choice([1e-5, 0.1]), affine=either(r), track_running_stats=r.random() < 0.3)), x


def roll(r):
    x, axes = tensor(r), r.sample(range(-4, 4), r.randint(0, 3))
    shifts = [r.randint(-12, 12) for _ in axes or [0]]
    return Function(lambda x: torch.roll(x, shifts, axes)), x


def reduction(r, function, **choices):
    options = {name: r.choice(values) for name, values in choices.items()}
    return Function(lambda x: function(x, **options)), tensor(r, low=3)


def long_stride_pool(r):
    axes = r.choice([1, 2, 2])
    stride = r.randint(4, 9) if either(r) else (r.randint(4, 9), r.randint(1, 9))[:axes]
    kernel = stride if either(r) else some(r, axes, 2, 9)
    padding = r.randint(0, 1) * (1 not in (kernel if isinstance(kernel, tuple) else ()))
    kind = getattr(nn, f"{r.choice(['Avg', 'Max'])}Pool{axes}d")
    return kind(kernel, stride, padding), tensor(r, axes + 2, 9, 30)


def pool_of_one_row(r):
    window = r.randint(2, 5), r.randint(1, 3), r.randint(0, 1)
    pools = (
        nn.AvgPool1d(*window, ceil_mode=either(r), count_include_pad=either(r)),
        nn.MaxPool1d(*window, dilation=r.randint(1, 2), ceil_mode=either(r)),
        nn.AdaptiveAvgPool1d(r.randint(1, 5)),
    )
    return r.choice(pools), tensor(r, 3, 12, 30)


def adaptive_max_pool(r):
    axes = r.choice([1, 2, 2])
    x = tensor(r, axes + 2, 4, 20) if either(r) else torch.randn(1, 2, *[24] * axes)
    return getattr(nn, f"AdaptiveMaxPool{axes}d")(some(r, axes, 1, 6)), x


def padded_convolution(r):
    axes, groups = r.choice([1, 2]), r.choice([1, 2])
    kind = getattr(nn, f"Conv{axes}d")
    layer = kind(4, 6, some(r, axes, 1, 7), some(r, axes, 4, 6), some(r, axes, 1, 3), groups=groups, bias=either(r))
    return layer, torch.randn(1, 4, *(r.randint(8, 20) for _ in range(axes)))


def transposed_convolution(r):
    stride, x = r.choice([3, 4, 5, (3, 2), (2, 4)]), tensor(r, low=3, high=6)
    kernel, padding = (stride, 0) if r.random() < 0.3 else (some(r, 2, 2, 9), some(r, 2, 0, 2))
    return nn.ConvTranspose2d(x.shape[1], 3, kernel, stride, padding, r.randint(0, 1), bias=either(r)), x


def nearest_upsampling(r):
    x, mode = tensor(r, r.choice([3, 4, 4])), r.choice(["nearest", "nearest-exact"])
    factors = tuple(r.randint(1, 7) for _ in x.shape[2:])
    size = tuple(n * factor for n, factor in zip(x.shape[2:], factors, strict=True))
    return nn.Upsample(size, mode=mode) if either(r) else nn.Upsample(scale_factor=factors, mode=mode), x


def gru_cell(r):
    inputs, size, batch = r.randint(1, 9), r.randint(1, 9), r.choice([(), (1,), (3,)])
    return nn.GRUCell(inputs, size, either(r)), torch.randn(*batch, inputs), *[torch.randn(*batch, size)] * either(r)


def max_with_indices(r):
    name, axis, keep, part = r.choice(["max", "min"]), r.randint(-4, 3), either(r), r.choice([0, 1, slice(None)])
    return Function(lambda x: tuple(getattr(x.relu(), name)(axis, keep))[part]), tensor(r)


def split(r):
    axis, size = r.choice([2, 3, -1]), r.randint(1, 4)
    ways = (lambda x: x.split(size, axis), lambda x: x.chunk(size, axis), lambda x: x.unbind(axis))
    return Function(r.choice([*ways, lambda x: x.split([size, x.shape[axis] - size], axis)])), tensor(r, low=5)


def lost_output(r):
    between = r.choice([torch.clone, torch.Tensor.contiguous, lambda y: y])
    return Function(lambda x: (between(y := x.tanh()), y.sigmoid())), tensor(r, r.randint(2, 5))


def table_input(r):
    activation = r.choice([nn.Sigmoid(), nn.Tanh(), nn.GELU(), nn.SiLU(either(r)), nn.LeakyReLU(0.1, either(r))])
    return activation, tensor(r, r.randint(2, 5))


def joined_clamp(r):
    clamp = r.choice([nn.ReLU(either(r)), nn.ReLU6(either(r)), lambda y: y.clamp(-1, 1), lambda y: y.clip(0, 1)])
    between = r.choice([torch.clone, lambda y: y])
    join = r.choice([lambda y, x: torch.cat([y, x], 1), lambda y, x: F.pad(y, (1, 1))])
    return Function(lambda x: join(between(clamp(2 * x)), x)), tensor(r, r.randint(2, 5))


class Holding(Function):
    def __init__(self, function, constant):
        super().__init__(lambda x: function(x, self.constant))
        self.register_buffer("constant", constant)


def constant_indices(r):
    x, axis = tensor(r), r.randint(1, 3)
    picked = [r.randrange(x.shape[axis]) for _ in range(r.randint(1, 9))]
    if either(r):
        return Holding(lambda x, order: x.index_select(axis - 4, order), torch.tensor(picked)), x
    return Function(lambda x: x[(*[slice(None)] * axis, [*picked, -1])]), x


def stft(r):
    size = r.randint(4, 33)
    width = r.randint(3, size)
    options = {"center": either(r), "normalized": either(r), "onesided": r.choice([None, True, False])}
    hop, has_window = r.choice([None, r.randint(1, size)]), either(r)

    def magnitudes(x, window):
        return torch.stft(x, size, hop, width, window if has_window else None, return_complex=True, **options).abs()

    return Holding(magnitudes, torch.hann_window(width)), torch.randn(r.randint(1, 2), r.randint(40, 90))


AXES = [1, -1, (2, 3), (1, 3)]
DRAWS = {
    draw.__name__.replace("_", "-"): draw
    for draw in (lrn, instance_norm, roll, long_stride_pool, adaptive_max_pool, padded_convolution)
    + (transposed_convolution, nearest_upsampling, gru_cell, max_with_indices, split, lost_output, table_input)
    + (joined_clamp, constant_indices, stft, pool_of_one_row)
} | {
    "mish": lambda r: (nn.Mish(either(r)), tensor(r, r.randint(2, 5))),
    "softplus": lambda r: (nn.Softplus(r.choice([1, 0.3, 2, 5.5]), r.choice([20, 40])), tensor(r)),
    "relu6": lambda r: reduction(r, lambda x, inplace: F.relu6(x * 3, inplace), inplace=[True, False]),
    "normalize": lambda r: reduction(r, F.normalize, p=[1, 2.0], dim=AXES, eps=[1e-12, 0.5]),
    "std": lambda r: reduction(r, torch.std, dim=[*AXES, None], correction=[0, 1, 2], keepdim=[True, False]),
}


def matched(layer, *inputs, rule):
    program = torch.export.export(layer.eval(), tuple(x.clone() for x in inputs), strict=False)
    graph = program.module(check_guards=False)
    return program, graph, {found: match for found, match in matching.matches(graph).items() if found.rule == rule}


def test_no_exact_rule_goes_untested():
    assert sorted(rule.name for rule in matching.RULES if rule.kind == "exact") == sorted(DRAWS)


@pytest.mark.parametrize("rule", DRAWS)
def test_a_rule_is_exact_over_its_arguments(rule):
    r = random.Random(rule)
    for number in range(16):
        layer, *inputs = DRAWS[rule](r)
        program, graph, found = matched(layer, *inputs, rule=rule)
        assert found, layer
        pairs = [(match, form) for candidate, match in found.items() for form in candidate.forms]
        assert max(proving.of_layers(graph, pairs, [tuple(inputs)])) <= proving.TOLERANCE, (layer, pairs[0][1].code)
        if number < 4:  # and in place, against the layer itself
            changed = applying.rewritten(program, {c.id: r.choice(c.forms).name for c in found}).module()
            results = (torch.utils._pytree.tree_leaves(m(*(5 * x for x in inputs))) for m in (changed, layer))
            torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


EDGES = {"zeros": torch.zeros_like, "ties": torch.sign, "very large": lambda x: x.clamp(-1, 1) * 1e15}


@pytest.mark.parametrize("rule", DRAWS)
def test_a_rule_is_exact_at_the_edges_and_at_any_batch_size(rule):
    r = random.Random(f"{rule} edges")
    for _ in range(6):
        layer, *inputs = DRAWS[rule](r)
        _, graph, found = matched(layer, *inputs, rule=rule)
        pairs = [(match, one) for candidate, match in found.items() for one in candidate.forms]
        samples = [tuple(map(edge, inputs)) for edge in EDGES.values()]
        assert max(proving.of_layers(graph, pairs, samples)) <= proving.TOLERANCE, (layer, pairs[0][1].code)
        larger = [torch.cat([x, x * 2, -x]) for x in inputs]
        if inputs[0].ndim > 1:
            _, _, again = matched(layer, *larger, rule=rule)
            assert [candidate.forms for candidate in again] == [candidate.forms for candidate in found]


@pytest.mark.parametrize(
    ("rule", "layer"),
    [
        ("softplus", nn.Softplus(threshold=2)),
        ("normalize", Function(lambda x: F.normalize(x, p=3))),
        ("long-stride-pool", nn.AvgPool2d(3)),
        ("long-stride-pool", nn.AvgPool2d(5, ceil_mode=True)),
        ("long-stride-pool", nn.AvgPool2d(4, padding=1, count_include_pad=False)),
        ("long-stride-pool", nn.AvgPool2d(4, divisor_override=3)),
        ("long-stride-pool", nn.MaxPool2d(4, dilation=2)),
        ("adaptive-max-pool", nn.AdaptiveMaxPool2d(2, return_indices=True)),
        ("padded-convolution", nn.Conv2d(4, 4, 3, 4, 1, dilation=2)),
        ("transposed-convolution", nn.ConvTranspose2d(4, 4, 3, 3, groups=2)),
        ("transposed-convolution", nn.ConvTranspose2d(4, 4, 3, 3, dilation=2)),
        ("nearest-upsampling", nn.Upsample(scale_factor=1.5)),
        ("nearest-upsampling", nn.Upsample(scale_factor=3.08)),
        ("max-with-indices", Function(lambda x: torch.max(x, -x) + x.max())),
        ("constant-indices", Function(lambda x: x[:, x[0, :, 0, 0].argsort()])),
        ("constant-indices", Function(lambda x: x[:, [0, 1], [1, 0]])),
        ("stft", Function(lambda x: torch.stft(x.flatten(1), 16, return_complex=True).angle())),
        ("lrn", Function(lambda x: x / (1 + x * x) ** 0.75)),
    ],
)
def test_a_rule_declines_where_it_would_not_be_exact(rule, layer):
    assert not matched(layer, torch.randn(1, 4, 12, 12), rule=rule)[2]


def test_the_proof_catches_wrong_forms_of_the_default_lrn():
    x = torch.rand(1, 16, 4, 4)
    _, graph, found = matched(nn.LocalResponseNorm(5), x, rule="lrn")
    ((candidate, match),) = found.items()
    right = candidate.forms[0]
    wrong = [form("Nothing", "return x"), form("NotANumber", "return x * torch.nan"), form("Other", "return x[0]")]
    wrong += [type(right)(right.name, right.code.replace(*edit)) for edit in (("2, 2)", "1, 3)"), ("0.75", "0.74"))]
    assert proving.error(x, F.local_response_norm(x, 5)) < proving.TOLERANCE  # the data alone would pass it
    first, *others = proving.of_layers(graph, [(match, one) for one in (right, *wrong)], [(x,)])
    assert first < 1e-6
    assert min(others) > 10 * proving.TOLERANCE


def test_the_proof_of_the_whole_model_catches_a_change_made_through_a_view():
    def through_a_view(x):
        F.relu6((y := x * 9)[:, :2], inplace=True)
        return y

    program, _, found = matched(Function(through_a_view), x := torch.randn(1, 4), rule="relu6")
    changed = applying.rewritten(program, {candidate.id: "ClampedReLU6" for candidate in found})
    assert proving.of_model(program, changed, [(x,)]) > proving.MODEL_TOLERANCE


def chain(*layers, size):
    mixed = [part for layer in layers for part in (layer, nn.Conv2d(4, 4, 1))]
    return nn.Sequential(nn.Conv2d(4, 4, 1), *mixed), (torch.randn(1, 4, size, size),)


BUILT = {
    "lrn instance-norm mish softplus": lambda: chain(
        nn.LocalResponseNorm(3, 0.5), trained(nn.InstanceNorm2d(4, affine=True)), nn.Mish(), nn.Softplus(2), size=6
    ),
    "relu6 roll normalize std": lambda: chain(
        *map(Function, (F.relu6, lambda x: x.roll(2, 3), F.normalize, lambda x: x.std(3, keepdim=True))),
        size=6,
    ),
    "padded-convolution transposed-convolution nearest-upsampling long-stride-pool adaptive-max-pool": lambda: chain(
        nn.Conv2d(4, 4, 5, 4, 2),
        nn.ConvTranspose2d(4, 4, 5, 3, 1),
        nn.Upsample(scale_factor=3),
        nn.AvgPool2d(6),
        nn.AdaptiveMaxPool2d(3),
        size=16,
    ),
    "long-stride-pool pool-of-one-row": lambda: (
        nn.Sequential(nn.Conv1d(2, 4, 3), nn.MaxPool1d(4), nn.Conv1d(4, 4, 3), nn.AdaptiveAvgPool1d(1)),
        (torch.randn(1, 2, 34),),
    ),
    "constant-indices": lambda: chain(Function(lambda x: x[:, [0, 2, 3, 1]]), size=6),
    "gru-cell": lambda: (nn.GRUCell(4, 8), (torch.randn(1, 4), torch.randn(1, 8).tanh())),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules", [pytest.param(rules, marks=[pytest.mark.thorough] if "lrn" in rules else []) for rules in BUILT]
)
def test_every_form_is_advised_runs_when_pasted_and_delegates(rules):
    """The rules for a build that fails, and for the two mismatches, are built in test_repair.py."""
    network, inputs = BUILT[rules]()
    model = models.custom(network.eval(), inputs, calibration=[inputs])
    advice = [item for item in lab.build(model, U55).advice if item.kind == "exact"]
    assert [item.rule for item in advice] == rules.split()

    scope = {"model": copy.deepcopy(network)}
    for item in advice:
        exec(code_listing([item]) + "\n" + item.use.partition("To use it: ")[2], scope)
    torch.testing.assert_close(scope["model"](*inputs), network(*inputs), rtol=1e-3, atol=1e-4)

    found = [c for c in matching.matches(model._recipe().export().module()) if c.rule in rules.split()]
    for which in range(max(len(candidate.forms) for candidate in found)):
        plan = {c.id: c.forms[min(which, len(c.forms) - 1)].name for c in found}
        run = lab.run(RepairedModel(model, plan), None, U55)
        assert (run.report.delegate_call_sites, run.report.cpu_ops, run.verdict) == (1, (), "pass"), plan
