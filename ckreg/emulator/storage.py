"""Byte-addressed storage that many lanes read or write at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A NaN as f32, f16 and bf16, and far out of bounds as an address or an index.
POISON = 0x7FC07FC0


def poisoned(*shape: int) -> Array:
    return np.full(shape, POISON, np.uint32)


def bit_flags(bits: int, count: int) -> Array:
    """The low `count` bits of an integer, as booleans."""
    packed = np.frombuffer(bits.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(bool)


class Storage:
    """Moves items of any size, at any alignment. The caller checks the bounds."""

    def __init__(self, data: Array) -> None:
        self.bytes = data.reshape(-1).view(np.uint8)
        self._windows: dict[int, Array] = {}

    def load(self, offsets: Array, size: int) -> Array:
        """One opaque item of `size` bytes for each offset."""
        items: Array = self._window(size)[offsets]
        return items

    def store(self, offsets: Array, items: Array) -> None:
        self._window(items.itemsize)[offsets] = items.view(f"V{items.itemsize}")

    def _window(self, size: int) -> Array:
        if size not in self._windows:
            count = max(self.bytes.size - size + 1, 0)
            self._windows[size] = np.ndarray((count,), f"V{size}", self.bytes, strides=(1,))
        return self._windows[size]
