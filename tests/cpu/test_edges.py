"""Every instance, at the edges of its register tile and its cache blocks."""

import itertools

from cpu.harness import SUPPORTED, assert_exact, each, one_thread

LAYOUTS = [*map("".join, itertools.product("RC", repeat=3)), "SSS"]
# For the streamed kernels, whose blocks are the same in every instance.
STREAMED_COLS, STREAMED_DEPTH = 3072, 4096


def around(size):
    return [size - 1, size, size + 1]


@each(SUPPORTED)
def test_packed_register_tile(instance):
    tile_m, tile_n = instance.params.tile_m, instance.params.tile_n
    # The tile comes in every height and number of vectors. K covers each tail of a vector.
    tiles = itertools.product(range(1, tile_m + 2), [1, tile_n // 2 + 1, *around(tile_n)])
    widths = [(2 * tile_m + 1, n) for n in range(1, 2 * tile_n + 2)]
    depths = itertools.cycle(range(19))
    assert_exact(instance, [(m, n, next(depths)) for m, n in [*tiles, *widths]], LAYOUTS)


@each(instance for instance in SUPPORTED if instance.params.stream_m)
def test_streamed_register_tile(instance):
    params = instance.params
    heights = [*range(1, 10), *around(params.stream_m)]
    # A column-major B is streamed if it is deep, and a row-major one if it is wide.
    deep = [(m, 49 + i % 3, 32 * (m + 3) + 3 * i) for i, m in enumerate(heights)]
    wide = [(m, 4 * params.tile_n + 5 * i, 7 + i) for i, m in enumerate(heights)]
    smallest = [(1, n, 160 + n) for n in range(1, 6)]
    shapes = deep + wide + smallest
    assert_exact(instance, shapes, ["RCR", "CRC"])
    assert_exact(instance, [(n, m, k) for m, n, k in shapes], ["RCR", "CRS"])


@each(SUPPORTED)
def test_packed_cache_blocks(instance):
    params = instance.params
    few = max(params.stream_m, params.tile_m) + 1
    shapes = [(m, few, 9) for m in around(params.block_m)]
    shapes += [(few, n, 9) for n in around(params.block_n)]
    shapes += [(few, 50, k) for k in [*around(params.block_k), 2 * params.block_k + 1]]
    with one_thread():
        assert_exact(instance, shapes + [(n, m, k) for m, n, k in shapes], LAYOUTS)
        assert_exact(
            instance, [(params.block_m + 1, params.block_n + 1, params.block_k + 1)], ["RCR"]
        )


@each(instance for instance in SUPPORTED if instance.params.stream_m)
def test_streamed_cache_blocks(instance):
    shapes = [(2, n, 130) for n in (STREAMED_COLS, STREAMED_COLS + 1)]
    shapes += [(5, 4 * instance.params.tile_n + 1, k) for k in (STREAMED_DEPTH, STREAMED_DEPTH + 1)]
    with one_thread():
        assert_exact(instance, shapes, ["RCR", "RRR"])
