"""One module for each lesson. A new one is reached as `lessons.MODULE.QUIZ`, with no edit here."""

# ruff: noqa: F401 - these are the names that the notebooks use
from . import catalogue
from .baseline import BASELINE, VELA_REPORT
from .cycles import ANOTHER_SHAPE, COMMAND, MISCOUNT, SUSPECT
from .fallback import CPU_SHARES, FASTER_CPU, INTEGER_IO, PAYS
from .first_delegate import FIRST_DELEGATE
from .hardware import CHANNELS, FAMILIES, MAC_COUNTS, MEMORY_MODES, SIZE_OR_SPEED
from .kernel_lab import KERNEL_OR_REWRITE
from .lrn import BRANCHES, LRN
from .own_model import about, about_accuracy, about_repair
from .quantization import BY_HAND, CURES, FEEDBACK, LOUD_CHANNEL, SHARED_TENSOR, WRONG_DATA
from .running import LRN_AND_LABELS, SAME_ANSWER, TWO_OUTPUTS
