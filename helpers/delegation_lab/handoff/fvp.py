"""A bundle for the Corstone-320 FVP (Arm's simulator)."""

from __future__ import annotations

import hashlib
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import jinja2
import msgspec
import numpy as np

from ..analysis.explanations import kernel_list
from ..results.findings import Finding, ranked
from ..results.program import Port
from ..results.report import Report
from ..results.run import Run
from ..support.errors import LabError
from ..support.files import StrPath, existing_file, slug, write_atomically
from ..workflows.artifacts import output_root
from . import corstone

FORMAT = 1
NOT_RUN = "The FVP commands in this bundle have not been run by this project."
_HEADROOM = 2**20


@dataclass(frozen=True)
class TensorFile:
    """A raw tensor, as the runner reads and writes one: little-endian, in the order that the program keeps it."""

    file: str
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...] | None = None  # None in an older bundle, which is row-major
    scale: float | None = None  # for a quantized one
    zero_point: int | None = None

    @property
    def order(self) -> tuple[int, ...]:
        return self.dim_order or tuple(range(len(self.shape)))

    @property
    def port(self) -> Port:
        return Port(self.dtype, self.shape, self.order, self.scale, self.zero_point)

    def encode(self, array: np.ndarray) -> bytes:
        stored = self.port.stored(array)
        return stored.astype(stored.dtype.newbyteorder("<")).transpose(self.order).tobytes()

    def read(self, path: Path) -> np.ndarray:
        stored = np.fromfile(path, np.dtype(self.dtype).newbyteorder("<"))
        return self.port.real(stored.reshape([self.shape[a] for a in self.order]).transpose(np.argsort(self.order)))


@dataclass(frozen=True, repr=False)
class Bundle:
    folder: Path
    summary: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def warning(self) -> str | None:
        return " ".join(finding.message for finding in self.findings if finding.severity == "error") or None

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), *self.summary, f"Bundle: {self.folder}"])


def write_bundle(run: Run, out: StrPath | None) -> Bundle:
    """Write the program, one raw input, the output to expect, and the commands to build and run."""
    if not isinstance(run, Run):
        raise LabError("A bundle needs an expected output. Give the result of lab.run(model).")
    report = run.build
    corstone.require_u85(report.provenance.target)
    digest = hashlib.sha256(b"".join([report.provenance.key.encode(), *(x.tobytes() for x in run.inputs)]))
    home = output_root(out) / f"fvp-{slug(report.name)}-{digest.hexdigest()[:10]}"

    arrays = {f"input-{n}.bin": x for n, x in enumerate(run.inputs)}
    arrays |= {f"expected-{n}.bin": y for n, y in enumerate(run.outputs)}
    ports = [*(report.inputs or ()), *(report.outputs or ())[-len(run.outputs) :]]
    files = [TensorFile(name, **vars(port)) for name, port in zip(arrays, ports, strict=True)]
    findings = ranked([*run.findings, *corstone.obstacles(report)])
    memory = _memory(report, sum(len(file.encode(x)) for file, x in zip(files, run.inputs, strict=False)))
    manifest = {
        "format": FORMAT,
        "findings": findings,
        "missing_kernels": report.missing_kernels,
        "kernels": report.kernels,
        "memory_bytes": memory,
        "inputs": files[: len(run.inputs)],
        "outputs": files[len(run.inputs) :],
        "provenance": report.provenance,
        "labels": run.labels,
        "commands_were_run": False,
    }
    write_atomically(home / "bundle.json", json.dumps(msgspec.to_builtins(manifest), indent=1))
    write_atomically(home / "model.pte", existing_file(str(report.pte_path), "program").read_bytes())
    for file in files:
        write_atomically(home / file.file, file.encode(arrays[file.file]))
    summary = (
        f"{report.name} for {report.provenance.target}. Weights: {report.provenance.weights}. Input: {run.input}.",
        f"Kernels to link: {kernel_list(report)}.",
        "Memory needed: "
        + ", ".join(f"{name.replace('_', ' ')} {size:,}" for name, size in memory.items())
        + " bytes.",
        NOT_RUN,
    )
    bundle = Bundle(home, summary, findings)
    write_atomically(home / "README.md", _readme(bundle, report, files, memory, len(run.inputs)))
    return bundle


def _memory(report: Report, input_bytes: int) -> dict[str, int]:
    return {
        "program": report.pte_bytes or 0,
        "npu_scratch": max((region.scratch_bytes for region in report.regions), default=0),
        "planned_tensors": report.planned_bytes,
        "input_files": input_bytes,
    }


def _readme(bundle: Bundle, report: Report, files: list[TensorFile], memory: dict[str, int], inputs: int) -> str:
    # The runner is a selective build: it has only the kernels that are listed, q/dq included.
    kernels = ",".join(k.op.replace(".", "::", 1) for k in report.kernels if k.library not in (None, "runtime"))
    text = Path(__file__).with_name("fvp_readme.md.jinja").read_text(encoding="utf-8")
    return jinja2.Template(text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True).render(
        findings=[_as_text(str(finding)) for finding in bundle.findings],
        summary=map(_as_text, bundle.summary),
        files=files,
        inputs=files[:inputs],
        about=report.provenance,
        quote=shlex.quote,
        kernels=kernels,
        file_pool=memory["program"] + memory["input_files"] + _HEADROOM,
        method_pool=memory["planned_tensors"] + memory["input_files"] + _HEADROOM,
        scratch_pool=memory["npu_scratch"] + 4096,
    )


def _as_text(line: str) -> str:
    """A model's or a file's name must not become a link or a tag in Markdown."""
    return re.sub(
        r"`[^`]*`|[<\[]", lambda found: found[0] if len(found[0]) > 1 else f"\\{found[0]}", " ".join(line.split())
    )
