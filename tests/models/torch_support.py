"""What the tests of ckreg.torch share."""

import itertools

import pytest
from support import needs_gpu

torch = pytest.importorskip("torch")

each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
FORMS = ["2x3", "3x2", "2x2", "3x3"]  # the dimensions of mat_a and mat_b
each_form = pytest.mark.parametrize("form", FORMS)


def whole(shape, dtype, device, column_major=False):
    """Small whole numbers, whose sums are exact in f32: only the last rounding is left."""
    if column_major:
        return whole((*shape[:-2], shape[-1], shape[-2]), dtype, device).mT
    return torch.randint(-3, 4, shape).to(device, dtype)


def operands(form, sizes, ends, dtype, device, layout="RC"):
    """`sizes` are M, N and K."""
    m, n, k = sizes
    a = whole((len(ends), m, k)[form[0] == "2" :], dtype, device, layout[0] == "C")
    b = whole((len(ends), k, n)[form[2] == "2" :], dtype, device, layout[1] == "C")
    return a, b, None if form == "3x3" else torch.tensor(ends, dtype=torch.int32, device=device)


def loop(a, b, *, offs=None, bias=None):
    """grouped_mm in f64 from PyTorch's plain products, with gradients."""
    a, b = a.double(), b.double()
    bias = a.new_zeros(1) if bias is None else bias.double()
    bias = bias[:, None] if bias.ndim == 2 else bias[(None,) * (3 - bias.ndim)]
    if offs is None:
        return a @ b + bias
    if a.ndim == 3:
        return loop(b.mT, a.mT, offs=offs, bias=bias.mT).mT
    cuts = list(itertools.pairwise([0, *offs.tolist()]))
    if b.ndim == 2:
        return torch.stack([a[:, i:j] @ b[i:j] for i, j in cuts]) + bias
    biases = bias.expand(len(b), 1, b.shape[2])
    parts = [a[i:j] @ b[g] + biases[g] for g, (i, j) in enumerate(cuts)]
    return torch.cat([*parts, a.new_zeros(len(a) - cuts[-1][1], b.shape[2])])


def assert_equal(found, exact):
    torch.testing.assert_close(found, exact.to(found.dtype), rtol=0, atol=0)


def captured(function):
    """A graph of `function`, and the outputs that each replay fills."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        function()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream):
        outputs = function()
    return graph, outputs
