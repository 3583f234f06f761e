"""Against PyTorch's own attention in f64, on the CPU and on a GPU."""

import itertools

import pytest
from support import needs_gpu

import ckreg

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def operands(device, dtype=torch.float16, queries=70, keys=150, head=40):
    torch.manual_seed(0)
    shapes = (queries, 6, head), (keys, 2, head), (keys, 2, head + 8)
    return [torch.randn(2, *shape).to(device, dtype).transpose(1, 2) for shape in shapes]


def assert_agrees(out, q, k, v, mask=None, **options):
    """Weights and the output are each rounded once, by half an eps of at most the mean |v|."""
    mask = mask.double() if mask is not None and mask.is_floating_point() else mask
    exact, size = (
        torch.nn.functional.scaled_dot_product_attention(
            q.double(), k.double(), x, mask, enable_gqa=True, **options
        )
        for x in (v.double(), v.double().abs())
    )
    assert (out.dtype, out.device, out.shape) == (q.dtype, q.device, exact.shape)
    assert ((out - exact).abs() <= (torch.finfo(q.dtype).eps + 1e-5) * size + 1e-7).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"scale": 0.3}], ids=str)
@pytest.mark.parametrize(("queries", "keys"), [(70, 150), (300, 200), (1, 1500)])
def test_shared_options_mean_the_same(device, dtype, options, queries, keys):
    arrays = operands(device, dtype, queries, keys)
    assert_agrees(ckreg.fmha_forward(*arrays, **options), *arrays, **options)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.float32])
@pytest.mark.parametrize("shape", [(70, 150), (2, 1, 1, 150), (6, 70, 150)])
def test_masks_broadcast_and_hidden_rows_are_zero(device, dtype, shape):
    arrays, values = operands(device), torch.randn(shape, device=device)
    values[0] = -torch.inf
    mask = values > 0 if dtype == torch.bool else values.to(dtype)
    assert_agrees(ckreg.fmha_forward(*arrays, mask), *arrays, mask)


@pytest.mark.parametrize(("align", "diagonal"), [("top_left", 0), ("bottom_right", 80)])
def test_a_window_with_alibi_and_its_lse(device, align, diagonal):
    (q, k, v), slopes = operands(device), torch.rand(6, device=device) / 4
    ahead = (torch.arange(150) - torch.arange(70)[:, None] - diagonal).to(device)
    bias = (-slopes[:, None, None] * ahead.abs()).where((ahead >= -20) & (ahead <= 3), -torch.inf)
    options = {"window_size": (20, 3), "align": align, "alibi_slopes": slopes, "return_lse": True}
    out, lse = ckreg.fmha_forward(q, k, v, **options)
    assert_agrees(out, q, k, v, bias)
    scores = q.double() @ k.double().repeat_interleave(3, dim=1).mT / 40**0.5 + bias
    torch.testing.assert_close(lse, scores.logsumexp(3).float())


def test_packed_sequences_are_causal_from_the_bottom_right(device):
    q, k, v = (x[:1] for x in operands(device))
    ends = [[0, 1, 40, 70], [0, 50, 100, 150]]
    cu_q, cu_k = torch.tensor(ends, dtype=torch.int32, device=device)
    packed = [x[0].transpose(0, 1) for x in (q, k, v)]
    out = ckreg.fmha_forward(*packed, cu_seq_q=cu_q, cu_seq_k=cu_k, is_causal=True)
    for (a, b), (c, d) in zip(*map(itertools.pairwise, ends), strict=True):
        mask = torch.ones(b - a, d - c, dtype=torch.bool, device=device).tril(d - c - (b - a))
        part = out[a:b].transpose(0, 1)[None]
        assert_agrees(part, q[:, :, a:b], k[:, :, c:d], v[:, :, c:d], mask)


def test_dropout_keeps_its_share_and_rescales_it(device):
    q = torch.zeros(2, 2, 200, 64, dtype=torch.float16, device=device)
    v = torch.eye(64, dtype=torch.float16, device=device).expand(2, 2, 64, 64)
    first, second = (ckreg.fmha_forward(q, v, v, dropout_p=0.25, seed=1, offset=x) for x in (0, 1))
    assert first.unique().tolist() == pytest.approx([0, 1 / 64 / 0.75], rel=1e-3)
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert (first != second).float().mean().item() == pytest.approx(2 * 0.25 * 0.75, abs=0.01)
    assert torch.equal(first != 0, ckreg.dropout(torch.ones_like(first), 0.25, seed=1) != 0)
    assert not ckreg.fmha_forward(q, v, v, dropout_p=1, seed=1).any()


def test_a_nan_reaches_its_own_row_only(device):
    q, k, v = operands(device, keys=700)
    q[1, 2, 3, 4] = torch.nan
    for splits in (1, 3):
        wrong = ckreg.fmha_forward(q, k, v, num_splits=splits).isnan()
        assert wrong[1, 2, 3].all() and wrong.sum() == wrong.shape[3]


def test_keys_past_seqused_k_are_never_read(device):
    q, k, v = operands(device)
    k[:, :, 101:] = v[:, :, 101:] = torch.nan
    used = torch.tensor([101, 101], dtype=torch.int32, device=device)
    assert_agrees(ckreg.fmha_forward(q, k, v, seqused_k=used), q, k[:, :, :101], v[:, :, :101])
