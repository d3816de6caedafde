"""Run programs in ExecuTorch's own runtime: `python runtime_worker.py QUANTIZED_KERNELS TORCH_LIBRARIES`.

It is a program of its own because the runtime ends the process on some errors. For each program that is
pickled on stdin it runs `forward`, and answers with a pickle on stdout. What the runtime itself says goes to stderr.
"""

import ctypes
import os
import pickle
import sys
from pathlib import Path


def main(quantized_kernels: str, torch_libraries: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if sys.platform == "linux":
        # Importing torch would take seconds. conda's library is a link, and finds its own only from where it lies.
        ctypes.CDLL(str(Path(torch_libraries, "libtorch_python.so").resolve()))
    else:
        import torch  # noqa: F401 - it loads the libraries that the runtime needs
    from executorch.extension.pybindings import _C

    ctypes.CDLL(quantized_kernels)
    answer = _C._get_operator_names()
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        try:
            data = pickle.load(sys.stdin.buffer)
        except EOFError:
            break
        try:
            program = _C._load_program_from_buffer(data)
            # The runtime does not copy the program's bytes, so afterwards they hold its tensors.
            answer = {"results": program.load_method("forward")([]), "program": data}
        except RuntimeError as error:
            answer = {"error": str(error)}
    os._exit(0)  # unloading the libraries takes longer than all of the above


if __name__ == "__main__":
    main(*sys.argv[1:])
