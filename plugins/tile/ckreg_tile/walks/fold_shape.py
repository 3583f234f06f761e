"""How a reduction is cut among threads and blocks."""

from typing import NamedTuple

THREADS = 256
# Each thread adds its elements one after another, so this bounds their rounding errors.
MOST_PACKS_A_THREAD = 2**14
_SECTOR_BYTES = 32  # the least that memory delivers
_STRIP_BYTES = 256  # of a block's results; wider strips leave more partial states to join


class Work(NamedTuple):
    kept: int  # packs
    reduced: int  # packs
    rowwise: bool
    pack_bytes: int
    unroll: int


class Cut(NamedTuple):
    along: int  # threads of a block that share a result
    tiles: int  # blocks that differ in their results
    parts: int  # blocks that share them

    def rounds(self, work: Work) -> int:
        """Batches of loads that a thread waits for, one after another."""
        return -(-work.reduced // (self.along * self.parts * work.unroll))


def power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def cut(work: Work, strategy: str, units: int, blocks_per_unit: int) -> Cut:
    along, resident = 1, units * blocks_per_unit
    if strategy != "thread":
        along = _along(work, units if strategy == "block" else 0)
    # A second wave of blocks would leave most compute units idle.
    if (
        strategy == "block"
        and work.rowwise
        and along > 64
        and resident < work.kept * along / THREADS < 1.5 * resident
    ):
        along //= 2
    tiles = -(-work.kept // (THREADS // along))
    if strategy != "multiblock":
        return Cut(along, tiles, 1)
    parts = min(resident // max(tiles, 1), -(-work.reduced // (along * work.unroll)))
    return Cut(along, tiles, max(parts, -(-work.reduced // (along * MOST_PACKS_A_THREAD)), 1))


def _along(work: Work, units: int) -> int:
    """Enough for coalesced loads, and then more while compute units would be idle."""
    batches = -(-work.reduced // work.unroll)
    useful, most = min(power_of_two(batches), THREADS), min(power_of_two(work.reduced), THREADS)
    # Narrow loads need two batches to pay for merging the threads' states.
    busy = min(power_of_two(batches if work.pack_bytes >= 8 else -(-batches // 2)), THREADS)
    if work.rowwise:
        along = min(max(busy, _SECTOR_BYTES // work.pack_bytes), useful)
    else:
        across = min(power_of_two(work.kept), _STRIP_BYTES // work.pack_bytes, THREADS // 4)
        while across > 8 and -work.kept % across > work.kept // 8:  # The last tile is mostly idle.
            across //= 2
        along = min(THREADS // across, busy)
        most = min(most, THREADS // min(power_of_two(work.kept), _SECTOR_BYTES // work.pack_bytes))
    while along < most and work.kept * along < THREADS * units:
        along *= 2
    return along
