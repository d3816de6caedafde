"""What an Ethos-U85's registers mean."""

from __future__ import annotations

import numpy as np

from .errors import NotKnown
from .operations import (
    TABLES,
    Accumulator,
    Branch,
    Chain,
    ChannelRecords,
    Convolution,
    Elementwise,
    FeatureMap,
    Indices,
    Operand,
    Operation,
    Output,
    Pooling,
    Resize,
    Rounding,
    Rows,
    Sampling,
    Scalar,
    Scaling,
    Shape,
    Table,
    Transfer,
    Weights,
)
from .registers import Registers, broadcast, meaning, only_shifted, signed
from .stream import Command

_POOLS = {
    0: "max",
    1: "average",
    2: "sum of channels",
    3: "sum",
    4: "none",
    5: "min",
    6: "argmax across",
    7: "argmax down",
}
_ELEMENTWISE = {
    0: "multiply",
    1: "add",
    2: "subtract",
    3: "minimum",
    4: "maximum",
    6: "absolute value",
    7: "count leading zeros",
    8: "shift right",
    9: "shift left",
    10: "logical shift right",
    11: "divide",
    16: "equal",
    17: "not equal",
    18: "greater or equal",
    19: "greater",
    33: "and",
    34: "or",
    35: "xor",
    36: "not",
    42: "and not",
}
_ONE_OPERAND = ("absolute value", "count leading zeros", "not")
_RESIZES = {0: "bilinear", 1: "repeating", 2: "nearest"}
_ROUNDINGS = {
    0: Rounding.DOUBLE,
    1: Rounding.NEAREST,
    2: Rounding.DOUBLE_UPWARDS,
    3: Rounding.SYMMETRIC,
    4: Rounding.TO_ZERO,
    5: Rounding.DOWN,
}
_AXES = {0: (0, 1, 2), 1: (1, 0, 2), 2: (0, 2, 1), 3: (1, 2, 0), 6: (2, 0, 1), 7: (2, 1, 0)}
_TABLE_INDICES = {0: None, 1: "uint8", 4: "int8", 5: "int8", 7: "int8", 8: "int16", 9: "int16"}
_MICRO_BLOCK_PIXELS = {0: 1, 1: 2, 2: 4, 3: 4, 4: 8, 5: 16}
_IN_MEMORY, _CHAINED, _IN_THE_COMMAND = 0, 2, 3


