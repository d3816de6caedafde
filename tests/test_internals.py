"""One test for each private ExecuTorch name in toolchain/internals.py, so that an upgrade fails by name."""

import inspect

import torch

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
    internals.forget_quantized_graphs()
    assert internals._assert_and_get_unique_device.cache_info().currsize == 0


def test_FakeTensorMode_and_is_same_node_cache_clear():
    internals.forget_delegates()
    assert internals.FakeTensorMode.cache_info().size == internals.is_same_node.cache_info().currsize == 0


def test_EdgeOpOverload__op():
    from executorch.exir.dialects._ops import ops

    assert internals.aten_operator(ops.edge.aten.add.Tensor) is torch.ops.aten.add.Tensor
