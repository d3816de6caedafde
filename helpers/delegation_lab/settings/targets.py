"""The chip to compile for, checked against Vela's own configuration file before any work starts.

Vela itself accepts a system of the wrong family, and rejects the rest only at the end of lowering.
"""

from __future__ import annotations

import configparser
import functools
from dataclasses import dataclass
from pathlib import Path

from ..support.errors import LabError, unknown
from ..support.places import package_file
from ..support.words import as_spelt

_MACS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}
NPUS = tuple(f"ethos-{family}-{macs}" for family, sizes in _MACS.items() for macs in sizes)
_DEFAULT_SYSTEM = {
    "u55": "Ethos_U55_High_End_Embedded",
    "u65": "Ethos_U65_High_End",
    "u85": "Ethos_U85_SYS_DRAM_Mid",
}


def vela_ini_path() -> Path:
    return package_file("ethosu", "config_files/Arm/vela.ini")


@functools.cache
def _vela_ini(kind: str) -> dict[str, dict[str, str]]:
    ini = configparser.ConfigParser()
    ini.read(vela_ini_path(), encoding="utf-8")
    return {name.split(".")[1]: dict(ini[name]) for name in ini.sections() if name.startswith(kind)}


def _arena_port(memory_mode: str) -> str:
    mode = _vela_ini("Memory_Mode")[memory_mode]
    return mode.get("arena_mem_area") or _arena_port(mode["inherit"].split(".")[1])


@dataclass(frozen=True)
class Target:
    """An NPU, the memory system around it, and what goes into which memory."""

    npu: str = "ethos-u85-256"
    system_config: str = ""  # empty: one that suits the NPU's family
    memory_mode: str = "Shared_Sram"

    def __post_init__(self) -> None:
        names = {"npu": NPUS, "system_config": _vela_ini("System_Config"), "memory_mode": _vela_ini("Memory_Mode")}
        for name, choices in names.items():
            object.__setattr__(self, name, as_spelt(getattr(self, name), choices))
        if self.npu not in NPUS:
            raise unknown("target", self.npu, NPUS)
        if not self.system_config:
            object.__setattr__(self, "system_config", _DEFAULT_SYSTEM[self.family])
        self._check_system()
        self._check_memory_mode()

    @property
    def family(self) -> str:
        return self.npu.split("-")[1]

    def vela_flags(self) -> list[str]:
        return [
            f"--accelerator-config={self.npu}",
            "--config=Arm/vela.ini",
            f"--system-config={self.system_config}",
            f"--memory-mode={self.memory_mode}",
        ]

    def _check_system(self) -> None:
        systems = _vela_ini("System_Config")
        suitable = [name for name in systems if f"_{self.family.upper()}_" in name]
        if self.system_config not in systems:
            raise unknown("system configuration", self.system_config, suitable)
        if self.system_config not in suitable:
            raise LabError(
                f"`{self.system_config}` describes an Ethos-{self.system_config.split('_')[1]} system, "
                f"but the target is `{self.npu}`. Choose one of: {', '.join(suitable)}."
            )

    def _check_memory_mode(self) -> None:
        modes, system = _vela_ini("Memory_Mode"), _vela_ini("System_Config")[self.system_config]
        if self.memory_mode not in modes:
            raise unknown("memory mode", self.memory_mode, modes)
        possible = [m for m in modes if system[f"{_arena_port(m).lower()}_port"] in ("Sram", "Dram")]
        if self.memory_mode not in possible:
            raise LabError(
                f"`{self.memory_mode}` writes activations to external memory, but that of "
                f"`{self.system_config}` is read-only flash. Choose one of: {', '.join(possible)}; "
                "or a system with DRAM."
            )


def as_target(target: Target | str | None) -> Target:
    return target if isinstance(target, Target) else Target() if target is None else Target(target)
