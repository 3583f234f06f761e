"""NumPy views of host memory, whichever library owns it."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckreg.ops import NUMPY_DTYPES
from ckreg.plugin import Tensor


def view(tensor: Tensor) -> NDArray[Any]:
    """Its elements, without a copy. It is valid only while `tensor.array` lives."""
    return view_at(tensor.address, tensor.shape, tensor.strides, tensor.dtype)


def view_at(address: int, shape: Sequence[int], strides: Sequence[int], dtype: str) -> NDArray[Any]:
    """Strides are in elements."""
    kind = NUMPY_DTYPES[dtype]
    if 0 in shape:  # PyTorch gives these no address.
        return np.empty(shape, kind)
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": tuple(shape),
        "strides": tuple([stride * kind.itemsize for stride in strides]),
        "typestr": f"|V{kind.itemsize}",  # The interface has no names for the dtypes of ml_dtypes.
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(kind)
