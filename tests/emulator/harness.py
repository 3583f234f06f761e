"""Builds the test kernels and passes them NumPy arrays."""

import struct
from functools import cache
from pathlib import Path

import numpy as np

from ckreg.compiler.hip import compile_source
from ckreg.emulator import CodeObject, Region, launch

KERNELS = Path(__file__).parent / "kernels"
# One target for each instruction set.
ARCHS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201")


@cache
def build(source, arch):
    return compile_source(source, arch, {}, [KERNELS])


@cache
def load(file, arch):
    return CodeObject(build(f'#include "{file}"', arch))


def edited(file, arch, old, new):
    """The code object with a change to its listing, which is what the emulator runs."""
    elf = build(f'#include "{file}"', arch)
    assert old.encode() in elf and len(new) <= len(old)
    return CodeObject(elf.replace(old.encode(), new.ljust(len(old)).encode()))


def run(kernel, *arguments, groups=1, threads=64, regions=None, lds=0):
    """Arrays become pointers, and by default the regions; integers are 32 bits wide."""
    packed = b""
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            packed += struct.pack("Q", argument.ctypes.data)
        else:
            packed += argument if isinstance(argument, bytes) else struct.pack("i", argument)
    if regions is None:
        arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
        regions = [Region.of(array, array.flags.writeable) for array in arrays]
    grid = groups if isinstance(groups, tuple) else (groups, 1, 1)
    launch(kernel, grid, threads, packed, regions, lds)
