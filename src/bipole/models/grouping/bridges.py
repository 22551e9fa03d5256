"""Which chain goes on into which, across junctions and small gaps.

Two ends are bridged if they lie on one circular arc that has ink under it. The surest bridges are
built first. That makes the arms longer, which helps where strokes meet at a shallow angle and run
together for a while. Ends that fit no arc may follow a midline that turns gently.

Points are complex numbers, x + iy.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bipole.models.grouping.arrays import Floats, Mask, Places, compiled, helper
from bipole.models.grouping.skeleton import Chains, degree

Points = NDArray[np.complex128]

ARM = 10, 26  # The pixels of each arm that are fitted, for the shortest and the longest bridges.
SPAN = 80.0  # The longest bridge.
GAP = 5  # The most pixels without ink beside them under a bridge between two free ends.
CURL = math.radians(52)  # A chain that turns this far near its end curls.
KINK = math.radians(50)  # The most by which two arms may miss a common arc.
BEND = 1 / 12  # The greatest curvature of that arc, per pixel.
MISFIT = 1.6  # The greatest mean distance of the arms from it, in pixels.
SHORTEST = 5  # A shorter chain is part of a junction.
DETOUR = 160  # The longest way along a midline from one end to another.
TURN = math.radians(68)  # The most that this way may turn in the length of an arm.

COSTS = np.array([1.0, 1.0, 180.0, 3.5, 1.0, 12.0, 10.0])
"""What an arc costs for its misfit, kink, curvature, short arms, unlike arms, pixels off the ink,
and heavy arms. These were fitted on curves among random lines."""
ROUNDS = (("arc", 1.7), ("arc", 2.8), ("arc", 5.0), ("arc", 8.5), ("detour", 15.0), ("arc", 20.0))
"""The kind of bridge that each round builds, and its greatest cost."""


class Bridges(NamedTuple):
    """Chain k has the ends 2k and 2k + 1. `mate` gives the end that each is bridged to, or -1.

    Each row of `under` holds an end, and a place on a midline under its bridge.
    """

    mate: Places
    under: Places


def find_bridges(
    chains: Chains, weight: Floats, inked: Mask, around: NDArray[np.int64], smooth_run: int
) -> Bridges:
    """`weight` is the contrast that belongs to each place of a midline, and `inked` marks all ink.

    Two arms that both curl within `smooth_run` pixels are figures that touch, and get no bridge.
    """
    sizes, width = np.diff(chains.starts), around[6]
    points = chains.places % width + 1j * (chains.places // width)
    ends = np.stack([chains.starts[:-1], chains.starts[1:] - 1], 1).ravel()
    waiting = ((sizes >= SHORTEST) & (abs(np.diff(points[ends])[::2]) > 1.5)).repeat(2)
    free = chains.midline[chains.places[ends][:, None] + around].sum(1) < 2
    chain = np.full(len(inked), -1, np.int32)
    chain[chains.places] = np.arange(len(sizes)).repeat(sizes)
    mate, under = np.full(len(ends), -1, np.int32), [np.empty((0, 2), np.int32)]
    weight, listed = weight[chains.places], None
    for kind, limit in ROUNDS:
        if np.count_nonzero(waiting) < 2:
            break
        if kind == "detour" and np.count_nonzero(waiting & ~free) < 2:
            continue
        if listed != kind:
            arms = _arms(points, weight, chains.starts, mate, waiting, free, smooth_run)
            if kind == "detour":
                found = _detours(*arms, waiting & ~free, chains.midline, chain, around)
            else:
                usual = float(np.median(arms[-1][waiting]))
                found = _arcs(*arms, waiting, free, inked, around, usual)
        pairs, costs, paths = found
        order, listed = np.argsort(costs)[: np.count_nonzero(costs < limit)], kind
        if len(order):
            under.append(_build(pairs[order], paths, chain, sizes, mate, waiting, around))
            listed = None
    return Bridges(mate, np.concatenate(under))


@helper
def _angle(start: complex, end: complex) -> float:
    turn = end * start.conjugate()
    return math.atan2(turn.imag, turn.real)


@helper
def _line(points: Points, first: int, last: int) -> tuple[complex, complex]:
    """The middle of `points[first:last]`, and the direction towards their start."""
    middle = heading = 0j
    for n in range(first, last):
        middle += points[n] / (last - first)
        heading += points[n] * ((first + last - 1) / 2 - n)
    return middle, heading / max(abs(heading), 1e-9)


@compiled
def _arms(
    points: Points,
    weight: Floats,
    starts: Places,
    mate: Places,
    waiting: Mask,
    free: Mask,
    smooth_run: int,
) -> tuple[Points, Places, Points, Points, Places, Floats]:
    """What lies behind each waiting end, along its chain and over the bridges built so far.

    That is its first points, their number, its tip, its heading, its run and its weight. The run
    is 1 if it goes far without curling, -1 if it curls, and 0 if it is too short to tell. The
    weight is its contrast per pixel of length, which is greater where two strokes run together.
    """
    ends, most = len(mate), max(ARM[1], smooth_run)
    behind, tip = np.zeros((ends, most), np.complex128), np.zeros(ends, np.complex128)
    count, run = np.zeros(ends, np.int32), np.zeros(ends, np.int32)
    heading, heavy = np.zeros(ends, np.complex128), np.zeros(ends, np.float32)
    for arm in range(ends):
        if not waiting[arm]:
            continue
        end, line, extent = arm, behind[arm], 0.0
        tip[arm] = points[starts[arm // 2 + 1] - 1 if arm % 2 else starts[arm // 2]]
        while end >= 0 and count[arm] < most:
            first, size = starts[end // 2], starts[end // 2 + 1] - starts[end // 2]
            skip = min(2, (size - 3) // 3)  # A junction bends the pixels next to it.
            for n in range(0 if free[end] else skip, size if free[end ^ 1] else size - skip):
                if count[arm] < most:
                    at = first + (size - 1 - n if end % 2 else n)
                    before, after = max(at - 2, first), min(at + 2, first + size - 1)
                    extent += abs(points[after] - points[before]) / (after - before)
                    line[count[arm]] = points[at]
                    heavy[arm] += weight[at]
                    count[arm] += 1
            end = mate[end ^ 1]
        heavy[arm] = heavy[arm] / extent + 1e-30
        heading[arm] = _line(line, 0, min(ARM[0], count[arm]))[1]
        run[arm] = count[arm] >= smooth_run
        part = min(max(smooth_run // 3, 4), 6, count[arm] // 2)
        for n in range(3, min(count[arm], smooth_run) - part + 1 if part > 3 else 0):
            within = abs(line[n + part - 1] - line[0]) <= smooth_run
            if within and abs(_angle(_line(line, 0, part)[1], _line(line, n, n + part)[1])) > CURL:
                run[arm] = -1
    return behind, count, tip, heading, run, heavy


@helper
def _arc(
    first: Points, second: Points, origin: complex, axis: complex
) -> tuple[float, float, float, float]:
    """Fit `v = a + b u + c (u² + v²)`, with u along `axis`. Returns a, b, c and the misfit."""
    n = su = sq = sv = suu = suq = sqq = suv = sqv = svv = 0.0
    for points in (first, second):
        for point in points:
            z = (point - origin) * axis.conjugate()
            u, v, q = z.real, z.imag, z.real**2 + z.imag**2
            n, su, sq, sv, suu = n + 1, su + u, sq + q, sv + v, suu + u * u
            suq, sqq, suv, sqv, svv = (
                suq + u * q,
                sqq + q * q,
                suv + u * v,
                sqv + q * v,
                svv + v * v,
            )
    uu, uq, qq = suu - su * su / n, suq - su * sq / n, sqq - sq * sq / n
    uv, qv, vv = suv - su * sv / n, sqv - sq * sv / n, svv - sv * sv / n
    determinant = max(uu * qq - uq * uq, 1e-9)
    b, c = (uv * qq - qv * uq) / determinant, (qv * uu - uv * uq) / determinant
    return (sv - b * su - c * sq) / n, b, c, math.sqrt(max(vv - b * uv - c * qv, 0.0) / n)


@compiled
def _arcs(
    points: Points,
    size: Places,
    tip: Points,
    heading: Points,
    run: Places,
    weight: Floats,
    waiting: Mask,
    free: Mask,
    inked: Mask,
    around: NDArray[np.int64],
    usual: float,
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """The possible bridges, their costs, and the places on their paths.

    A bridge is its two ends, and where its path starts and stops in the list of places.
    """
    ends, width = np.flatnonzero(waiting), around[6]
    pairs, costs, path = [(0, 0, 0, 0)][:0], [0.0][:0], [0][:0]
    for index, one in enumerate(ends):
        for other in ends[index + 1 :]:
            gap = tip[other] - tip[one]
            if gap.real**2 + gap.imag**2 > SPAN**2 or run[one] + run[other] < 0:
                continue
            ahead = (gap * heading[one].conjugate()).real, -(gap * heading[other].conjugate()).real
            loose = free[one] and free[other]
            aside = abs((gap * (heading[one] - heading[other]).conjugate()).imag) / 2
            if min(ahead) <= 0.3 * abs(gap) or (loose and aside > 1.2 + 0.1 * abs(gap)):
                continue
            middle = _line(points[one], 0, min(ARM[0], size[one]))[0]
            chord = _line(points[other], 0, min(ARM[0], size[other]))[0] - middle
            leaving, arriving = _angle(heading[one], chord), _angle(chord, -heading[other])
            kink = abs(leaving - arriving)
            if kink > KINK or abs(leaving + arriving) > BEND * abs(chord) + KINK / 3:
                continue
            length, axis = min(ARM[0] + int(abs(gap) / 2), ARM[1]), chord / abs(chord)
            arms = points[one, : min(length, size[one])], points[other, : min(length, size[other])]
            a, b, c, misfit = _arc(arms[0], arms[1], tip[one], axis)
            steps, blanks, off, first = int(abs(gap)) + 1, 0, 0, len(path)
            allowed = -1 if misfit > MISFIT else GAP if loose else 0
            for n in range(1, steps):
                u = (gap * axis.conjugate()).real * n / steps
                level = a + b * u + c * u * u
                v = 2 * level / (1 + math.sqrt(max(1 - 4 * c * level, 0.0)))
                point = tip[one] + axis * complex(u, v)
                place = int(point.imag + 0.5) * width + int(point.real + 0.5)
                if blanks > allowed or not width < place < len(inked) - width - 1:
                    blanks = allowed + 1
                    break
                off += not inked[place]
                blanks += not inked[place] and degree(inked, place, around) == 0
                path.append(place)
            if blanks <= allowed:
                few = 1 / min(size[one], size[other])
                unlike = abs(math.log(np.float64(weight[one]) / weight[other]))
                pairs.append((int(one), other, first, len(path)))
                heavy = max(math.log(max(weight[one], weight[other]) / usual), 0.0)
                faults, cost = (misfit, kink, abs(c), few, unlike, off / (steps + 4), heavy), 0.0
                for n in range(len(faults)):
                    cost += COSTS[n] * faults[n]
                costs.append(cost)
    return _table(pairs), np.array(costs), np.array(path)


@helper
def _table(pairs: list[tuple[int, int, int, int]]) -> NDArray[np.int64]:
    found = np.empty((len(pairs), 4), np.int64)
    for n in range(len(pairs)):
        for k in range(4):
            found[n, k] = pairs[n][k]
    return found


@compiled
def _detours(
    points: Points,
    size: Places,
    tip: Points,
    heading: Points,
    run: Places,
    weight: Floats,
    waiting: Mask,
    midline: Mask,
    chain: Places,
    around: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Like `_arcs`, but the path is the shortest along midlines, and its cost is its turn."""
    width, end_at = around[6], np.full(len(midline), -1, np.int32)
    for end in np.flatnonzero(waiting):
        end_at[int(tip[end].imag) * width + int(tip[end].real)] = end
    pairs, costs, path = [(0, 0, 0, 0)][:0], [0.0][:0], [0][:0]
    seen, line = np.full(len(midline), -1, np.int32), np.empty(DETOUR + 3 * ARM[0], np.complex128)
    for one in np.flatnonzero(waiting & (run > 0)):
        start = int(tip[one].imag) * width + int(tip[one].real)
        queue, seen[start], n = [(start, -1, 0)], one, 0  # A place, its forerunner and its depth.
        while n < len(queue):
            place, before, depth = queue[n]
            other = end_at[place]
            if other >= 0 and n and chain[queue[before][0]] != chain[place]:
                first, count, back = len(path), min(ARM[0], size[other]), before
                for k in range(count):
                    line[k] = points[other, count - 1 - k]
                while back > 0:
                    path.append(queue[back][0])
                    line[count] = complex(path[-1] % width, path[-1] // width)
                    count, back = count + 1, queue[back][1]
                for k in range(ARM[0]):
                    line[count + k] = points[one, k]
                turn = 0.0
                for k in range(max(count + ARM[0] - 19, 1)):
                    last = min(k + 20, count + ARM[0])
                    turn = max(
                        turn, abs(_angle(_line(line, k, k + 10)[1], _line(line, k + 10, last)[1]))
                    )
                if turn < TURN:
                    pairs.append((int(one), int(other), first, len(path)))
                    costs.append(
                        turn + depth / 400 + 2 * abs(math.log(weight[one] / weight[other]))
                    )
            for step in around:
                to = place + step
                behind = chain[to] == chain[start]
                if depth < DETOUR and midline[to] and seen[to] != one and not behind:
                    seen[to] = one
                    queue.append((to, n, depth + 1))
            n += 1
    return _table(pairs), np.array(costs), np.array(path)


@compiled
def _build(
    pairs: NDArray[np.int64],
    paths: NDArray[np.int64],
    chain: Places,
    sizes: Places,
    mate: Places,
    waiting: Mask,
    around: NDArray[np.int64],
) -> Places:
    """Build the bridges in order, and return the places under them.

    A chain that lies mostly under a bridge is part of the crossing, and gets no bridge of its own.
    """
    under, used = np.empty((len(paths) * len(around), 2), np.int32), 0
    seen = np.full(len(chain), -1, np.int32)
    for n in range(len(pairs)):
        one, other, covered = pairs[n, 0], pairs[n, 1], np.zeros(len(sizes), np.int32)
        if not (waiting[one] and waiting[other]):
            continue
        mate[one], mate[other], waiting[one], waiting[other] = other, one, False, False
        for on_path in paths[pairs[n, 2] : pairs[n, 3]]:
            for beside in around:
                place = on_path + beside
                if seen[place] != n:
                    seen[place], under[used, 0], under[used, 1], used = n, one, place, used + 1
                    k = chain[place]
                    if k >= 0:
                        covered[k] += 1
                        if covered[k] > 0.8 * sizes[k] and max(mate[2 * k], mate[2 * k + 1]) < 0:
                            waiting[2 * k] = waiting[2 * k + 1] = False
    return under[:used]
