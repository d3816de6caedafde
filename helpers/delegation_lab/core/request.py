"""The keywords that `build`, `run`, `sweep` and `repair` share, each named as its flag is, and what they ask for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

from .data_options import DataOptions
from .errors import LabError, unknown
from .files import StrPath
from .options import ACTIVATIONS, RANGES, BuildOptions
from .results.findings import ERROR_IDS
from .targets import Target, as_target
from .words import as_spelt

DEFAULT_SLOWDOWN = 5.0


class Keywords(TypedDict, total=False):
    int8_io: bool
    channels_last: bool
    activations: Literal["int8", "int16"]
    int16_module: str | Sequence[str]
    cpu_module: str | Sequence[str]
    equalize: bool
    ranges: Literal["histogram", "minmax", "average"]
    state: Any  # as in {1: 1} or "1=1": an input, and the output that feeds it
    vela_ini: StrPath
    optimise: Literal["performance", "size"]
    arena_cache_size: int
    mean: float | Sequence[float]
    std: float | Sequence[float]
    resize: int
    preprocess: Literal["imagenet"]
    labels: Any  # names, or the path of a file of them
    cpu_mhz: float
    allow: str | Sequence[str]
    strict: bool
    require_kernels: bool
    max_delegates: int
    max_cpu_ops: int
    max_ms: float
    sram_budget: float
    baseline: Any  # a Report or an Evaluation, or the path of one
    max_slowdown: float


@dataclass(frozen=True)
class Gates:
    """The checks that a CI job asks for. They apply to a finished result, so no cache key has them."""

    allow: tuple[str, ...] = ()  # the ids of errors
    strict: bool = False
    require_kernels: bool = False
    max_delegates: int | None = None
    max_cpu_ops: int | None = None
    max_ms: float | None = None
    sram_budget: float | None = None  # KiB
    baseline: Any = None
    max_slowdown: float | None = None  # percent

    def __post_init__(self) -> None:
        for name in ("max_delegates", "max_cpu_ops", "max_ms", "sram_budget", "max_slowdown"):
            check_number(name, getattr(self, name))
        if self.max_slowdown is not None and self.baseline is None:
            raise LabError("--max-slowdown needs something to be slower than. Give --baseline REPORT too.")

    @property
    def has_limits(self) -> bool:
        limits = (self.max_delegates, self.max_cpu_ops, self.max_ms, self.sram_budget, self.baseline)
        return self.require_kernels or any(limit is not None for limit in limits)


@dataclass(frozen=True)
class Request:
    options: BuildOptions
    board: dict[str, Any]  # fields of Target
    cpu_mhz: float | None
    gates: Gates
    data: DataOptions

    @staticmethod
    def of(keywords: Keywords, fp32: bool = False) -> Request:
        given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
        if strays := keywords.keys() - Keywords.__annotations__.keys():
            raise unknown("keyword", min(strays), Keywords.__annotations__)
        options = BuildOptions(
            precision="fp32" if fp32 else "int8",
            activations=as_spelt(given.get("activations", "int8"), ACTIVATIONS),  # type: ignore[arg-type]
            int16_modules=_names(given.get("int16_module", ())),
            cpu_modules=_names(given.get("cpu_module", ())),
            equalize=bool(given.get("equalize")),
            ranges=as_spelt(given.get("ranges", "histogram"), RANGES),
            int8_io=bool(given.get("int8_io")),
            channels_last=bool(given.get("channels_last")),
        )
        check_clock(given.get("cpu_mhz"))
        board: dict[str, Any] = {
            name: given[name] for name in ("vela_ini", "optimise", "arena_cache_size") if name in given
        }
        given["allow"] = allowed_ids(given.get("allow", ()))
        gates = Gates(**{gate.name: given[gate.name] for gate in fields(Gates) if gate.name in given})
        return Request(options, board, given.get("cpu_mhz"), gates, DataOptions.of(given))

    def target(self, given: Target | str | None) -> Target:
        return as_target(given, **self.board)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({given} if isinstance(given, str) else set(given)))


def allowed_ids(given: str | Sequence[str]) -> tuple[str, ...]:
    ids = tuple(as_spelt(one, ERROR_IDS) for one in ([given] if isinstance(given, str) else given))
    for one in ids:
        if one == "uncalibrated":
            raise LabError("--allow cannot stand in for calibration data. Give some, with --calibration-tensors.")
        if one not in ERROR_IDS:
            raise unknown("error to allow", one, sorted(ERROR_IDS))
    return ids


def check_number(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value < math.inf):
        raise LabError(f"--{name.replace('_', '-')} is {value!r}. Give a number of 0 or more.")


def check_clock(mhz: object) -> None:
    if mhz is not None and not (isinstance(mhz, int | float) and 0.1 <= mhz <= 100_000):
        raise LabError(f"The CPU's clock is {mhz!r} MHz. Give it in megahertz, such as 400: from 0.1 to 100,000.")
