"""The commands that work on a model. Each docstring is that command's help."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import sys
import tempfile
import webbrowser
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from .. import models
from ..core import user_files
from ..core.errors import CheckFailed, LabError
from ..core.request import Keywords, check_clock
from ..core.results.evaluation import Evaluation
from ..core.results.findings import blocking, ids_of
from ..core.results.repair import Repair
from ..core.results.report import Report
from ..core.results.run import Run
from ..core.results.tuning import Tuning
from ..core.targets import Target
from ..core.words import as_spelt
from ..models.data import tensor_files
from ..models.recipe import Model, Recipe, recipe_of
from ..pte.files import is_program
from ..views import command_lists, page, repairs, runs
from ..workflows import commands as listing
from ..workflows import comparison, explorer, gates
from ..workflows.artifacts import folder_of, output_root, program_in
from ..workflows.build import build
from ..workflows.bundle import board_output
from ..workflows.bundle.writing import write_bundle
from ..workflows.check import check as check_program
from ..workflows.evaluate import evaluate as evaluate_model
from ..workflows.repair.command import repair as repair_model
from ..workflows.run import run as run_model
from ..workflows.sweep import sweep as sweep_model
from ..workflows.timing import at_clock
from ..workflows.tune import tune as tune_model
from . import output

CHECK_FAILED, INTERRUPTED = 3, 130
_BOARD = ("vela_ini", "optimise", "arena_cache_size")
_OF_THE_SOURCE = (
    "spec",
    "insert_lrn",
    "weights",
    "calibration_images",
    "calibration_tensors",
    "num_calib",
    "target",
    "system_config",
    "memory_mode",
)
_BUILT_IN = {"mobilenet_v2": models.mobilenet_v2, "resnet18": models.resnet18}


def lower(args: Namespace) -> int:
    """Quantize, lower and compile a model, and report what runs where."""
    _allow_the_inserted_lrn(args)
    return _present(args, lambda: _build(args))


def check(args: Namespace) -> int:
    """Check any Ethos-U program, whoever built it. Exits with status 3 if it would not run."""
    options = {"cpu_mhz": args.cpu_mhz, "allow": args.allow or (), "strict": args.strict}
    return _present(args, lambda: check_program(args.program, **options))


def commands(args: Namespace) -> None:
    """List the operations that a program's regions hand to the NPU."""
    rows = listing.of_path(args.program)
    output.show(
        json.dumps(msgspec.to_builtins(rows), indent=1)
        if args.json
        else command_lists.listed(rows, args.program.name, None).text
    )


def run(args: Namespace) -> int:
    """Run the lowered program on this computer, and compare it with FP32 and INT8. MODEL may also be anybody's .pte."""
    return _present(args, lambda: _run(args, *_model_or_program(args)))


def evaluate(args: Namespace) -> int:
    """Score a model on a set of samples: in FP32, converted, and lowered. MODEL may also be anybody's .pte."""

    def work() -> Evaluation:
        model, target = _model_or_program(args)
        options = _score_options(args) | _options(args)
        return evaluate_model(model, args.data, target, fp32=args.fp32, save_outputs=args.save_outputs, **options)

    return _present(args, work)


def tune(args: Namespace) -> int:
    """Find the quickest build that keeps the score, and give its flags."""

    def work() -> Tuning:
        target = _target(args)
        result = tune_model(_model(args), args.data, target, **_score_options(args), **_options(args))
        if result.best is None:
            raise CheckFailed(["no build passes"], result)
        return result

    return _present(args, work)


def repair(args: Namespace) -> int:
    """Rewrite what stays on the CPU or breaks the program, prove it equal, and keep what saves time."""
    target = _target(args)
    return _present(args, lambda: repair_model(_model(args), target, pt2=args.pt2, **_options(args)))


def sweep(args: Namespace) -> int:
    """Compile for every combination of several targets, systems, memory modes or Vela options, rerunning only Vela."""
    _allow_the_inserted_lrn(args)
    axes = (
        args.target or [Target.npu],
        args.system_config or [""],
        args.memory_mode or [""],
        args.optimise or [Target.optimise],
        args.arena_cache_size or [None],
    )
    targets = [
        Target(*names, vela_ini=args.vela_ini, optimise=aim, arena_cache_size=size)
        for *names, aim, size in itertools.product(*axes)
    ]
    return _present(args, lambda: sweep_model(_model(args), targets, **_options(args)))


def compare(args: Namespace) -> None:
    """Compare saved reports by total time, and name what is behind each one's largest change."""
    check_clock(args.cpu_mhz)
    reports = [at_clock(Report.load(path), args.cpu_mhz) for path in args.reports]
    output.show(json.dumps(comparison.as_data(reports), indent=1) if args.json else page.as_text(reports))


def explore(args: Namespace) -> None:
    """Show a build's graphs in Model Explorer, as one HTML file. MODEL may also be an earlier build's folder."""
    given = Path(args.model or "").expanduser()
    is_a_build = given.is_dir() or given == program_in(given.parent)
    if as_spelt(args.model, _BUILT_IN) not in (None, *_BUILT_IN) and is_a_build:
        folder = given if given.is_dir() else given.parent
        if not program_in(folder).is_file():
            raise LabError(f"`{folder}` holds no model.pte. Give the folder of one build, inside artifacts/.")
    else:
        folder = folder_of(_build(args))
    file = explorer.write_page(folder.resolve(), lambda line: print(line, file=sys.stderr, flush=True))
    output.show(
        f"Model Explorer is in {file}\nOpen it in a browser; or in JupyterLab, and press Trust HTML. Then double-click "
        "`forward`."
    )
    has_a_screen = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if has_a_screen and not args.no_browser:
        webbrowser.open(file.as_uri())


