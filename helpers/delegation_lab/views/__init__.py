"""Tables, charts and diagrams of reports. Each returns a View, which a notebook displays."""

from .charts import layers, node_chart, region_chart
from .code import source, vela_log
from .commands import commands
from .evaluations import accuracy
from .fitting import sram_and_time, sram_fit
from .flow import diagram
from .judgements import findings, runtime
from .notices import notice
from .repairs import repair, rewrites, suggestions
from .runs import agreement, calibration, layer_errors
from .tables import boundaries, compare, files, reasons, regions, settings, summary
from .timeline import timeline

__all__ = [
    "accuracy",
    "agreement",
    "boundaries",
    "calibration",
    "commands",
    "compare",
    "diagram",
    "files",
    "findings",
    "layer_errors",
    "layers",
    "node_chart",
    "notice",
    "reasons",
    "region_chart",
    "regions",
    "repair",
    "rewrites",
    "runtime",
    "settings",
    "source",
    "sram_and_time",
    "sram_fit",
    "suggestions",
    "summary",
    "timeline",
    "vela_log",
]
