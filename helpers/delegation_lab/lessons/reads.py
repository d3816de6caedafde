"""What lesson 4's questions read from a report: Vela's figures, and the commands. Spoilers below."""

from __future__ import annotations

from ..core.results.report import Report
from ..ethos_u.listing import Row
from ..workflows import commands
from ..workflows.comparison import Change, changes, velas_alone
from .lesson import Absent
from .reading import first_region, mib, ratio

SLOW_LAYER, WIDE_LAYER = "features.18.0", "op.widen"


def _extra_traffic(baseline: Report, variant: Report) -> dict[str, int]:
    """Bytes that each suspect could account for."""
    inner = [c for c in variant.boundaries if c.peer_kind not in ("input", "output")]
    return {
        "boundary": sum(crossing.tensor.bytes for crossing in inner),
        "float": sum(4 * crossing.elements_converted for crossing in inner),
        "reload": sum(region.dram_traffic_bytes for region in variant.regions[1:]),
        "layer": first_region(variant).dram_weight_traffic_bytes - first_region(baseline).dram_weight_traffic_bytes,
    }


def suspect(baseline: Report, variant: Report) -> str:
    extra = _extra_traffic(baseline, variant)
    return max(extra, key=extra.__getitem__)


def suspects(baseline: Report, variant: Report) -> str:
    extra = {name: mib(size) for name, size in _extra_traffic(baseline, variant).items()}
    return (
        f"The boundary tensors come to {extra['boundary']}, and their float copies to {extra['float']}. The "
        f"second region moves {extra['reload']}. The first region's estimated weight reads grow by {extra['layer']}."
    )


def slowest_share(report: Report) -> float:
    return ratio(max((layer.cycles for region in report.regions for layer in region.layers), default=0), report.cycles)


def velas_largest_change(baseline: Report, other: Report) -> Change | None:
    return next(iter(changes(velas_alone(baseline), velas_alone(other))), None)


def last_convolution_is_fused(baseline: Report, other: Report) -> bool:
    change = velas_largest_change(baseline, other)
    worst = change.after if change else None
    if worst is None or worst.row == len(other.regions[worst.region - 1].layers):
        return False
    following = other.regions[worst.region - 1].layers[worst.row]
    return (
        worst.layer.path == SLOW_LAYER
        and worst.layer.bound == "DRAM"
        and (following.op, following.name, following.cycles) == ("Transpose", worst.layer.name, 0)
    )


def convolutions(report: Report, path: str) -> list[Row]:
    """The commands of one layer."""
    rows = commands.of_report(report) if report.pte_path else []
    if not (found := [row for row in rows if row.weights and (row.module or "").startswith(f"{path} (")]):
        raise Absent(f"This is about the commands of `{path}`, and {report.name} has none.")
    return found


def one_read(row: Row) -> int:
    """In bytes."""
    return (row.weights.bytes if row.weights else 0) + (row.scale_bytes or 0)


def counted_bytes(report: Report) -> int:
    return sum(region.constant_bytes_read or 0 for region in report.regions)


def reads_charged(report: Report, path: str) -> int:
    """From Vela's traffic alone: all that it has beyond our count is taken to come from this layer."""
    return 1 + round((report.dram_traffic_bytes - counted_bytes(report)) / one_read(convolutions(report, path)[0]))
