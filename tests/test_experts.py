"""How GPU instances of moe are chosen and built. tests/models runs them."""

import pytest

import ckreg
from ckreg import compiler, emulator, factory, ops

LAYER = {"hidden": 2048, "intermediate": 768, "experts": 128, "top_k": 8, "dtype": "bf16"}


def test_a_layer_with_no_second_product_is_refused():
    with factory.ban("grouped_gemm_fixed_nk:*"), pytest.raises(ckreg.NoInstanceError) as refusal:
        factory.select(ops.Moe(tokens=4, **LAYER), "gfx942")
    assert "one for the second product" in str(refusal.value)


@pytest.mark.parametrize("arch", ["gfx942", "sm_80"])
def test_states_past_32_bit_offsets_go_to_the_element_loader(arch):
    within, past = (
        factory.select(ops.Moe(tokens=n, **LAYER), arch) for n in (2**20 - 1, 2**20 + 1)
    )
    assert within.params.loader != "element"
    assert past.params.loader == "element"


def test_row_major_halves_must_be_whole_runs():
    problem = ops.Moe(tokens=4, layout="RR", **LAYER | {"intermediate": 772})
    assert "gather: found halves of 772 columns" in str(factory.explain(problem, "gfx942"))
    pairs = problem.model_copy(update={"interleaved": True})
    assert factory.select(pairs, "gfx942").params.loader == "vector"


@pytest.mark.parametrize("arch", ["gfx942", "gfx1201"])
def test_the_default_for_prefill_does_not_spill(arch):
    for entry in factory.select(ops.Moe(tokens=8192, **LAYER), arch).kernel().entry_points:
        code = emulator.CodeObject(compiler.code_object(entry.source, arch))
        used = code.kernel(entry.symbol).resources
        assert (used.vgpr_spills, used.sgpr_spills, used.scratch_bytes) == (0, 0, 0)
