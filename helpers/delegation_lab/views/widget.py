"""The kernel's end of our small front end. The browser's end is in front/.

The browser asks for an action by name, and always gets a reply. Every action is harmless to repeat.
"""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from markupsafe import Markup

from ..core.errors import LabError, cause
from ..lessons.predictions.watching import look_for_changes
from . import markup

Reply = dict[str, Any]
_LOOK_EVERY_SECONDS = 1
_looking: asyncio.TimerHandle | None = None


def front(*names: str) -> str:
    """Files of front/, one after another: anywidget loads a single module, which can import no file."""
    return "\n".join((Path(__file__).with_name("front") / name).read_text(encoding="utf-8") for name in names)


class Widget(anywidget.AnyWidget):
    """A subclass answers the action `x` with its method `on_x`."""

    html = traitlets.Unicode().tag(sync=True)
    comm_id = traitlets.Unicode().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)

    def __init__(self, html: Markup | None = None) -> None:
        name = uuid.uuid4().hex
        styled = str(markup.styled(html)) if html else ""
        super().__init__(html=styled, state=self.read_state(), model_id=name, comm_id=name)
        self.on_msg(self._asked)

    def read_state(self) -> dict[str, Any]:
        """What the browser draws. It is first read as the widget is made: a slow page misses the updates after that."""
        return {}

    def refresh(self) -> None:
        self.state = self.read_state()

    def on_state(self) -> None:
        """The browser has loaded the widget. Every reply carries the state, so there is nothing to do."""

    def answer(self, action: str, **arguments: Any) -> Reply:
        """An error is part of the reply: raised here, it would only reach JupyterLab's log console."""
        try:
            handler: Callable[..., Reply | None] = getattr(self, f"on_{action}")
            reply = handler(**arguments) or {}
        except LabError as error:
            reply = {"error": str(error)}
        except KeyboardInterrupt:
            reply = {"error": "Stopped. Press the button to try again."}
        except Exception as error:
            reply = {"error": f"That failed ({cause(error)}). Run this cell again, and retry."}
        return {**reply, "state": self.state}

    def _asked(self, _widget: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        if _looking is None:
            _keep_looking()
        data = {"data": bytes(buffers[0])} if buffers else {}
        self.send({"id": request["id"], "reply": self.answer(request["action"], **request["arguments"], **data)})


def _keep_looking() -> None:
    """Once a browser is there, follow what other notebooks write. The kernel looks, rather than the browser
    asking, so that an untouched page makes no traffic and a hub still sees it as idle."""
    global _looking
    with suppress(RuntimeError):  # no event loop
        _looking = asyncio.get_running_loop().call_later(_LOOK_EVERY_SECONDS, _keep_looking)
    look_for_changes()
