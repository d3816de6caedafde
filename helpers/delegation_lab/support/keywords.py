"""Messages name the command's flags. In a notebook, the reader needs the Python keywords that go by the same names."""

from __future__ import annotations

import re
import shlex
import sys

_SWITCHES = ("int8-io", "channels-last", "fp32", "strict", "require-kernels", "layers")
_WITH_A_VALUE = (
    *("activations", "optimise", "int16-module", "arena-cache-size", "vela-ini", "cpu-mhz", "sram-budget", "baseline"),
    *("max-delegates", "max-cpu-ops", "max-slowdown", "max-accuracy-drop", "save-outputs", "pt2", "num-calib"),
    *("memory-mode", "system-config", "allow", "weights", "mean", "std", "resize", "preprocess", "labels"),
)
_RENAMED = {"no-cache": "use_cache=False", "calibration-tensors": "calibration=", "calibration-images": "calibration="}
_MODULES = re.compile(r"--int16-module (?:'[^']*'|[\w.]+)(?: --int16-module (?:'[^']*'|[\w.]+))*")
_VALUES = r"size|int16|seeded|imagenet|(?:(?<=mean )|(?<=std )|(?<=resize ))\d+(?:\.\d+)?|"
_VALUES += r"Dedicated_Sram\w*|REPORT|(?<=labels )FILE|(?<=allow )(?:[a-z]+(?:-[a-z]+)+|disagrees)"
_FLAG = re.compile(rf"(?:(?<=`)run )?(?<![\w-])--([a-z][a-z0-9-]*)(?: ({_VALUES})\b)?")


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def for_the_reader(text: str) -> str:
    return as_keywords(text) if in_notebook() else text


def as_keywords(text: str) -> str:
    """`--optimise size` becomes `optimise="size"`. A flag that has no keyword stays as it is."""
    return _FLAG.sub(_keyword, _MODULES.sub(lambda found: f"int16_module={shlex.split(found[0])[1::2]}", text))


def _keyword(found: re.Match[str]) -> str:
    flag, value = found.groups()
    name = flag.replace("-", "_")
    if flag in _SWITCHES:
        return f"{name}=True"
    if flag not in _WITH_A_VALUE:
        return _RENAMED.get(flag, found[0])
    if value in (None, "REPORT", "FILE"):
        setting = f"{name}="
    else:
        setting = f"{name}={value}" if value[0].isdigit() else f'{name}="{value}"'
    return f"lab.Target({setting})" if flag in ("memory-mode", "system-config") else setting
