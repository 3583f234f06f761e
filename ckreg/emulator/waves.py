"""The registers of a batch of waves, and which of those waves are running."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ckreg.emulator.regions import GlobalMemory
from ckreg.emulator.shared_memory import SharedMemory
from ckreg.emulator.storage import Array, bit_flags, poisoned
from ckreg.emulator.syntax import EXEC, NUM_SCALARS


class Threads(NamedTuple):
    """The active lanes of the running waves, counted from the start of the batch."""

    ids: Array
    where: slice | Array  # the same, as a slice when that is possible


class Memories(NamedTuple):
    host: GlobalMemory
    shared: SharedMemory
    constants_address: int


class Waves:
    """An instruction acts on the `rows` of each register: the waves at the same instruction.

    A scalar value has the shape [running waves, 1] and a vector one [running waves, lanes].
    """

    def __init__(self, count: int, size: int, vgprs: int, agprs: int, memories: Memories) -> None:
        self.count = count
        self.size = size
        self.host, self.shared, self.constants_address = memories
        self.scalars = poisoned(count, NUM_SCALARS)
        self.vectors = {"v": poisoned(vgprs, count, size), "a": poisoned(agprs, count, size)}
        self.by_thread = {
            file: registers.reshape(-1, count * size) for file, registers in self.vectors.items()
        }
        self.running = 0  # a bit for each wave
        self.ids: Array = np.arange(0)
        self.rows: slice | Array = self.ids
        self.active: Array | None = None  # EXEC as booleans, or None when every lane is on
        self._thread_ids = np.arange(count * size).reshape(count, size)
        self._threads: Threads | None = None

    def select(self, running: int) -> None:
        if running != self.running:
            self.running = running
            self.ids = np.flatnonzero(bit_flags(running, self.count))
            self.rows = _as_slice(self.ids)
            self.exec_changed()

    def exec_changed(self) -> None:
        active = self.read_mask(EXEC)
        self.active = None if np.count_nonzero(active) == active.size else active
        self._threads = None

    @property
    def threads(self) -> Threads:
        if self._threads is None:
            ids = self._thread_ids[self.rows]
            ids = ids.ravel() if self.active is None else ids[self.active]
            self._threads = Threads(ids, _as_slice(ids))
        return self._threads

    def read_mask(self, first: int) -> Array:
        words = self.scalars[self.rows, first : first + self.size // 32]
        bits = np.unpackbits(words.ravel().view(np.uint8), bitorder="little")
        return bits.view(bool).reshape(-1, self.size)

    def write_mask(self, first: int, bits: Array) -> None:
        """Inactive lanes give 0."""
        bits = self.broadcast(bits) if self.active is None else bits & self.active
        words = np.packbits(bits, bitorder="little").view(np.uint32)
        self.write_scalars(first, words.reshape(-1, self.size // 32))

    def write_scalars(self, first: int, words: Array) -> None:
        self.scalars[self.rows, first : first + words.shape[1]] = words
        if first >> 1 == EXEC >> 1:
            self.exec_changed()

    def write_vector(self, file: str, index: int, value: Array) -> None:
        registers = self.vectors[file]
        if self.active is None:
            registers[index, self.rows] = value
        elif isinstance(self.rows, slice):
            np.copyto(registers[index, self.rows], value, where=self.active)
        else:
            registers[index, self.rows] = np.where(self.active, value, registers[index, self.rows])

    def broadcast(self, value: Array) -> Array:
        shape = (self.ids.size, self.size)
        return value if value.shape == shape else np.broadcast_to(value, shape)


Step = Callable[[Waves], None]


def _as_slice(rising: Array) -> slice | Array:
    if rising.size and rising[-1] - rising[0] + 1 == rising.size:
        return slice(int(rising[0]), int(rising[-1]) + 1)
    return rising
