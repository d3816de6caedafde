"""From the compressed bytes in memory to a layer's weights, biases and scales."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core import children
from ..core.errors import MachineError
from . import weight_order
from .errors import Impossible, WrongWeights
from .operations import ChannelRecords, WeightLayout

_DECODER = children.Child("Vela's weight decoder", 600)
_RECORD_BYTES = 10
_FAST_HEADER_BYTES = 32


class StandardFormat:
    """Vela's decoder, in a child process that starts on first use."""

    def __init__(self) -> None:
        self._worker: children.Worker | None = None

    def decode(self, stream: bytes) -> np.ndarray:
        if not stream:
            return np.empty(0, np.int16)
        has_started = self._worker is not None
        try:
            if self._worker is None:
                self._worker = children.Worker(_DECODER, Path(__file__).with_name("weight_worker.py"))
                has_started = self._worker.ask()
            return np.frombuffer(self._worker.ask(stream), np.int16)
        except children.Ended as ended:
            self.close()
            if children.was_stopped(ended.status):
                raise MachineError(f"{_DECODER.name} was stopped, perhaps for lack of memory. Try again.") from None
            if not has_started:
                raise MachineError(f"{_DECODER.name} did not start. Run `delegation-lab doctor`.") from None
            raise Impossible("Vela's own decoder refuses its weights") from None

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
            self._worker = None


def decode_fast_format(stream: bytes) -> np.ndarray:
    """After a header, either a byte for each weight, or a 2-bit or 4-bit index into a list in the header."""
    if len(stream) <= _FAST_HEADER_BYTES:
        raise Impossible("its weights are cut short")
    header = int.from_bytes(stream[:_FAST_HEADER_BYTES], "little")
    body = np.frombuffer(stream, np.uint8, offset=_FAST_HEADER_BYTES)
    is_raw, has_two_bits = header & 1, header & 2
    if is_raw:
        zero_point = np.frombuffer(stream, np.int8)[13]
        return body.view(np.int8).astype(np.int16) - zero_point
    entries = np.array([header >> (112 + 9 * n) & 0x1FF for n in range(16)], np.int16)
    listed = np.where(entries & 1, -(entries >> 1), entries >> 1)  # the lowest bit is the sign
    bits = 2 if has_two_bits else 4
    indices = body[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & ((1 << bits) - 1)
    return listed[indices.ravel()]


def unpacked(streams: Sequence[bytes], fast: bool, layout: WeightLayout, decoder: StandardFormat) -> np.ndarray:
    """The axes are the output channel, the window's row and column, and the input channel."""
    decoded = [decode_fast_format(stream) if fast else decoder.decode(stream) for stream in streams]
    shape = layout.outputs, *layout.size, layout.inputs
    wrong_count = WrongWeights(f"its weights are not those of a {'×'.join(map(str, shape))} layer")
    if math.prod(shape) > sum(map(len, decoded)):
        raise wrong_count
    if fast:
        decoded = _dealt_out(decoded[0], layout)

    # One place more along each axis takes all the padding.
    weights = np.zeros((layout.outputs + 1, math.prod(layout.size) + 1, layout.inputs + 1), np.int16)
    not_zero = 0
    for core, values in enumerate(decoded):
        at = 0
        for run in weight_order.runs(layout, core):
            part = values[at : at + run.size]
            if len(part) < run.size:
                raise wrong_count
            outputs, taps, inputs = run.index
            weights[outputs.clip(max=layout.outputs), taps, inputs.clip(max=layout.inputs)] = part.reshape(run.shape)
            at += run.size
        if at < len(values) and not fast:  # a fast stream is filled up to a round length
            raise wrong_count
        not_zero += np.count_nonzero(values[:at])
    weights = weights[:-1, :-1, :-1]
    if np.count_nonzero(weights) != not_zero:  # then some of the padding was not zero
        raise wrong_count
    return weights.reshape(shape)


def _dealt_out(values: np.ndarray, layout: WeightLayout) -> list[np.ndarray]:
    cores, length = layout.chip.cores, weight_order.turn_length(layout)
    turns = np.pad(values, (0, -len(values) % (cores * length))).reshape(-1, cores, length)
    return [turns[:, core].ravel() for core in range(cores)]


@dataclass(frozen=True)
class Channels:
    """One of each, for each output channel."""

    bias: np.ndarray
    multiplier: np.ndarray
    shift: np.ndarray


def channels(streams: Sequence[bytes], records: ChannelRecords, count: int) -> Channels:
    too_few = WrongWeights(f"it has {count:,} channels, and scales for fewer")
    table = np.zeros((count, _RECORD_BYTES), np.int64)
    for core, stream in enumerate(streams):
        rows = table[core :: len(streams)]
        if len(stream) < rows.size:
            raise too_few
        rows[...] = np.frombuffer(stream, np.uint8, rows.size).reshape(rows.shape)
    if not table[-1].any():  # Vela pads the records with zeros, and a real one has at least a shift
        raise too_few
    bias, multiplier, rest = np.split(table, [records.bias_bytes, records.bias_bytes + records.multiplier_bytes], 1)
    bias[:, -1] = bias[:, -1].astype(np.int8)  # its highest byte has the sign
    return Channels(_little_endian(bias), _little_endian(multiplier), rest[:, 0] & 63)


def _little_endian(digits: np.ndarray) -> np.ndarray:
    return digits @ 256 ** np.arange(digits.shape[1])
