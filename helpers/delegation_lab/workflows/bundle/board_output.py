"""Checking what a board or the FVP's runner wrote against a bundle."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from ...core.errors import LabError
from ...core.files import StrPath, existing_file, read_json
from ...core.results.agreement import Agreement, compare
from ...core.results.run import Label, top5
from .tensor_file import FRAMES, TensorFile

MIN_COSINE = 0.999


@dataclass(frozen=True)
class Checked:
    agreement: Agreement
    agrees: bool
    top5: tuple[Label, ...]  # of the runner's output; empty without labels
    expected_top5: tuple[Label, ...]


def check_output(bundle: StrPath, output: StrPath, index: int | None = None) -> Checked:
    """Compare one of the runner's raw output files with the bundle's expected output."""
    folder, file = Path(bundle).expanduser(), existing_file(output, "runner output")
    manifest = read_json(folder / "bundle.json", "bundle description")
    try:
        outputs = msgspec.convert(manifest["outputs"], list[TensorFile])
        labels = msgspec.convert(manifest.get("labels"), list[str] | None)
        if index is None:  # the runner names its files out-0.bin, out-1.bin, …
            numbered = re.search(r"-(\d+)$", file.stem)
            index = int(numbered[1]) if numbered and len(outputs) > 1 else 0
        if not 0 <= index < len(outputs):
            raise LabError(f"There is no output {index}. Give --index from 0 to {len(outputs) - 1}.")
        wanted = outputs[index]
        expected = wanted.read(existing_file(folder / wanted.file, "expected output"))
        if (frames := folder / FRAMES / wanted.file).is_file() and frames.stat().st_size == file.stat().st_size:
            expected = wanted.read(frames)
    except (msgspec.ValidationError, LookupError, TypeError, ValueError) as error:
        raise LabError(f"The bundle in `{folder}` is damaged ({error}). Write it again.") from error
    size = expected.size * np.dtype(wanted.dtype).itemsize
    if file.stat().st_size != size:
        raise LabError(
            f"`{file}` has {file.stat().st_size:,} bytes, but output {index} is {wanted.dtype} {list(wanted.shape)}: "
            f"{size:,} bytes. Give the runner's raw out-{index}.bin, not its log, from a run of this "
            "bundle's model.pte that finished."
        )
    actual = wanted.read(file)
    found = compare([actual], [expected])
    if found.cosine is None:
        agrees = found.integer_mismatches == 0
    else:  # the cosine is blind to scale, which is just what a wrong dequantization changes
        near = found.largest_error is not None and found.largest_error <= 0.05 * float(np.abs(expected).max(initial=0))
        agrees = found.cosine >= MIN_COSINE and near
    return Checked(found, agrees, top5([actual[-1]], labels), top5([expected[-1]], labels))
