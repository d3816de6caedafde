"""The checker for lab 4: a student's C kernel for LRN's pool must compile, be right, and be quick."""

from __future__ import annotations

import dataclasses
import functools
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..core import children
from ..core.errors import LabError
from ..core.process import importing
from ..core.progress import Progress, task
from ..core.results.report import Report
from ..core.words import two_digits
from ..views import markup
from ..views.bar_chart import bars
from ..views.labels import as_reports
from ..views.markup import COLOURS, View
from ..views.timelines import marked_timeline
from . import kernel_hints
from .checks import Check, Checklist
from .compiler import CompileError, compile_c

DECLARATION = "void lrn_pool(const float *x, float *y, int channels, int pixels);"
OP, WINDOW, SHAPE = "aten.avg_pool3d.out", 5, (1280, 49)
TOLERANCE, MAX_SLOWDOWN, MAX_CHARACTERS = 1e-4, 1.5, 100_000
STOCK_INSTRUCTIONS = 46_632_070  # ExecuTorch's avg_pool2d on this tensor, from measurements/kernel_counts.csv
_STUDENTS = children.Child("Your kernel", 90)
TITLES = {
    "runs": "It compiles, and runs on a Cortex-M33",
    "numbers": "The same numbers as PyTorch's pool",
    "speed": f"At most {MAX_SLOWDOWN}× the instructions of a good answer",
}
_WAITING = Check(None, "Not run: the check above comes first.")
_STRICT = ("-Werror=uninitialized", "-fno-delete-null-pointer-checks", "-ferror-limit=2")
# As at -O3, the compiler may move a test out of a loop that cannot change it, wherever the student wrote it.
_HOIST_TESTS = ("-mllvm", "-enable-nontrivial-unswitch")

Results = list[tuple[np.ndarray, int]]


class _Stopped(Exception):
    def __init__(self, finding: str, hint: str, listing: str = "") -> None:
        self.check = Check(False, finding, hint, listing)


@dataclass(frozen=True, repr=False)
class KernelVerdict(Checklist):
    TITLES = TITLES

    runs: Check
    numbers: Check = _WAITING
    speed: Check = _WAITING
    scores: dict[str, int] = field(default_factory=dict)

    @property
    def instructions(self) -> int | None:
        """On MobileNetV2's tensor. None unless the numbers are right."""
        return self.scores.get("Your kernel")

    def timeline(self, variant: Report, *others: Report) -> View:
        """`variant` is MobileNetV2 + LRN. It is drawn with this kernel doing its pool, beside the others."""
        pools = [op.outputs[0].elements for op in as_reports([variant])[0].cpu_ops if op.op == OP and op.outputs]
        if pools != [SHAPE[0] * SHAPE[1]]:
            raise LabError("The kernel was counted on MobileNetV2 + LRN at 224×224. Give that build first.")
        if self.instructions is None:
            return View(markup.paragraph("The timeline appears here once your kernel gives the right numbers."))
        steps = tuple(
            dataclasses.replace(step, instructions=self.instructions, priced_as=None, hypothetical=False)
            if step.op == OP
            else step
            for step in variant.timeline or ()
        )
        about = dataclasses.replace(variant.provenance, model=f"{variant.provenance.model}, with your kernel")
        return marked_timeline(
            [dataclasses.replace(variant, timeline=steps).with_source(provenance=about), *others], OP, "your kernel"
        )

    def _repr_html_(self) -> str:
        html = self._cards()
        if self.instructions:
            title = f"Your kernel takes {self.instructions / (SHAPE[0] * SHAPE[1]):.1f} instructions for each output"
            style = {"facecolor": COLOURS["model"], "hatch": "xx", "edgecolor": "white"}
            html += bars(title, dict(self.scores), "instructions on an emulated Cortex-M33", style=style).html
            html += markup.paragraph(
                f"ExecuTorch's own `avg_pool2d` takes {STOCK_INSTRUCTIONS:,} instructions on this tensor: "
                f"**{two_digits(STOCK_INSTRUCTIONS / self.instructions)} times as many as yours.** That count is of a "
                "Cortex-M55, with another compiler."
            )
        if self.passed:
            html += markup.callout("**All three pass.** You have written the missing kernel.")
        return View(html)._repr_html_()


def check_kernel(source: str, *, progress: Progress | None = None) -> KernelVerdict:
    """Compile a C function `lrn_pool`, run it on an emulated Cortex-M33, compare it with PyTorch, and count."""
    if not isinstance(source, str) or len(source) > MAX_CHARACTERS:
        raise LabError(f"Give the C code as one string, of at most {MAX_CHARACTERS:,} characters.")
    with task(progress) as step:
        step("Compiling your kernel, and running it")
        verdict = _judged(source)
        step.done("Your kernel", cached=False)
    return verdict


