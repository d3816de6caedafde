"""Where a repair keeps its builds until it knows which it wants.

They are copies, so that it holds no cache entry while it makes the next, and no two repairs wait for each other.
"""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from ...core.results.findings import unchecked
from ...core.targets import Target
from ..job import Built, Job


@dataclass
class KeptBuilds:
    job: Job  # the original model's
    target: Target
    folder: Path
    _kept: dict[str, Built] = field(default_factory=dict)

    def built(self, job: Job) -> Built:
        if (key := job.provenance("build", self.target).key) not in self._kept:
            made = job.built(self.target)
            self._kept[key] = Built(Path(shutil.copytree(made.folder, self.folder / key)), made.report)
        return self._kept[key]

    @property
    def any_unchecked(self) -> bool:
        return any(unchecked(built.report.findings) for built in self._kept.values())
