"""A build's region folders, and compiling them again for another member of the same NPU family."""

from __future__ import annotations

import dataclasses
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from ..core.results.regions import Layer, Region
from ..core.targets import Target
from . import vela

MODULES, NODES = "modules.json", "nodes.json"
FILES = (vela.TOSA, "vela.log", "summary.csv", "per-layer.csv")
_WEIGHTED = ("Conv2D", "DepthwiseConv2D", "FullyConnected")


def folder_name(number: int) -> str:
    return f"region_{number}"


def keep(compiled: Path, modules: dict[str, list[tuple[str, str]]], destination: Path) -> Region:
    """Save one region's files, and return Vela's figures with the layers' source modules added."""
    vela.keep_files(compiled, destination)
    (destination / MODULES).write_text(json.dumps(modules))
    by_node = json.loads(Path(shutil.copy(compiled / NODES, destination)).read_text())
    region = vela.read_region(compiled)
    seen = Counter(str(layer.macs) for layer in region.layers if layer.op in _WEIGHTED)
    names = {macs: iter(tied) for macs, tied in modules.items() if seen[macs] == len(tied)}

    def named(layer: Layer) -> Layer:
        """Vela names a layer after the last tensor that it writes, with suffixes of its own. That tensor may be
        of a neighbour that was fused in, so a MAC count is the better evidence where there is one."""
        node = layer.name
        while node and node not in by_node:
            node = node.rpartition("_")[0]
        by_macs = layer.op in _WEIGHTED and str(layer.macs) in names
        path, module = next(names[str(layer.macs)]) if by_macs else by_node.get(node, ("", ""))
        return dataclasses.replace(layer, path=path, module=module)

    layers = list(map(named, region.layers))
    for at in reversed(range(len(layers) - 1)):
        if layers[at].name.startswith("#"):  # Vela made this tensor itself, on the way to the next
            layers[at] = dataclasses.replace(layers[at], path=layers[at + 1].path, module=layers[at + 1].module)
    return dataclasses.replace(region, layers=tuple(layers))


def recompile(saved: Path, target: Target, destination: Path) -> tuple[Region, dict[str, np.ndarray]]:
    """Vela's new figures and output. TOSA does not depend on the MAC count or the memory system, so only Vela runs."""
    with tempfile.TemporaryDirectory() as work:
        compiled = vela.compile_region((saved / vela.TOSA).read_bytes(), target, Path(work, "region"))
        shutil.copy(saved / NODES, compiled)
        return keep(compiled, json.loads((saved / MODULES).read_text()), destination), vela.read_output(compiled)
