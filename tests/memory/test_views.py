"""The CPU plugin sees any library's memory as NumPy."""

import numpy as np
import pytest
from ckreg_cpu.views import view

from ckreg.plugin import Call


def test_a_view_shares_a_strided_tensors_memory():
    torch = pytest.importorskip("torch")
    tensor = torch.arange(24, dtype=torch.bfloat16).reshape(4, 6)[1:, ::2].T
    seen = view(Call().input("x", tensor))
    assert seen.astype("f4").tolist() == tensor.tolist()
    seen[2, 1] = -1
    assert tensor[2, 1] == -1


@pytest.mark.parametrize("array", [np.arange(6.0)[::-2], np.array(3, "i1"), np.zeros((0, 2), "f2")])
def test_reversed_scalar_and_empty_arrays(array):
    np.testing.assert_array_equal(view(Call().input("x", array)), array, strict=True)
