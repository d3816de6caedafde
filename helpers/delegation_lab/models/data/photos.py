"""The openly licensed photos that scikit-image and scikit-learn ship, with their credits."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ...core.places import package_file


@dataclass(frozen=True)
class Photo:
    package: str
    file: str
    credit: str

    @property
    def path(self) -> Path:
        return package_file(self.package, self.file)


FOR_CALIBRATION = {
    "astronaut": Photo("skimage", "data/astronaut.png", "NASA, public domain"),
    "temple": Photo("sklearn", "datasets/images/china.jpg", "danielbuechele, CC BY 2.0"),
    "flower": Photo("sklearn", "datasets/images/flower.jpg", "vultilion, CC BY 2.0"),
    "camera": Photo("skimage", "data/camera.png", "Lav Varshney, CC0"),
    "grass": Photo("skimage", "data/grass.png", "linolafett, CC0"),
}
# Never used for calibration, so that a result on one of these is a fair test.
HELD_OUT = {
    "cat": Photo("skimage", "data/chelsea.png", "Stefan van der Walt, CC0"),
    "coffee": Photo("skimage", "data/coffee.png", "Rachel Michetti, CC0"),
    "rocket": Photo("skimage", "data/rocket.jpg", "SpaceX, public domain"),
}
