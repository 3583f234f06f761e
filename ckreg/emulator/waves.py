"""The registers of a batch of waves, and which of those waves are running."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ckreg.emulator.regions import GlobalMemory
from ckreg.emulator.shared_memory import SharedMemory
from ckreg.emulator.storage import Array, Storage, bit_flags, poisoned
from ckreg.emulator.syntax import EXEC, NUM_SCALARS


class Threads(NamedTuple):
    """The active lanes of the running waves, counted from the start of the batch."""

    ids: Array
    where: slice | Array  # the same, as a slice when that is possible


class Memories(NamedTuple):
    host: GlobalMemory
    shared: SharedMemory
    scratch: Storage  # [thread, byte]
    constants_address: int


class Waves:
    """An instruction acts on the running waves: those that have reached it.

    A scalar value has the shape [running waves, 1] and a vector one [running waves, lanes].
    """

    def __init__(self, count: int, size: int, vgprs: int, agprs: int, memories: Memories) -> None:
        self.count = count
        self.size = size
        self.host, self.shared, self.scratch, self.constants_address = memories
        self.vectors = {"v": poisoned(vgprs, count, size), "a": poisoned(agprs, count, size)}
        self.by_thread = {
            file: registers.reshape(-1, count * size) for file, registers in self.vectors.items()
        }
        self.running = (1 << count) - 1  # a bit for each wave
        self.ids, self.rows = _selection(self.running, count)
        self.gathered = False  # they are not adjacent, so that `of_running` gives copies
        self._all_scalars = poisoned(count, NUM_SCALARS)
        self.scalars = self._all_scalars  # of the running waves only
        self.active: Array | None = None  # EXEC as booleans, or None when every lane is on
        self._exec = b""
        # Views of the running waves' registers, by the reader that made them.
        self.views: dict[object, Array] = {}
        self._views_by_selection = {self.running: self.views}
        self.memo: dict[object, tuple[bytes, Array]] = {}  # for costly functions of registers

    def select(self, running: int) -> None:
        if running != self.running:
            if self.gathered:
                self._all_scalars[self.rows] = self.scalars
            self.running = running
            self.ids, self.rows = _selection(running, self.count)
            self.scalars = self.of_running(self._all_scalars)
            self.gathered = not isinstance(self.rows, slice)
            self.views = {} if self.gathered else self._views_by_selection.setdefault(running, {})
            self.exec_changed()

    def exec_changed(self) -> None:
        self._exec = self._mask_bytes(EXEC)
        self.active = _active_lanes(self._exec, self.size)

    @property
    def threads(self) -> Threads:
        return _threads(self.running, self._exec, self.count, self.size)

    def of_running(self, array: Array, axis: int = 0) -> Array:
        """The running waves' part of an array whose first or second axis is the wave."""
        if isinstance(self.rows, slice):
            return array[:, self.rows] if axis else array[self.rows]
        return array.take(self.rows, axis)

    def of_active(self, value: Array) -> Array:
        """A scalar or vector value for each of `threads`."""
        lanes = self.broadcast(value)
        return lanes.ravel() if self.active is None else lanes[self.active]

    def read_mask(self, first: int) -> Array:
        return _unpack(self._mask_bytes(first), self.size)

    def write_mask(self, first: int, bits: Array) -> None:
        """Inactive lanes give 0."""
        bits = self.broadcast(bits) if self.active is None else bits & self.active
        self.write_scalars(first, np.packbits(bits, 1, "little").view(np.uint32))

    def write_scalars(self, first: int, words: Array) -> None:
        self.scalars[:, first : first + words.shape[1]] = words
        if first >> 1 == EXEC >> 1:
            self.exec_changed()

    def broadcast(self, value: Array) -> Array:
        shape = (self.ids.size, self.size)
        if value.shape == shape:
            return value
        full = np.empty(shape, value.dtype)  # several times faster than np.broadcast_to
        full[...] = value
        return full

    def _mask_bytes(self, first: int) -> bytes:
        return self.scalars[:, first : first + self.size // 32].tobytes()


Step = Callable[[Waves], None]


# The same few sets of waves and of lanes come round on every turn of a loop.
@lru_cache(maxsize=256)
def _selection(running: int, count: int) -> tuple[Array, slice | Array]:
    ids = np.flatnonzero(bit_flags(running, count))
    return ids, _as_slice(ids)


@lru_cache(maxsize=256)
def _active_lanes(mask: bytes, size: int) -> Array | None:
    return _unpack(mask, size) if mask.strip(b"\xff") else None


@lru_cache(maxsize=256)
def _threads(running: int, mask: bytes, count: int, size: int) -> Threads:
    waves, _ = _selection(running, count)
    ids = (waves[:, None] * size + np.arange(size))[_unpack(mask, size)]
    return Threads(ids, _as_slice(ids))


@lru_cache(maxsize=1024)
def _unpack(mask: bytes, size: int) -> Array:
    bits = np.unpackbits(np.frombuffer(mask, np.uint8), bitorder="little")
    return bits.view(bool).reshape(-1, size)


def _as_slice(rising: Array) -> slice | Array:
    if rising.size and rising[-1] - rising[0] + 1 == rising.size:
        return slice(int(rising[0]), int(rising[-1]) + 1)
    return rising
