"""The matrix instructions, and their lane layouts against AMD's published ones."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest
from emulator.harness import load, run
from support import load_test_data

from ckreg.emulator import Fault
from ckreg.emulator.matrix import SHAPES
from ckreg.emulator.targets import TARGETS

ARCHS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
every_instruction = pytest.mark.parametrize(
    ("arch", "name"), [(arch, name) for arch in ARCHS for name in SHAPES[TARGETS[arch].family]]
)
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}


@cache
def published():
    return load_test_data("amd/layouts.json")["layouts"]


class Product:
    """Three waves' worth of small integers, whose sums are exact, and their fragments."""

    def __init__(self, arch, name):
        self.kernel = load("matrix.hip", arch).kernel(name)
        self.shape = shape = SHAPES[TARGETS[arch].family][name]
        rng = np.random.default_rng(0)
        a, b = rng.integers(-8, 9, (2, 3, shape.size, shape.k))
        c = rng.integers(-8, 9, (3, shape.size, shape.size))
        self.own = np.arange(shape.wave_size)[:, None] % shape.size
        self.a, self.b = (
            x[:, self.own, shape.k_indices()].astype(DTYPES[shape.kind], order="C") for x in (a, b)
        )
        self.c = c[:, shape.rows(), self.own].astype(np.float32, order="C")
        self.expected = a @ b.transpose(0, 2, 1) + c

    def run(self, lanes=64):
        run(self.kernel, self.a, self.b, self.c, lanes, groups=3, threads=self.shape.wave_size)
        return self.c


@every_instruction
def test_layouts_match_the_published_ones(arch, name):
    family = TARGETS[arch].family
    entry = published()[family.replace("cdna4", "cdna3")][name]
    shape = SHAPES[family][name]
    own = np.arange(shape.wave_size)[:, None] % shape.size
    k, rows = shape.k_indices(), shape.rows()
    for matrix, indices in {"A": (own, k), "B": (k, own), "D": (rows, own)}.items():
        found = np.stack(np.broadcast_arrays(*indices), axis=-1)
        assert found.tolist() == entry[matrix]["lanes"]


@every_instruction
def test_product(arch, name):
    product = Product(arch, name)
    expected = product.expected[:, product.shape.rows(), product.own]
    np.testing.assert_array_equal(product.run(), expected)


@pytest.mark.parametrize(
    ("arch", "name"),
    [("gfx942", "v_mfma_f32_32x32x8_f16"), ("gfx1100", "v_wmma_f32_16x16x16_f16")],
)
def test_a_wrong_lane_layout_gives_a_wrong_result(arch, name):
    product = Product(arch, name)
    # Consecutive rows in a lane's registers, as gfx12 has them.
    rows = product.shape._replace(row_run=product.c.shape[-1]).rows()
    assert (product.run() != product.expected[:, rows, product.own]).mean() > 0.4


def test_gfx11_needs_replicated_operands():
    product = Product("gfx1100", "v_wmma_f32_16x16x16_f16")
    product.b[2, 21, 3] += 1
    with pytest.raises(Fault, match=r"(?s)must hold the same.*\(2, 0, 0\), wave 0, lane 5"):
        product.run()


def test_inactive_lanes_are_refused():
    with pytest.raises(Fault, match=r"(?s)every lane active.*lane 40"):
        Product("gfx942", "v_mfma_f32_16x16x16_f16").run(lanes=40)


@every_instruction
def test_only_gfx90a_flushes_subnormal_inputs(arch, name):
    product = Product(arch, name)
    product.a.view(np.uint16)[:] = 3
    product.b[:] = 1024
    product.c[:] = 0
    total = float(product.a[0, 0, 0]) * 1024 * product.shape.k
    np.testing.assert_array_equal(product.run(), 0 if arch == "gfx90a" else total)
