"""Stage 4: compile one region's TOSA graph with Vela, and read Vela's report.

Vela runs as a child process, so that its printing, its exits and its crashes stay out of the
notebook's kernel. Nothing here imports torch, which is what makes a sweep quick.
"""

from __future__ import annotations

import csv
import re
import shutil
import sys
from pathlib import Path

import numpy as np

from ..core import children
from ..core.errors import LayerUnknown, MachineError, of_the_machine
from ..core.results.regions import Layer, Region
from ..core.targets import Target
from ..ethos_u.counting import constant_bytes_read
from ..ethos_u.decoding import operations_if_readable
from ..ethos_u.execution import bytes_needed
from ..ethos_u.operations import FAST_SCRATCH, Operation
from . import correction, debug_database
from .debug_database import LayerNotes

TOSA = "region.tosa"
_VELA = children.Child("Vela", 1800)


def compile_region(tosa: bytes, target: Target, folder: Path) -> Path:
    """Run Vela in `folder`, under the file names that ExecuTorch expects to find there."""
    folder.mkdir(parents=True)
    (folder / "out.tosa").write_bytes(tosa)
    (ini := folder.absolute() / "board.ini").write_text(target.sections, encoding="utf-8")
    options = ["--output-format=raw", "--verbose-performance", "--enable-debug-db", "--output-dir=output", "out.tosa"]
    command = [sys.executable, "-m", "ethosu.vela", *target.vela_flags(ini), *options]
    done = children.run(_VELA, command, cwd=folder)
    (folder / "vela.log").write_bytes(done.stdout)
    if done.returncode != 0 or not (folder / "output" / "out_vela.npz").exists():
        lines = [line.strip() for line in done.stdout.decode(errors="replace").splitlines() if line.strip()]
        if trouble := of_the_machine(RuntimeError(*lines[-3:])):
            raise MachineError(f"Vela could not finish. {trouble}")
        telling = [line for line in lines if re.search("error|warning|unsupported", line, re.IGNORECASE)]
        raise LayerUnknown(
            f"Vela could not compile a region for {target.npu} (exit status {done.returncode}). It said: "
            f"{' | '.join((telling or lines)[-3:])[:600] or 'nothing'}.",
            "Try another memory mode or target, or a smaller input. After a sweep, `lower` can find the layer.",
        )
    return folder


def read_output(folder: Path) -> dict[str, np.ndarray]:
    """What Vela compiled: the commands, the constants, and the places of the inputs and outputs."""
    tensors = [f"{side}_{part}" for side in ("input", "output") for part in ("shape", "elem_size", "offset", "region")]
    with np.load(folder / "output" / "out_vela.npz") as arrays:
        return {name: arrays[name] for name in ("cmd_data", "weight_data", "scratch_shape", *tensors)}


def read_region(folder: Path) -> Region:
    """Sizes, traffic and cycles come from the CSV files. Only the log has the operator counts and the errors."""
    (summary,) = _rows(next((folder / "output").glob("out_summary_*.csv")))
    log = (folder / "vela.log").read_text(encoding="utf-8", errors="replace")
    operators = dict(re.findall(r"^(CPU|NPU) operators = (\d+)", log, re.MULTILINE))
    compiled = read_output(folder)
    operations = operations_if_readable(compiled["cmd_data"].tobytes())

    rows = _rows(folder / "output" / "out_per-layer.csv")
    notes = debug_database.by_layer(folder / "output" / "out_debug.xml")
    by_offset = {operation.offset: operation for operation in operations or ()}
    npu = summary["accelerator_configuration"].lower().replace("_", "-")
    layers = tuple(_layer(row, about, by_offset, npu) for row, about in zip(rows, notes, strict=True))

    def total(*columns: str) -> float:
        return sum(float(summary[column]) for column in columns)

    return Region(
        npu_operators=int(operators["NPU"]),
        macs=round(total("nn_macs")),
        sram_kib=total("sram_memory_used"),
        dram_kib=total("dram_memory_used"),
        flash_kib=total("on_chip_flash_memory_used", "off_chip_flash_memory_used"),
        sram_traffic_bytes=round(total("sram_total_bytes")),
        dram_traffic_bytes=round(total("dram_total_bytes")),
        dram_weight_traffic_bytes=round(total("dram_weight_read_bytes")),
        flash_traffic_bytes=round(total("on_chip_flash_total_bytes", "off_chip_flash_total_bytes")),
        scratch_bytes=int(compiled["scratch_shape"][0]),
        cycles=round(total("cycles_total")),
        clock_hz=total("core_clock"),
        vela_cpu_operators=int(operators["CPU"]),
        layers=layers,
        corrected_cycles=round(total("cycles_total")) - sum(layer.cycles - layer.best_cycles for layer in layers),
        constant_bytes_read=None if operations is None else constant_bytes_read(operations),
        fast_scratch_bytes=None if operations is None else bytes_needed(operations, FAST_SCRATCH),
        vela_errors=tuple(dict.fromkeys(line.strip() for line in log.splitlines() if line.startswith("Error"))),
    )


def keep_files(folder: Path, destination: Path) -> None:
    """Copy what a reader may want, under names that say what each file is."""
    destination.mkdir()
    shutil.copyfile(folder / "out.tosa", destination / TOSA)
    shutil.copyfile(folder / "vela.log", destination / "vela.log")
    shutil.copyfile(next((folder / "output").glob("out_summary_*.csv")), destination / "summary.csv")
    shutil.copyfile(folder / "output" / "out_per-layer.csv", destination / "per-layer.csv")


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _layer(row: dict[str, str], notes: LayerNotes, operations: dict[int, Operation], npu: str) -> Layer:
    def count(column: str) -> int:
        return round(float(row[column]))

    return Layer(
        op=row["Original Operator"],
        name=row["Name"],
        module="",
        cycles=count("Op Cycles"),
        compute_cycles=count("NPU"),
        sram_cycles=count("SRAM AC"),
        dram_cycles=count("DRAM AC"),
        flash_cycles=count("OnFlash AC") + count("OffFlash AC"),
        macs=count("MAC Count"),
        commands=notes.commands,
        corrected_cycles=correction.corrected_cycles(count("Op Cycles"), notes, operations, npu),
    )
