"""Lab 3's check of a repair made by hand: how far it has moved the model's outputs, before any quantization."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.errors import LabError
from ..core.process import importing
from ..core.results.agreement import compare
from ..core.words import counted
from ..views import markup
from ..views.markup import View

if TYPE_CHECKING:
    from ..models.recipe import Model

SAMPLES, EXACT = 8, 1e-4
_UNCHANGED = (
    "**Nothing has changed: this is your original model.** A pasted class does nothing until you use it. Take the "
    "statement after “To use it:” out of its comment, and write `repaired` in place of `model`."
)


def check_repair(original: Model, repaired: Model) -> View:
    """Run both models in floating point, on the original's calibration samples, and compare their outputs."""
    if not all(hasattr(model, "_recipe") for model in (original, repaired)):
        raise LabError("Give two models, as from models.custom. If one is None, did the cell that makes it fail?")
    with importing():
        from ..accuracy.comparing import outputs_over
    recipe = original._recipe()
    samples = list(itertools.islice(recipe.calibration.load(), SAMPLES))
    if (changed := repaired._recipe()).identity == recipe.identity:
        return View(markup.callout(_UNCHANGED, warning=True))
    before, after = outputs_over(recipe.export(), samples), outputs_over(changed.export(), samples)
    title = markup.title(f"Your repair against your original, in FP32, on {counted(len(samples), 'sample')}")
    if (shapes := [y.shape[1:] for y in after]) != (wanted := [y.shape[1:] for y in before]):
        said = f"**It is another model.** Its outputs have the shapes {shapes}, and the original's have {wanted}."
        return View(title + markup.callout(said, warning=True))
    found, largest = compare(after, before), max(float(np.abs(y.astype(float)).max(initial=0)) for y in before)
    moved = np.inf if found.largest_error is None else found.largest_error / (largest or 1)
    frame = pd.DataFrame([{"Cosine": found.cosine, "Largest change (% of the largest output)": 100 * moved}])
    if moved <= EXACT and not found.integer_mismatches:
        verdict = "**Exact on these samples.** The outputs are the same to within rounding, so no retraining is needed."
    else:
        verdict = (
            f"**Not exact: an output has moved by {moved:.2%} of the largest.** If you meant to change a layer, this "
            "model needs retraining, or at least a new test of its accuracy. If you meant an exact rewrite, check "
            "what you pasted."
        )
    return View(title + markup.frame_table(frame, 5) + markup.callout(verdict), frame)
