"""Finding pretrained weights. Each is pinned by digest, so a cached build needs no download."""

from __future__ import annotations

import hashlib
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from ...support.errors import DownloadError, cause
from ...support.files import file_digest, write_atomically
from ...support.quiet import quietly

_TIMEOUT_S = 5


@dataclass(frozen=True)
class Pretrained:
    name: str
    sha256: str  # or its start, where the publisher gives no more
    url: str = ""  # for a torchvision file
    revision: str = ""  # for a repository on the Hugging Face hub, which `name` then names

    def fetch(self) -> Path:
        """The local file, downloaded to its publisher's usual cache if it is not there yet."""
        try:
            with quietly():
                return self._from_torchvision() if self.url else self._from_hub()
        except Exception as error:
            raise DownloadError(
                f"The pretrained weights {self.name} could not be downloaded ({cause(error, 150)}). Check "
                "the network, give a weights file, or choose `seeded` for untrained weights."
            ) from error

    def _is_whole(self, path: Path) -> bool:
        return path.is_file() and file_digest(path).startswith(self.sha256)

    def _from_torchvision(self) -> Path:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        home = Path(os.environ.get("TORCH_HOME") or caches / "torch").expanduser()
        path = home / "hub" / "checkpoints" / self.url.rsplit("/", 1)[1]
        if not self._is_whole(path):
            with urllib.request.urlopen(self.url, timeout=_TIMEOUT_S) as response:
                data = response.read()
            if not hashlib.sha256(data).hexdigest().startswith(self.sha256):
                raise ValueError("the download does not match its checksum")
            write_atomically(path, data)
        return path

    def _from_hub(self) -> Path:
        import huggingface_hub as hub

        file = "model.safetensors"
        local = hub.try_to_load_from_cache(self.name, file, revision=self.revision)
        if isinstance(local, str) and self._is_whole(Path(local)):
            return Path(local)
        # The download call retries for a long time. This one fails promptly when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(self.name, file, revision=self.revision), timeout=_TIMEOUT_S)
        damaged = isinstance(local, str)
        path = Path(hub.hf_hub_download(self.name, file, revision=self.revision, force_download=damaged))
        if not self._is_whole(path):
            raise ValueError("the download does not match its checksum")
        return path


PRETRAINED = {
    "mobilenet_v2": Pretrained(
        "torchvision IMAGENET1K_V1",
        "b0353104",
        url="https://download.pytorch.org/models/mobilenet_v2-b0353104.pth",
    ),
    "resnet18": Pretrained(
        "timm/resnet18.a1_in1k",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
    ),
}
