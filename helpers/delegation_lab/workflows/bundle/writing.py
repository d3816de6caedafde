"""What to give the firmware: the program as C and as a file, its sizes, and a test input with its expected output."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ...core import user_files
from ...core.errors import CheckFailed, LabError
from ...core.files import StrPath, slug
from ...core.results.findings import Finding, blocking, ranked
from ...core.results.run import Run
from ...core.words import firmware_buffers, kernel_list
from ...pte import files as program_files
from ..artifacts import output_root
from ..gates import needs_calibration
from ..rendering import render
from . import c_files, corstone
from .firmware import Firmware
from .tensor_file import FRAMES, TensorFile

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Bundle:
    folder: Path
    summary: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), *self.summary, f"Bundle: {self.folder}"])


def write_bundle(run: Run, out: StrPath | None) -> Bundle:
    """For any target. Its README has the commands for Arm's simulator too, where that can run the program."""
    if not isinstance(run, Run):
        raise LabError("A bundle needs an expected output. Give the result of lab.run(model).")
    _refuse_unless_fit_to_ship(run)
    report, loaded = run.report, program_files.load(str(run.report.pte_path))
    program, firmware = loaded.data, Firmware.of(report, loaded.methods[0])
    about = report.provenance if report.source else None
    images = about.preprocessing if about else run.preprocessing
    inputs = [TensorFile(f"input-{n}.bin", **vars(port)) for n, port in enumerate(report.inputs or ())]
    results = (report.outputs or ())[-len(run.outputs) :]
    outputs = [TensorFile(f"expected-{n}.bin", **vars(port)) for n, port in enumerate(results)]
    tensors = zip([*inputs, *outputs], _frames(run), strict=True)
    frames = {tensor.file: list(map(tensor.encode, arrays)) for tensor, arrays in tensors}
    data = {name: encoded[0] for name, encoded in frames.items()}
    if run.state:
        data |= {f"{FRAMES}/{name}": b"".join(encoded) for name, encoded in frames.items()}
    links = [(taken, given, inputs[taken].port == outputs[given].port) for taken, given in run.state]
    memory = {
        "program": len(program),
        "npu_scratch": report.scratch_bytes,
        "scratch_pool": firmware.scratch_pool,
        "fast_scratch": report.fast_scratch_bytes,
        "planned_tensors": report.planned_bytes,
        "input_files": sum(len(data[tensor.file]) for tensor in inputs),
    }

    has_u85 = corstone.has_npu(report)
    obstacles = list(corstone.obstacles(report)) if has_u85 else []
    fvp = None
    if has_u85 and not obstacles:
        fvp = corstone.runner_settings(report, memory["input_files"] or 0, firmware.scratch_pool)
    findings = ranked([*run.findings, *obstacles])
    summary = (
        f"{report.name} for {report.target or 'an unknown target'}. Input: {run.input}.",
        f"Weights: {about.weights}." if about else "It came without its source, so its numbers were not checked.",
        *([f"Images are {images}."] if images else []),
        f"The verdict of the run on this computer: {run.verdict or 'none'}.",
        f"Kernels to link: {kernel_list(report)}.",
        f"Memory needed: {len(program):,} bytes of program, {firmware_buffers(report)}.",
        f"This project has not run these files on a board{', nor the FVP commands' if fvp else ''}.",
    )
    manifest = {
        "format": FORMAT,
        "findings": findings,
        "verdict": run.verdict,
        "missing_kernels": report.missing_kernels,
        "kernels": report.kernels,
        "memory_bytes": memory,
        "driver_settings": firmware.driver_settings,
        "inputs": inputs,
        "outputs": outputs,
        "state": run.state,
        "provenance": about,
        "labels": run.labels,
        "commands_were_run": False,
    }
    readme = render(
        "README.md.jinja",
        findings=[_as_text(str(finding)) for finding in findings],
        summary=map(_as_text, summary),
        inputs=inputs,
        outputs=outputs,
        report=report,
        about=about,
        firmware=firmware,
        links=links,
        fvp=fvp,
    )
    files: dict[str, bytes | str] = {
        **data,
        **c_files.sources(run, firmware, program, inputs, outputs, frames, links),
        "model.pte": program,
        "bundle.json": json.dumps(msgspec.to_builtins(manifest), indent=1),
        "README.md": readme,
    }
    digest = hashlib.sha256(
        b"".join([about.key.encode() if about else program, *(x.tobytes() for x in run.inputs)])
    ).hexdigest()
    usual = output_root(out) / f"{'fvp' if has_u85 else 'bundle'}-{slug(report.name)}-{digest[:10]}"
    home = user_files.free_folder(usual, "bundle", files)
    user_files.fill(home, "bundle", files)
    if home != usual:
        summary += (f"A file in {usual.name} has been edited, so that folder was kept, and this is a new one.",)
    return Bundle(home, summary, findings)


def _frames(run: Run) -> list[Sequence[np.ndarray]]:
    """What each input and each output holds, call by call."""
    if not run.state:
        return [[array] for array in (*run.inputs, *run.outputs)]
    fed_back = {taken: [run.inputs[taken], *run.outputs[given][:-1]] for taken, given in run.state}
    inputs = [fed_back.get(index) or list(array) for index, array in enumerate(run.inputs)]
    return [*inputs, *map(list, run.outputs)]


def _refuse_unless_fit_to_ship(run: Run) -> None:
    if run.report.source and run.report.provenance.uncalibrated:
        raise needs_calibration(run.report.provenance.model, "a bundle")
    if fatal := blocking(run.findings):
        lines = (f"{found.message} To bundle the program anyway, add --allow {found.id}" for found in fatal)
        raise CheckFailed(list(lines), run)
    if not run.outputs:
        raise CheckFailed(["the program could not be run, so there is no output to expect, and no bundle"], run)


def _as_text(line: str) -> str:
    """A model's or a file's name must not become a link or a tag in Markdown."""
    return re.sub(
        r"`[^`]*`|[<\[]", lambda found: found[0] if len(found[0]) > 1 else f"\\{found[0]}", " ".join(line.split())
    )
