"""An effect as data: a number with an interval, and a criterion fixed before any model ran."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from bipole.measure.intervals import Estimate

Status = Literal["present", "absent", "inconclusive", "untestable"]


@dataclass(frozen=True)
class Criterion:
    """The values that bear an effect out: those from `low` to `high`, or all `outside` them."""

    low: float = -math.inf
    high: float = math.inf
    outside: bool = False

    def judge(self, found: Estimate) -> Status:
        """Present if the whole interval meets the criterion, and absent if none of it does."""
        if math.isnan(found.value):
            return "untestable"
        within = self.low <= found.low and found.high <= self.high
        if within or found.high < self.low or found.low > self.high:
            return "present" if within != self.outside else "absent"
        return "inconclusive"


def at_least(low: float) -> Criterion:
    """The criterion that a value reaches `low`."""
    return Criterion(low=low)


def at_most(high: float) -> Criterion:
    """The criterion that a value does not pass `high`."""
    return Criterion(high=high)


@dataclass(frozen=True)
class Effect:
    """A claim, its measurement in `unit`, and its criterion.

    `ruling` overrides the criterion, where a measurement has further conditions to meet.
    """

    name: str
    estimate: Estimate
    unit: str
    criterion: Criterion
    ruling: Status | None = None

    @property
    def status(self) -> Status:
        return self.ruling or self.criterion.judge(self.estimate)

    def given(self, testable: object) -> "Effect":
        """The same effect, which is untestable unless its precondition holds."""
        return self if testable else replace(self, ruling="untestable")
