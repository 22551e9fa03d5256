"""From responses to verdicts.

A layer's responses map each display to (repeats, trials) hits, on trials whose sides alternate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bipole.measure.intervals import CHANCE, Estimate, accuracy, mean_difference

Responses = Mapping[str, NDArray[Any]]
Contrast = Sequence[tuple[str, str]]  # Pairs of displays: the first less the second.

DECODABLE = 0.75  # The accuracy on the lone vernier that a layer needs.
EFFECT = 0.05  # The smallest change in accuracy that counts as crowding or uncrowding.
HEADLINE = 0.7  # The one-square accuracy of an ideal headline layer: crowded, off the floor.


def decodable(lone: NDArray[Any]) -> bool:
    """Whether the lone vernier is read well enough for a loss to show."""
    found = accuracy(lone)
    return found.value >= DECODABLE and found.low > CHANCE


def above_chance(correct: NDArray[Any]) -> bool:
    """Whether accuracy is reliably above one half."""
    return accuracy(correct).low > CHANCE


def _floored(correct: NDArray[Any]) -> NDArray[Any]:
    """Accuracy below chance counts as chance: a return from there to chance is no gain."""
    return correct + max(CHANCE - correct.mean(), 0.0)


def _floor_bias(correct: NDArray[Any]) -> float:
    """How much the floor raises an accuracy on average, if the true one is the one observed."""
    found = accuracy(correct)
    error = (found.high - found.low) / (2 * special.ndtri(0.975))
    z = abs(found.value - CHANCE) / error
    return float(error * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * special.ndtr(-z)))


def pooled(responses: Responses, contrast: Contrast, alpha: float = 0.05) -> Estimate:
    """The mean difference over the pairs of `contrast`, taken trial by trial.

    The floor's bias does not average out over pairs, so the interval is widened by it.
    """
    differences = [_floored(responses[a]) - _floored(responses[b]) for a, b in contrast]
    found = mean_difference(np.mean(differences, axis=0), alpha)
    up, down = np.mean([[_floor_bias(responses[name]) for name in pair] for pair in contrast], 0)
    return Estimate(found.value, float(found.low - up), float(found.high + down))


def _unbiased(correct: NDArray[Any]) -> float:
    """The accuracy that the decoders' sensitivity, d', would give if they favoured no side."""
    sides = (correct[:, 0::2], correct[:, 1::2])
    z = [special.ndtri((side.sum(1) + 0.5) / (side.shape[1] + 1)) for side in sides]
    return max(float(special.ndtr(np.mean(z, axis=0)).mean()), CHANCE)


def pooled_unbiased(responses: Responses, contrast: Contrast) -> float:
    """The same difference with response bias taken out."""
    return float(np.mean([_unbiased(responses[a]) - _unbiased(responses[b]) for a, b in contrast]))


def _call(effect: Estimate) -> str:
    if effect.low > 0 and effect.value >= EFFECT:
        return "present"
    return "absent" if effect.high < EFFECT else "inconclusive"


@dataclass(frozen=True)
class Verdict:
    """A layer's calls, each `present`, `absent`, `inconclusive` or `untestable`."""

    decodable: bool
    crowding: str = "untestable"
    uncrowding: str = "untestable"


def judge(
    responses: Responses, crowding: Contrast, uncrowding: Contrast, alpha: float = 0.05
) -> Verdict:
    """Call crowding and uncrowding from their contrasts. The first is of lone verniers with others.

    Uncrowding is untestable without crowding to be released from, and where every flanked display
    is at chance, since no effect of configuration can show there. Flankers also push decoders
    towards one side, and more flankers may push them back: a gain that is mostly that is not
    uncrowding.
    """
    if not all(decodable(responses[lone]) for lone in {a for a, _ in crowding} or {"vernier"}):
        return Verdict(False)
    if not crowding:
        return Verdict(True)
    loss = pooled(responses, crowding, alpha)
    if not uncrowding:
        return Verdict(True, _call(loss))
    gain = pooled(responses, uncrowding, alpha)
    sides = zip(*uncrowding, strict=True)
    off_floor = (
        mean_difference(np.mean([responses[name] for name in side], axis=0) - CHANCE).low > 0
        or any(accuracy(responses[name], alpha / len(side)).low > CHANCE for name in side)
        for side in sides
    )
    call = _call(gain)
    if call == "present" and pooled_unbiased(responses, uncrowding) < gain.value / 2:
        call = "inconclusive"
    testable = call == "present" or (_call(loss) != "absent" and any(off_floor))
    return Verdict(True, _call(loss), call if testable else "untestable")


def choose_headline(probes: Mapping[str, tuple[NDArray[Any], NDArray[Any]]]) -> str:
    """The layer that best reads the lone vernier and is crowded by one square, yet off the floor.

    `probes` gives each layer's responses to those two displays, on trials of their own.
    """

    def rank(layer: str) -> tuple[bool, bool, float]:
        lone, square = probes[layer]
        suitable = above_chance(square) and mean_difference(1.0 * lone - square).low > 0
        distance = abs(square.mean() - HEADLINE) + 2 * (1 - lone.mean())
        return not decodable(lone), not suitable, distance

    return min(probes, key=rank)


def score_pair(lone: NDArray[Any], better: NDArray[Any], worse: NDArray[Any]) -> str:
    """How a layer orders two displays, the first of which people find easier."""
    if not decodable(lone) or not (above_chance(better) or above_chance(worse)):
        return "untestable"
    difference = mean_difference(1.0 * better - worse)
    if difference.low > 0 and above_chance(better):
        return "reproduced"
    return "reversed" if difference.high < 0 and above_chance(worse) else "tied"
