"""One test for each private ExecuTorch name in toolchain/internals.py, so that an upgrade fails by name."""

import inspect

import torch
from support import Wired

from delegation_lab.models import sources
from delegation_lab.toolchain import internals


def test_EdgeCompileConfig__check_ir_validity():
    assert internals.edge_config()._check_ir_validity is False


def test_EthosUBackend__compile_tosa_flatbuffer():
    function = internals.EthosUBackend._compile_tosa_flatbuffer
    assert list(inspect.signature(function).parameters) == ["tosa_flatbuffer", "compile_spec"]
    assert "_compile_tosa_flatbuffer" in internals.EthosUBackend.preprocess.__code__.co_names


def test_arm_vela_vela_compile_and_its_vela():
    assert {"tosa_flatbuffer", "args", "intermediate_path"} <= set(
        inspect.signature(internals.arm_vela.vela_compile).parameters
    )
    assert callable(internals.arm_vela.vela.main)


def test_partitioner_WhyNoPartitionReporter():
    assert "WhyNoPartitionReporter" in internals.partitioner.TOSAPartitioner.partition.__code__.co_names
    node = torch.fx.Graph().placeholder("x")
    with internals.recording_reasons():
        internals.partitioner.WhyNoPartitionReporter().report_reject(node, "because")
    assert node.meta[internals.REASON] == "because"


def test_torchao__assert_and_get_unique_device():
    internals._assert_and_get_unique_device(torch.nn.Linear(1, 1))
    assert internals._assert_and_get_unique_device.cache_info().currsize > 0
    internals.forget_quantized_graphs()
    assert internals._assert_and_get_unique_device.cache_info().currsize == 0


def test_FakeTensorMode_and_is_same_node_cache_clear():
    def sizes():
        return internals.FakeTensorMode.cache_info().size, internals.is_same_node.cache_info().currsize

    with internals.FakeTensorMode():
        torch.ones(2) + torch.ones(2)
    node = torch.fx.Graph().placeholder("x")
    internals.is_same_node(node, node)
    assert all(sizes())
    internals.forget_delegates()
    assert sizes() == (0, 0)


def test_ArmCompileSpec__get_pass_pipeline_config():
    spec = internals.EthosUCompileSpec("ethos-u55-128")
    assert "transform_pipeline_config" not in [item.key for item in spec._to_list()]
    internals.settle_pass_pipeline(spec)
    assert "transform_pipeline_config" in [item.key for item in spec._to_list()]


def test__ExportPassBase__fx():
    assert internals.emitted_by(internals.ExportPassBase(), "op", (), {}, "meta") == ("op", (), {}, "meta")


def test_GraphModule__code_and_Graph__codegen():
    module = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.ReLU()))
    assert internals.has_plain_code(module)
    assert all(hasattr(module, name) for name in internals.GENERATED)
    nested = torch.export.export(module, (torch.ones(1),)).module()
    recorded, nested._in_spec = nested._in_spec, None
    internals.record_nesting(nested)
    assert nested._in_spec == recorded


def test_serialize_canonicalize():
    assert "\n        canonicalize(" in inspect.getsource(internals.serialize.ExportedProgramSerializer.serialize)


def test_OpOverload__schema():
    assert internals.schema_of(torch.ops.aten.add.Tensor).name == "aten::add"
    assert internals.schema_of(len) is None


def test_EdgeOpOverload__op():
    from executorch.exir.dialects._ops import ops

    assert internals.aten_operator(ops.edge.aten.add.Tensor) is torch.ops.aten.add.Tensor


def test_TracerBase__filter_traceback_frames():
    def helper(x):
        return x.sin()

    with sources.tracing_own_lines():
        graph = torch.export.export(Wired(lambda m, x: helper(x)), (torch.ones(1),)).graph
    (node,) = graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)
    assert sources.of_node(node).line == f"test_internals.py line {helper.__code__.co_firstlineno + 1}"


def test_ArmPassManager_transform_to_backend_pipeline():
    assert "graph_module" in inspect.signature(internals.ArmPassManager.transform_to_backend_pipeline).parameters


def test_export_utils__materialize_cpp_cia_ops():
    with internals.listing_operators_once():
        internals.export_utils._collect_all_valid_cia_ops()
        calls = internals.export_utils._materialize_cpp_cia_ops.cache_info()
    assert calls.misses == 1
    assert calls.hits > 0


def test_Tensor__version():
    tensor = torch.ones(1)
    before = internals.edits_of(tensor)
    assert internals.edits_of(tensor.add_(1)) > before


def test_ExportInterpreter_run_node():
    """The shortcut for it has these steps and no others."""
    code = internals.ExportPassBase.ExportInterpreter.run_node.__code__
    assert set(code.co_names) == {"node", "format_node", "callback", "node_debug_str", "super", "run_node"}