def bundle(args: Namespace) -> int:
    """Write model.c and model.h for the firmware, with a test input and its output. MODEL may be anybody's .pte."""
    root = output_root(args.out)
    try:
        # The build is kept apart, so that a program with an error leaves no file.
        with output.diverted(), tempfile.TemporaryDirectory() as args.out:
            model, target = _model_or_program(args)
            if not (isinstance(model, str) or args.fp32 or args.calibration_tensors or args.calibration_images):
                _refuse_without_calibration(recipe_of(model))  # now, and not after the slow work
            written = write_bundle(_run(args, model, target), root)
    except CheckFailed as failure:
        result: Any = failure.result
        if result.report.source:
            result = dataclasses.replace(result, report=dataclasses.replace(result.report, pte_path=None))
        output.show(page.as_text(result))
        print(f"{failure}\nNo bundle was written.", file=sys.stderr)
        return CHECK_FAILED
    output.show(repr(written))
    return 0


def _refuse_without_calibration(recipe: Recipe) -> None:
    if recipe.calibration.is_missing and not recipe.already_quantized:
        raise gates.needs_calibration(recipe.name, "a bundle")


def compare_output(args: Namespace) -> int:
    """Compare a raw output file from a board or the FVP with a bundle's expected output."""
    found = board_output.check_output(args.bundle, args.output, args.index)
    output.show(runs.board_output(found).text)
    return 0 if found.agrees else CHECK_FAILED


def _build(args: Namespace) -> Report:
    target = _target(args)
    return build(_model(args), target, fp32=args.fp32, **_options(args))


def _allow_the_inserted_lrn(args: Namespace) -> None:
    """Whoever inserts LRN to see where it runs has asked for its missing kernel."""
    if args.insert_lrn and not args.strict:
        args.allow = [*(args.allow or ()), "missing-kernel"]


def _run(args: Namespace, model: Model | str, target: Target | None) -> Run:
    if args.input and not tensor_files.is_tensor_file(args.input):
        raise LabError(f"--input takes a .npy, .npz or .pt file, and `{args.input}` is none. For a photo, use --image.")
    extras = {name: getattr(args, name) for name in ("layers", "save_outputs") if name in args}
    return run_model(model, args.input or args.image, target, fp32=args.fp32, **extras, **_options(args))


def _model_or_program(args: Namespace) -> tuple[Model | str, Target | None]:
    if is_program(args.model):
        gates.refuse_for_a_file(**{name: getattr(args, name) for name in (*_OF_THE_SOURCE, *_BOARD)})
        return args.model, None
    target = _target(args)
    return _model(args), target


def _options(args: Namespace) -> dict[str, Any]:
    keywords = {name: getattr(args, name, None) for name in Keywords.__annotations__ if name not in _BOARD}
    return {"out": args.out, "use_cache": not args.no_cache, **keywords}


def _score_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("metric", "max_accuracy_drop", "require_score")}


def _target(args: Namespace) -> Target:
    board = {name: value for name in _BOARD if (value := getattr(args, name)) is not None}
    return Target(args.target or Target.npu, args.system_config or "", args.memory_mode or "", **board)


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
    if (args.insert_lrn or args.weights) and (":" in args.model or args.model.lower().endswith((".py", ".pt2"))):
        raise LabError("--insert-lrn and --weights are for the built-in models. Do the same inside your model file.")
    if args.calibration_tensors:
        path = Path(args.calibration_tensors).expanduser()
        data["calibration"] = tensor_files.SampleFolder(path) if path.is_dir() else path
    own = models.from_file(args.model, **data)
    if getattr(args, "html", None):
        user_files.check_not_read(args.html, "--html", own.files)
    return own


def _present(args: Namespace, work: Callable[[], Any]) -> int:
    """Do the work and show its result, whether or not that passes the checks that were asked for."""
    failure = None
    if getattr(args, "html", None):
        user_files.named_output(args.html, "--html", ".html", [v for name, v in vars(args).items() if name != "html"])
    try:
        with output.diverted():
            result = work()
    except CheckFailed as error:
        result, failure = error.result, error
    output.show(_as_json(result) if args.json else page.as_text(result, getattr(args, "brief", False)))
    if getattr(args, "html", None):
        print(f"Saved {page.save_html(result, args.html)}", file=sys.stderr)
    status = _status(result if isinstance(result, list) else [result], failure)
    return INTERRUPTED if isinstance(result, Evaluation) and result.partial else status


def _as_json(result: Any) -> str:
    if isinstance(result, list):
        return json.dumps([json.loads(report.to_json()) for report in result], indent=1)
    words = {"conclusion": repairs.conclusion(result)} if isinstance(result, Repair) else {}
    return json.dumps(json.loads(result.to_json()) | words, indent=1)


def _status(results: Sequence[Any], failure: CheckFailed | None) -> int:
    """Say on stderr why it is not 0."""
    ids = ids_of(finding for result in results for finding in blocking(getattr(result, "findings", ())))
    if failure:
        print(failure, file=sys.stderr)
    elif ids:
        flags = " ".join(f"--allow {one}" for one in ids)
        print(f"failed: {', '.join(ids)}. See the findings. To accept that, add {flags}", file=sys.stderr)
    return CHECK_FAILED if failure or ids else 0
