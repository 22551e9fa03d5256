"""From responses to verdicts.

A layer's responses map each display to (repeats, trials) hits, on trials whose answers take turns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bipole.measure.effects import Status
from bipole.measure.intervals import Estimate, accuracy, mean_difference

Responses = Mapping[str, NDArray[Any]]
Contrast = Sequence[tuple[str, str]]  # Pairs of displays: the first less the second.

EFFECT = 0.05  # The smallest change in accuracy that counts as crowding or uncrowding.
# Shares of the way from chance to perfect: what a layer needs on the lone target, and where an
# ideal headline layer is with one flanker, crowded yet off the floor. They are 75% and 70% of two.
DECODABLE, HEADLINE = 0.5, 0.4


def _call(effect: Estimate) -> Status:
    if effect.low > 0 and effect.value >= EFFECT:
        return "present"
    return "absent" if effect.high < EFFECT else "inconclusive"


@dataclass(frozen=True)
class Verdict:
    """A layer's calls."""

    decodable: bool
    crowding: Status = "untestable"
    uncrowding: Status = "untestable"


@dataclass(frozen=True)
class Judge:
    """The rules, for a task with so many `answers`."""

    answers: int = 2

    @property
    def chance(self) -> float:
        return 1 / self.answers

    def decodable(self, lone: NDArray[Any]) -> bool:
        """Whether the lone target is read well enough for a loss to show."""
        return bool(lone.mean() >= self._level(DECODABLE)) and self.above_chance(lone)

    def above_chance(self, correct: NDArray[Any], alpha: float = 0.05) -> bool:
        """Whether accuracy is reliably above that of guessing."""
        return bool(accuracy(correct, alpha).low > self.chance)

    def pooled(self, responses: Responses, contrast: Contrast, alpha: float = 0.05) -> Estimate:
        """The mean difference over the pairs of `contrast`, taken trial by trial.

        The floor's bias does not average out over pairs, so the interval is widened by it.
        """
        differences = [self.floored(responses[a]) - self.floored(responses[b]) for a, b in contrast]
        found = mean_difference(np.mean(differences, axis=0), alpha)
        up, down = np.mean([[self._floor_bias(responses[n]) for n in pair] for pair in contrast], 0)
        return Estimate(found.value, float(found.low - up), float(found.high + down))

    def pooled_unbiased(self, responses: Responses, contrast: Contrast) -> float:
        """The same difference with response bias taken out."""
        gains = [self._unbiased(responses[a]) - self._unbiased(responses[b]) for a, b in contrast]
        return float(np.mean(gains))

    def verdict(
        self, responses: Responses, crowding: Contrast, uncrowding: Contrast, alpha: float = 0.05
    ) -> Verdict:
        """Call crowding, from lone targets against others, and uncrowding.

        Uncrowding is untestable without crowding to be released from, and where every flanked
        display is at chance, since no effect of configuration can show there. Flankers also push
        decoders towards one answer, and more flankers may push them back: a gain that is mostly
        that is not uncrowding.
        """
        lones = {a for a, _ in crowding} or {next(iter(responses))}
        if not all(self.decodable(responses[lone]) for lone in lones):
            return Verdict(False)
        if not crowding:
            return Verdict(True)
        loss = self.pooled(responses, crowding, alpha)
        if not uncrowding:
            return Verdict(True, _call(loss))
        gain = self.pooled(responses, uncrowding, alpha)
        off_floor = (
            mean_difference(np.mean([responses[name] for name in side], 0) - self.chance).low > 0
            or any(self.above_chance(responses[name], alpha / len(side)) for name in side)
            for side in zip(*uncrowding, strict=True)
        )
        call = _call(gain)
        if call == "present" and self.pooled_unbiased(responses, uncrowding) < gain.value / 2:
            call = "inconclusive"
        testable = call == "present" or (_call(loss) != "absent" and any(off_floor))
        return Verdict(True, _call(loss), call if testable else "untestable")

    def headline(self, probes: Mapping[str, tuple[NDArray[Any], NDArray[Any]]]) -> str:
        """The layer that best reads the lone target and is crowded, yet off the floor.

        `probes` gives each layer's responses to a lone and a flanked target, on trials of their
        own.
        """

        def rank(layer: str) -> tuple[bool, bool, float]:
            lone, flanked = probes[layer]
            suitable = self.above_chance(flanked) and mean_difference(1.0 * lone - flanked).low > 0
            distance = abs(flanked.mean() - self._level(HEADLINE)) + 2 * (1 - lone.mean())
            return not self.decodable(lone), not suitable, distance

        return min(probes, key=rank)

    def pair(self, lone: NDArray[Any], better: NDArray[Any], worse: NDArray[Any]) -> str:
        """How a layer orders two displays, the first of which people find easier."""
        if not self.decodable(lone) or not (self.above_chance(better) or self.above_chance(worse)):
            return "untestable"
        difference = mean_difference(1.0 * better - worse)
        if difference.low > 0 and self.above_chance(better):
            return "reproduced"
        return "reversed" if difference.high < 0 and self.above_chance(worse) else "tied"

    def floored(self, correct: NDArray[Any]) -> NDArray[Any]:
        """Accuracy below chance counts as chance: a return from there to chance is no gain."""
        return correct + max(self.chance - correct.mean(), 0.0)

    def _level(self, share: float) -> float:
        return self.chance + share * (1 - self.chance)

    def _floor_bias(self, correct: NDArray[Any]) -> float:
        """How much the floor raises an accuracy on average, if the true one is the one observed."""
        found = accuracy(correct)
        error = (found.high - found.low) / (2 * special.ndtri(0.975))
        z = abs(found.value - self.chance) / error
        return float(error * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z)))

    def _unbiased(self, correct: NDArray[Any]) -> float:
        """The accuracy that the decoders' sensitivity, d', would give if they had no bias."""
        each = (correct[:, answer :: self.answers] for answer in range(self.answers))
        z = [special.ndtri((own.sum(1) + 0.5) / (own.shape[1] + 1)) for own in each]
        return max(float(special.ndtr(np.mean(z, axis=0)).mean()), self.chance)
