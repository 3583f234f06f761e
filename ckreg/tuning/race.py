"""Decides whether any candidate beats the default by more than noise."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import median
from typing import TypeVar

Runner = TypeVar("Runner", bound=Hashable)
Lap = Callable[[], float]  # takes one more time

_FINALISTS, _FINAL_ROUNDS = 5, 7
_IN_REACH = 1.25  # of the best first time
_DUEL_ROUNDS, _DUEL_WINS = 15, 13  # An equal wins as many by luck once in 270 duels.


def decide(
    first_times: Mapping[Runner, float], laps: Mapping[Runner, Lap], default: Runner, margin: float
) -> tuple[Runner, dict[Runner, float]]:
    """The winner, and the latest time of each. `default` is not among them if it failed.

    Of those within half the margin of the fastest, the earliest in `first_times` wins, so that
    noise does not break a tie one way here and another way there.
    """
    times, best = dict(first_times), min(first_times.values())
    near = [
        each for each in sorted(times, key=times.__getitem__) if times[each] <= _IN_REACH * best
    ]
    finalists = [each for each in times if each in near[:_FINALISTS] or each == default]
    if len(finalists) > 1:
        rounds = _rounds(laps, finalists, _FINAL_ROUNDS)
        times |= {each: median(rounds[each]) for each in finalists}
    limit = (1 - margin) * times[default] if default in times else float("inf")
    better = [each for each in finalists if times[each] < limit]
    if not better:
        return default, times
    tied = min(times[each] for each in better) * (1 + margin / 2)
    winner = next(each for each in better if times[each] <= tied)
    if default not in times:
        return winner, times

    # The best of many has had luck, so it must win again on new times.
    rounds = _rounds(laps, [default, winner], _DUEL_ROUNDS)
    times |= {each: median(rounds[each]) for each in rounds}
    wins = sum(ours < theirs for ours, theirs in zip(rounds[winner], rounds[default], strict=True))
    is_clear = wins >= _DUEL_WINS and times[winner] < (1 - margin) * times[default]
    return winner if is_clear else default, times


def _rounds(
    laps: Mapping[Runner, Lap], runners: Sequence[Runner], count: int
) -> dict[Runner, list[float]]:
    """In turns, and in both orders, so that a drifting clock or load falls on all alike."""
    times: dict[Runner, list[float]] = {each: [] for each in runners}
    for number in range(count):
        for each in runners[:: -1 if number % 2 else 1]:
            times[each].append(laps[each]())
    return times
