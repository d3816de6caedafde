"""Convert a .pte and TOSA files into Model Explorer's graphs. It runs in Model Explorer's own environment.

python worker.py RESULT.json FILE ...
"""

from __future__ import annotations

import json
import sys
from pathlib import Path


def main(result: str, *files: str) -> None:
    import model_explorer
    from model_explorer.utils import convert_adapter_response
    from pte_adapter_model_explorer.main import PTEAdapter
    from tosa_adapter_model_explorer.main import TosaFlatbufferAdapter

    adapters = {".pte": PTEAdapter(), ".tosa": TosaFlatbufferAdapter()}
    settings = {"const_element_count_limit": 16}  # of each constant's values, how many are shown
    graphs = [convert_adapter_response(adapters[Path(file).suffix].convert(file, settings)) for file in files]
    app = Path(model_explorer.__file__).with_name("web_app")
    Path(result).write_text(json.dumps({"graphs": graphs, "app": str(app)}), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
