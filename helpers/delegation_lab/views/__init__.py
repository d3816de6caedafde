"""Tables, charts and diagrams of reports. Each returns a View, which a notebook displays."""

from .charts import layers, node_chart, region_chart, sram_fit
from .code import source, vela_log
from .flow import diagram
from .judgements import findings, runtime
from .notices import notice
from .runs import agreement, calibration
from .tables import boundaries, compare, files, reasons, regions, settings, suggestions, summary

__all__ = [
    "agreement",
    "boundaries",
    "calibration",
    "compare",
    "diagram",
    "files",
    "findings",
    "layers",
    "node_chart",
    "notice",
    "reasons",
    "region_chart",
    "regions",
    "runtime",
    "settings",
    "source",
    "sram_fit",
    "suggestions",
    "summary",
    "vela_log",
]
