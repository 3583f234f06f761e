"""cublasGemmGroupedBatchedEx on bf16 RCR groups, from the cuBLAS that PyTorch has loaded."""

import ctypes
from collections.abc import Callable, Sequence

import torch

_BF16, _COMPUTE_F32 = 14, 68
_PLAIN, _TRANSPOSED = 0, 1


def prepare(
    a: Sequence[torch.Tensor], b: Sequence[torch.Tensor], c: Sequence[torch.Tensor]
) -> Callable[[], None]:
    """The tables are built here, outside the timed call."""
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    library = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.split('.')[0]}")
    a, b, c = zip(*(group for group in zip(a, b, c, strict=True) if group[2].numel()), strict=True)
    count = len(a)
    addresses = torch.tensor([[x.data_ptr() for x in side] for side in (a, b, c)], device="cuda")

    def each(values: Sequence[float], kind: type = ctypes.c_int) -> object:
        return (kind * count)(*values)

    # cuBLAS is column-major, so it is asked for C^T = B^T A^T.
    m, n, k = (each([x.shape[axis] for x in side]) for side, axis in ((a, 0), (c, 1), (a, 1)))
    arguments = (
        *(handle, each([_TRANSPOSED] * count), each([_PLAIN] * count), n, m, k),
        each([1] * count, ctypes.c_float),
        *(ctypes.c_void_p(addresses[1].data_ptr()), _BF16, k),
        *(ctypes.c_void_p(addresses[0].data_ptr()), _BF16, k),
        each([0] * count, ctypes.c_float),
        *(ctypes.c_void_p(addresses[2].data_ptr()), _BF16, n),
        *(count, each([1] * count), _COMPUTE_F32),
    )

    def call(_keep_alive: torch.Tensor = addresses) -> None:
        if status := library.cublasGemmGroupedBatchedEx(*arguments):
            raise RuntimeError(f"cuBLAS status {status}")

    return call
