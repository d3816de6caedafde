"""A build's region folders, and compiling them again for another member of the same NPU family."""

from __future__ import annotations

import dataclasses
import json
import tempfile
from collections import Counter
from pathlib import Path

from ..results.report import Layer, Region
from ..settings.targets import Target
from . import vela

MODULES = "modules.json"
FILES = (vela.TOSA, "vela.log", "summary.csv", "per-layer.csv")
_WEIGHTED = ("Conv2D", "DepthwiseConv2D", "FullyConnected")


def folder_name(number: int) -> str:
    return f"region_{number}"


def keep(compiled: Path, modules: dict[str, list[tuple[str, str]]], destination: Path) -> Region:
    """Save one region's files, and return Vela's figures with the layers' source modules added."""
    vela.keep_files(compiled, destination)
    (destination / MODULES).write_text(json.dumps(modules))
    region = vela.read_region(compiled)
    seen = Counter(str(layer.macs) for layer in region.layers if layer.op in _WEIGHTED)
    names = {macs: iter(tied) for macs, tied in modules.items() if seen[macs] == len(tied)}

    def named(layer: Layer) -> Layer:
        if layer.op not in _WEIGHTED or str(layer.macs) not in names:
            return layer
        path, module = next(names[str(layer.macs)])
        return dataclasses.replace(layer, path=path, module=module)

    return dataclasses.replace(region, layers=tuple(map(named, region.layers)))


def recompile(saved: Path, target: Target, destination: Path) -> Region:
    """TOSA does not depend on the MAC count or the memory system, so only Vela has to run again."""
    with tempfile.TemporaryDirectory() as work:
        compiled = vela.compile_region((saved / vela.TOSA).read_bytes(), target, Path(work, "region"))
        return keep(compiled, json.loads((saved / MODULES).read_text()), destination)
