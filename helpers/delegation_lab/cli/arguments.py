"""Every command and flag."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

from ..core.targets import DEFAULT_MODE, Target
from ..models.data.calibration import DEFAULT_COUNT
from . import course_commands as course
from . import model_commands as model


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number of 0 or more")
    return int(text)


def _build_options(command: argparse.ArgumentParser, several_targets: bool = False, fp32: bool = True) -> None:
    add = command.add_argument
    add(
        "model",
        nargs="?",
        metavar="MODEL",
        help="mobilenet_v2 (the default), resnet18, FILE.pt2, or FILE.py:NAME where NAME() returns "
        "(module, example_inputs); or FILE.py with ModelUnderTest and ModelInputs. "
        "A model file is code, and is run: use only files that you trust",
    )
    add("--spec", metavar="FILE", help="a model_spec.json, in place of MODEL")
    add("--insert-lrn", action="store_true", help="add LocalResponseNorm after the feature extractor")
    add("--weights", metavar="pretrained|seeded|FILE", help="for a built-in model (default: pretrained)")
    data = command.add_mutually_exclusive_group().add_argument
    data("--calibration-images", metavar="DIR", help="a flat or nested folder of images")
    data(
        "--calibration-tensors",
        metavar="PATH",
        help="for your own model: a .npy, .npz or .pt file of samples, or a folder with a file for each",
    )
    add(
        "--num-calib",
        type=int,
        metavar="N",
        help=f"how many samples to use (default: {DEFAULT_COUNT} images)",
    )
    many: dict[str, Any] = {"nargs": "+"} if several_targets else {}
    add("--target", metavar="NPU", help=f"default: {Target.npu}", **many)
    add("--system-config", metavar="NAME", help="default: one that suits the target", **many)
    add("--memory-mode", metavar="NAME", help=f"default: {DEFAULT_MODE}", **many)
    if fp32:
        add("--fp32", action="store_true", help="do not quantize")
    add("--vela-ini", metavar="FILE", help="your board's Vela configuration, in place of Arm's")
    add("--optimise", metavar="performance|size", help="what Vela aims for (default: performance)", **many)
    add("--arena-cache-size", type=_count, metavar="BYTES", help="the SRAM that Vela tries to stay within", **many)
    add("--int8-io", action="store_true", help="the application supplies and takes integers, so the CPU converts none")
    add("--channels-last", action="store_true", help="the application supplies images as NHWC")
    add("--activations", metavar="int8|int16", help="default: int8")
    add("--int16-module", action="append", metavar="NAME", help="16-bit activations in this module (repeatable)")
    add("--cpu-module", action="append", metavar="NAME", help="keep this module in float, on the CPU (repeatable)")
    add("--equalize", action="store_true", help="even out the channels' ranges between layers, exactly")
    add("--ranges", metavar="histogram|minmax|average", help="how calibration chooses a range (default: histogram)")
    add(
        "--state",
        action="append",
        metavar="INPUT=OUTPUT",
        help="that output is the next call's input; from 0 (repeatable)",
    )
    _clock(command)
    add("--out", type=_path, metavar="DIR", help="where the build's folder goes (default: artifacts)")
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    _data_options(command)


def _data_options(command: argparse.ArgumentParser) -> None:
    about = "Your own model, or a .pte, takes images only once you state how they were prepared in training."
    add = command.add_argument_group("images and classes", about).add_argument
    add("--mean", type=float, nargs="+", metavar="M", help="subtracted from pixels that run from 0 to 1")
    add("--std", type=float, nargs="+", metavar="S", help="what they are then divided by; one, or one for each channel")
    add("--resize", type=_count, metavar="N", help="the shorter side, before a centre crop (default: no zoom)")
    add("--preprocess", metavar="imagenet", help="ImageNet's mean, deviation and zoom")
    add("--labels", type=_path, metavar="FILE", help="class names in the model's order: lines of text, or JSON")


def _input_options(command: argparse.ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group().add_argument
    add("--image", metavar="FILE", help="default: a sample photo, or the model's example inputs")
    add("--input", metavar="FILE", help="tensors in a .npy, .npz or .pt file, in the inputs' own shapes")


def _score_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the score").add_argument
    forms = "a folder with a folder for each class, or an .npz with an array for each input and `labels`"
    add("--data", type=_path, required=True, metavar="PATH", help=f"{forms}. Without labels, FP32's results stand in")
    add(
        "--metric", metavar="top1|auc|mae|FILE.py:NAME", help="default: auc for one score, mae for real labels, or top1"
    )
    add(
        "--max-accuracy-drop",
        type=float,
        metavar="POINTS",
        help="how far the score may be under FP32's or the baseline's (default: 5 points; 2 for auc, 10 for mae)",
    )
    add("--require-score", type=float, metavar="X", help="fail unless the lowered program scores at least this well")


def _clock(command: argparse.ArgumentParser) -> None:
    command.add_argument("--cpu-mhz", type=float, metavar="N", help="the CPU's clock (default: the NPU's)")


def _report_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--json", action="store_true", help="print JSON alone on stdout")
    add("--html", type=_path, metavar="FILE", help="also save the report as one HTML file")
    _gates(command)


def _strictness(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("errors", "An error among the findings gives status 3.").add_argument
    add("--allow", action="append", metavar="ID", help="accept the error with this id, knowingly (repeatable)")
    add("--strict", action="store_true", help="also exit with status 3 if something was not checked")


def _gates(command: argparse.ArgumentParser) -> None:
    _strictness(command)
    add = command.add_argument_group("checks for CI").add_argument
    add(
        "--max-delegates",
        type=_count,
        metavar="N",
        help="exit with status 3 if there are more delegate calls",
    )
    add(
        "--require-kernels",
        action="store_true",
        help="exit with status 3 if a CPU kernel is missing, or refuses its step",
    )
    add("--max-cpu-ops", type=_count, metavar="N", help="exit with status 3 if more model work is on the CPU")
    add("--max-ms", type=float, metavar="N", help="exit with status 3 if one inference takes longer")
    add("--sram-budget", type=float, metavar="KIB", help="exit with status 3 if more SRAM is needed")
    add("--baseline", metavar="REPORT", help="exit with status 3 on a new CPU operator, a slowdown or a lower score")
    add("--max-slowdown", type=float, metavar="PERCENT", help="in total time, against the baseline (default: 5)")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="delegation-lab", description="See what runs on an Arm Ethos-U NPU, and why.")
    top.add_argument("--version", action="version", version=metadata.version("delegation-lab"))
    debug: dict[str, Any] = {
        "action": "store_true",
        "default": argparse.SUPPRESS,
        "help": "show an error's traceback",
    }
    top.add_argument("--debug", **debug)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, action: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=action.__doc__, description=action.__doc__, allow_abbrev=False)
        command.add_argument("--debug", **debug)
        command.set_defaults(command=action)
        return command

    command = add("lower", model.lower)
    _build_options(command)
    _report_options(command)
    command.add_argument(
        "--brief", action="store_true", help="leave out the timeline, the analysis of the layers and the advice"
    )

    command = add("run", model.run)
    _build_options(command)
    _report_options(command)
    _input_options(command)
    command.add_argument("--save-outputs", type=_path, metavar="FILE.npz", help="save the outputs, as real values")
    command.add_argument("--layers", action="store_true", help="also show the quantization error by module")

    command = add("evaluate", model.evaluate)
    _score_options(command)
    _build_options(command)
    _report_options(command)
    command.add_argument("--save-outputs", type=_path, metavar="FILE.npz", help="save every sample's outputs")

    command = add("tune", model.tune)
    _score_options(command)
    _build_options(command, fp32=False)
    _report_options(command)

    command = add("repair", model.repair)
    _build_options(command, fp32=False)
    _report_options(command)
    command.add_argument("--pt2", type=_path, metavar="FILE", help="also save the repaired float model here")

    command = add("sweep", model.sweep)
    _build_options(command, several_targets=True, fp32=False)
    command.add_argument("--json", action="store_true", help="print a JSON list of reports alone on stdout")
    _gates(command)

    command = add("check", model.check)
    command.add_argument("program", type=_path, metavar="FILE.pte", help="or a .bpte, or a C file with it as an array")
    _clock(command)
    command.add_argument("--json", action="store_true", help="print JSON alone on stdout")
    _strictness(command)

    command = add("commands", model.commands)
    command.add_argument("program", type=_path, metavar="FILE.pte|FOLDER", help="a build's folder adds the modules")
    command.add_argument("--json", action="store_true", help="print a JSON list alone on stdout")

    command = add("compare", model.compare)
    command.add_argument("reports", nargs="+", metavar="REPORT", help="a report.json, or a build's folder")
    command.add_argument("--json", action="store_true", help="print a JSON list alone on stdout")
    _clock(command)

    command = add("explore", model.explore)
    _build_options(command)
    command.add_argument("--no-browser", action="store_true", help="only write the page")

    command = add("bundle", model.bundle)
    _build_options(command)
    _input_options(command)
    _gates(command)

    command = add("compare-output", model.compare_output)
    command.add_argument("bundle", type=_path, metavar="BUNDLE", help="the bundle's folder")
    command.add_argument("output", type=_path, metavar="FILE", help="the runner's raw output, such as out-0.bin")
    command.add_argument("--index", type=_count, help="which output it is (default: from its name)")

    command = add("init", course.init)
    command.add_argument("folder", type=_path, metavar="DIR")
    command.add_argument("--solutions", action="store_true", help="copy the labs' solutions too")

    add("doctor", course.doctor)
    add("warm", course.warm)
    add("cache", course.cache).add_argument("action", nargs="?", choices=["info", "clear"], default="info")

    command = add("class-report", course.class_report)
    command.add_argument("folder", type=_path, metavar="DIR", help="the students' journals: a folder, or a zip")
    command.add_argument("--out", type=_path, metavar="DIR", help="where the four files go (default: artifacts)")

    command = add("grade", course.grade)
    command.add_argument("folder", type=_path, metavar="DIR", help="the students' hand-ins: a folder, or a zip")
    command.add_argument(
        "--seed", type=int, required=True, metavar="N", help="chooses the test samples; keep it secret"
    )
    command.add_argument("--out", type=_path, default="grades", metavar="DIR", help="default: grades")
    add("export", course.export).add_argument("folder", type=_path, metavar="DIR")
    command = add("site", course.site)
    command.add_argument("folder", type=_path, metavar="DIR")
    command.add_argument("--notebooks", metavar="URL", help="your hub or Binder link, for the labs that need one")
    return top
