"""The meaning of each option, against formulas written out here and not the shared reference."""

import numpy as np
import pytest
from support import GPU, arch_of, call, memory_of, on

import ckreg
from ckreg import ops
from ckreg.dtypes import DTYPES, FP8_FORMATS

everywhere = pytest.mark.parametrize("place", ["cpu", "gfx942", "gfx1201", GPU])
RNG = np.random.default_rng(0)


def integers(*shape, dtype="f16", limit=3):
    """Small enough that sums of products are exact."""
    return RNG.integers(-limit, limit + 1, shape).astype(DTYPES[dtype].numpy)


def fastgelu(x):
    return x / 2 * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


A, B, D0, D1 = integers(19, 24), integers(24, 21), integers(19, 21), integers(19, 21)
# CK's name: the options, and the formula
FORMS = {
    "Add": ({"add": D0}, lambda c, d0, d1: c + d0),
    "AddRelu": ({"bias": D0[0], "activation": "relu"}, lambda c, d0, d1: np.maximum(c + d0[0], 0)),
    "FastGelu": ({"activation": "FastGelu"}, lambda c, d0, d1: fastgelu(c)),
    "AddAddFastGelu": (
        {"bias": D0, "add": D1, "activation": "fastgelu"},
        lambda c, d0, d1: fastgelu(c + d0 + d1),
    ),
    "AddMultiply": ({"add": D0, "post_multiply": D1}, lambda c, d0, d1: (c + d0) * d1),
    "MultiplyAddFastGelu": (
        {"multiply": D0, "add": D1, "activation": "fastgelu"},
        lambda c, d0, d1: fastgelu(c * d0 + d1),
    ),
    "AddReluAdd": (
        {"add": D0, "activation": "relu", "post_add": D1},
        lambda c, d0, d1: np.maximum(c + d0, 0) + d1,
    ),
    "Bilinear": ({"c": D0, "alpha": 2, "beta": -0.5}, lambda c, d0, d1: 2 * c - d0 / 2),
    "MultiplyMultiply": (
        {"scale_a": D0[:, :1], "scale_b": D1[:1]},
        lambda c, d0, d1: c * d0[:, :1] * d1[:1],
    ),
    "Scale": ({"scale_a": 3, "scale_b": np.float32(0.5)}, lambda c, d0, d1: 1.5 * c),
    "SiluGate": (
        {"activation": "silu", "post_multiply": D1},
        lambda c, d0, d1: c / (1 + np.exp(-c)) * d1,
    ),
}


@everywhere
@pytest.mark.parametrize("form", FORMS)
def test_cks_multi_d_forms(place, form):
    options, formula = FORMS[form]
    expected = formula(*(x.astype(float) for x in (A @ B, D0, D1)))
    np.testing.assert_allclose(ops.gemm.reference(A, B, **options), expected, atol=1e-12)
    found = call(place, ckreg.gemm, A, B, out_dtype="f32", **options)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@everywhere
@pytest.mark.parametrize("zero", [0, np.zeros(1, "f4")], ids=["host", "device"])
def test_blas_rules(place, zero):
    nan_a, nan_c = np.full_like(A, np.nan), np.full_like(D0, np.nan)
    assert (call(place, ckreg.gemm, A, B, c=nan_c, beta=zero) == A @ B).all()
    assert (
        call(place, ckreg.gemm, nan_a, B, c=D0, scale_a=nan_c[:, :1], alpha=zero, beta=2) == 2 * D0
    ).all()
    assert (call(place, ckreg.gemm, A[:, :0], B[:0], c=D0, beta=zero + 3) == 3 * D0).all()


@everywhere
@pytest.mark.parametrize("k_batch", [1, 3])
def test_out_may_be_c(place, k_batch):
    a, b, memory = integers(40, 500), integers(500, 33), memory_of(place)
    before = integers(40, 33)
    c = memory.upload(before)
    with on(place):
        assert ckreg.gemm(memory.upload(a), memory.upload(b), c=c, out=c, k_batch=k_batch) is c
    assert (memory.download(c) == a @ b + before).all()


@everywhere
def test_rows_past_the_last_offset_get_no_epilogue(place):
    bias, offsets = integers(2, 21), np.array([4, 15], "i4")
    c = call(
        place, ckreg.grouped_gemm_fixed_nk, A, np.stack([B, -B]), offsets, bias=bias, post_add=D0
    )
    assert (c[:4] == A[:4] @ B + bias[0] + D0[:4]).all()
    assert (c[4:15] == -A[4:15] @ B + bias[1] + D0[4:15]).all()
    assert not c[15:].any()


@everywhere
def test_the_weight_gradient_of_an_empty_group_is_zero(place):
    gradient = call(place, ckreg.grouped_gemm_fixed_nk, A, B, np.array([5, 5, 22], "i4"))
    assert (gradient == [A[:, :5] @ B[:5], 0 * D0, A[:, 5:22] @ B[5:22]]).all()


@everywhere
def test_a_batch_stride_of_zero(place):
    memory, a = memory_of(place), integers(3, 19, 24)
    b = memory.view(memory.upload(B.reshape(-1)), 0, (3, 24, 21), (0, 21, 1))
    with on(place):
        c = ckreg.batched_gemm(memory.upload(a), b)
    assert (memory.download(c) == a @ B).all()


