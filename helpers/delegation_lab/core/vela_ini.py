"""Reading a Vela configuration file. Vela itself reads it only at the end of lowering, and guesses at bad values."""

from __future__ import annotations

import configparser
import difflib
import functools
import io
import math
from dataclasses import dataclass
from pathlib import Path

from .errors import LabError
from .places import package_file

SYSTEM, MODE = "System_Config", "Memory_Mode"
MEMORIES = ("Sram", "Dram", "OnChipFlash", "OffChipFlash")
_CHOICES = {"axi0_port": MEMORIES, "axi1_port": MEMORIES}
_CHOICES |= dict.fromkeys(("const_mem_area", "arena_mem_area", "cache_mem_area"), ("Axi0", "Axi1"))  # type: ignore[arg-type]
_ABOVE_ZERO = ("core_clock", *(f"{memory}_clock_scale" for memory in MEMORIES))
_SLOWEST_HZ = 100_000
_TIMINGS = ("ports_used", "burst_length", "read_latency", "write_latency", "max_reads", "max_writes")
_WHOLE = ("arena_cache_size", *(f"{memory}_{timing}" for memory in MEMORIES for timing in _TIMINGS))
_KEYS = {key.lower(): key for key in (*_CHOICES, *_ABOVE_ZERO, *_WHOLE, "inherit")}
_REQUIRED = {
    SYSTEM: ("core_clock", "axi0_port", "axi1_port"),
    MODE: ("const_mem_area", "arena_mem_area", "cache_mem_area"),
}


def stock_path() -> Path:
    return package_file("ethosu", "config_files/Arm/vela.ini")


@dataclass(frozen=True)
class Ini:
    name: str
    sections: dict[str, dict[str, str]]

    def names(self, kind: str) -> list[str]:
        return [name.removeprefix(f"{kind}.") for name in self.sections if name.startswith(f"{kind}.")]

    def section(self, kind: str, name: str) -> dict[str, str]:
        """With what it inherits, and checked."""
        found = self._inherited(f"{kind}.{name}", ())
        if missing := [key for key in _REQUIRED[kind] if key not in found]:
            raise LabError(f"In `{self.name}`, [{kind}.{name}] lacks `{missing[0]}`. Add it, or inherit it.")
        return found

    def plain_text(self, system: str, mode: str, new_name: str) -> str:
        """Those two sections alone, in a form that Vela cannot misread. The system gets `new_name`."""
        parser, text = _parser(), io.StringIO()
        parser.read_dict(
            {f"{SYSTEM}.{new_name}": self.section(SYSTEM, system), f"{MODE}.{mode}": self.section(MODE, mode)}
        )
        parser.write(text, space_around_delimiters=False)
        return text.getvalue()

    def _inherited(self, name: str, heirs: tuple[str, ...]) -> dict[str, str]:
        if name in heirs:
            raise LabError(f"In `{self.name}`, [{name}] inherits from itself. Remove one `inherit=` of the circle.")
        if name not in self.sections:
            raise LabError(
                f"In `{self.name}`, [{heirs[-1]}] inherits from [{name}], and there is no such section. Choose one "
                f"of: {', '.join(self.sections)}."
            )
        own = dict(self._checked(name, key, value) for key, value in self.sections[name].items())
        return {**self._inherited(own.pop("inherit"), (*heirs, name)), **own} if "inherit" in own else own

    def _checked(self, section: str, given: str, value: str) -> tuple[str, str]:
        place = f"In `{self.name}`, [{section}] has `{given}={value}`"
        if (key := _KEYS.get(given.lower())) is None:
            if close := difflib.get_close_matches(given.lower(), _KEYS, 1, 0.85):
                raise LabError(f"{place}, which Vela would ignore. Did you mean `{_KEYS[close[0]]}`?")
            return given, value
        if key in _CHOICES:
            if not (spelt := [choice for choice in _CHOICES[key] if choice.lower() == value.lower()]):
                raise LabError(f"{place}. Choose one of: {', '.join(_CHOICES[key])}.")
            return key, spelt[0]
        if key in _WHOLE and not (value.isascii() and value.isdecimal()):
            raise LabError(f"{place}. Give a whole number, in decimal and with no unit.")
        if key in _ABOVE_ZERO and not 0 < _number(value) < math.inf:
            raise LabError(
                f"{place}. Give a number above zero with no unit, such as {'500e6' if key == 'core_clock' else 0.5}."
            )
        if key == "core_clock" and _number(value) < _SLOWEST_HZ:
            raise LabError(f"{place}, which Vela takes as hertz. Did you mean MHz? Then write `{value}e6`.")
        return key, value


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _parser() -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    return parser


@functools.lru_cache(maxsize=8)
def parse(text: str, name: str) -> Ini:
    if "\0" in text:
        raise LabError(f"`{name}` is not UTF-8 text. Save it again as UTF-8.")
    parser = _parser()
    try:
        parser.read_string(text, name)
    except configparser.Error as error:
        raise LabError(
            f"`{name}` is not a Vela configuration file: {' '.join(str(error).split())[:300]}. Correct it."
        ) from error
    return Ini(name, {section: dict(parser[section]) for section in parser.sections()})
