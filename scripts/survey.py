"""Take models that this project did not write through build, check and run, and count what happens.

python scripts/survey.py [NAME ...]

The models are in the pinned ExecuTorch wheel: MLPerf Tiny's four, and from each file of Arm's operator tests the
first module that it gives an Ethos-U. docs/measurements.md has the counts and what they mean.

A whole survey also builds the playground's operators, and writes the table behind `views.support`.
"""

from __future__ import annotations

import csv
import gc
import importlib
import inspect
import json
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch

import delegation_lab as lab
from delegation_lab.accuracy import losses
from delegation_lab.core.process import quietly
from delegation_lab.core.progress import silent
from delegation_lab.core.results.agreement import compare
from delegation_lab.core.results.causes import Cause
from delegation_lab.core.results.findings import errors, ids_of
from delegation_lab.core.results.report import Report
from delegation_lab.core.results.run import Run
from delegation_lab.core.words import percent
from delegation_lab.models import exporting
from delegation_lab.models.builtin.operators import OPERATORS
from delegation_lab.views.operator_support import SUPPORT
from delegation_lab.views.runs import verdict_in_words

OPS, TINY = "executorch.backends.arm.test.ops", "executorch.examples.models.mlperf_tiny"
TINY_MODELS = ("DeepAutoEncoderModel", "DSCNNKWSModel", "MobileNetV1025Model", "ResNet8Model")
TARGETS = ("ethos-u55-128", "ethos-u85-256")
KINDS = RIGHT, REFUSAL, CONFUSING, WRONG = ("Right reports", "Clear refusals", "Confusing errors", "Wrong results")
COMMANDS = EXACT, DIFFER, NOT_COMPARED, NO_REGION = ("exact", "differ", "not compared", "with no region")
# A U55 rounds as it shifts, and Arm's test allows for that. There, `disagrees` is the right report.
KNOWN_TO_DISAGREE = {("test_rshift", "ethos-u55-128")}
_OF_THE_PROGRAM = {"missing-kernel", "kernel-refused", "interface-mismatch", "bad-commands"}


class Outcome(NamedTuple):
    kind: str
    detail: str
    commands: str = ""  # against the TOSA that they were compiled from
    placement: str = "does not build"


class Caught(BaseException):
    """Carries the module and the inputs that a test was about to hand to its pipeline."""


class Catcher:
    def __class_getitem__(cls, _input_type: object) -> type:
        return cls

    def __init__(self, module: Any, test_data: Any, *_: Any, **__: Any) -> None:
        raise Caught(module, test_data)


def as_if_trained(module: torch.nn.Module) -> torch.nn.Module:
    """A new batch norm does nothing, which would hide a wrong fold."""
    for norm in module.modules():
        if isinstance(norm, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d) and norm.running_mean is not None:
            norm.running_mean.uniform_(-0.2, 0.2)
            norm.get_buffer("running_var").uniform_(0.3, 1.5)
    return module