@everywhere
def test_integers_are_exact_past_2_to_the_24_and_saturate(place):
    a, b = np.full((3, 1201), 127, "i1"), np.tile(np.array([127, -127, 0], "i1"), (1201, 1))
    bias, most = np.array([2, 2, -7], "i4"), 1201 * 127**2
    found = call(place, ckreg.gemm, a, b, bias=bias, k_batch=2)
    assert (found.dtype, found[0].tolist()) == (np.int32, [most + 2, 2 - most, -7])
    assert call(place, ckreg.gemm, a, b, bias=bias, out_dtype="i8")[0].tolist() == [127, -128, -7]
    assert call(place, ckreg.gemm, a, b, alpha=1000)[0].tolist() == [2**31 - 1, -(2**31), 0]
    odd = np.array([[1], [3], [5]], "i1")
    assert call(place, ckreg.gemm, odd, odd[:1], alpha=0.5).ravel().tolist() == [0, 2, 2]


@everywhere
def test_f32_is_true_f32(place):
    a = np.full((16, 16), 1 + 2**-23, "f4")
    assert (call(place, ckreg.gemm, a, np.eye(16, dtype="f4")) == a).all()


@everywhere
@pytest.mark.parametrize("dtype", ["c64", "c128"])
def test_conjugation(place, dtype):
    a, b = ((x + 1j * x[::-1]).astype(DTYPES[dtype].numpy) for x in (A, B))
    assert (call(place, ckreg.gemm, a, b, conj_a=True, alpha=1j) == 1j * a.conj() @ b).all()
    assert (call(place, ckreg.gemm, a, b, conj_b=True) == a @ b.conj()).all()


@pytest.mark.usefixtures("fp8_everywhere")
@pytest.mark.parametrize("place", ["cpu", "gfx908", "gfx942", "gfx950", "gfx1100", "gfx1201", GPU])
def test_every_byte_of_a_narrow_weight_has_its_value(place):
    fnuz = arch_of(place).family in ("cdna1", "cdna3")
    names = [*FP8_FORMATS["fnuz" if fnuz else "ocp"], "i8"]
    for name in names + list(FP8_FORMATS["fnuz"]) * (place == "cpu"):
        b = np.arange(256, dtype="u1").view(DTYPES[name].numpy)[None]
        found = call(place, ckreg.gemm, np.ones((1, 1), "f2"), b, out_dtype="f32")
        np.testing.assert_array_equal(found, b.astype("f4"), name)


@everywhere
def test_packed_int4(place):
    a, b = integers(5, 37), RNG.integers(-8, 8, (37, 11), dtype="i1")
    packed = ckreg.pack_int4(b)
    assert packed.T.flags.c_contiguous
    assert packed.view("u1")[0, 0] == int(b[0, 0] % 16) + 16 * int(b[1, 0] % 16)
    assert (call(place, ckreg.gemm, a, packed, b_dtype="i4") == a @ b).all()


@everywhere
@pytest.mark.parametrize("k_batch", [1, 2])
def test_block_scales(place, k_batch):
    dtype = FP8_FORMATS[arch_of(place).fp8 or "ocp"][0]
    if place == "gpu" and not arch_of(place).fp8:
        pytest.skip("no fp8")
    a, b = integers(130, 300, dtype=dtype), integers(300, 140, dtype=dtype)
    scale_a, scale_b = integers(2, 3, dtype="f32"), integers(3, 2, dtype="f32")
    block = np.ones((128, 128))
    expected = (a.astype("f8") * np.kron(scale_a, block)[:130, :300]) @ (
        b.astype("f8") * np.kron(scale_b, block)[:300, :140]
    )
    options = {"scale_a": scale_a, "scale_b": scale_b, "k_batch": k_batch}
    assert (call(place, ckreg.gemm, a, b, out_dtype="f32", **options) == expected).all()


@everywhere
@pytest.mark.parametrize("n", [40, 1100])
def test_layernorm_when_the_mean_dwarfs_the_spread(place, n):
    a, b, weight = integers(5, 16), integers(16, n), integers(n, dtype="f32")
    x = (a @ b).astype(float)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight
    found = call(
        place, ckreg.gemm_layernorm, a, b, weight, bias=np.array(1e7, "f4"), out_dtype="f32"
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


@everywhere
@pytest.mark.parametrize("n", [0, 40, 1100])
def test_row_statistics(place, n):
    a, b, memory = integers(9, 16), integers(16, n), memory_of(place)
    a[3, 0] = np.nan
    with on(place):
        found = ckreg.gemm_reduce(
            memory.upload(a), memory.upload(b) if n else memory.upload(a).T[:, :0], ["max", "sum"]
        )
    c = (a @ b).astype("f4")
    np.testing.assert_array_equal(memory.download(found[1]), c.max(1, initial=-np.inf))
    np.testing.assert_array_equal(memory.download(found[2]), c.sum(1))


def test_the_references_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    a, b, weight = (RNG.standard_normal(shape) for shape in ((7, 9), (9, 5), (5,)))
    c = torch.tensor(a @ b)
    for name, expected in {
        "gelu": functional.gelu(c),
        "fastgelu": functional.gelu(c, approximate="tanh"),
        "silu": functional.silu(c),
    }.items():
        np.testing.assert_allclose(ops.gemm.reference(a, b, activation=name), expected, atol=1e-14)
    expected = functional.layer_norm(c, [5], torch.tensor(weight), torch.tensor(-weight))
    np.testing.assert_allclose(ops.gemm_layernorm.reference(a, b, weight, -weight), expected)


def test_conjugated_torch_views():
    torch = pytest.importorskip("torch")
    a, b = (torch.tensor((x + 1j * x[::-1]).astype("c8")) for x in (A, B))
    assert torch.equal(ckreg.gemm(a.conj(), b), a.conj() @ b)
    assert torch.equal(ckreg.gemm(a, b.conj(), conj_b=True), a @ b)
    with pytest.raises(ckreg.ArgumentError, match="bias is a conjugated view"):
        ckreg.gemm(a, b, bias=b[0].conj())
