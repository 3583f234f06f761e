"""Convolutions and their gradients against PyTorch's."""

import hypothesis.strategies as st
import numpy as np
import pytest
from hypothesis import given, settings
from support import GPU, gpu_arch

import ckreg
from ckreg.ops.conv import reference

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(gpu_arch() is None, reason="no GPU")


@st.composite
def convolutions(draw):
    """The shapes of x and the weight, the options, and whether the channels come last."""
    small = st.integers(1, 3)
    groups, channels, filters = (
        draw(st.sampled_from(each)) for each in ([1, 2, 6], [1, 3, 16], [1, 5, 16])
    )
    axes = []
    for _ in range(draw(small)):
        taps, stride, dilation = draw(st.integers(1, 4)), draw(st.integers(1, 4)), draw(small)
        padding = draw(st.integers(0, 3)), draw(st.integers(0, 3))
        size = max((taps - 1) * dilation + 1 - sum(padding), 1) + draw(st.integers(0, 5))
        axes.append((size, taps, stride, padding, dilation))
    size, taps, *rest = zip(*axes, strict=True)
    shapes = (draw(small), groups * channels, *size), (groups * filters, channels, *taps)
    return *shapes, (*rest, groups), draw(st.booleans())


def whole_numbers(shape, channels_last):
    """Their sums are exact, in any order."""
    values = torch.randint(
        -3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))
    ).double()
    return values.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else values


def by_pytorch(x_shape, w_shape, options, channels_last):
    x, w = (whole_numbers(shape, channels_last).requires_grad_() for shape in (x_shape, w_shape))
    stride, padding, dilation, groups = options
    padded = torch.nn.functional.pad(x, [side for pair in padding[::-1] for side in pair])
    y = getattr(torch, f"conv{len(stride)}d")(padded, w, None, stride, 0, dilation, groups)
    dy = whole_numbers(y.shape, channels_last)
    return [t.detach() for t in (x, w, dy, y, *torch.autograd.grad(y, (x, w), dy))]


def agree(convolution, device, dtype):
    *inputs, y, dx, dw = by_pytorch(*convolution)
    x, w, dy = (each.to(device, dtype) for each in inputs)
    options, wide = convolution[2], {"out_dtype": torch.float32}
    for ours, theirs in (
        (ckreg.grouped_conv_forward(x, w, None, *options, **wide), y),
        (ckreg.grouped_conv_backward_data(x.shape, w, dy, *options, **wide), dx),
        (ckreg.grouped_conv_backward_weight(x, w.shape, dy, *options, **wide), dw),
    ):
        assert torch.equal(ours.cpu().double(), theirs)


@settings(max_examples=40)
@given(convolutions())
def test_the_references(convolution):
    x, w, dy, y, dx, dw = (each.numpy() for each in by_pytorch(*convolution))
    options = dict(zip(("stride", "padding", "dilation", "groups"), convolution[2], strict=True))
    assert np.array_equal(reference.forward(x, w, **options), y)
    assert np.array_equal(reference.backward_data(x.shape, w, dy, **options), dx)
    assert np.array_equal(reference.backward_weight(x, w.shape, dy, **options), dw)


@settings(max_examples=50)
@given(convolutions(), st.sampled_from([torch.float32, torch.float16, torch.bfloat16]))
def test_on_the_cpu(convolution, dtype):
    agree(convolution, "cpu", dtype)


@settings(max_examples=4)
@given(convolutions())
def test_in_the_emulator(convolution):
    with ckreg.emulate("gfx942", compute_units=2):
        agree(convolution, "cpu", torch.float16)


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@settings(max_examples=12)
@given(convolution=convolutions())
def test_on_the_gpu(convolution, dtype):
    agree(convolution, "cuda", dtype)


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_cpu_works_in_many_blocks(monkeypatch, channels_last):
    monkeypatch.setattr("ckreg_cpu.columns.BLOCK_BYTES", 0)
    for rows in 3, 20, 150:
        monkeypatch.setattr("ckreg_cpu.columns.MIN_ROWS", rows)
        options = (1, 2), ((2, 1), (1, 1)), (2, 1), 2
        agree(((3, 32, 9, 11), (6, 16, 3, 3), options, channels_last), "cpu", torch.float32)


@pytest.mark.parametrize("place", ["cpu", GPU])
@pytest.mark.parametrize("form", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_module_and_its_memory_format(place, form):
    device = "cuda" if place == "gpu" else "cpu"
    layer = torch.nn.Conv2d(8, 16, (3, 5), padding="same", groups=2).to(memory_format=form)
    x = torch.randn(2, 8, 6, 7).to(memory_format=form)
    with torch.no_grad():
        exact, layer = layer(x).relu(), layer.to(device)
        y = ckreg.grouped_conv_forward(
            x.to(device), layer.weight, layer.bias, padding="same", groups=2, activation="relu"
        )
    assert y.is_contiguous(memory_format=form)
    torch.testing.assert_close(y.cpu(), exact)


@needs_gpu
@pytest.mark.parametrize(("taps", "groups"), [(3, 1), (1, 1), (3, 8), (3, 64)])
def test_a_graph_replays_with_new_values(taps, groups):
    shapes = (4, 64, 9, 9), (64, 64 // groups, taps, taps)
    x, w = (whole_numbers(shape, True).to("cuda", torch.float16) for shape in shapes)
    options = {"padding": taps // 2, "groups": groups}

    def step():
        y = ckreg.grouped_conv_forward(x, w, **options)
        dx = ckreg.grouped_conv_backward_data(x.shape, w, y, **options)
        dw = ckreg.grouped_conv_backward_weight(x, w.shape, y, out_dtype="f32", **options)
        return y, dx, dw, *ckreg.grouped_conv_forward(x, w, amax=True, **options)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    x.normal_()
    graph.replay()
    assert all(map(torch.equal, captured, step()))


@needs_gpu
@pytest.mark.parametrize(("groups", "channels_last"), [(1, True), (64, True), (1, False)])
def test_tensors_of_over_four_billion_elements(groups, channels_last):
    if torch.cuda.mem_get_info()[0] < 48 * 2**30:
        pytest.skip("the GPU has too little memory")
    form = torch.channels_last if channels_last else torch.contiguous_format
    x = torch.empty(
        65, 64, 1024, 1024, dtype=torch.float16, device="cuda", memory_format=form
    ).zero_()
    x[-1, :, -8:] = whole_numbers((64, 8, 1024), False)
    w = whole_numbers((64, 64 // groups, 3, 3), channels_last).to(x)
    end, options = x[-1:, :, -16:].clone(memory_format=form), {"padding": 1, "groups": groups}
    for function in (
        lambda x: ckreg.grouped_conv_forward(x, w, **options)[-1, :, -16:],
        lambda x: ckreg.grouped_conv_backward_data(x.shape, w, x, **options)[-1, :, -16:],
        lambda x: ckreg.grouped_conv_backward_weight(x, w.shape, x, out_dtype="f32", **options),
    ):
        small = function(end)
        assert small.any() and torch.equal(function(x), small)
    del x
    torch.cuda.empty_cache()
