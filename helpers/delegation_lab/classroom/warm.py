"""Filling the cache with every built-in result that the notebooks ask for, in course order.

Models that a notebook defines in a cell are the student's own, and are built when the cell runs.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable

from .. import models
from ..execution import run
from ..models.photos import HELD_OUT
from ..pipeline import build, sweep
from ..study import study_calibration
from ..targets import Target


def warm(say: Callable[[str], None]) -> None:
    def progress(message: str) -> None:
        if not message.startswith("["):  # one line for each result, not for each stage
            say(message)

    baseline, resnet = models.mobilenet_v2(weights="seeded"), models.resnet18(lrn=True)
    targets: list[Target | str] = [
        "ethos-u55-256",
        *(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
    ]
    targets += [Target(memory_mode=mode) for mode in ("Sram_Only", "Dedicated_Sram_384KB")]
    with tempfile.TemporaryDirectory() as out:
        build(baseline, out=out, progress=progress)
        build(models.mobilenet_v2(lrn=True, weights="seeded"), out=out, progress=progress)
        build(baseline, fp32=True, out=out, progress=progress)
        build(models.mobilenet_v2(insert="lrn_pool2d", weights="seeded"), out=out, progress=progress)
        for operator, npu in (("avg_pool_4", "u85-256"), ("avg_pool_4", "u55-256"), ("gelu", "u85-256")):
            build(models.small(operator), f"ethos-{npu}", out=out, progress=progress)
        sweep(baseline, targets, out=out, progress=progress)
        for photo in HELD_OUT:
            run(resnet, photo, out=out, progress=progress)
        study_calibration("digits", progress=progress)
        study_calibration(resnet, progress=progress)
        run(baseline, out=out, progress=progress)
