"""Any shape, order of axes, step and direction gives the reference's result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import on

import ckreg
from ckreg.ops import dropout, max_pool_backward, pool, reduce

places = pytest.mark.parametrize("place", ["cpu", "gfx1100"])
LENGTHS = st.sampled_from([1, 2, 3, 4, 5, 8, 12, 33, 0])


def array(data, shape, dtype="f4"):
    """Of small whole numbers, whose sums are exact."""
    order = data.draw(st.permutations(range(len(shape))))
    steps = [data.draw(st.sampled_from([1, 1, 1, 1, 2, -1])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    values = np.random.default_rng(len(order)).integers(-9, 9, stored).astype(dtype)
    return values.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]


@places
@settings(max_examples=40)
@given(data=st.data(), shape=st.lists(LENGTHS, max_size=4))
def test_maps(place, data, shape):
    x, out = array(data, shape), array(data, shape)
    y = array(data, [n if data.draw(st.booleans()) else 1 for n in shape])
    with on(place):
        np.testing.assert_array_equal(ckreg.elementwise("subtract", x, y, out=out), x - y)
        np.testing.assert_array_equal(
            ckreg.dropout(x, 0.5, seed=1), dropout.reference(x, 0.5, seed=1)
        )


@places
@settings(max_examples=40)
@given(data=st.data(), shape=st.lists(LENGTHS, min_size=1, max_size=4))
def test_reductions(place, data, shape):
    x, axes = array(data, shape), list(data.draw(st.sets(st.integers(0, len(shape) - 1))))
    keepdims = data.draw(st.booleans())
    with on(place):
        total = ckreg.reduce(x, "add", axes, keepdims=keepdims)
        extreme = ckreg.reduce(x, "max", axes, indices=True)
    np.testing.assert_array_equal(total, x.sum(tuple(axes), keepdims=keepdims), strict=True)
    np.testing.assert_array_equal(extreme, reduce.reference(x, "max", axes, indices=True))


@places
@settings(max_examples=25)
@given(data=st.data(), lengths=st.lists(st.integers(4, 9), min_size=2, max_size=3))
def test_windows(place, data, lengths):
    def each(low, high):
        return [data.draw(st.integers(low, high)) for _ in lengths]

    batch, channels, last = data.draw(LENGTHS), data.draw(LENGTHS), data.draw(st.booleans())
    x = array(data, [batch, *lengths, channels] if last else [batch, channels, *lengths])
    geometry = {"stride": each(2, 3), "dilation": each(1, 3), "channel_axis": -1 if last else 1}
    geometry |= {"padding": each(0, 4), "padding_after": each(0, 2)}
    with on(place):
        y, places = ckreg.pool(x, "max", 2, indices=True, **geometry)
        np.testing.assert_array_equal(
            (y, places), pool.reference(x, "max", 2, indices=True, **geometry)
        )
        places[..., :1] += 3  # Some now lie outside their windows.
        dy = array(data, y.shape)
        dx = ckreg.max_pool_backward(dy, places, x.shape, 2, **geometry)
    np.testing.assert_array_equal(
        dx, max_pool_backward.reference(dy, places, x.shape, 2, **geometry)
    )
