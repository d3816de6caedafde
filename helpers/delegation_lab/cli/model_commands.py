"""The commands that work on a model. Each docstring is that command's help."""

from __future__ import annotations

import itertools
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import models
from ..handoff import explorer, fvp
from ..handoff.archive import folder_of
from ..models.recipe import Model
from ..results.report import Report
from ..results.run import Run
from ..settings.targets import Target
from ..support.errors import LabError
from ..workflows import building, running, sweeping
from . import text

CHECK_FAILED = 3
_BUILT_IN = {"mobilenet_v2": models.mobilenet_v2, "resnet18": models.resnet18}


def lower(args: Namespace) -> int:
    """Quantize, lower and compile a model, and report what runs where."""
    target = _target(args)
    report = building.build(_model(args), target, fp32=args.fp32, **_options(args))
    print(report.to_json() if args.json else text.report(report, args.brief))
    return _save_and_check(args, report, report)


def run(args: Namespace) -> int:
    """Run the lowered program on this computer, and compare it with FP32 and INT8."""
    result = _run(args)
    print(result.to_json() if args.json else text.run(result))
    return _save_and_check(args, result, result.report)


def sweep(args: Namespace) -> None:
    """Compile for every combination of several targets, systems or memory modes, rerunning only Vela."""
    choices = (
        args.target or [Target.npu],
        args.system_config or [""],
        args.memory_mode or [Target.memory_mode],
    )
    targets = [Target(*choice) for choice in itertools.product(*choices)]
    reports = sweeping.sweep(_model(args), targets, **_options(args))
    print(json.dumps([json.loads(r.to_json()) for r in reports], indent=1) if args.json else text.comparison(reports))


def compare(args: Namespace) -> None:
    """Compare saved reports, and name the layer behind each one's largest change."""
    print(text.comparison([Report.load(path) for path in args.reports]))


def explore(args: Namespace) -> None:
    """Open a build in Model Explorer. MODEL may also be the folder of an earlier build, or its .pte."""
    given = Path(args.model or "").expanduser()
    if args.model not in (None, *_BUILT_IN) and (given.is_dir() or given.name == "model.pte"):
        folder = given if given.is_dir() else given.parent
        if not (folder / "model.pte").is_file():
            raise LabError(f"`{folder}` holds no model.pte. Give the folder of one build, inside artifacts/.")
    else:
        target = _target(args)
        folder = folder_of(building.build(_model(args), target, fp32=args.fp32, **_options(args)))
    explorer.explore(folder.resolve(), args.port, not args.no_browser, lambda line: print(line, flush=True))


def bundle(args: Namespace) -> None:
    """Write what is needed to run a build on the Corstone-320 FVP."""
    fvp.require_corstone_320(_target(args).npu)
    result = _run(args)
    print(fvp.write_bundle(result, args.out))


def compare_output(args: Namespace) -> int:
    """Compare the FVP runner's raw output file with a bundle's expected output."""
    found, agrees = fvp.check_output(args.bundle, args.output, args.index)
    print(f"{'It matches' if agrees else 'It does NOT match'} the host run: {text.agreement(found)}.")
    return 0 if agrees else CHECK_FAILED


def _run(args: Namespace) -> Run:
    target = _target(args)
    return running.run(_model(args), args.image, target, fp32=args.fp32, **_options(args))


def _options(args: Namespace) -> dict[str, Any]:
    return {"out": args.out, "use_cache": not args.no_cache}


def _target(args: Namespace) -> Target:
    return Target(args.target or Target.npu, args.system_config or "", args.memory_mode or Target.memory_mode)


def _model(args: Namespace) -> Model:
    data = {"calibration": args.calibration_images, "num_calib": args.num_calib}
    if args.spec and (args.model or args.weights):
        raise LabError("--spec names the model and its weights. Leave out MODEL and --weights, or leave out --spec.")
    if args.model is None or args.model in _BUILT_IN:
        if args.calibration_tensors:
            raise LabError("--calibration-tensors is for your own model. For this one, use --calibration-images.")
        if args.spec:
            return models.from_spec(args.spec, lrn=args.insert_lrn, **data)
        return _BUILT_IN[args.model or "mobilenet_v2"](lrn=args.insert_lrn, weights=args.weights or "auto", **data)
    if (args.insert_lrn or args.weights) and (":" in args.model or args.model.lower().endswith(".pt2")):
        raise LabError("--insert-lrn and --weights are for the built-in models. Do the same inside your model file.")
    return models.from_file(args.model, **{**data, "calibration": args.calibration_tensors or args.calibration_images})


def _save_and_check(args: Namespace, result: Report | Run, report: Report) -> int:
    if args.html:
        from ..views.page import save_html

        print(f"Saved {save_html(result, args.html)}", file=sys.stderr)
    failures = []
    if args.max_delegates is not None and report.delegate_call_sites > args.max_delegates:
        failures.append(f"{report.delegate_call_sites} delegate calls, but --max-delegates is {args.max_delegates}")
    if args.require_kernels and report.missing_kernels:
        failures.append(f"--require-kernels is set, and there is no kernel for {', '.join(report.missing_kernels)}")
    for failure in failures:
        print(f"check failed: {failure}.", file=sys.stderr)
    return CHECK_FAILED if failures else 0