class U85(Registers):
    def operation(self, command: Command) -> Operation:
        offset, fields = command.offset, command.fields
        match command.name:
            case "OP_CONV" if fields["weights_ifm2"]:
                return self._matrix_product(offset)
            case "OP_CONV" | "OP_DEPTHWISE":
                return self._convolution(offset, depthwise=command.name == "OP_DEPTHWISE")
            case "OP_POOL":
                return self._pooling(offset, meaning(_POOLS, fields["pooling_mode"], "the pooling mode"))
            case "OP_ELEMENTWISE":
                kind = meaning(_ELEMENTWISE, fields["elementwise_mode"], "the elementwise mode")
                return self._elementwise(offset, kind)
            case "OP_RESIZE":
                return self._resize(offset, meaning(_RESIZES, fields["resize_mode"], "the resize mode"))
            case "OP_BRANCH":
                return Branch(offset, fields["branch_target"], conditional=bool(fields["branch_cond"]))
            case _:
                return self._transfer(offset)

    def _convolution(self, offset: int, depthwise: bool) -> Convolution:
        fast = bool(self.get("WEIGHT_FORMAT", "weight_format"))
        sparse = bool(self.get("WEIGHT_FORMAT", "weight_sparsity"))
        # In one step, the multipliers take 8 input channels for each output of a micro-block.
        pixels = meaning(_MICRO_BLOCK_PIXELS, self.get("ACC_FORMAT", "microblock"), "the micro-block")
        layout = self.weight_layout(depthwise, self.chip.macs // (8 * pixels), sparse)
        weights = Weights(self.spans("WEIGHT", 1 if fast else self.chip.cores), fast, layout)
        source = self._map("IFM", self.input_shape(mixes_channels=not depthwise))
        return Convolution(offset, source, self.window(), weights, depthwise, self._accumulator(), self._output())

    def _matrix_product(self, offset: int) -> Convolution:
        if self.window().size != (1, 1):
            raise NotKnown("a matrix product with a window")
        left = self._map("IFM", self.input_shape(mixes_channels=True))
        right = self._map("IFM2", Shape(1, self.size("OFM_DEPTH"), left.shape.depth))
        return Convolution(offset, left, self.window(), right, False, self._accumulator(), self._output())

    def _pooling(self, offset: int, mode: str) -> Pooling:
        source = None if mode == "none" else self._map("IFM", self.input_shape(mode == "sum of channels"))
        return Pooling(offset, mode, source, self.window(), self._accumulator(), self._output())

    def _elementwise(self, offset: int, kind: str) -> Elementwise:
        names = ("IFM",) if kind in _ONE_OPERAND else ("IFM", "IFM2")
        output = self._output()
        if kind == "multiply" and self.dtype("IFM").itemsize == 4:
            output = only_shifted(output)
        return Elementwise(offset, kind, tuple(map(self._operand, names)), output)

    def _resize(self, offset: int, mode: str) -> Resize:
        def sampling(axis: str) -> Sampling:
            unit = self.size(f"RESIZE_{axis}_SCALE_N")
            step = unit * self.get(f"RESIZE_{axis}", "one_step_int") + self.get(f"RESIZE_{axis}", "one_step_mod")
            return Sampling(signed(self.get(f"RESIZE_{axis}_OFFSET"), 12), step, unit)

        # It has no window, so the window's registers hold the input's size.
        shape = Shape(self.size("KERNEL_HEIGHT"), self.size("KERNEL_WIDTH"), self.size("OFM_DEPTH"))
        return Resize(offset, mode, self._map("IFM", shape), sampling("Y"), sampling("X"), self._output())

    def _transfer(self, offset: int) -> Transfer:
        def end(side: str) -> Rows:
            inside = self.get(f"DMA0_{side}_REGION", "region_mode")
            memory = TABLES if inside else self.get(f"DMA0_{side}_REGION", "region")
            strides = (signed(self.get(f"DMA0_{side}_STRIDE{axis}"), 40) for axis in (1, 0))
            return Rows(memory, self.get(f"DMA0_{side}"), *strides)

        planes, rows = self.transfer_counts("SRC")
        gathers, scatters = (self.get(f"DMA0_{side}_REGION", "idx_mode") for side in ("SRC", "DST"))
        if gathers and scatters:
            raise NotKnown("a DMA with indices at both ends")
        indices = None
        if gathers or scatters:
            place = Rows(self.get("DMA0_IDX_REGION"), self.get("DMA0_IDX"), 4 * rows + self.get("DMA0_IDX_SKIP1"), 4)
            indices = Indices(place, self.get("DMA0_IDX_MAX"), of_source=bool(gathers))
        return Transfer(offset, end("SRC"), end("DST"), planes, rows, self.get("DMA0_LEN"), indices)

    def _map(self, name: str, shape: Shape) -> FeatureMap:
        storage = self.get(f"{name}_PRECISION", "activation_storage")
        if storage == _IN_MEMORY:
            return self.feature_map(name, shape)
        if storage == _CHAINED:
            return self.feature_map(name, shape, Chain(self.get(f"{name}_REGION")))
        if storage == _IN_THE_COMMAND:
            return self.feature_map(name, shape, Scalar(signed(self.get("OP_SCALAR"), 32)))
        raise NotKnown("an operation on a feature map of three tiles")

    def _operand(self, name: str) -> Operand:
        flags = self.get(f"{name}_BROADCAST")
        is_scalar = flags & 8
        shape = broadcast(self.shape("OFM"), [is_scalar or flags & axis for axis in (1, 2, 4)])
        return Operand(self._map(name, shape), self._scaling(f"{name}_SCALE"))

    def _scaling(self, name: str) -> Scaling:
        rounding = meaning(_ROUNDINGS, self.get(name, "round_mode"), "the rounding mode")
        return Scaling(self.get(name, "scale"), self.get(name, "shift"), rounding, self.get(name, "dbl_rnd"))

    def _accumulator(self) -> Accumulator:
        keep = bool(self.get("ACC_FORMAT", "acc_output"))
        match self.get("ACC_FORMAT", "acc_input"):
            case 0:
                return Accumulator("zero", keep)
            case 1:
                return Accumulator("kept", keep)
            case 2:
                return Accumulator(self._map("IFM2", self.shape("OFM")), keep)
        raise NotKnown("an operation with a fourth way to start its sums")

    def _output(self) -> Output:
        shape, dtype = self.shape("OFM"), self.dtype("OFM")
        axes = meaning(_AXES, self.get("OFM_PRECISION", "activation_transpose"), "the transpose")
        reverse = self.get("OFM_PRECISION", "activation_reverse")
        table = self._table(dtype)
        unclamped = self.get("ACTIVATION", "activation_clip_range")
        return Output(
            shape=shape,
            block=self.shape("OFM_BLK"),
            channels=self._channels(),
            scaling=self._scaling("OFM_SCALE"),
            clamp=None if unclamped else self.clamp(table.index_type if table else dtype),
            table=table,
            reversed_axis=reverse - 1 if reverse else None,
            axes=axes,
            stored=self._map("OFM", Shape(*(shape[axis] for axis in axes))),
        )

    def _channels(self) -> ChannelRecords | None:
        if self.get("OFM_PRECISION", "scale_mode"):  # one scale for all
            return None
        if self.get("ACC_FORMAT", "acc_format"):  # sums of 48 bits
            return ChannelRecords(self.spans("SCALE", 1), bias_bytes=6, multiplier_bytes=2)
        return ChannelRecords(self.spans("SCALE", 1), bias_bytes=4, multiplier_bytes=4)

    def _table(self, dtype: np.dtype) -> Table | None:
        index_type = meaning(_TABLE_INDICES, self.get("ACTIVATION", "activation_function"), "the built-in activation")
        if index_type is None:
            return None
        address = 0 if index_type == "int16" else self.get("ACTIVATION", "table") * 256 * dtype.itemsize
        return Table(address, np.dtype(index_type))
