"""The BLAS routines beside cuBLAS's, in f32 and in place, on column-major matrices.

Where cuBLAS has no batched form, the peer is a loop over its single one.
"""

import ctypes
import functools
from collections.abc import Iterator
from functools import partial

import torch
from memory_cases import Maker, Row

import ckreg

_PLAIN, _TRANSPOSED, _UPPER = 0, 1, 1


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")


def cublas(name: str, *arguments: object, device_scalars: bool = False) -> None:
    handle, passed = ctypes.c_void_p(torch.cuda.current_blas_handle()), []
    for value in arguments:
        if isinstance(value, torch.Tensor):
            value = ctypes.c_void_p(value.data_ptr())
        passed.append(ctypes.byref(ctypes.c_float(value)) if isinstance(value, float) else value)
    _library().cublasSetPointerMode_v2(handle, int(device_scalars))
    status = getattr(_library(), f"cublasS{name}")(handle, *passed)
    _library().cublasSetPointerMode_v2(handle, 0)
    if status:
        raise RuntimeError(f"cuBLAS status {status}")


def loop(name: str, calls: list[tuple[object, ...]], **options: bool) -> None:
    for arguments in calls:
        cublas(name, *arguments, **options)


def _gemv(make: Maker, batch: int, m: int, n: int, trans: str, listed: bool = False) -> Row:
    rows, depth = (m, n) if trans == "N" else (n, m)
    a, x, y = make.random(batch, n, m).mT, make.random(batch, depth), make.random(batch, rows)
    head, wide = (_PLAIN if trans == "N" else _TRANSPOSED, m, n, 1.0), ctypes.c_longlong
    ours = partial(ckreg.gemv, a, x, trans=trans, out=y)
    if listed:
        lists = [list(each) for each in (a, x, y)]
        table = torch.tensor([[t.data_ptr() for t in each] for each in lists], device=a.device)
        peer = partial(
            cublas, "gemvBatched", *head, table[0], m, table[1], 1, 0.0, table[2], 1, batch
        )
        ours = partial(ckreg.gemv, *lists[:2], trans=trans, out=lists[2])
    elif batch > 1:
        parts = a, m, wide(m * n), x, 1, wide(depth), 0.0, y, 1, wide(rows), batch
        peer = partial(cublas, "gemvStridedBatched", *head, *parts)
    else:
        peer = partial(cublas, "gemv_v2", *head, a, m, x, 1, 0.0, y, 1)
    name = f"gemv {trans} {batch} of {m}x{n}{', lists' * listed}"
    return Row(
        name, ours, peer, a.nbytes, lambda: ((a if trans == "N" else a.mT) @ x[..., None])[..., 0]
    )


def _updates(make: Maker, batch: int, n: int) -> Iterator[Row]:
    a, x, y = make.random(batch, n, n).mT, make.random(batch, n), make.random(batch, n)
    calls = [(n, n, 0.5, x[i], 1, y[i], 1, a[i], n) for i in range(batch)]
    ours, peer = partial(ckreg.ger, a, x, y, alpha=0.5, out=a), partial(loop, "ger_v2", calls)
    yield Row(
        f"ger {batch} of {n}x{n}",
        ours,
        peer,
        2 * a.nbytes,
        lambda: a + x[..., None] * y[:, None] / 2,
    )
    calls = [(_UPPER, n, 0.5, x[i], 1, a[i], n) for i in range(batch)]
    ours, peer = partial(ckreg.syr, a, x, alpha=0.5, out=a), partial(loop, "syr_v2", calls)
    yield Row(
        f"syr {batch} of {n}x{n}",
        ours,
        peer,
        a.nbytes,
        lambda: a + (x[..., None] * x[:, None]).triu() / 2,
    )


def _rotations(make: Maker, batch: int, n: int) -> Iterator[Row]:
    x, y = make.random(2, batch, n)
    ours = partial(ckreg.rot, x, y, 0.6, 0.8, out=(x, y))
    peer = partial(loop, "rot_v2", [(n, x[i], 1, y[i], 1, 0.6, 0.8) for i in range(batch)])
    yield Row(f"rot {batch} of {n}", ours, peer, 4 * x.nbytes, lambda: 0.6 * x + 0.8 * y)
    param = torch.tensor([-1, 0.6, -0.8, 0.8, 0.6], device=x.device)
    calls = [(n, x[i], 1, y[i], 1, param) for i in range(batch)]
    ours = partial(ckreg.rotm, x, y, param, out=(x, y))
    peer = partial(loop, "rotm_v2", calls, device_scalars=True)
    yield Row(f"rotm {batch} of {n}", ours, peer, 4 * x.nbytes, lambda: 0.6 * x + 0.8 * y)


def _setups(make: Maker, batch: int) -> Iterator[Row]:
    mine, theirs = (torch.rand(4, batch, device=make.device) + 1 for _ in range(2))
    a, b, x, y = mine
    calls = [tuple(theirs[:, i]) for i in range(batch)]
    peer = partial(loop, "rotg_v2", calls, device_scalars=True)
    yield Row(f"rotg {batch}", partial(ckreg.rotg, a, b), peer, 0, lambda: a.hypot(b))
    calls = [(*each, make.random(5)) for each in calls]
    peer = partial(loop, "rotmg_v2", calls, device_scalars=True)
    ours = partial(ckreg.rotmg, a, b, x, y)
    yield Row(f"rotmg {batch}", ours, peer, 0, lambda: (a * x * x + b * y * y) / ours()[2] ** 2)


def rows(make: Maker, _: int) -> Iterator[Row]:
    make = make._replace(dtype=torch.float32)
    for shape in (1, 8192, 8192), (1, 4099, 1001), (1, 300, 200), (256, 256, 256), (20000, 17, 31):
        yield from (_gemv(make, *shape, trans) for trans in "NT")
    yield _gemv(make, 100, 256, 256, "N", listed=True)
    for batch, n in (1, 8192), (1, 3001), (1, 100), (64, 256):
        yield from _updates(make, batch, n)
    for batch, n in (1, 2**24), (1, 5000001), (1, 1000), (64, 10000):
        yield from _rotations(make, batch, n)
    for batch in 1, 64:
        yield from _setups(make, batch)
