"""The BLAS routines against SciPy's, in place and with increments, as BLAS is called."""

import numpy as np
import pytest
from memory.places import everywhere, in_each_backend, run

import ckreg
import ckreg.emulator

linalg = pytest.importorskip("scipy.linalg")
kinds = pytest.mark.parametrize("kind", ["f8", "c8"])
INCREMENTS = (1, 1), (2, -3), (-1, 1)


def blas(name, kind):
    prefix = {"f8": "d", "c8": "c"}[kind]
    return getattr(linalg.lapack if prefix + name == "crot" else linalg.blas, prefix + name)


def random(kind, *shape):
    real, imaginary = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return np.asfortranarray(real + 1j * imaginary if kind[0] == "c" else real, kind)


def spaced(kind, count, inc):
    return random(kind, 1 + (count - 1) * abs(inc))


def agree(ours, theirs):
    tolerance = 200 * np.finfo(np.asarray(ours).dtype).eps
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@everywhere
@kinds
def test_gemv(place, kind):
    for (m, n), (incx, incy) in zip([(1, 1), (37, 19), (5, 7)], INCREMENTS, strict=True):
        for number, trans in enumerate("NTC" if kind == "c8" else "N"):
            rows, depth = (n, m) if number else (m, n)
            a, x, y = random(kind, m, n), spaced(kind, depth, incx), spaced(kind, rows, incy)
            a[2:3, 3:4] = np.nan if m == 5 else 1
            alpha, steps = 0.5 - 2j if kind == "c8" else 0.5, {"incx": incx, "incy": incy}
            theirs = blas("gemv", kind)(alpha, a, x, -1.5, y, trans=number, **steps)
            run(place, ckreg.gemv, a, x, y, alpha=alpha, beta=-1.5, trans=trans, out=y, **steps)
            agree(y, theirs)


@everywhere
@kinds
def test_ger_and_syr(place, kind):
    for n, (incx, incy) in zip([1, 37, 5], INCREMENTS, strict=True):
        a, x, y = random(kind, n, n), spaced(kind, n, incx), spaced(kind, n, incy)
        a[2:3, 3:4] = np.nan
        # SciPy's ger takes only increments of 1 and -1.
        signs, dense = np.sign([incx, incy]), (x[:: abs(incx)], y[:: abs(incy)])
        theirs = blas("gerc" if kind == "c8" else "ger", kind)(0.5, *dense, *signs, a=a)
        run(place, ckreg.ger, a, x, y, alpha=0.5, conj=True, incx=incx, incy=incy, out=a)
        agree(a, theirs)
        theirs = blas("syr", kind)(0.5, y, lower=kind == "c8", incx=incy, n=n, a=a)
        run(place, ckreg.syr, a, y, alpha=0.5, uplo="UL"[kind == "c8"], incx=incy, out=a)
        agree(a, theirs)


@everywhere
@kinds
def test_rot(place, kind):
    for n, (incx, incy) in zip([1, 37, 5], INCREMENTS, strict=True):
        x, y, s = spaced(kind, n, incx), 2 * spaced(kind, n, incy), 0.8j if kind == "c8" else 0.8
        x[3:4] = np.nan
        theirs = blas("rot", kind)(x, y, 0.6, s, n=n, incx=incx, incy=incy)
        run(place, ckreg.rot, x, y, 0.6, s, incx=incx, incy=incy, out=(x, y))
        agree(np.r_[x, y], np.r_[theirs])


@everywhere
def test_rotm(place):
    for flag, (incx, incy) in zip([-2, -1, 0, 1], [*INCREMENTS, (1, -2)], strict=True):
        x, y, param = (
            spaced("f8", 7, incx),
            2 * spaced("f8", 7, incy),
            np.array([flag, 2, 3, 4, 5.0]),
        )
        x[3] = param[{-2: 1, -1: [], 0: [1, 4], 1: [2, 3]}[flag]] = np.nan
        theirs = linalg.blas.drotm(x, y, param, n=7, incx=incx, incy=incy)
        run(place, ckreg.rotm, x, y, param, incx=incx, incy=incy, out=(x, y))
        agree(np.r_[x, y], np.r_[theirs])


