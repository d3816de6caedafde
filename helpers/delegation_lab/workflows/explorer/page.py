"""Model Explorer's web app, its fonts and some graphs, packed into one page that loads nothing."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from ..rendering import render

_TYPES = {".png": "image/png", ".json": "application/json", ".woff2": "font/woff2"}


def html(title: str, graphs: Mapping[str, Any], app: Path) -> str:
    """`graphs` are by file name. `app` is the web app's folder, in the pinned version."""

    def text(pattern: str) -> str:
        return next(app.glob(pattern)).read_text(encoding="utf-8")

    # The app reads its route, and which models to open, from its address. It finds its worker beside its own file.
    models = [{"url": f"graphs://{name}/{index}"} for index, name in enumerate(graphs)]
    main = text("main-*.js").replace("document.location.search", "window.EXPLORER_QUERY")
    main = main.replace("get pathname(){return this._location.pathname}", 'get pathname(){return "/"}')
    main = re.sub(r'new URL\("worker-\w+\.js",import\.meta\.url\)', "window.EXPLORER_WORKER", main)
    style = re.sub(r"@font-face\{[^}]*https://[^}]*\}", "", text("styles-*.css"))
    style = re.sub(r"url\(/(static_files/[\w.-]+)\)", lambda found: f"url({_data_url(app / found[1])})", style)
    assets = [path for path in (app / "static_files").iterdir() if path.suffix in (".png", ".json")]
    contents = {
        "query": "?" + urlencode({"data": json.dumps({"models": models})}),
        "graphs": list(graphs.values()),
        "assets": {path.name: _data_url(path) for path in assets},
        "worker": text("worker-*.js"),
        "scripts": [text("polyfills-*.js"), main],
        "style": style,
    }
    return render("explorer.html.jinja", title=title, contents=contents)


def _data_url(file: Path) -> str:
    return f"data:{_TYPES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"
