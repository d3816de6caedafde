"""Messages name the command's flags. In a notebook, the reader needs the Python keywords that go by the same names."""

from __future__ import annotations

import re
import shlex
import sys

_SWITCHES = ("int8_io", "channels_last", "fp32", "strict", "require_kernels", "layers", "equalize")
_OTHERWISE = {
    "no_cache": "use_cache=False",
    "calibration_tensors": "calibration=",
    "calibration_images": "calibration=",
}
_OF_THE_TERMINAL = ("debug", "html", "json", "image", "input", "index", "insert_lrn", "notebooks", "spec", "target")
# What follows a flag is its value only if it is one of these. Otherwise it is the rest of the sentence.
_VALUES = {
    "activations": r"int16",
    "allow": r"[a-z]+(-[a-z]+)+|disagrees",
    "memory_mode": r"Dedicated_Sram\w*",
    "metric": r"top1|auc|mae",
    "optimise": r"size",
    "ranges": r"minmax|average",
    "preprocess": r"imagenet",
    "weights": r"seeded",
    **dict.fromkeys(("mean", "std"), r"[\d.]+"),
}
_FLAG = re.compile(r"(?:(?<=`)run )?(?<![\w-])--([a-z][a-z0-9-]*)(?: (?!--)([\w.-]*\w))?")
_MODULES = re.compile(r"--(int16|cpu)-module (?:'[^']*'|[\w.]*\w)(?: --\1-module (?:'[^']*'|[\w.]*\w))*")
_STATE = re.compile(r"--state (\d+=\d+)")


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def for_the_reader(text: str) -> str:
    return as_keywords(text) if in_notebook() else text


def as_keywords(text: str) -> str:
    """`--optimise size` becomes `optimise="size"`. A flag that has no keyword stays as it is."""
    text = _MODULES.sub(lambda flags: f"{flags[1]}_module={shlex.split(flags[0])[1::2]}", text)
    return _FLAG.sub(_keyword, _STATE.sub(r'state="\1"', text))


def _keyword(flag: re.Match[str]) -> str:
    name, word = flag[1].replace("-", "_"), flag[2] or ""
    if name in _OF_THE_TERMINAL:
        return flag[0]
    if word and re.fullmatch(_VALUES.get(name, ""), word):
        keyword, rest = f"{name}={word}" if word[0].isdigit() else f'{name}="{word}"', ""
    else:
        keyword = f"{name}=True" if name in _SWITCHES else _OTHERWISE.get(name, f"{name}=")
        rest = "" if word in ("", "FILE", "REPORT") else f" {word}"
    return (f"lab.Target({keyword})" if name in ("memory_mode", "system_config") else keyword) + rest
