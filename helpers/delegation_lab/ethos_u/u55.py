"""What the registers of an Ethos-U55 or U65 mean. They have fewer operations than a U85, and no transposed output."""

from __future__ import annotations

import dataclasses

import numpy as np

from .errors import NotKnown
from .operations import (
    TABLES,
    TABLES_BYTES,
    Accumulator,
    ChannelRecords,
    Convolution,
    Elementwise,
    FeatureMap,
    Operand,
    Operation,
    Output,
    Pooling,
    Rounding,
    Rows,
    Scalar,
    Scaling,
    Table,
    Transfer,
    Weights,
)
from .registers import Registers, broadcast, meaning, only_shifted
from .stream import Command

_POOLS = {0: "max", 1: "average", 2: "sum of channels"}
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
}
_ROUNDINGS = {0: Rounding.DOUBLE, 1: Rounding.TO_ZERO, 2: Rounding.NEAREST}
_INTERNAL_KIB = {32: 16, 64: 16, 128: 24, 256: 48, 512: 48}  # by MACs. The tables are at the end of this memory.
_FIRST_TABLE = 16  # among the activations


class U55(Registers):
    def operation(self, command: Command) -> Operation:
        offset, fields = command.offset, command.fields
        match command.name:
            case "OP_CONV" | "OP_DEPTHWISE":
                return self._convolution(offset, depthwise=command.name == "OP_DEPTHWISE")
            case "OP_POOL":
                return self._pooling(offset, meaning(_POOLS, fields["pooling_mode"], "the pooling mode"))
            case "OP_ELEMENTWISE":
                kind = meaning(_ELEMENTWISE, fields["elementwise_mode"], "the elementwise mode")
                return self._elementwise(offset, kind)
            case _:
                return self._transfer(offset)

    def _convolution(self, offset: int, depthwise: bool) -> Convolution:
        layout = self.weight_layout(depthwise, micro_depth=4 if self.chip.macs == 32 else 8)
        weights = Weights(self.spans("WEIGHT", self.chip.cores), False, layout)
        source = self.feature_map("IFM", self.input_shape(mixes_channels=not depthwise))
        return Convolution(offset, source, self.window(), weights, depthwise, Accumulator(), self._output())

    def _pooling(self, offset: int, mode: str) -> Pooling:
        window = self.window()
        if mode == "average" and not any(window.before + window.after):
            mode = "sum"  # every window is as large, so the output's scale does the dividing
        source = self.feature_map("IFM", self.input_shape(mode == "sum of channels"))
        output = _unscaled(self._output()) if mode == "max" else self._output()
        return Pooling(offset, mode, source, window, Accumulator(), output)

    def _elementwise(self, offset: int, kind: str) -> Elementwise:
        first, output = self.feature_map("IFM", self.shape("OFM")), self._output()
        if kind not in ("multiply", "add", "subtract", "absolute value"):
            output = _unscaled(output)
        elif kind == "multiply" and first.dtype.itemsize == 4:
            output = only_shifted(output)
        if kind in ("absolute value", "count leading zeros"):
            return Elementwise(offset, kind, (Operand(first),), output)
        # Only the second input can be repeated. So that `1 - x` is possible, the two can change places.
        maps = [first, self._second_input()]
        if self.get("IFM2_BROADCAST", "operand_order"):
            maps.reverse()
        scalings = self._scalings_to_add(first.dtype) if kind in ("add", "subtract") else (Scaling(), Scaling())
        return Elementwise(offset, kind, tuple(map(Operand, maps, scalings)), output)

    def _second_input(self) -> FeatureMap:
        is_scalar = self.get("IFM2_BROADCAST", "broadcast_constant")
        repeated = [is_scalar or self.get("IFM2_BROADCAST", f"broadcast_{axis}") for axis in "hwc"]
        scalar = Scalar(self.number("IFM2_SCALAR", self.dtype("IFM2"))) if is_scalar else None
        return self.feature_map("IFM2", broadcast(self.shape("OFM"), repeated), scalar)

    def _scalings_to_add(self, dtype: np.dtype) -> tuple[Scaling, Scaling]:
        """Two tensors must have the same scale before they are added. Either each gets a small multiplier, or one
        is shifted left and the other gets a precise one."""
        multiplier, headroom = self.get("OPA_SCALE", "scale"), 20 if dtype.itemsize == 1 else 15
        precise = Scaling(multiplier, self.get("OPA_SCALE", "shift"), self._rounding("IFM"), earlier_by=headroom)
        shifted = Scaling(1 << (headroom - 1))
        ways = {
            0: (Scaling(multiplier & 0xFFFF), Scaling(self.get("OPB_SCALE"))),
            1: (precise, shifted),
            2: (shifted, precise),
        }
        return meaning(ways, self.get("IFM_PRECISION", "scale_mode"), "the operand scaling")

    def _transfer(self, offset: int) -> Transfer:
        if self.get("DMA0_SRC_REGION", "stride_mode") or self.get("DMA0_SRC_REGION", "region_mode"):
            raise NotKnown("a DMA that reads with gaps, or from inside the NPU")
        (planes, rows), length = self.transfer_counts("DST"), self.get("DMA0_LEN")
        source = Rows(self.get("DMA0_SRC_REGION", "region"), self.get("DMA0_SRC"), rows * length, length)
        if self.get("DMA0_DST_REGION", "region_mode"):
            memory, start = TABLES, 1024 * _INTERNAL_KIB[self.chip.macs] - TABLES_BYTES
        else:
            memory, start = self.get("DMA0_DST_REGION", "region"), 0
        strides = rows * length + self.get("DMA0_SKIP1"), length + self.get("DMA0_SKIP0")
        return Transfer(offset, source, Rows(memory, self.get("DMA0_DST") - start, *strides), planes, rows, length)

    def _rounding(self, name: str) -> Rounding:
        return meaning(_ROUNDINGS, self.get(f"{name}_PRECISION", "round_mode"), "the rounding mode")

    def _output(self) -> Output:
        shape, dtype = self.shape("OFM"), self.dtype("OFM")
        one_scale, table = self.get("OFM_PRECISION", "scale_mode"), self._table(dtype)
        records = ChannelRecords(self.spans("SCALE", self.chip.cores), bias_bytes=5, multiplier_bytes=4)
        stored = self.feature_map("OFM", shape)
        is_wide = dtype.itemsize == 4 and not table  # such a result gets no zero point and no clamp
        return Output(
            shape=shape,
            block=self.shape("OFM_BLK"),
            channels=None if one_scale else records,
            scaling=Scaling(self.get("OFM_SCALE", "scale"), self.get("OFM_SCALE", "shift"), self._rounding("OFM")),
            clamp=None if is_wide else self.clamp(dtype),
            table=table,
            reversed_axis=None,
            axes=(0, 1, 2),
            stored=dataclasses.replace(stored, zero_point=0) if is_wide else stored,
        )

    def _table(self, dtype: np.dtype) -> Table | None:
        function = self.get("ACTIVATION", "activation_function")
        if function == 0:
            return None
        if function < _FIRST_TABLE:
            raise NotKnown(f"an operation with the built-in activation {function}")
        forced = {0: dtype, 2: np.dtype("uint8"), 3: np.dtype("int8"), 5: np.dtype("int16")}
        index_type = meaning(forced, self.get("ACTIVATION", "activation_clip_range"), "the clipping range")
        return Table(256 * (function - _FIRST_TABLE), index_type)


def _unscaled(output: Output) -> Output:
    """For an operation that ignores the scale registers. They may still hold the scales of an earlier layer."""
    return dataclasses.replace(output, channels=None, scaling=Scaling(rounding=output.scaling.rounding))
