"""Run one TOSA graph in Arm's reference model: `python tosa_worker.py GRAPH INPUTS.npz OUTPUTS.npz`.

It is a program of its own because the reference model ends the process on some errors.
"""

import sys
from pathlib import Path

import numpy as np
import tosa_reference_model


def main(graph: str, inputs: str, outputs: str) -> None:
    with np.load(inputs) as saved:
        arrays = [saved[name] for name in saved.files]
    results, status = tosa_reference_model.run(Path(graph).read_bytes(), arrays)
    if status != tosa_reference_model.GraphStatus.TOSA_VALID:
        sys.exit(f"the graph's status is {status}")
    np.savez(outputs, *results)


if __name__ == "__main__":
    main(*sys.argv[1:])
