"""The chip to compile for, checked against Vela's configuration file before any work starts.

Vela itself accepts a system of the wrong family, and rejects the rest only at the end of lowering.
"""

from __future__ import annotations

import dataclasses
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from . import vela_ini
from .errors import LabError, unknown
from .files import StrPath, existing_file, read_text, slug
from .vela_ini import MODE, SYSTEM, Ini
from .words import as_spelt

_MACS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}
NPUS = tuple(f"ethos-{family}-{macs}" for family, sizes in _MACS.items() for macs in sizes)
OPTIMISE = ("performance", "size")
STOCK_INI = "Arm/vela.ini"
DEFAULT_MODE = "Shared_Sram"
_DEFAULT_SYSTEM = {
    "u55": "Ethos_U55_High_End_Embedded",
    "u65": "Ethos_U65_High_End",
    "u85": "Ethos_U85_SYS_DRAM_Mid",
}


@dataclass(frozen=True)
class Target:
    """An NPU, the memory system around it, what goes into which memory, and what Vela is to aim for.

    Every field is part of the cache key.
    """

    npu: str = "ethos-u85-256"
    system_config: str = ""  # empty: one that suits the NPU's family, or the only one in `vela_ini`
    memory_mode: str = ""  # empty: DEFAULT_MODE, or the only one in `vela_ini`
    _: KW_ONLY
    vela_ini: StrPath | None = None  # your board's own file, in place of Vela's
    optimise: Literal["performance", "size"] = "performance"
    arena_cache_size: int | None = None  # the SRAM, in bytes, that Vela should try to stay within
    sections: str = field(init=False, repr=False, default="")  # what that file says of this system and mode

    def __post_init__(self) -> None:
        self._set("npu", NPUS, "target")
        self._set("optimise", OPTIMISE, "thing to optimise for")
        size = self.arena_cache_size
        if size is not None and (type(size) is not int or not 0 < size < 2**32):
            raise LabError(f"The arena cache size is {size!r}. Give a whole number of bytes, such as 524288.")
        if self.vela_ini is not None:
            object.__setattr__(self, "vela_ini", str(existing_file(self.vela_ini, "Vela configuration").absolute()))
        ini = self._ini()
        self._choose_system(ini)
        self._choose_mode(ini)
        object.__setattr__(self, "sections", ini.plain_text(self.system_config, self.memory_mode, self.vela_system))

    @property
    def family(self) -> str:
        return self.npu.split("-")[1]

    @property
    def vela_system(self) -> str:
        """The system's name for Vela, which takes a U55's bus of 8 bytes from the name's start, and else 16."""
        if self.system_config.startswith("Ethos_U55") == (self.family == "u55"):
            return self.system_config
        return f"Ethos_{self.family.upper()}_{self.system_config}"

    @property
    def ini_name(self) -> str:
        """As the .pte records it: with no folder, and nothing that ExecuTorch would split."""
        return STOCK_INI if self.vela_ini is None else f"{slug(Path(self.vela_ini).stem)}.ini"

    @property
    def clock_hz(self) -> float:
        return float(self._values()["core_clock"])

    @property
    def has_dram(self) -> bool:
        """That can be written. A U55 can only read through its second port, whatever a file calls the memory there."""
        return self.family != "u55" and "Dram" in (self._values()["axi0_port"], self._values()["axi1_port"])

    @property
    def arena_behind_a_cache(self) -> bool:
        """A U55 has no DRAM to write to. So an arena that a file puts there is in a second, slower SRAM."""
        return self.family == "u55" and self.memory_of("arena") == "Dram"

    @property
    def weights_in_sram(self) -> bool:
        return self.memory_of("const") == "Sram" or self._second_port_is_sram

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self._second_port_is_sram:
            notes.append(f"This system's {self.memory_of('const')} is as quick as its SRAM, so it is counted as SRAM.")
        if self.arena_behind_a_cache:
            notes.append("A U55 cannot write to DRAM, so the memory that holds the arena is counted as SRAM.")
        if self.vela_system != self.system_config:
            notes.append(f"Vela takes the bus width from a system's name, so it was given `{self.vela_system}`.")
        return tuple(notes)

    @property
    def _second_port_is_sram(self) -> bool:
        """Vela refuses weights in SRAM on a port of their own. So a file for such a board has to call that flash."""
        values, memory = self._values(), self.memory_of("const")
        if memory == "Sram" or (memory == "Dram" and self.has_dram):
            return False
        scale, sram_scale = (float(values.get(f"{name}_clock_scale", 1)) for name in (memory, "Sram"))
        wait, sram_wait = (int(values.get(f"{name}_read_latency", 0)) for name in (memory, "Sram"))
        return scale >= sram_scale and wait <= sram_wait

    def memory_of(self, area: Literal["const", "arena", "cache"]) -> str:
        """Which memory holds the weights, the activations, or the cache."""
        return _memory(self._values(), area)

    def extra_flags(self) -> list[str]:
        flags = []
        if self.optimise == "size":
            flags.append("--optimise=Size")
        if self.arena_cache_size:
            flags.append(f"--arena-cache-size={self.arena_cache_size}")
        return flags

    def vela_flags(self, ini: Path) -> list[str]:
        """`ini` is a file that holds `sections`."""
        system = [f"--config={ini}", f"--system-config={self.vela_system}", f"--memory-mode={self.memory_mode}"]
        return [f"--accelerator-config={self.npu}", *system, *self.extra_flags()]

    def _ini(self) -> Ini:
        """Every key and value is ASCII, so a comment in any encoding can be passed over."""
        path = Path(self.vela_ini or vela_ini.stock_path())
        return vela_ini.parse(read_text(path, "Vela configuration", errors="replace"), path.name)

    def _values(self) -> dict[str, str]:
        return {
            key: value for part in vela_ini.parse(self.sections, "").sections.values() for key, value in part.items()
        }

    def _set(self, name: str, choices: Any, what: str, offered: Any = None) -> None:
        if (value := as_spelt(getattr(self, name), choices)) not in choices:
            raise unknown(what, value, offered or choices)
        object.__setattr__(self, name, value)

    def _choose_system(self, ini: Ini) -> None:
        systems, default = _names(ini, SYSTEM), _DEFAULT_SYSTEM[self.family]
        others = [f"Ethos_{family.upper()}_" for family in _MACS if family != self.family]
        suitable = [name for name in systems if not name.startswith(tuple(others))]
        if not self.system_config:
            if default not in systems and len(systems) > 1:
                raise LabError(f"`{ini.name}` has several systems. Give --system-config, one of: {', '.join(systems)}.")
            object.__setattr__(self, "system_config", default if default in systems else systems[0])
        self._set("system_config", systems, "system configuration", suitable)
        if self.system_config not in suitable:
            raise LabError(
                f"`{self.system_config}` describes an Ethos-{self.system_config.split('_')[1]} system, "
                f"but the target is `{self.npu}`. Choose one of: {', '.join(suitable) or 'another target'}."
            )

    def _choose_mode(self, ini: Ini) -> None:
        modes, system = _names(ini, MODE), ini.section(SYSTEM, self.system_config)
        if not self.memory_mode:
            if DEFAULT_MODE not in modes and len(modes) > 1:
                raise LabError(f"`{ini.name}` has several modes. Give --memory-mode, one of: {', '.join(modes)}.")
            object.__setattr__(self, "memory_mode", DEFAULT_MODE if DEFAULT_MODE in modes else modes[0])
        self._set("memory_mode", modes, "memory mode")
        if problem := self._unusable(ini, system, self.memory_mode):
            usable = [mode for mode in modes if not self._unusable(ini, system, mode, strict=False)]
            raise LabError(
                problem + (f" With this system, these modes would do: {', '.join(usable)}." if usable else "")
            )

    def _unusable(self, ini: Ini, system: dict[str, str], mode: str, strict: bool = True) -> str | None:
        """Why Vela, or the NPU, could not use this system in this mode. Unless `strict`, a bad mode is no error."""
        try:
            values = system | ini.section(MODE, mode)
        except LabError as error:
            if strict:
                raise
            return str(error)
        weights, arena, cache = (_memory(values, area) for area in ("const", "arena", "cache"))
        if arena not in ("Sram", "Dram"):
            return f"`{mode}` writes activations to a memory that is read-only flash in `{self.system_config}`."
        if cache != "Sram":
            return (
                f"In `{ini.name}`, the cache of [{MODE}.{mode}] is in {cache}. Set `cache_mem_area` to the port that "
                "has Sram."
            )
        if weights == "Sram" and len({values[f"{area}_mem_area"] for area in ("const", "arena", "cache")}) > 1:
            return (
                f"With `{self.system_config}`, `{mode}` puts the weights in SRAM, and Vela allows that only if all "
                "three areas are on one port. Set `const_mem_area`, `arena_mem_area` and `cache_mem_area` alike."
            )
        for memory in dict.fromkeys((weights, arena, cache)):
            if not any(key.startswith(f"{memory}_") for key in system):
                return (
                    f"In `{ini.name}`, [{SYSTEM}.{self.system_config}] says nothing of its {memory}, which Vela needs. "
                    f"Add `{memory}_clock_scale=`, with that memory's clock as a fraction of the NPU's."
                )
        return None


def _names(ini: Ini, kind: str) -> list[str]:
    if not (names := ini.names(kind)):
        raise LabError(f"`{ini.name}` has no [{kind}.NAME] section. Add one; {vela_ini.stock_path()} has examples.")
    return names


def _memory(values: dict[str, str], area: str) -> str:
    return values[f"{values[f'{area}_mem_area'].lower()}_port"]


def as_target(target: Target | str | None, **changes: Any) -> Target:
    """Made afresh, so that an edit to its configuration file counts."""
    if not isinstance(target, Target):
        return Target(Target.npu if target is None else target, **changes)
    return dataclasses.replace(target, **changes)