def _judged(source: str) -> KernelVerdict:
    inputs = _inputs()
    try:
        results, uses_double = _run(source, inputs)
    except _Stopped as stopped:
        return KernelVerdict(stopped.check)
    runs = Check(True, "It stays inside its arrays, and returns.")
    if all(np.isnan(y).all() for y, _ in results):
        return KernelVerdict(runs, Check(None, "Nothing to check yet: it writes no number to `y`."))
    if wrong := next(filter(None, map(_mistake, inputs, (y for y, _ in results))), None):
        return KernelVerdict(runs, wrong)
    yours, naive, good = results[-1][1], _count_of("naive"), _count_of("good")
    hint = kernel_hints.for_speed(yours / (SHAPE[0] * SHAPE[1]), uses_double)
    finding = (
        f"{yours:,} instructions: {yours / good:.2f}× the good answer's, and {yours / naive:.2f}× the naive one's."
    )
    return KernelVerdict(
        runs,
        Check(True, f"It agrees on all {len(results)} inputs, from 1 channel to {SHAPE[0]:,}."),
        Check(yours <= MAX_SLOWDOWN * good, finding, hint),
        {"A naive answer": naive, "Your kernel": yours, "A good answer": good},
    )


def _inputs() -> list[np.ndarray]:
    """One lit channel shows the window, and a constant the padding. The last is MobileNetV2's size."""
    random, lit = np.random.default_rng(0), np.zeros((11, 3))
    lit[5] = 5
    shapes = [(9, 4), (6, 1), (4, 7), (3, 2), (2, 5), (1, 3), (23, 17), SHAPE]
    return [x.astype(np.float32) for x in (lit, np.full((8, 3), 5), *(random.normal(0, 2, s) ** 2 for s in shapes))]


def _mistake(x: np.ndarray, y: np.ndarray) -> Check | None:
    with importing():
        import torch

    padded = torch.nn.functional.pad(torch.from_numpy(x), (0, 0, WINDOW // 2, WINDOW // 2))
    wanted = torch.nn.functional.avg_pool3d(padded[None, None, :, :, None], (WINDOW, 1, 1), 1).numpy().reshape(x.shape)
    wrong = ~(np.abs(y - wanted) <= TOLERANCE * wanted.max())
    if not wrong.any():
        return None
    channel, pixel = np.argwhere(wrong)[0]
    if np.isnan(y[channel, pixel]):
        hint = "That output was never written, or was added to before it had a value."
    else:
        hint = kernel_hints.for_numbers(x, y, wanted, wrong)
    place = f"With {_size(x)}, channel {channel} of pixel {pixel}"
    return Check(False, f"{place} is {y[channel, pixel]:.5g}, and PyTorch gives {wanted[channel, pixel]:.5g}.", hint)


def _size(x: np.ndarray) -> str:
    return f"channels = {x.shape[0]} and pixels = {x.shape[1]}"


def _run(source: str, inputs: list[np.ndarray]) -> tuple[Results, bool]:
    """What each call did, and whether the code computes in double precision."""
    try:
        with tempfile.TemporaryDirectory() as work:
            file, elf = Path(work, "kernel.c"), Path(work, "kernel.elf")
            file.write_text(f"{DECLARATION}\n#line 1\n{source.lstrip(chr(0xFEFF))}", encoding="utf-8")
            compile_c(file, elf, *_STRICT, *_HOIST_TESTS, child=_STUDENTS)
            given = pickle.dumps((elf.read_bytes(), inputs))
        command = [sys.executable, "-P", "-m", f"{__package__}.kernel_worker"]
        done = children.run(_STUDENTS, command, input=given, stderr=subprocess.DEVNULL)
    except CompileError as error:
        hint = "Line 1 is the one with the opening quotes. There is no C library here: no `#include`, no `printf`."
        raise _Stopped("It did not compile.", hint, "\n".join(error.said.splitlines()[:12])) from error
    except children.TimedOut as error:
        raise _Stopped(f"It had not finished after {_STUDENTS.seconds} seconds.", "Try simpler code.") from error
    if done.returncode != 0:
        raise _Stopped("The emulator could not run it.", "Look for a very large array, or for inline assembly.")
    results, fault, uses_double = pickle.loads(done.stdout)
    if fault:
        raise _Stopped(f"{fault[0]} It was called with {_size(inputs[len(results)])}.", fault[1])
    return results, uses_double


@functools.cache
def _count_of(answer: str) -> int:
    source = (Path(__file__).with_name("answers") / f"{answer}.c").read_text(encoding="utf-8")
    ((_, instructions),), _ = _run(source, _inputs()[-1:])
    return instructions
