"""Which command each opcode is, and where its fields lie. This is data: the names are those of Vela's listing.

A command is one 32-bit word, or two if bit 14 is set. Its low 16 bits are the opcode. A field is given as its first
bit and its width, counting through both words.
"""

from __future__ import annotations

from dataclasses import dataclass

TWO_WORDS = 1 << 14
Field = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    name: str  # `OP_` starts an operation, and `SET_` sets a register
    fields: dict[str, Field]


def _op(name: str, **fields: Field) -> Layout:
    return Layout(f"OP_{name}", fields)


def _set(name: str, **fields: Field) -> Layout:
    return Layout(f"SET_{name}", fields)


def _number(name: str, bits: int = 16) -> Layout:
    return _set(name, value=(16, bits))


def _long_number(name: str, bits: int = 32) -> Layout:
    return _set(name, value=(32, bits))


def _address(name: str) -> Layout:
    """An address, or a stride or a length of the same 40 bits."""
    return _set(name, low=(32, 32), high=(16, 8))


def _feature_map(name: str, first: int) -> dict[int, Layout]:
    """The input (IFM), the second input (IFM2) and the output (OFM) each have these, from an opcode of their own."""
    addresses = ("BASE0", "BASE1", "BASE2", "BASE3", "STRIDE_X", "STRIDE_Y", "STRIDE_C")
    return {
        (0x118 if name == "OFM" else 0x109 + first): _number(f"{name}_ZERO_POINT"),
        0x10A + first: _number(f"{name}_WIDTH0_M1"),
        0x10B + first: _number(f"{name}_HEIGHT0_M1"),
        0x10C + first: _number(f"{name}_HEIGHT1_M1"),
        0x10F + first: _number(f"{name}_REGION", 3),
        **{0x4000 + first + n: _address(f"{name}_{part}") for n, part in enumerate(addresses)},
    }


_INPUT_TYPE = {"activation_type": (16, 1), "activation_precision": (18, 2), "activation_format": (22, 2)}
_OUTPUT_TYPE = _INPUT_TYPE | {"activation_precision": (17, 2), "scale_mode": (24, 1)}
_DMA_SIDE = {"region": (16, 3), "region_mode": (24, 1)}

_EVERY_FAMILY = {
    0x000: _op("STOP"),
    0x001: _op("IRQ"),
    0x002: _op("CONV"),
    0x003: _op("DEPTHWISE"),
    0x005: _op("POOL", pooling_mode=(16, 3)),
    0x006: _op("ELEMENTWISE", elementwise_mode=(16, 6)),
    0x010: _op("DMA_START"),
    0x011: _op("DMA_WAIT"),
    0x012: _op("KERNEL_WAIT"),
    0x013: _op("PMU_MASK"),
    **_feature_map("IFM", 0x00),
    **_feature_map("OFM", 0x10),
    **_feature_map("IFM2", 0x80),
    0x100: _number("IFM_PAD_TOP", 7),
    0x101: _number("IFM_PAD_LEFT", 7),
    0x102: _number("IFM_PAD_RIGHT", 8),
    0x103: _number("IFM_PAD_BOTTOM", 8),
    0x104: _number("IFM_DEPTH_M1"),  # M1: a size is stored minus one
    0x107: _number("IFM_UPSCALE", 2),
    0x111: _number("OFM_WIDTH_M1"),
    0x112: _number("OFM_HEIGHT_M1"),
    0x113: _number("OFM_DEPTH_M1"),
    0x115: _number("OFM_BLK_WIDTH_M1", 7),
    0x116: _number("OFM_BLK_HEIGHT_M1", 7),
    0x117: _number("OFM_BLK_DEPTH_M1", 10),
    0x120: _number("KERNEL_WIDTH_M1"),
    0x121: _number("KERNEL_HEIGHT_M1"),
    0x122: _set(
        "KERNEL_STRIDE",
        stride_x_lsb=(16, 1),
        stride_y_lsb=(17, 1),
        weight_order=(18, 1),
        dilation_x=(19, 1),
        dilation_y=(20, 1),
        decomposition=(21, 1),
        stride_x_msb=(22, 1),
        stride_y_msb=(25, 1),
    ),
    0x126: _number("ACTIVATION_MIN"),
    0x127: _number("ACTIVATION_MAX"),
    0x128: _number("WEIGHT_REGION", 3),
    0x129: _number("SCALE_REGION", 3),
    0x12F: _number("BLOCKDEP", 3),
    0x132: _number("DMA0_SIZE0"),
    0x133: _number("DMA0_SIZE1"),
    0x4020: _address("WEIGHT_BASE"),
    0x4021: _long_number("WEIGHT_LENGTH"),
    0x4022: _address("SCALE_BASE"),
    0x4023: _long_number("SCALE_LENGTH", 20),
    0x4030: _address("DMA0_SRC"),
    0x4031: _address("DMA0_DST"),
    0x4032: _address("DMA0_LEN"),
    0x4090: _address("WEIGHT1_BASE"),
    0x4091: _long_number("WEIGHT1_LENGTH"),
}

