"""How else a layer could be written. It is made with the build, so showing it needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["exact", "retrain", "application"]
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n\n"
VERDICTS: dict[Kind, str] = {
    "exact": "exact in floating point",
    "retrain": "needs retraining",
    "application": "best done by the application",
}


@dataclass(frozen=True, kw_only=True)
class Advice:
    rule: str
    kind: Kind
    module: str
    line: str | None
    why: str
    code: str  # a module with this layer's own numbers; empty if the advice is to take the layer out
    use: str  # how to put that module in the layer's place

    @property
    def where(self) -> str:
        return f"`{self.module}`" + (f" at {self.line}" if self.line else "")


def listing(alike: Sequence[Advice]) -> str:
    """For layers that take the same code. It runs as it stands."""
    uses = "\n".join(dict.fromkeys(f"# {advice.use}" for advice in alike))
    return alike[0].code and f"{IMPORTS}{alike[0].code}\n\n\n{uses}"
