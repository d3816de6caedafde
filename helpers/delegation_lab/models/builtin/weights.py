"""Finding pretrained weights on the Hugging Face hub. Each is pinned by digest, so a cached build needs no download."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...core.errors import DownloadError, cause
from ...core.files import file_digest
from ...core.process import quietly

_FILE = "model.safetensors"
_TIMEOUT_S = 5


@dataclass(frozen=True)
class Pretrained:
    name: str  # of its repository
    revision: str
    sha256: str
    interpolation: Literal["bilinear", "bicubic"]  # that its images are resized with

    def fetch(self) -> Path:
        """The local file, downloaded to the hub's usual cache if it is not there yet."""
        try:
            with quietly():
                return self._from_hub()
        except Exception as error:
            raise DownloadError(
                f"The pretrained weights {self.name} could not be downloaded ({cause(error, 150)}). Check the "
                "network, or give a weights file. To go on with untrained weights, use --weights seeded."
            ) from error

    def _is_whole(self, path: Path) -> bool:
        return path.is_file() and file_digest(path) == self.sha256

    def _from_hub(self) -> Path:
        import huggingface_hub as hub

        local = hub.try_to_load_from_cache(self.name, _FILE, revision=self.revision)
        if isinstance(local, str) and self._is_whole(Path(local)):
            return Path(local)
        # The download call retries for a long time. This one fails promptly when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(self.name, _FILE, revision=self.revision), timeout=_TIMEOUT_S)
        damaged = isinstance(local, str)
        path = Path(hub.hf_hub_download(self.name, _FILE, revision=self.revision, force_download=damaged))
        if not self._is_whole(path):
            raise ValueError("the download does not match its checksum")
        return path


PRETRAINED = {
    "mobilenet_v2": Pretrained(
        "timm/mobilenetv2_100.ra_in1k",
        revision="5afa12513b048c79b9147a5d210e9bdc50035481",
        sha256="55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        interpolation="bicubic",
    ),
    "resnet18": Pretrained(
        "timm/resnet18.a1_in1k",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        interpolation="bicubic",
    ),
}