@everywhere
@kinds
def test_rotg(place, kind):
    a, b = random(kind, 2, 40).copy()
    b[0], a[1], b[1], a[2], b[2], a[3] = 0, 1e30, -2e30, 1e-30, 3e-30, np.nan
    if kind == "f8":  # For a complex a of 0, BLAS libraries differ.
        a[4:6], b[5] = 0, 0
    r, _, c, s = run(place, ckreg.rotg, a, b)
    theirs = np.array([blas("rotg", kind)(*pair) for pair in zip(a, b, strict=True)])
    numbers = ~np.isnan(a)
    numbers[1:3] = kind == "f8"  # OpenBLAS's crotg is wrong where the squares leave the range.
    agree(c[1:3], [5**-0.5, 10**-0.5] * np.sign(c[1:3]))
    agree(c[numbers], theirs[numbers, 0].real)
    agree(s[numbers], theirs[numbers, 1])
    np.testing.assert_allclose(r, c * a + s * b, rtol=1e-6)
    assert np.isnan(r[3])


@everywhere
def test_rotmg(place):
    d1, d2, x1, y1 = given = abs(random("f8", 4, 40)).copy()
    x1[::3] *= -1
    d1[0], y1[1], d2[2], d1[3:5], d2[5:7] = -1, 0, -90, (1e9, 1e-9), (1e9, 1e-9)
    e1, _, x, param = run(place, ckreg.rotmg, d1, d2, x1, y1)
    agree(param, [linalg.blas.drotmg(*column) for column in given.T])
    assert set(param[:, 0]) == {-2, -1, 0, 1}
    rotated = np.array(run(place, ckreg.rotm, x1[3:, None], y1[3:, None], param[3:]))[..., 0]
    agree(rotated, [x[3:], np.zeros(37)])
    agree((e1 * x * x)[3:], (d1 * x1 * x1 + d2 * y1 * y1)[3:])


@in_each_backend
def test_batches_and_lists_equal_single_calls(place):
    a, x, y, alpha = (np.ascontiguousarray(random("f8", 150, *s)) for s in ((3, 5), (5,), (3,), ()))
    theirs = [linalg.blas.dgemv(alpha[i], a[i], x[i], 2, y[i], incx=-1) for i in range(150)]
    agree(run(place, ckreg.gemv, a, x, y, alpha=alpha, beta=2, incx=-1), theirs)
    # These take several launches, and lie anywhere.
    lists = [[np.array(item) for item in each] for each in (a, x, y, alpha)]
    run(place, ckreg.gemv, *lists[:3], alpha=lists[3], beta=2, incx=-1, out=lists[2])
    agree(lists[2], theirs)
    agree(run(place, ckreg.gemv, a[0], x), x @ a[0].T)
    agree(
        run(place, ckreg.ger, list(a[:3]), y[0], list(x[:3])), a[:3] + y[0, :, None] * x[:3, None]
    )


@in_each_backend
def test_quick_returns(place):
    nans, ones = np.full((3, 3), np.nan), np.ones(3)
    gemv = lambda *arguments, **options: run(place, ckreg.gemv, *arguments, **options).tolist()  # noqa: E731
    assert gemv(nans, nans[0], ones, alpha=0, beta=2) == [2, 2, 2]
    assert gemv(np.eye(3), ones, nans[0], beta=0) == [1, 1, 1]
    assert gemv(nans[:, :0], ones[:0], ones, beta=5) == [1, 1, 1]
    assert gemv(nans[:0], ones) == []
    assert gemv(nans, nans[0], ones, alpha=np.zeros(1), beta=3) == [3, 3, 3]
    assert (run(place, ckreg.ger, np.eye(3), nans[0], ones, alpha=0) == np.eye(3)).all()
    assert run(place, ckreg.rot, ones[:0], ones[:0], 0.6, 0.8)[0].shape == (0,)
    assert ckreg.gemv([], []) == [] and ckreg.rot([], [], 0.6, 0.8) == ([], [])


def test_a_quick_return_in_place_launches_nothing():
    a, x, y = np.eye(3), np.ones(3), np.ones(3)
    with ckreg.emulate("gfx1201"), ckreg.emulator.count() as counts:
        ckreg.gemv(a, x, y, alpha=0, out=y)
        ckreg.ger(a, x, y, alpha=0, out=a)
        ckreg.rotm(x, y, (-2, 0, 0, 0, 0), out=(x, y))
        assert not counts.instructions
        ckreg.gemv(a, x, y, alpha=0)
        assert counts.instructions
