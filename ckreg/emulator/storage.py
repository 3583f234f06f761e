"""Byte-addressed storage that many lanes read or write at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A NaN as f64, f32, f16, bf16 and the OCP 8-bit floats, and out of bounds as an address.
POISON = 0x7FFF7FFF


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
        self._views: dict[tuple[int, int], Array] = {}

    def load(self, offsets: Array, size: int) -> Array:
        """One opaque item of `size` bytes for each offset."""
        view, indices = self._index(offsets, size)
        items: Array = view[indices]
        return items

    def store(self, offsets: Array, items: Array) -> None:
        view, indices = self._index(offsets, items.itemsize)
        view[indices] = items.view(view.dtype)

    def _index(self, offsets: Array, size: int) -> tuple[Array, Array]:
        # NumPy moves aligned items three times as fast as those of an overlapping view.
        aligned = size & size - 1 == 0 and not int(np.bitwise_or.reduce(offsets)) & size - 1
        stride = size if aligned else 1
        if (size, stride) not in self._views:
            count = (self.bytes.size - size) // stride + 1
            self._views[size, stride] = np.ndarray((count,), f"V{size}", self.bytes, 0, (stride,))
        return self._views[size, stride], offsets >> stride.bit_length() - 1
