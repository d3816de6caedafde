"""The commands that work on a model. Each docstring is that command's help."""

from __future__ import annotations

import itertools
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import models
from ..handoff import corstone, explorer, fvp, fvp_output
from ..handoff.archive import folder_of
from ..models.recipe import Model
from ..results.findings import errors
from ..results.report import Report
from ..results.run import Run
from ..settings.targets import Target
from ..support.errors import LabError
from ..support.words import as_spelt
from ..workflows import building, inspecting, running, sweeping
from . import gates, output, text

_BUILT_IN = {"mobilenet_v2": models.mobilenet_v2, "resnet18": models.resnet18}


def lower(args: Namespace) -> int:
    """Quantize, lower and compile a model, and report what runs where."""
    report = _build(args)
    output.show(report.to_json() if args.json else text.report(report, args.brief))
    return _save_and_check(args, report, report)


def check(args: Namespace) -> int:
    """Check any Ethos-U program, whoever built it. Exits with status 3 if it would not run."""
    found = inspecting.check(args.program)
    output.show(found.to_json() if args.json else text.inspection(found))
    return gates.CHECK_FAILED if errors(found.findings) else 0


def run(args: Namespace) -> int:
    """Run the lowered program on this computer, and compare it with FP32 and INT8."""
    result = _run(args)
    output.show(result.to_json() if args.json else text.run(result))
    return _save_and_check(args, result, result.report)


def sweep(args: Namespace) -> int:
    """Compile for every combination of several targets, systems or memory modes, rerunning only Vela."""
    choices = (
        args.target or [Target.npu],
        args.system_config or [""],
        args.memory_mode or [Target.memory_mode],
    )
    targets = [Target(*choice) for choice in itertools.product(*choices)]
    with output.diverted():
        reports = sweeping.sweep(_model(args), targets, **_options(args))
    as_json = json.dumps([json.loads(report.to_json()) for report in reports], indent=1)
    output.show(as_json if args.json else text.comparison(reports))
    return gates.status(failure for report in reports for failure in gates.failures(args, report, report.findings))


def compare(args: Namespace) -> None:
    """Compare saved reports, and name the layer behind each one's largest change."""
    print(text.comparison([Report.load(path) for path in args.reports]))


def explore(args: Namespace) -> None:
    """Open a build in Model Explorer. MODEL may also be the folder of an earlier build, or its .pte."""
    given = Path(args.model or "").expanduser()
    if as_spelt(args.model, _BUILT_IN) not in (None, *_BUILT_IN) and (given.is_dir() or given.name == "model.pte"):
        folder = given if given.is_dir() else given.parent
        if not (folder / "model.pte").is_file():
            raise LabError(f"`{folder}` holds no model.pte. Give the folder of one build, inside artifacts/.")
    else:
        folder = folder_of(_build(args))
    explorer.explore(folder.resolve(), args.port, not args.no_browser, lambda line: print(line, flush=True))


def bundle(args: Namespace) -> None:
    """Write what is needed to run a build on the Corstone-320 FVP."""
    target = _target(args)
    corstone.require_u85(target.npu)
    for finding in corstone.unknown_system(target.system_config):  # now, and not only after the slow work
        print(finding, file=sys.stderr)
    result = _run(args)
    print(fvp.write_bundle(result, args.out))


def compare_output(args: Namespace) -> int:
    """Compare the FVP runner's raw output file with a bundle's expected output."""
    found = fvp_output.check_output(args.bundle, args.output, args.index)
    output.show(text.checked_output(found))
    return 0 if found.agrees else gates.CHECK_FAILED


@output.diverted()
def _build(args: Namespace) -> Report:
    target = _target(args)
    return building.build(_model(args), target, fp32=args.fp32, **_options(args))


@output.diverted()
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
    if (name := as_spelt(args.model or "mobilenet_v2", _BUILT_IN)) in _BUILT_IN:
        if args.calibration_tensors:
            raise LabError("--calibration-tensors is for your own model. For this one, use --calibration-images.")
        if args.spec:
            return models.from_spec(args.spec, lrn=args.insert_lrn, **data)
        return _BUILT_IN[name](lrn=args.insert_lrn, weights=args.weights or "auto", **data)
    if (args.insert_lrn or args.weights) and (":" in args.model or args.model.lower().endswith(".pt2")):
        raise LabError("--insert-lrn and --weights are for the built-in models. Do the same inside your model file.")
    return models.from_file(args.model, **{**data, "calibration": args.calibration_tensors or args.calibration_images})


def _save_and_check(args: Namespace, result: Report | Run, report: Report) -> int:
    if args.html:
        from ..views.page import save_html

        print(f"Saved {save_html(result, args.html)}", file=sys.stderr)
    return gates.status(gates.failures(args, report, result.findings))
