"""Random lists of groups, each with strides and an alignment of its own."""

import numpy as np
from cpu.harness import SUPPORTED, dtypes_of
from hypothesis import given, settings
from hypothesis import strategies as st

import ckreg
from ckreg.testing import assert_product

SIZES = st.one_of(st.integers(0, 14), st.integers(0, 70), st.integers(60, 450))


def strided(rng, buffer_of, rows, cols, may_repeat):
    """A view of a new buffer, and the buffer."""
    if rng.integers(2):
        view, buffer = strided(rng, buffer_of, cols, rows, may_repeat)
        return view.T, buffer
    step, first = rng.choice([1, 1, 1, 2, 3]), rng.integers(4)
    buffer = buffer_of((rows, first + cols * step + rng.integers(3)))
    view = buffer[:, first::step][:, :cols]
    view = view[:: rng.choice([1, 1, -1]), :: rng.choice([1, 1, 1, -1])]
    if may_repeat and rng.integers(8) == 0:
        view = np.broadcast_to(view[:1], (rows, cols))
    return view, buffer


@settings(max_examples=150)
@given(
    st.sampled_from(SUPPORTED),
    st.lists(st.tuples(SIZES, SIZES, SIZES), min_size=1, max_size=5),
    st.integers(0, 2**32),
)
def test_matches_the_reference_and_leaves_the_gaps(instance, shapes, seed):
    rng = np.random.default_rng(seed)
    dtype, out_dtype = dtypes_of(instance)

    def random(shape):
        return rng.standard_normal(shape).astype(dtype)

    def poison(shape):
        return np.full(shape, np.nan, out_dtype)

    a_list = [strided(rng, random, m, k, may_repeat=True)[0] for m, _, k in shapes]
    b_list = [strided(rng, random, k, n, may_repeat=True)[0] for _, n, k in shapes]
    outputs = [strided(rng, poison, m, n, may_repeat=False) for m, n, _ in shapes]
    ckreg.grouped_gemm(a_list, b_list, out=[c for c, _ in outputs], instance=instance)
    for a, b, (c, buffer) in zip(a_list, b_list, outputs, strict=True):
        assert_product(a, b, c)
        assert np.isnan(buffer).sum() == buffer.size - c.size
