"""A bundle for the Corstone-320 FVP (Arm's simulator), and the check of what the FVP then writes."""

from __future__ import annotations

import hashlib
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from string import Template

import msgspec
import numpy as np

from ..analysis.explanations import kernel_list, kernel_warning
from ..results.agreement import Agreement, compare
from ..results.report import Report
from ..results.run import Run
from ..support.errors import LabError
from ..support.files import StrPath, existing_file, read_json, slug, write_atomically
from ..workflows.artifacts import output_root

FORMAT = 1
MIN_COSINE = 0.999
NOT_RUN = "The FVP commands in this bundle have not been run by this project."
_HEADROOM = 2**20


@dataclass(frozen=True)
class _File:
    file: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True, repr=False)
class Bundle:
    folder: Path
    summary: tuple[str, ...]
    warning: str | None

    def __repr__(self) -> str:
        return "\n".join([f"Warning: {self.warning}"] * bool(self.warning) + [*self.summary, f"Bundle: {self.folder}"])


def require_corstone_320(npu: str) -> None:
    if not npu.startswith("ethos-u85"):
        raise LabError(f"The Corstone-320 has an Ethos-U85, but the target is `{npu}`. Build for an ethos-u85 target.")


def write_bundle(run: Run, out: StrPath | None) -> Bundle:
    """Write the program, one raw input, the output to expect, and the commands to build and run."""
    if not isinstance(run, Run):
        raise LabError("A bundle needs an expected output. Give the result of lab.run(model).")
    report = run.report
    require_corstone_320(report.provenance.target)
    digest = hashlib.sha256(b"".join([report.provenance.key.encode(), *(x.tobytes() for x in run.inputs)]))
    home = output_root(out) / f"fvp-{slug(report.name)}-{digest.hexdigest()[:10]}"

    arrays = {f"input-{n}.bin": x for n, x in enumerate(run.inputs)}
    arrays |= {f"expected-{n}.bin": y for n, y in enumerate(run.outputs)}
    files = [_File(name, array.dtype.name, array.shape) for name, array in arrays.items()]
    memory = _memory(report, sum(x.nbytes for x in run.inputs))
    manifest = {
        "format": FORMAT,
        "missing_kernels": report.missing_kernels,
        "kernels": report.kernels,
        "memory_bytes": memory,
        "inputs": files[: len(run.inputs)],
        "outputs": files[len(run.inputs) :],
        "provenance": report.provenance,
        "commands_were_run": False,
    }
    write_atomically(home / "bundle.json", json.dumps(msgspec.to_builtins(manifest), indent=1))
    write_atomically(home / "model.pte", existing_file(str(report.pte_path), "program").read_bytes())
    for name, array in arrays.items():
        write_atomically(home / name, array.astype(array.dtype.newbyteorder("<")).tobytes(order="C"))
    summary = (
        f"{report.name} for {report.provenance.target}. Weights: {report.provenance.weights}. Input: {run.input}.",
        f"Kernels to link: {kernel_list(report)}.",
        "Memory needed: "
        + ", ".join(f"{name.replace('_', ' ')} {size:,}" for name, size in memory.items())
        + " bytes.",
        NOT_RUN,
    )
    write_atomically(home / "README.md", _readme(report, summary, files, memory, len(run.inputs)))
    return Bundle(home, summary, kernel_warning(report))


def _memory(report: Report, input_bytes: int) -> dict[str, int]:
    return {
        "program": report.pte_bytes or 0,
        "npu_scratch": max((region.scratch_bytes for region in report.regions), default=0),
        "planned_tensors": report.planned_bytes,
        "input_files": input_bytes,
    }


def _readme(report: Report, summary: tuple[str, ...], files: list[_File], memory: dict[str, int], inputs: int) -> str:
    about, warning = report.provenance, kernel_warning(report)
    portable = ",".join(k.op.replace(".", "::", 1) for k in report.kernels if k.library == "portable")
    template = Template(Path(__file__).with_name("fvp_readme.md").read_text(encoding="utf-8"))
    return template.substitute(
        warning=f"**Warning: {warning}**\n\n" if warning else "",
        summary="\n\n".join(summary),
        files="\n".join(f"| `{f.file}` | {f.dtype} | {list(f.shape)} |" for f in files),
        version=about.versions["executorch"].split("+")[0],
        target=about.target,
        macs=about.target.rsplit("-", 1)[1],
        system_config=about.system_config,
        memory_mode=about.memory_mode,
        select_ops=f"  --select_ops_list={shlex.quote(portable)} \\\n" if portable else "",
        file_pool=memory["program"] + memory["input_files"] + _HEADROOM,
        method_pool=memory["planned_tensors"] + memory["input_files"] + _HEADROOM,
        scratch_pool=memory["npu_scratch"] + 4096,
        inputs=" ".join(f"-i {file.file}" for file in files[:inputs]),
    )


def check_output(bundle: StrPath, output: StrPath, index: int | None = None) -> tuple[Agreement, bool]:
    """Compare one of the runner's raw output files with the bundle's expected output."""
    folder, file = Path(bundle).expanduser(), existing_file(output, "runner output")
    manifest = read_json(folder / "bundle.json", "bundle description")
    try:
        outputs = msgspec.convert(manifest["outputs"], list[_File])
        if index is None:  # the runner names its files out-0.bin, out-1.bin, …
            numbered = re.search(r"-(\d+)$", file.stem)
            index = int(numbered[1]) if numbered and len(outputs) > 1 else 0
        if not 0 <= index < len(outputs):
            raise LabError(f"There is no output {index}. Give --index from 0 to {len(outputs) - 1}.")
        wanted = outputs[index]
        dtype = np.dtype(wanted.dtype).newbyteorder("<")
        expected = np.fromfile(existing_file(folder / wanted.file, "expected output"), dtype).reshape(wanted.shape)
    except (msgspec.ValidationError, KeyError, TypeError, ValueError) as error:
        raise LabError(f"The bundle in `{folder}` is damaged ({error}). Write it again.") from error
    if file.stat().st_size != expected.nbytes:
        raise LabError(
            f"`{file}` has {file.stat().st_size:,} bytes, but output {index} is {wanted.dtype} {list(wanted.shape)}: "
            f"{expected.nbytes:,} bytes. Give the runner's raw out-{index}.bin, not its log, from a run of this "
            "bundle's model.pte that finished."
        )
    actual = np.fromfile(file, dtype).reshape(wanted.shape)
    found = compare([actual], [expected])
    if found.cosine is None:
        return found, found.integer_mismatches == 0
    # The cosine is blind to scale, which is just what a wrong dequantization changes.
    near = found.largest_error is not None and found.largest_error <= 0.05 * float(np.abs(expected).max(initial=0))
    return found, found.cosine >= MIN_COSINE and near
