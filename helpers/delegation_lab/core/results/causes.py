"""Why an operator stayed on the CPU. The partitioner only writes a sentence, so this is where it is read."""

from __future__ import annotations

import re
from enum import StrEnum


class Cause(StrEnum):
    """The values are saved in reports: never rename one."""

    NO_LOWERING = "no-lowering"
    NOT_ON_THIS_FAMILY = "not-on-this-family"
    NEVER_QUANTIZED = "never-quantized"
    OTHER_BACKEND = "other-backend"
    OUTSIDE_LIMITS = "outside-limits"
    DATA_TYPE = "data-type"
    NOT_WORTH_A_REGION = "not-worth-a-region"
    CONTROL_FLOW = "control-flow"
    NEVER_OFFERED = "never-offered"
    UNKNOWN = "unknown"

    @staticmethod
    def of(reason: str) -> Cause:
        return next((cause for cause, pattern in _SENTENCES if re.search(pattern, reason, re.I)), Cause.UNKNOWN)


NO_REASON = "The partitioner recorded no reason."
_SENTENCES = (
    (Cause.NO_LOWERING, r"^Not included in BaseTOSASupportList|^Target \S+ is not supported"),
    (Cause.NOT_ON_THIS_FAMILY, r"^Op is not supported on U55"),
    (Cause.NEVER_QUANTIZED, r"not (marked as )?quantized|had fp dtype|torch\.float\d+|with quantization\)"),
    (Cause.NOT_WORTH_A_REGION, r"^Partition contained only"),
    (Cause.CONTROL_FLOW, r"submodule|control flow"),
    (Cause.NEVER_OFFERED, re.escape(NO_REASON)),
    (Cause.DATA_TYPE, r"dtype|int64|^Casting|torch\.(bool|u?int\d+)|int32 range"),
    (
        Cause.OUTSIDE_LIMITS,
        r"\b(stride|kernel|rank|dims?|dilation|padding|shape|range|needs|requires?|limited|at most)\b",
    ),
)
