"""A program as model.h and model.c. The only text of the user's in them is the labels, as escaped strings."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence

from ...core.files import slug
from ...core.results.findings import errors, ids_of
from ...core.results.run import Run
from ..rendering import render
from .firmware import Firmware
from .tensor_file import TensorFile

_C_TYPES = {"float32": "float", "float64": "double", "bool": "uint8_t", "float16": "uint16_t"}
_BYTES_IN_A_LINE = 16


def sources(
    run: Run,
    firmware: Firmware,
    program: bytes,
    inputs: Sequence[TensorFile],
    outputs: Sequence[TensorFile],
    frames: Mapping[str, Sequence[bytes]],
    links: Sequence[tuple[int, int, bool]],
) -> dict[str, str]:
    """Each file's text, by its name. `frames` has each tensor's bytes in each call, by the name of its file.

    Each link is an input, the output that feeds it, and whether the bytes can be copied as they are.
    """
    tensors = [
        {
            "macro": f"MODEL_{side}_{number}",
            "array": f"{array}_{number}",
            "c_type": _C_TYPES.get(tensor.dtype, f"{tensor.dtype}_t"),
            "port": tensor.port,
            "size": len(frames[tensor.file][0]),
            "data": b"".join(frames[tensor.file]),
        }
        for side, array, group in (("INPUT", "model_test_input", inputs), ("OUTPUT", "model_expected_output", outputs))
        for number, tensor in enumerate(group)
    ]
    values = {
        "report": run.report,
        "target": slug(run.report.target or "an Ethos-U"),  # a bare .pte may hold any text here
        "firmware": firmware,
        "program": program,
        "tensors": tensors,
        "links": links,
        "frames": len(frames[outputs[0].file]),
        "inputs": inputs,
        "outputs": outputs,
        "images": run.report.provenance.preprocessing if run.report.source else run.preprocessing,
        "allowed": ids_of(errors(run.findings)),
        "labels": list(map(_string, run.labels or ())),
        "initializer": _initializer,
    }
    return {name: render(f"{name}.jinja", **values) for name in ("model.h", "model.c")}


def _string(text: str) -> str:
    """As a C string in UTF-8. All but the plainest characters are written in octal."""
    plain = (string.ascii_letters + string.digits + " _-.,'()").encode()
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'


def _initializer(data: bytes) -> str:
    data = data or b"\0"  # C has no empty array
    lines = (data[start : start + _BYTES_IN_A_LINE] for start in range(0, len(data), _BYTES_IN_A_LINE))
    return "\n".join(f"    0x{line.hex(' ').replace(' ', ', 0x')}," for line in lines)
