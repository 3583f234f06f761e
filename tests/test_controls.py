"""Pins, bans and strict mode."""

import numpy as np
import pytest
from planted import kind, plant, product
from support import run_python

import ckreg
from ckreg import factory, ops

PROBLEM = ops.GroupedGemm(m=[64], n=[64], k=[64], dtype="f16")
ASK = """
import warnings, ckreg
warnings.showwarning = lambda message, *_: print(message)
print(ckreg.factory.explain(ckreg.ops.GroupedGemm(m=[64], n=[64], k=[64], dtype="f16"), "gfx942"))
"""


def marked(cost):
    """An instance whose result gives it away."""
    return kind(lambda a, b, out: out[0].fill(7), cost=lambda *_: cost)


def backends():
    return {i.backend for i in factory.get_instances("grouped_gemm", arch="cpu")}


def test_each_change_reaches_the_cached_plans_and_queries():
    assert (product(), backends()) == (3, {"cpu"})
    with plant(marked(0)):
        assert (product(), backends()) == (7, {"cpu", "extra"})
        with factory.pin("cpu"):
            assert product() == 3
        assert product() == 7
        ban = factory.ban("EXTRA_f32_*")
        assert (product(), backends()) == (3, {"cpu"})
        ban.undo()
        ban.undo()
        assert (product(), backends()) == (7, {"cpu", "extra"})
    assert (product(), backends()) == (3, {"cpu"})


def test_the_latest_pin_wins_and_yields_where_it_does_not_fit():
    *_, (middling, _), (worst, _) = factory.explain(PROBLEM, "gfx942").rankings[0].supported
    with factory.pin(middling.name), factory.pin(worst):
        assert factory.select(PROBLEM, "gfx942") == worst
        assert f"1. {worst.name}, pinned by" in str(factory.explain(PROBLEM, "gfx942"))
        assert factory.select(ops.Gemm(m=1, n=1, k=1, dtype="f64"), "gfx942")


def test_a_ban_beats_a_pin_and_a_request():
    a = [np.ones((1, 1), "f4")]
    with plant(marked(1e9)), factory.pin("extra"):
        with factory.ban("gemm:*"):
            assert product() == 7
        with factory.ban("grouped_*:extra"):
            assert product() == 3
            with pytest.raises(ckreg.NoInstanceError, match=r"banned by grouped_\*:extra"):
                ckreg.grouped_gemm(a, a, instance="extra_f32_xxx")


@pytest.mark.parametrize("name", ["xld", "xdl_f17_*", "gem:xdl", "", "[", 7])
def test_a_pattern_that_matches_nothing_is_an_error(name):
    with pytest.raises(ckreg.Error, match=r"matches no backend|takes instances"):
        factory.ban("tile", name)
    assert factory.get_instances("gemm", arch="gfx1030")


def test_the_environment_pins_and_bans():
    printed = run_python(ASK, CKREG_PIN="tile_*_fma_*", CKREG_BAN="xdl, stale_name")
    assert "stale_name (CKREG_BAN) matches no backend" in printed
    assert "out, banned by xdl (CKREG_BAN)" in printed
    assert "pinned by tile_*_fma_* (CKREG_PIN)" in printed.partition("   1. ")[2].splitlines()[0]
    with pytest.raises(AssertionError, match="ArgumentError: stale_name"):
        run_python(ASK, CKREG_BAN="stale_name", CKREG_STRICT="1")


def test_strict_mode_raises_on_every_call():
    with plant(kind(cost=lambda *_: 1 / 0)):
        with pytest.warns(ckreg.PluginWarning):
            assert product() == 3
        with factory.strict():
            for attempt in product, product, backends:
                with pytest.raises(ckreg.PluginError, match=r"extra is broken.*ZeroDivisionError"):
                    attempt()
        assert product() == 3
