"""Each operation against PyTorch in f64, on empty, one-element, odd, strided and NaN inputs."""

import pytest
from memory.places import everywhere, in_each_backend, run

import ckreg

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def images():
    """With their axes named N, C, H and W. None takes vectors, so a few binaries serve them all."""
    holes = random(3, 5, 7, 9)
    holes[1, 2, 3, 4] = holes[1, 2, 3, 5] = torch.nan
    strided = random(3, 7, 18, 5)[:, :, ::2].permute(0, 3, 1, 2)
    return [random(0, 5, 7, 9), random(1, 1, 1, 1), random(3, 5, 7, 9), strided, holes]


def agree(ours, theirs, tolerance=2e-5):
    for mine, other in zip(
        *(x if isinstance(x, tuple) else (x,) for x in (ours, theirs)), strict=True
    ):
        torch.testing.assert_close(
            mine, other.to(mine.dtype), rtol=tolerance, atol=tolerance, equal_nan=True
        )


@everywhere
def test_elementwise(place):
    for x in images():
        y, wide = random(x.shape[1], 1, 1), x.double()
        ours = run(place, ckreg.elementwise, "gelu(a) * b + c, tanh(a - b)", x, y, 0.5)
        agree(ours, (functional.gelu(wide) * y + 0.5, (wide - y).tanh()))


@in_each_backend
def test_each_function_of_the_grammar(place):
    x = torch.cat([4 * random(200), torch.tensor([0, -0.0, 1, torch.inf, torch.nan])]).double()
    y = x.roll(1)
    expected = {
        "abs(a), sqrt(a), rsqrt(a), exp(a) + 0 * b": (
            x.abs(),
            x.sqrt(),
            x.rsqrt(),
            x.exp() + 0 * y,
        ),
        "log(a), erf(a), sigmoid(a), relu(b)": (x.log(), x.erf(), x.sigmoid(), y.relu()),
        "silu(a), fastgelu(a), min(a, b), max(a, b)": (
            *(functional.silu(x), functional.gelu(x, approximate="tanh")),
            *(x.minimum(y), x.maximum(y)),
        ),
        "where(a < b, -a, a / b), a ** 3, a ** -2, (a >= b) + 2 * (a == 1) + 4 * (b != 0)": (
            *(torch.where(x < y, -x, x / y), x**3, x**-2),
            (x >= y) + 2 * (x == 1) + 4 * (y != 0),
        ),
    }
    for text, theirs in expected.items():
        agree(run(place, ckreg.elementwise, text, x, y), theirs, 1e-13)


@everywhere
def test_reduce(place):
    names = "add", "mul", "avg", "norm1", "norm2"
    for x in images():
        rows = x.double().transpose(0, 1).flatten(1)
        theirs = rows.sum(1), rows.prod(1), rows.mean(1), rows.norm(1, 1), rows.norm(2, 1)
        agree(run(place, ckreg.reduce, x, names, (0, 2, 3)), theirs)
        if x.numel():
            x = x.round()  # for ties
            rows = x.transpose(0, 1).flatten(1)
            ours = run(place, ckreg.reduce, x, ["min", "max", "amax"], (0, 2, 3), indices=True)
            values, places = zip(rows.min(1), rows.max(1), rows.abs().max(1), strict=True)
            agree(ours, (*values, *places), 0)


@everywhere
def test_batchnorm(place):
    for x in images():
        weight, bias, mean = random(3, x.shape[1])
        ours = [mean.clone(), mean.exp()]
        theirs = [each.double() for each in ours]
        wide, parameters = x.double(), (weight.double(), bias.double())
        inferred = run(place, ckreg.batchnorm_infer, x, *ours, weight, bias)
        agree(inferred, functional.batch_norm(wide, *theirs, *parameters))

        y, *saved = run(
            place,
            ckreg.batchnorm_forward,
            x,
            weight,
            bias,
            running_mean=ours[0],
            running_var=ours[1],
        )
        if x.numel() == 1:  # which PyTorch refuses
            agree((y.flatten(), saved[0]), (bias, x.flatten()))
            continue
        leaves = [each.requires_grad_() for each in (wide, *parameters)]
        expected = functional.batch_norm(leaves[0], *theirs, *leaves[1:], training=True)
        agree((y, *ours), (expected.detach(), *theirs))
        dy = random(*x.shape).flip(0)
        gradients = torch.autograd.grad(expected, leaves, dy.double())
        agree(run(place, ckreg.batchnorm_backward, dy, x, weight, *saved), gradients, 1e-4)


@everywhere
def test_layernorm(place):
    for x in images():
        weight, bias = random(2, *x.shape[2:])
        theirs = functional.layer_norm(x.double(), x.shape[2:], weight.double(), bias.double())
        agree(run(place, ckreg.layernorm, x, weight, bias), theirs)


@everywhere
def test_pooling(place):
    for x in images():
        x, geometry = (2 * x).round(), {"stride": 2, "padding": 1}
        wide = x.double().requires_grad_()
        y, places = run(place, ckreg.pool, x, "max", 3, indices=True, **geometry)
        theirs = functional.max_pool2d(wide, 3, return_indices=True, **geometry)
        agree((y, places), (theirs[0].detach(), theirs[1]), 0)
        dy = random(*y.shape)
        dx = run(place, ckreg.max_pool_backward, dy, places, x.shape, 3, **geometry)
        agree(dx, torch.autograd.grad(theirs[0], wide, dy.double()))
        agree(
            run(place, ckreg.pool, x, "avg", 3, **geometry), functional.avg_pool2d(x, 3, **geometry)
        )


@in_each_backend
def test_pooling_in_one_and_three_dimensions(place):
    line, volume = random(2, 3, 23), random(2, 3, 7, 9, 8)
    ours = run(place, ckreg.pool, line, "avg", 4, stride=3, padding=2, count_padding=False)
    agree(ours, functional.avg_pool1d(line, 4, 3, 2, count_include_pad=False))
    geometry = {"stride": (1, 2, 3), "padding": (1, 0, 1), "dilation": (2, 1, 2)}
    theirs = functional.max_pool3d(volume, (2, 3, 3), return_indices=True, **geometry)
    agree(run(place, ckreg.pool, volume, "max", (2, 3, 3), indices=True, **geometry), theirs, 0)


@in_each_backend
@pytest.mark.parametrize(
    "name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
)
def test_conversions_round_as_torchs_do_and_saturate(place, name):
    dtype = getattr(torch, name)
    halves = torch.arange(2**16, dtype=torch.int32).to(torch.int16).view(torch.float16)
    most = torch.finfo(dtype).max if dtype.itemsize == 1 else torch.inf
    ours = run(place, ckreg.elementwise, "convert", halves, out_dtype=dtype)
    agree(ours.float(), halves.float().clamp(-most, most).to(dtype).float(), 0)
    # Every target reads every format, as a further input.
    agree(
        run(place, ckreg.elementwise, "multiply", torch.ones(()), ours, out_dtype="f32"),
        ours.float(),
        0,
    )


@in_each_backend
def test_results_keep_the_memory_format(place):
    x = random(2, 3, 5, 7).contiguous(memory_format=torch.channels_last)
    results = [
        run(place, ckreg.elementwise, "relu", x),
        run(place, ckreg.pool, x, "avg", 3, stride=1),
    ]
    assert all(y.is_contiguous(memory_format=torch.channels_last) for y in results)
    permuted = run(place, ckreg.elementwise, "permute", x, axes=(0, 1, 2, 3))
    assert permuted.is_contiguous() and torch.equal(permuted, x)
