"""Counts of what launches do, for tuning a kernel with no card to time it on."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Counts:
    """Sums over all waves. The LDS cycles stay 0 on a target whose banks are not modelled."""

    instructions: Counter[str] = field(default_factory=Counter)  # by mnemonic
    lds_cycles: int = 0
    conflict_cycles: int = 0  # the part of lds_cycles that is spent on bank conflicts


CURRENT: ContextVar[Counts | None] = ContextVar("ckreg.emulator.count", default=None)


@contextmanager
def count() -> Iterator[Counts]:
    """Inside the block, this thread's launches add to the counts."""
    counts = Counts()
    token = CURRENT.set(counts)
    try:
        yield counts
    finally:
        CURRENT.reset(token)