def model_of(name: str) -> tuple[torch.nn.Module, Any] | None:
    torch.manual_seed(0)
    if name in TINY_MODELS:
        source = getattr(importlib.import_module(TINY), name)()
        return as_if_trained(source.get_eager_model()), source.get_example_inputs()
    tests = importlib.import_module(f"{OPS}.{name}")
    pipelines = {word: Catcher for word in vars(tests) if word.startswith("EthosU") and "Pipeline" in word}
    for test in (f for word, f in vars(tests).items() if word.startswith("test_") and pipelines):
        if not inspect.isfunction(test) or not pipelines.keys() & set(test.__code__.co_names):
            continue
        arguments: dict[str, Any] = {}
        for mark in (mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"):
            names, first = mark.args[0].replace(",", " ").split(), next(iter(mark.args[1]))
            values = first.values if hasattr(first, "marks") else [first] if len(names) == 1 else first
            arguments |= dict(zip(names, values, strict=True))
        try:
            with patch.dict(vars(tests), pipelines):
                test(**arguments)
        except Caught as caught:
            return as_if_trained(caught.args[0]), caught.args[1]
    return None


def outcome(module: torch.nn.Module, inputs: Any, target: str, disagrees: bool) -> Outcome:
    try:
        run = lab.run(lab.models.custom(module, inputs), None, target, progress=silent)
        checked = lab.check(run.report.pte_path or "")
        json.loads(run.to_json())
    except lab.LabError as error:
        names_no_place = " failed. " in str(error) and not any(part in str(error) for part in (" line ", "from `"))
        dumps = any(part in str(error) for part in ("Traceback", "graph():"))
        return Outcome(CONFUSING if names_no_place or dumps else REFUSAL, str(error))
    except Exception as error:
        return Outcome(CONFUSING, repr(error))
    compared = {True: EXACT, False: DIFFER, None: NOT_COMPARED}[run.commands_match_tosa]
    return Outcome(
        *judged(run, checked, module, inputs, disagrees),
        compared if run.report.regions else NO_REGION,
        placement(run.report),
    )


def placement(report: Report) -> str:
    if report.missing_kernels:
        return "CPU, with no kernel"
    if ids := ids_of(errors(report.findings)):
        return f"error: {ids[0]}"
    if all(op.cause == Cause.NOT_WORTH_A_REGION for op in report.cpu_ops):
        return "NPU" if not report.cpu_ops else "NPU, beside other work"
    return "CPU"


def of_the_playground(name: str) -> list[str]:
    return [placement(lab.build(lab.models.small(name), target, progress=silent)) for target in TARGETS]


def judged(run: Run, checked: Report, module: torch.nn.Module, inputs: Any, disagrees: bool) -> tuple[str, str]:
    ids = {finding.id for finding in run.findings}
    facts = [
        ({f.id for f in errors(r.findings)} & _OF_THE_PROGRAM, r.delegate_call_sites, r.cpu_instructions)
        for r in (run.report, checked)
    ]
    if facts[0] != facts[1]:
        return WRONG, f"the build says {facts[0]}, and check says {facts[1]}"
    if not run.outputs:
        return RIGHT, f"it cannot run: {', '.join(ids_of(errors(run.findings)))}"
    if ("disagrees" in ids) != disagrees and not ids & _OF_THE_PROGRAM:
        return WRONG, f"Arm's own test finds otherwise. {verdict_in_words(run)}"
    with torch.no_grad(), quietly():
        eager = [y.numpy() for y in exporting.tensors(exporting.for_inference(module)(*exporting.as_inputs(inputs)))]
    if [np.shape(y) for y in run.outputs] != [y.shape for y in eager]:
        return WRONG, "the outputs have other shapes than the module's"
    error = compare(run.outputs, eager).relative_error
    if (error is None or error > losses.LIMIT) and not errors(run.findings) and "not-checked" not in ids:
        return WRONG, f"no error, at a relative error of {percent(error)} against the module itself"
    unpriced = [f"unpriced {op}" for op in run.report.unpriced_ops or ()]
    return RIGHT, ", ".join([*(f"{found.id} ({found.severity})" for found in run.findings), *unpriced])


def survey(name: str) -> list[Outcome]:
    with quietly():
        found = model_of(name)
    return [outcome(*found, target, (name, target) in KNOWN_TO_DISAGREE) for target in TARGETS] if found else []


def start_worker() -> None:
    with quietly():
        importlib.import_module("delegation_lab.toolchain.stages")
    gc.freeze()


def main(chosen: list[str]) -> None:
    with quietly():
        files = [found.name for found in pkgutil.iter_modules(importlib.import_module(OPS).__path__)]
    names = chosen or [*TINY_MODELS, *(name for name in files if name.startswith("test_"))]
    counts: Counter[tuple[str, str]] = Counter()
    support: dict[str, list[str]] = {}
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as out, ProcessPoolExecutor(2, spawn, start_worker) as pool:
        os.environ.update(DELEGATION_LAB_ARTIFACTS=out, OMP_NUM_THREADS="1")
        for name, work in [(name, pool.submit(survey, name)) for name in names]:
            if work.exception() or not work.result():
                print(f"{name}: no module. {work.exception() or ''}", file=sys.stderr, flush=True)
                continue
            if name.startswith("test_"):
                support[name.removeprefix("test_")] = [one.placement for one in work.result()]
            for target, (kind, detail, commands, _) in zip(TARGETS, work.result(), strict=True):
                counts.update([(target, kind), (target, commands)])
                print(f"{name} on {target}: {kind}, commands {commands}. {detail}", file=sys.stderr, flush=True)
        if not chosen:
            support |= dict(zip(OPERATORS.values(), pool.map(of_the_playground, OPERATORS), strict=True))
            with SUPPORT.open("w", newline="", encoding="utf-8") as file:
                rows = [[name, *places] for name, places in support.items()]
                csv.writer(file, lineterminator="\n").writerows([["Operator", *TARGETS], *rows])
    print(f"| Target | Modules | {' | '.join(KINDS)} | Commands against TOSA |\n{'|---' * 7}|")
    for target in TARGETS:
        row = [counts[target, kind] for kind in KINDS]
        compared = ", ".join(f"{counts[target, how]} {how}" for how in COMMANDS if counts[target, how])
        print(f"| `{target}` | {sum(row)} | {' | '.join(map(str, row))} | {compared} |")


if __name__ == "__main__":
    main(sys.argv[1:])
