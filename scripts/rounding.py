"""Why a deep untrained network's lowered program strays from its converted model: the table in docs/findings.md.

python scripts/rounding.py [NAME ...]
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from architectures import MODEL_FILE

import delegation_lab as lab
from delegation_lab.accuracy.comparing import forward
from delegation_lab.core.progress import silent
from delegation_lab.core.request import Request
from delegation_lab.core.results.agreement import cosine
from delegation_lab.models.recipe import Model
from delegation_lab.workflows.job import Job

NAMES = ("mobilenet_v3_small", "efficientnet_b0", "regnet_x_400mf", "mnasnet0_5", "trained")


class OneFlip(torch.fx.Interpreter):
    """The converted model, with one value in ten thousand of its first layer's output moved by one step."""

    seen = 0

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        result = super().call_function(target, args, kwargs)
        self.seen += target == torch.ops.quantized_decomposed.quantize_per_tensor.default and result.numel() > 10_000
        if self.seen == 2:  # the first is the input
            self.seen += 1
            chosen = result.view(-1)[::10_007]
            chosen += torch.where(chosen < 127, 1, -1).to(result.dtype)
        return result


def row(name: str, model: Model, out: str) -> str:
    run = lab.run(model, out=out, progress=silent)
    with Job.of(model, Request.of({}), True, silent) as job:
        graph = job.converted(lab.Target())
    module = graph.program.module(check_guards=False)
    flipped = cosine(forward(OneFlip(module).run, run.inputs)[0], forward(module, run.inputs)[0])
    return f"| {name} | {run.cosine_vs_int8:.4f} | {flipped:.4f} | {run.outcome.nudged_cosine:.4f} | {run.verdict} |"


def main() -> None:
    print("| Network | Lowered program | A few values moved | Roundings nudged | Verdict |\n" + "|---" * 5 + "|")
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as work:
            if name == "trained":
                print(row("ResNet-18, trained", lab.models.resnet18(weights="pretrained"), work), flush=True)
            else:
                Path(work, "model.py").write_text(MODEL_FILE.format(name=name))
                print(row(f"{name}, untrained", lab.models.from_file(f"{work}/model.py:{name}"), work), flush=True)


if __name__ == "__main__":
    main()
