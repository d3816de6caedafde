"""Why a command stream cannot be run."""

from __future__ import annotations

from ..core.errors import LabError


class Impossible(Exception):
    """An operation asks for what no NPU could do. Whoever knows which operation it is makes this a DamagedStream."""


class WrongWeights(Impossible):
    """An operation's weights or scales were encoded for a layer of another shape."""


class NotKnown(Exception):
    """A command asks for something that this package has not been checked on. The message names it."""


def cannot_be_run(region: str, offset: int | None, problem: object) -> str:
    place = "its commands" if offset is None else f"the command at {offset:#06x}"
    return f"In {region}, {place} cannot be run: {problem}."


class DamagedStream(LabError):
    """The commands cannot be right. Either Vela wrote them so, or the file has changed since."""

    def __init__(self, region: str, offset: int | None, problem: object) -> None:
        self.fact = cannot_be_run(region, offset, problem)
        super().__init__(f"{self.fact} Run `delegation-lab check` on the program: it knows the usual causes.")


class UnknownOperation(LabError):
    def __init__(self, region: str, offset: int, what: str) -> None:
        self.fact = f"In {region}, the command at {offset:#06x} is {what}, which this tool cannot run."
        super().__init__(
            f"{self.fact} Give `run` the model in place of its .pte, and TOSA will stand in; or use an FVP or a board."
        )


class IndexOutOfRange(LabError):
    def __init__(self, region: str, offset: int, index: int, largest: int) -> None:
        super().__init__(
            f"In {region}, the command at {offset:#06x} is given the index {index:,}, and takes 0 to {largest:,}. "
            "Check the inputs that hold indices."
        )
