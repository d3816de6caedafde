"""Run programs in ExecuTorch's own runtime: `python runtime_worker.py QUANTIZED_KERNELS TORCH_LIBRARIES`.

It is a program of its own because the runtime ends the process on some errors. For each file named on
stdin it runs `forward`, writes the program's bytes back, and answers with a line of JSON. What the runtime
itself says goes to stderr.
"""

import ctypes
import json
import os
import sys
from pathlib import Path


def main(quantized_kernels: str, torch_libraries: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if sys.platform == "linux":
        # Importing torch would take seconds. conda's library is a link, and finds its own only from where it lies.
        ctypes.CDLL(str(Path(torch_libraries, "libtorch_python.so").resolve()))
    else:
        import torch  # noqa: F401 - it loads the libraries that the runtime needs
    from executorch.extension.pybindings import _C

    ctypes.CDLL(quantized_kernels)
    print(json.dumps(_C._get_operator_names()), file=answers)
    for line in sys.stdin:
        file = Path(json.loads(line))
        data = file.read_bytes()
        try:
            program = _C._load_program_from_buffer(data)
            answer = {"results": program.load_method("forward")([])}
            file.unlink()
            file.write_bytes(data)  # the runtime does not copy them, so they now hold its results
        except RuntimeError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers)
    os._exit(0)  # unloading the libraries takes longer than all of the above


if __name__ == "__main__":
    main(*sys.argv[1:])
