"""Build and run torchvision's architectures, untrained, and print the table in docs/measurements.md.

python scripts/architectures.py [NAME ...]
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import measure

from delegation_lab.core.words import percent

NAMES = (
    "alexnet",
    "squeezenet1_1",
    "mobilenet_v3_small",
    "efficientnet_b0",
    "shufflenet_v2_x0_5",
    "convnext_tiny",
    "lraspp_mobilenet_v3_large",
    "googlenet",
    "mnasnet0_5",
    "regnet_x_400mf",
    "vgg16",
    "ssdlite320_mobilenet_v3_large",
)
MODEL_FILE = """
import torch, torchvision

def {name}():
    options = {{"weights_backbone": None}} if "{name}".startswith(("lraspp", "ssd")) else {{}}
    model = torchvision.models.get_model("{name}", weights=None, **options)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # untrained statistics would shrink everything to zero
            layer.momentum = None
    model.eval()
    with torch.no_grad():
        for layer in model.modules():
            layer.training = isinstance(layer, torch.nn.BatchNorm2d)
        model(torch.randn(4, 3, 224, 224))
    return model.eval(), (torch.randn(1, 3, 224, 224),)
"""


def row(name: str, folder: Path) -> str:
    (folder / "model.py").write_text(MODEL_FILE.format(name=name))
    command = [
        sys.executable,
        "-m",
        "delegation_lab",
        "run",
        f"model.py:{name}",
        "--json",
        "--no-cache",
        "--out",
        ".",
    ]
    done = measure(command, sample_s=0.5, cwd=folder)
    if done.returncode not in (0, 3):
        return f"| {name} | – | {done.stderr.strip().splitlines()[-1]} {'| – ' * 7}| {done.peak_mib:,.0f} |"
    report = json.loads(done.stdout)
    ops = Counter(op["op"] + ("" if op["kernel_available"] else " (no kernel)") for op in report["cpu_ops"])
    findings = [finding for finding in report["findings"] if finding["id"] != "uncalibrated"]  # as they all are
    cells = [
        name,
        report["delegate_call_sites"],
        ", ".join(f"`{op}` ×{count}" for op, count in ops.items()) or "none",
        f"{report['pte_bytes'] / 1e6:.1f}",
        f"{report['cycles'] / 1e6:.1f}",
        f"{report['corrected_cycles'] / 1e6:.1f}",
        percent(report["run"]["vs_int8"]["relative_error"]),
        percent(report["relative_error"]),
        {True: "exact", False: "differ", None: "not compared"}[report["commands_match_tosa"]],
        ", ".join(dict.fromkeys(f"`{finding['id']}`" for finding in findings)) or "none",
        f"{done.peak_mib:,.0f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    print(
        "| Architecture | Delegates | Model work on the CPU, or the error | .pte (MB) | Vela's cycles (M) ",
        end="",
    )
    print(
        "| Corrected (M) | Error against INT8 | Against FP32 | Commands against TOSA | Findings | Peak (MiB) |\n"
        + "|---" * 11
        + "|"
    )
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            print(row(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
