"""The NPU's registers, and what they mean on every family. `u85` and `u55` add the rest."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import numpy as np

from .errors import Impossible, NotKnown
from .operations import Chain, FeatureMap, Operation, Output, Pair, Scalar, Shape, Span, Tiles, WeightLayout, Window
from .stream import Chip, Command

T = TypeVar("T")
_UPSCALES: dict[int, Literal["nearest", "zeros"] | None] = {0: None, 1: "nearest", 2: "zeros"}


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def meaning(choices: Mapping[int, T], number: int, what: str) -> T:
    if number not in choices:
        raise NotKnown(f"an operation with {what} {number}")
    return choices[number]


class Registers(ABC):
    """Each keeps its value until it is set again, so Vela writes only those that change. All start at zero."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self._values: dict[str, dict[str, int]] = {}

    @abstractmethod
    def operation(self, command: Command) -> Operation:
        """What an `OP_` command does, with the registers as they are now."""

    def set(self, name: str, fields: dict[str, int]) -> None:
        self._values[name] = fields

    def get(self, name: str, field: str = "value") -> int:
        return self._values.get(name, {}).get(field, 0)

    def size(self, name: str) -> int:
        return self.get(f"{name}_M1") + 1

    def shape(self, name: Literal["OFM", "OFM_BLK"]) -> Shape:
        return Shape(*(self.size(f"{name}_{axis}") for axis in ("HEIGHT", "WIDTH", "DEPTH")))

    def dtype(self, name: str) -> np.dtype:
        kind = "i" if self.get(f"{name}_PRECISION", "activation_type") else "u"
        return np.dtype(f"<{kind}{1 << self.get(f'{name}_PRECISION', 'activation_precision')}")

    def number(self, name: str, like: np.dtype) -> int:
        """A register of 16 bits, which has a sign if its feature map does."""
        return signed(self.get(name), 16) if like.kind == "i" else self.get(name)

    def clamp(self, like: np.dtype) -> tuple[int, int]:
        return self.number("ACTIVATION_MIN", like), self.number("ACTIVATION_MAX", like)

    def feature_map(self, name: str, shape: Shape, place: Chain | Scalar | None = None) -> FeatureMap:
        """`name` is IFM, IFM2 or OFM. With no `place`, it is in memory."""
        dtype = self.dtype(name)
        return FeatureMap(shape, dtype, self.number(f"{name}_ZERO_POINT", dtype), place or self._tiles(name))

    def _tiles(self, name: str) -> Tiles:
        in_bricks = meaning({0: False, 1: True}, self.get(f"{name}_PRECISION", "activation_format"), "the format")
        y, x, brick = (signed(self.get(f"{name}_STRIDE_{axis}"), 40) for axis in "YXC")
        return Tiles(
            memory=self.get(f"{name}_REGION"),
            addresses=tuple(self.get(f"{name}_BASE{tile}") for tile in range(4)),
            left_width=self.size(f"{name}_WIDTH0"),
            top_heights=(self.size(f"{name}_HEIGHT0"), self.size(f"{name}_HEIGHT1")),
            strides=Pair(y, x),
            brick_stride=brick if in_bricks else None,
        )

    def window(self) -> Window:
        def setting(field: str) -> Pair:
            return Pair(*(self.get("KERNEL_STRIDE", field.format(axis)) for axis in "yx"))

        if self.get("KERNEL_STRIDE", "decomposition"):
            raise NotKnown("an operation whose window is taken in parts of 4×4")
        low, high, doubled = setting("stride_{}_lsb"), setting("stride_{}_msb"), setting("dilation_{}")
        dilation = Pair(1 + doubled.y, 1 + doubled.x)
        return Window(
            size=Pair(self.get("KERNEL_HEIGHT_M1") // dilation.y + 1, self.get("KERNEL_WIDTH_M1") // dilation.x + 1),
            stride=Pair(1 + low.y + 2 * high.y, 1 + low.x + 2 * high.x),
            dilation=dilation,
            before=Pair(self.get("IFM_PAD_TOP"), self.get("IFM_PAD_LEFT")),
            after=Pair(self.get("IFM_PAD_BOTTOM"), self.get("IFM_PAD_RIGHT")),
            upscale=meaning(_UPSCALES, self.get("IFM_UPSCALE"), "the upscaling"),
        )

    def input_shape(self, mixes_channels: bool) -> Shape:
        """Of an operation with a window. Unless it mixes the channels, it reads as many as it writes."""
        window, output = self.window(), self.shape("OFM")
        height, width = window.covers(output)
        if height < 1 or width < 1:
            raise Impossible("its window covers nothing but padding")
        if window.upscale:
            height, width = (height + 1) // 2, (width + 1) // 2
        return Shape(height, width, self.size("IFM_DEPTH") if mixes_channels else output.depth)

    def spans(self, kind: Literal["WEIGHT", "SCALE"], cores: int) -> tuple[Span, ...]:
        names = [kind, f"{kind}1", f"{kind}2", f"{kind}3"][:cores]
        return tuple(Span(self.get(f"{kind}_REGION"), self.get(f"{n}_BASE"), self.get(f"{n}_LENGTH")) for n in names)

    def weight_layout(self, depthwise: bool, micro_depth: int, sparse: bool = False) -> WeightLayout:
        window = self.window()
        kernel_first = self.get("KERNEL_STRIDE", "weight_order")
        traversal: Literal["depth-first", "kernel-first"] = "kernel-first" if kernel_first else "depth-first"
        return WeightLayout(
            chip=self.chip,
            outputs=self.size("OFM_DEPTH"),
            inputs=1 if depthwise else self.size("IFM_DEPTH"),
            size=window.size,
            stride=window.stride,
            dilation=window.dilation,
            traversal="depthwise" if depthwise else traversal,
            block_depth=self.size("OFM_BLK_DEPTH"),
            micro_depth=micro_depth,
            input_bits=8 * self.dtype("IFM").itemsize,
            sparse=sparse,
        )

    def transfer_counts(self, side: str) -> tuple[int, int]:
        """The planes and the rows of a DMA, which has one, two or three axes."""
        rows, planes = self.get("DMA0_SIZE0"), self.get("DMA0_SIZE1")
        counts = {0: (1, 1), 1: (1, rows), 2: (planes, rows)}
        return meaning(counts, self.get(f"DMA0_{side}_REGION", "stride_mode"), "the DMA mode")


def broadcast(shape: Shape, repeated: Sequence[object]) -> Shape:
    """An operand's shape, given whether it is repeated along each axis of the output's."""
    return Shape(*(1 if is_repeated else size for size, is_repeated in zip(shape, repeated, strict=True)))


def only_shifted(output: Output) -> Output:
    """For a product of 32-bit values. The NPU shifts it, and ignores the multiplier in `OFM_SCALE`."""
    return dataclasses.replace(output, scaling=dataclasses.replace(output.scaling, multiplier=1))
