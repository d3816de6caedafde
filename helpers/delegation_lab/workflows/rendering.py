"""The text files of a bundle, and Model Explorer's page, from the templates beside this file."""

from __future__ import annotations

import shlex

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quote"] = shlex.quote


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
