"""The checker for the LRN repair lab: the same numbers, one delegate, and nearly the baseline's speed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import models
from ..core.errors import LabError
from ..core.process import importing, stage
from ..core.progress import Progress
from ..core.results.repair import Repair
from ..core.results.report import Report
from ..lessons.reading import cycles, placement
from ..views import markup
from ..views.comparisons import compare
from ..views.labels import small_print
from ..views.repairs import rewrites
from ..workflows.build import build
from ..workflows.comparison import largest_change
from .checks import Check, Checklist

if TYPE_CHECKING:
    from torch import nn

TOLERANCE, MAX_SLOWDOWN, STRETCH_GOAL = 1e-4, 1.3, 1.1
SHAPE = (1, 1280, 7, 7)
TITLES = {
    "numbers": f"The same numbers as LocalResponseNorm(5), to a relative error of {TOLERANCE:g}",
    "delegates": "One delegate call, with no model work on the CPU",
    "cycles": f"At most {MAX_SLOWDOWN}× the baseline's estimated cycles, corrected as in lesson 4",
}


@dataclass(frozen=True, repr=False)
class Verdict(Checklist):
    TITLES = TITLES

    numbers: Check
    delegates: Check
    cycles: Check
    report: Report | None = None
    slowdown: float | None = None  # against the baseline, in corrected cycles

    @property
    def meets_stretch_goal(self) -> bool:
        return self.passed and self.slowdown is not None and self.slowdown <= STRETCH_GOAL

    def beside(self, repair: Repair) -> markup.View:
        """This answer and the tool's, side by side. The tool's is folded until this one passes."""
        html = (
            rewrites(repair).html
            + compare(*filter(None, (repair.before, self.report, repair.after)), npu_only=True).html
        )
        return markup.View(html if self.passed else markup.folded("The tool's answer (click to look now)", html))

    def _repr_html_(self) -> str:
        html = self._cards()
        if self.meets_stretch_goal:
            html += markup.callout(f"**All three pass, and so does the stretch goal of {STRETCH_GOAL}×.**")
        elif self.passed:
            html += markup.callout(f"**All three pass.** You have repaired LRN. The stretch goal is {STRETCH_GOAL}×.")
        return markup.View(html + (small_print([self.report]) if self.report else ""))._repr_html_()


def check_lrn(layer: nn.Module, *, progress: Progress | None = None) -> Verdict:
    """Compare `layer` with LRN, then build it into MobileNetV2 for real."""
    if not (numbers := _numbers(layer)).passed:
        waiting = Check(None, "Not run: the numbers have to be right first.")
        return Verdict(numbers, waiting, waiting)
    baseline = build(models.mobilenet_v2(weights="seeded"), progress=progress)
    try:
        report = build(models.mobilenet_v2(insert=layer, weights="seeded"), progress=progress)
    except LabError as error:
        failed = Check(False, str(error), "Keep to plain tensor operations, with no Python test of their values.")
        return Verdict(numbers, failed, Check(None, "Not run: the model did not build."))
    slowdown = report.best_cycles / baseline.best_cycles
    return Verdict(numbers, _delegates(report), _cycles(baseline, report, slowdown), report, slowdown)


def _numbers(layer: nn.Module) -> Check:
    with importing():
        import torch

        from ..models.exporting import for_inference
    if not isinstance(layer, torch.nn.Module):
        raise LabError("Give an object of your class, with brackets, as in lab.check_lrn(MyLRN()).")
    if layer.forward.__name__ == torch.nn.Module.forward.__name__:
        own = [name for name, value in vars(type(layer)).items() if callable(value) and not name.startswith("_")]
        found = f"It has `{'`, `'.join(own)}`." if own else "It has no method of its own."
        hint = "PyTorch calls the method named `forward`. Check the spelling, and that it is inside the class."
        return Check(False, f"Your class has no `forward`. {found}", hint)
    # On values from 0 to 6, LRN is so near the identity that doing nothing would pass a loose test.
    noise = torch.randn(3, *SHAPE, generator=torch.Generator().manual_seed(0))
    inputs = [noise[0].abs() * 3, noise[1] * 30, noise[2] * 300]
    try:
        with stage("Your forward()", f"It is called with a tensor of shape {SHAPE}."), torch.no_grad():
            outputs = [for_inference(layer)(x.clone()) for x in inputs]
    except LabError as error:
        if isinstance(error.__cause__, NotImplementedError) and not str(error.__cause__):  # PyTorch's own has a message
            return Check(None, "Nothing to check yet: fill in `forward`, then run both cells again.")
        return Check(False, str(error), "Call your layer on `torch.randn(1, 1280, 7, 7)` to see the traceback.")
    if not all(isinstance(y, torch.Tensor) and y.shape == SHAPE for y in outputs):
        got = tuple(outputs[0].shape) if isinstance(outputs[0], torch.Tensor) else type(outputs[0]).__name__
        return Check(False, f"It returns {got}, not a tensor of shape {SHAPE}.", "Undo any reshaping, then `return`.")
    wanted = torch.stack([torch.nn.functional.local_response_norm(x, 5) for x in inputs])
    error_size = float(((torch.stack(outputs) - wanted).abs() / wanted.abs().clamp(min=1e-6)).max())
    if error_size <= TOLERANCE:
        return Check(True, f"The largest relative error is {error_size:.1e}.")
    if all(map(torch.equal, inputs, outputs)):
        hint = "Your layer returns its input. LRN hardly changes small values, so this check uses large ones too."
    else:
        hint = _hint(for_inference(layer))
    return Check(False, f"The largest relative error is {error_size:.1e}.", hint)


def _hint(layer: nn.Module) -> str:
    """Change one value, and see which outputs move. That tells a wrong window from a wrong formula."""
    import torch

    level = torch.full(SHAPE, 100.0)
    changed, window = level.clone(), torch.zeros(SHAPE, dtype=torch.bool)
    changed[0, 640, 3, 3], window[0, 638:643, 3, 3] = 300, True
    with stage("Your forward()", f"It is called with a tensor of shape {SHAPE}."), torch.no_grad():
        before, after = layer(level.clone()), layer(changed.clone())
    if not torch.equal(~torch.isclose(before, after, rtol=1e-6, atol=0, equal_nan=True), window):
        return (
            "The window is wrong. One input should change five outputs: its own channel and two on each side, at its "
            "own pixel. Remember that `view` never moves data, while `permute` does."
        )
    wanted = torch.nn.functional.local_response_norm(changed, 5)
    if torch.allclose(after[:, 2:-2], wanted[:, 2:-2], rtol=TOLERANCE):
        return "The middle channels are right. At the two ends, pad with zeros, and still divide by 5."
    return (
        "The window is right, so check the formula. Square the values, take their mean, multiply by 1e-4, add 1, and "
        "divide `x` by that to the power of 0.75. In Python, a power is `**`."
    )


def _delegates(report: Report) -> Check:
    return Check(
        report.delegate_call_sites == 1 and not report.cpu_ops,
        placement(report),
        "Spell that step another way. `avg_pool2d`, `conv2d`, `pad`, `permute` and element-wise "
        "arithmetic all delegate.",
    )


def _cycles(baseline: Report, report: Report, slowdown: float) -> Check:
    finding = f"{report.best_cycles / 1e6:.2f} M against {cycles(baseline)}: {slowdown:.2f}×."
    if report.best_cycles != report.cycles:
        finding += f" Vela's own figure is {cycles(report)}."
    finding += f" {largest_change(baseline, report)}"
    if report.cpu_ops:
        finding += " CPU work is not counted; lesson 7 prices it."
    hint = "Use fewer steps, or smaller tensors. `views.layers(verdict.report)` shows what each step costs."
    return Check(slowdown <= MAX_SLOWDOWN, finding, hint)
