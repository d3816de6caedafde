"""Registers that the NPU ignores in some operations. Vela leaves other values in them when it compiles TFLite."""

import numpy as np
import pytest

from delegation_lab.ethos_u.decoding import Decoded
from delegation_lab.ethos_u.execution import Npu
from delegation_lab.ethos_u.operations import CONSTANTS, SCRATCH, Span
from delegation_lab.ethos_u.stream import Chip, Command
from delegation_lab.ethos_u.u55 import U55
from delegation_lab.ethos_u.u85 import U85

U55_AND_U65 = [Chip("u55", 128, 1), Chip("u65", 256, 1)]
VALUES = [-40, -2, 6, 100]
OUTPUT_AT = 64
MAX_POOL, SUM_POOL = ("OP_POOL", {"pooling_mode": 0}), ("OP_POOL", {"pooling_mode": 1})
MULTIPLY = "OP_ELEMENTWISE", {"elementwise_mode": 0}


def one_pixel(chip, given, taken, per_channel=False):
    """Registers for an operation on one pixel of four channels. Both of its inputs are the same values."""
    registers = (U85 if chip.family == "u85" else U55)(chip)
    for name, dtype in (("IFM", given), ("IFM2", given), ("OFM", taken)):
        precision = {"activation_type": 1, "activation_precision": np.dtype(dtype).itemsize // 2}
        registers.set(f"{name}_PRECISION", precision | {"scale_mode": int(name == "OFM" and not per_channel)})
        registers.set(f"{name}_REGION", {"value": SCRATCH})
    numbers = {"OFM_DEPTH_M1": 3, "OFM_BASE0": OUTPUT_AT, "ACTIVATION_MIN": 0x8000, "ACTIVATION_MAX": 0x7FFF}
    for name, value in numbers.items():
        registers.set(name, {"value": value})
    registers.set("OFM_SCALE", {"scale": 1})
    return registers


def result(registers, command, constants=b""):
    operation = registers.operation(Command(0, 0, *command))
    given, taken = np.array(VALUES, registers.dtype("IFM")), registers.dtype("OFM")
    spans = [Span(SCRATCH, 0, given.nbytes)], [Span(SCRATCH, OUTPUT_AT, len(VALUES) * taken.itemsize)]
    npu = Npu(Decoded("region 1", registers.chip, (operation,), 4), constants, 128, *spans)
    return np.frombuffer(npu.run([given.tobytes()])[0], taken).tolist()


@pytest.mark.parametrize("chip", U55_AND_U65, ids=str)
@pytest.mark.parametrize(("pool", "expected"), [(MAX_POOL, VALUES), (SUM_POOL, [-20, -1, 3, 50])])
def test_a_max_pool_ignores_the_scales_that_an_earlier_layer_left(chip, pool, expected):
    halving = bytes(5) + (1).to_bytes(4, "little") + bytes([1])  # no bias, times 1, and a shift of 1
    registers = one_pixel(chip, "int8", "int8", per_channel=True)
    registers.set("SCALE_REGION", {"value": CONSTANTS})
    registers.set("SCALE_LENGTH", {"value": 40})
    assert result(registers, pool, 4 * halving) == expected


@pytest.mark.parametrize("chip", U55_AND_U65, ids=str)
@pytest.mark.parametrize(("taken", "added"), [("int16", 7), ("int32", 0)])
def test_a_32_bit_result_gets_no_zero_point(chip, taken, added):
    registers = one_pixel(chip, "int8", taken)
    registers.set("OFM_ZERO_POINT", {"value": 7})
    assert result(registers, MULTIPLY) == [value * value + added for value in VALUES]


@pytest.mark.parametrize("chip", U55_AND_U65, ids=str)
def test_a_32_bit_result_keeps_its_zero_point_on_the_way_to_a_table(chip):
    registers = one_pixel(chip, "int8", "int32")
    registers.set("OFM_ZERO_POINT", {"value": 7})
    registers.set("ACTIVATION", {"activation_function": 16, "activation_clip_range": 3})
    assert registers.operation(Command(0, 0, *MULTIPLY)).output.stored.zero_point == 7


@pytest.mark.parametrize("chip", [*U55_AND_U65, Chip("u85", 256, 1)], ids=str)
@pytest.mark.parametrize(("given", "multiplier"), [("int16", 3), ("int32", 1)])
def test_a_32_bit_product_is_only_shifted(chip, given, multiplier):
    registers = one_pixel(chip, given, "int32")
    for name in ("IFM_SCALE", "IFM2_SCALE"):
        registers.set(name, {"scale": 1})
    registers.set("OFM_SCALE", {"scale": 3, "shift": 2})
    assert result(registers, MULTIPLY) == [value * value * multiplier // 4 for value in VALUES]