# A U65 has the same commands.
U55 = _EVERY_FAMILY | {
    0x105: _set("IFM_PRECISION", **_INPUT_TYPE, scale_mode=(24, 2), round_mode=(30, 2)),
    0x10D: _number("IFM_IB_END", 6),
    0x114: _set("OFM_PRECISION", **_OUTPUT_TYPE, round_mode=(30, 2)),
    0x123: _number("PARALLEL_MODE", 1),
    0x124: _set("ACC_FORMAT", acc_format=(16, 2)),
    0x125: _set("ACTIVATION", activation_function=(16, 5), activation_clip_range=(28, 3)),
    0x12D: _number("AB_START", 6),
    0x130: _set("DMA0_SRC_REGION", **_DMA_SIDE, stride_mode=(25, 2)),
    0x131: _set("DMA0_DST_REGION", **_DMA_SIDE, stride_mode=(25, 2)),
    0x180: _set(
        "IFM2_BROADCAST",
        broadcast_h=(16, 1),
        broadcast_w=(17, 1),
        broadcast_c=(18, 1),
        operand_order=(22, 1),
        broadcast_constant=(23, 1),
    ),
    0x181: _number("IFM2_SCALAR"),
    0x185: _set("IFM2_PRECISION", **_INPUT_TYPE),
    0x18D: _number("IFM2_IB_START", 6),
    0x4024: _set("OFM_SCALE", shift=(16, 6), scale=(32, 32)),
    0x4025: _set("OPA_SCALE", shift=(16, 6), scale=(32, 32)),
    0x4026: _long_number("OPB_SCALE", 16),
    0x4033: _address("DMA0_SKIP0"),
    0x4034: _address("DMA0_SKIP1"),
    0x4092: _address("SCALE1_BASE"),
    0x4093: _long_number("SCALE1_LENGTH", 20),
}

_SCALE = {"shift": (16, 6), "dbl_rnd": (22, 5), "scale": (32, 31)}
_RESIZE_STEP = {"one_step_int": (16, 4), "blk_step_int": (20, 11), "one_step_mod": (32, 11), "blk_step_mod": (48, 11)}
U85 = _EVERY_FAMILY | {
    0x002: _op("CONV", weights_ifm2=(16, 1)),
    0x007: _op("RESIZE", resize_mode=(16, 2)),
    0x4100: _op("BRANCH", branch_cond=(16, 1), branch_target=(32, 32)),
    0x105: _set("IFM_PRECISION", **_INPUT_TYPE, activation_storage=(30, 2)),
    0x108: _number("IFM_BROADCAST", 4),
    0x114: _set(
        "OFM_PRECISION",
        **_OUTPUT_TYPE,
        activation_reverse=(25, 2),
        activation_transpose=(27, 3),
        activation_storage=(30, 2),
    ),
    0x124: _set("ACC_FORMAT", acc_format=(16, 2), acc_input=(20, 2), acc_output=(22, 1), microblock=(24, 3)),
    0x125: _set("ACTIVATION", activation_function=(16, 5), table=(21, 3), activation_clip_range=(28, 1)),
    0x12A: _number("RESIZE_X_SCALE_N_M1", 11),
    0x12B: _number("RESIZE_Y_SCALE_N_M1", 11),
    0x12C: _number("RESIZE_X_OFFSET", 12),
    0x12D: _number("RESIZE_Y_OFFSET", 12),
    0x12E: _set("WEIGHT_FORMAT", weight_format=(16, 1), weight_sparsity=(20, 1)),
    0x130: _set("DMA0_SRC_REGION", **_DMA_SIDE, stride_mode=(25, 2), idx_mode=(27, 1)),
    0x131: _set("DMA0_DST_REGION", **_DMA_SIDE, idx_mode=(27, 1)),
    0x134: _number("DMA0_IDX_REGION", 3),
    0x180: _number("IFM2_BROADCAST", 4),
    0x185: _set("IFM2_PRECISION", **_INPUT_TYPE, activation_storage=(30, 2)),
    0x4024: _set("OFM_SCALE", **_SCALE, round_mode=(29, 3)),
    0x4025: _set("IFM_SCALE", **_SCALE, round_mode=(29, 1)),
    0x4026: _set("IFM2_SCALE", **_SCALE, round_mode=(29, 1)),
    0x4027: _long_number("OP_SCALAR"),
    0x4033: _address("DMA0_SRC_STRIDE0"),
    0x4034: _address("DMA0_SRC_STRIDE1"),
    0x4035: _address("DMA0_DST_STRIDE0"),
    0x4036: _address("DMA0_DST_STRIDE1"),
    0x4037: _address("DMA0_IDX"),
    0x4038: _long_number("DMA0_IDX_MAX", 31),
    0x4039: _address("DMA0_IDX_SKIP1"),
    0x4092: _address("WEIGHT2_BASE"),
    0x4093: _long_number("WEIGHT2_LENGTH"),
    0x4094: _address("WEIGHT3_BASE"),
    0x4095: _long_number("WEIGHT3_LENGTH"),
    0x4096: _set("RESIZE_X", **_RESIZE_STEP),
    0x4097: _set("RESIZE_Y", **_RESIZE_STEP),
}
