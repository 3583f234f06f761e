"""The memory-bound operations beside PyTorch's, on the shapes of a convolutional net and others."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import ckreg

Call = Callable[..., Any]
_LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


class Row(NamedTuple):
    name: str
    ours: Call
    peer: Call
    floor_bytes: float
    expected: Call | None = None  # what ours should give, if the peer gives something else


class Maker(NamedTuple):
    device: str
    dtype: torch.dtype

    def random(self, *shape: int, last: bool = False, dtype: Any = None) -> torch.Tensor:
        x = torch.randn(shape, device=self.device, dtype=dtype or self.dtype)
        return x.contiguous(memory_format=_LAYOUTS[x.ndim]) if last else x

    def batchnorm(self, label: str, x: torch.Tensor) -> Iterator[Row]:
        weight, bias, mean, variance = torch.rand(4, x.shape[1], device=self.device) + 0.5
        peer = partial(functional.batch_norm, weight=weight, bias=bias)
        ours = partial(ckreg.batchnorm_forward, x, weight, bias)
        yield Row(
            f"batchnorm train{label}",
            ours,
            partial(peer, x, None, None, training=True),
            3 * x.nbytes,
        )
        ours = partial(ckreg.batchnorm_infer, x, mean, variance, weight, bias)
        yield Row(f"batchnorm infer{label}", ours, partial(peer, x, mean, variance), 2 * x.nbytes)

    def batchnorm_backward(self, label: str, x: torch.Tensor) -> Row:
        dy, weight = torch.randn_like(x), torch.rand(x.shape[1], device=self.device)
        _, mean, invstd = torch.native_batch_norm(x, weight, weight, None, None, True, 0.1, 1e-5)
        saved = None, None, mean, invstd, True, 1e-5, [True] * 3
        peer = partial(torch.ops.aten.native_batch_norm_backward, dy, x, weight, *saved)
        ours = partial(ckreg.batchnorm_backward, dy, x, weight, mean, invstd)
        return Row(f"batchnorm backward{label}", ours, peer, 5 * x.nbytes)

    def layernorm(self, rows: int, cols: int) -> Row:
        x, weight, bias = self.random(rows, cols), self.random(cols), self.random(cols)
        peer = partial(functional.layer_norm, x, (cols,), weight, bias)
        return Row(
            f"layernorm {rows}x{cols}",
            partial(ckreg.layernorm, x, weight, bias),
            peer,
            2 * x.nbytes,
        )


def total(name: str, x: torch.Tensor, *axes: int) -> Row:
    return Row(name, partial(ckreg.reduce, x, "add", axes), partial(x.sum, axes), x.nbytes)


def add(name: str, x: torch.Tensor, y: torch.Tensor) -> Row:
    ours = partial(ckreg.elementwise, "add", x, y)
    return Row(name, ours, partial(torch.add, x, y), 2 * x.nbytes + y.nbytes)


def permute(name: str, x: torch.Tensor, *axes: int) -> Row:
    ours = partial(ckreg.elementwise, "permute", x, axes=axes)
    return Row(name, ours, x.permute(axes).contiguous, 2 * x.nbytes)


def dropout(name: str, x: torch.Tensor) -> Row:
    ours = partial(ckreg.dropout, x, 0.1, seed=1)
    peer = partial(functional.dropout, x, 0.1)
    return Row(name, ours, peer, 2 * x.nbytes, lambda: x * ours(mask=True)[1] / 0.9)


def pools(label: str, x: torch.Tensor) -> Iterator[Row]:
    for name, mode in ("max", "max"), ("average", "avg"):
        peer = partial(getattr(functional, f"{mode}_pool{x.ndim - 2}d"), x, 3, 2, 1)
        ours = partial(ckreg.pool, x, mode, 3, stride=2, padding=1)
        yield Row(f"{name} pool{label}", ours, peer, x.nbytes * (1 + 2.0 ** (2 - x.ndim)))


def headline(make: Maker, batch: int) -> Iterator[Row]:
    """Channels last. On a GPU the batch is 64."""
    x = make.random(batch, 256, 56, 56, last=True)
    yield from make.batchnorm("", x)
    yield Row(
        "amax",
        partial(ckreg.reduce, x, "amax"),
        partial(torch.linalg.vector_norm, x, torch.inf),
        x.nbytes,
    )
    yield total("sum over N, H, W", x, 0, 2, 3)
    yield add("broadcast add", x, make.random(256, 1, 1))
    yield from pools("", make.random(batch // 8, 64, 32, 56, 56, last=True))
    yield dropout("dropout", x)


def others(make: Maker, batch: int) -> Iterator[Row]:
    rows, first = 128 * batch, make.random(batch, 256, 56, 56)
    yield from make.batchnorm(", channels first", first)
    yield from make.batchnorm(", 7x7 channels first", make.random(4 * batch, 2048, 7, 7))
    yield from make.batchnorm(", 3 channels last", make.random(batch, 3, 299, 299, last=True))
    yield make.batchnorm_backward(", channels first", first)
    yield make.batchnorm_backward("", first.contiguous(memory_format=torch.channels_last))
    for shape in (rows, 4096), (4 * rows, 768), (4 * rows, 1001), (64 * rows, 64), (8, 512 * rows):
        yield make.layernorm(*shape)
    odd, even = make.random(rows + 1, 5003), make.random(rows, 4096)
    for label, x in ("", even), (", odd", odd):
        yield total(f"sum of all{label}", x, 0, 1)
        yield total(f"sum of rows{label}", x, 1)
        yield total(f"sum of columns{label}", x, 0)
        yield add(f"add{label}", x, x.flip(0))
        yield add(f"add a row{label}", x, x[0].clone())
        yield permute(f"transpose{label}", x, 1, 0)
        yield dropout(f"dropout, row-major{label}", x)
    yield total("sum of rows of 5", make.random(1024 * rows, 5), 1)
    yield total("sum of 5 columns", make.random(1024 * rows, 5), 0)
    yield total("sum of a middle axis of 7", make.random(rows, 7, 600), 1)
    yield Row(
        "max with indices",
        partial(ckreg.reduce, even, "max", 1, indices=True),
        partial(even.max, 1),
        even.nbytes,
    )
    yield add("add, every other column", even[:, ::2], even[:, 1::2])
    yield add("add a transpose", even, make.random(4096, rows).T)
    yield permute("NCHW to NHWC", first, 0, 2, 3, 1)
    yield permute("NHWC to NCHW, 3 channels", make.random(batch, 299, 299, 3), 0, 3, 1, 2)
    yield Row(
        "gelu",
        partial(ckreg.elementwise, "gelu", even),
        partial(functional.gelu, even),
        2 * even.nbytes,
    )
    up = even.flip(0)
    yield Row(
        "silu(a) * b",
        partial(ckreg.elementwise, "silu(a) * b", even, up),
        lambda: functional.silu(even) * up,
        3 * up.nbytes,
    )
    fp8 = torch.float8_e4m3fn
    yield Row(
        "convert to fp8",
        partial(ckreg.elementwise, "convert", even, out_dtype=fp8),
        partial(even.to, fp8),
        even.nbytes + even.numel(),
    )
    yield dropout("dropout, 7x7 channels last", make.random(4 * batch, 2048, 7, 7, last=True))
    for label, last in (" 2-D", True), (" 2-D, channels first", False):
        x = make.random(batch, 64, 112, 112, last=last)
        yield from pools(label, x)
        peer = partial(functional.max_pool2d, x, 3, 2, 1, return_indices=True)
        y, places = peer()
        ours = partial(ckreg.pool, x, "max", 3, stride=2, padding=1, indices=True)
        yield Row(f"max pool with indices{label}", ours, peer, x.nbytes + y.nbytes + places.nbytes)
        geometry = [3, 3], [2, 2], [1, 1], [1, 1], False
        peer = partial(torch.ops.aten.max_pool2d_with_indices_backward, y, x, *geometry, places)
        ours = partial(ckreg.max_pool_backward, y, places, x.shape, 3, stride=2, padding=1)
        yield Row(f"max pool backward{label}", ours, peer, x.nbytes + y.nbytes + places.nbytes)


def small(make: Maker, _: int) -> Iterator[Row]:
    image, matrix = make.random(2, 64, 14, 14, last=True), make.random(33, 1000)
    yield from make.batchnorm(" 2x64x14x14", image)
    yield from make.batchnorm(" 8x256x14x14, channels first", make.random(8, 256, 14, 14))
    yield make.batchnorm_backward(" 2x64x14x14", image)
    yield from (make.layernorm(*shape) for shape in ((1, 4096), (128, 768)))
    yield total("sum of 33x1000", matrix, 0, 1)
    yield total("sum of its rows", matrix, 1)
    yield total("sum of its columns", matrix, 0)
    yield total("sum of 1000x1000 columns", make.random(1000, 1000), 0)
    yield add("add 33x1000", matrix, matrix[0].clone())
    yield add("add 7", matrix[0, :7].clone(), matrix[1, :7].clone())
    yield permute("transpose 33x1000", matrix, 1, 0)
    yield from pools(" 2x64x14x14", image)
    yield dropout("dropout 33x1000", matrix)
