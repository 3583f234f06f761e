"""MFMA and WMMA: D[m, n] = A[m, k] B[k, n] + C[m, n], spread over the lanes of a wave."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ckreg.emulator.arithmetic import widening_table
from ckreg.emulator.fault import Violation
from ckreg.emulator.operands import reader
from ckreg.emulator.storage import Array
from ckreg.emulator.syntax import Instruction, Operand
from ckreg.emulator.waves import Step, Waves


class Shape(NamedTuple):
    """Lane l holds row l % size of A, and that column of B and D. Lanes with the same
    l // size form a group, and the groups take turns along K, and along the rows of D."""

    kind: str
    size: int  # m and n
    k: int
    wave_size: int
    k_run: int  # how many values of K a group takes in one turn
    row_run: int  # how many rows of D
    replicated: bool = False  # each group holds all of A and B

    @property
    def groups(self) -> int:
        return self.wave_size // self.size

    def k_indices(self) -> Array:
        """[lane, slot]: the place along K of each value of A or B."""
        if self.replicated:
            return np.tile(np.arange(self.k), (self.wave_size, 1))
        return self._turns(self.k, self.k_run)

    def rows(self) -> Array:
        """[lane, register]: the row of each value of C or D."""
        return self._turns(self.size, self.row_run)

    def _turns(self, length: int, run: int) -> Array:
        group = np.arange(self.wave_size)[:, None] // self.size
        turn, within = np.divmod(np.arange(length // self.groups), run)
        places: Array = (turn * self.groups + group) * run + within
        return places


def _mfma(kind: str, suffix: str, k_run: int) -> dict[str, Shape]:
    shapes = [Shape(kind, size, 64 // size * k_run, 64, k_run, 4) for size in (16, 32)]
    return {f"v_mfma_f32_{s.size}x{s.size}x{s.k}{suffix}": s for s in shapes}


def _wmma(k_run: int, row_run: int, replicated: bool) -> dict[str, Shape]:
    return {
        f"v_wmma_f32_16x16x16_{kind}": Shape(kind, 16, 16, 32, k_run, row_run, replicated)
        for kind in ("f16", "bf16")
    }


_CDNA1 = _mfma("f16", "f16", 4) | _mfma("bf16", "bf16", 2)
_CDNA3 = _mfma("f16", "_f16", 4) | _mfma("bf16", "_bf16", 4)
SHAPES = {
    "cdna1": _CDNA1,
    "cdna2": _CDNA1 | _mfma("bf16", "bf16_1k", 4),
    "cdna3": _CDNA3,
    "cdna4": _CDNA3,
    "rdna3": _wmma(k_run=16, row_run=1, replicated=True),
    "rdna4": _wmma(k_run=4, row_run=8, replicated=False),
}


@cache
def _gathers(shape: Shape) -> tuple[Array, Array]:
    """Where to find each pair along K of A and of B among a wave's words, [register, lane].

    A's rows are put in the order of D's registers, so that the product needs no shuffle.
    """
    pairs = shape.k_indices()[:, ::2] // 2
    lane, register = np.indices(pairs.shape)
    places = np.empty((shape.size, shape.k // 2), np.intp)
    places[lane % shape.size, pairs] = register * shape.wave_size + lane
    return places[shape.rows()[:: shape.size].T.ravel()], places


def build(instruction: Instruction) -> Step | None:
    target = instruction.target
    shape = SHAPES.get(target.family, {}).get(instruction.name)
    if shape is None or shape.wave_size != target.wave_size:
        return None
    d, a, b, c = instruction.expect_operands(4)
    a_places, b_places = _gathers(shape)
    widen = widening_table(shape.kind, flush=target.family == "cdna2")
    read_constant = reader(c, "f32") if c.file == "constant" else None

    def factor(waves: Waves, operand: Operand, places: Array) -> Array:
        # A fragment usually feeds several instructions in a row.
        words = _registers(waves, operand)
        key, content = (instruction.name, operand, places is a_places), words.tobytes()
        known = waves.memo.get(key)
        if known is None or known[0] != content:
            if shape.replicated:
                _check_replicas(waves, words)
            pairs = words.transpose(1, 0, 2).reshape(waves.ids.size, -1).take(places, axis=1)
            known = waves.memo[key] = content, widen.take(pairs.view(np.uint16))
        return known[1]

    def step(waves: Waves) -> None:
        if waves.active is not None:
            raise _violation("a matrix instruction needs every lane active", waves, ~waves.active)
        product = factor(waves, a, a_places) @ factor(waves, b, b_places).transpose(0, 2, 1)
        product = product.reshape(-1, d.length, waves.size).transpose(1, 0, 2)
        product += read_constant(waves) if read_constant else _registers(waves, c).view(np.float32)
        waves.vectors[d.file][d.first : d.first + d.length, waves.rows] = product.view(np.uint32)

    return step


def _registers(waves: Waves, operand: Operand) -> Array:
    if operand.file not in waves.vectors:
        raise Violation("expected vector registers")
    registers = waves.vectors[operand.file][operand.first : operand.first + operand.length]
    return waves.of_running(registers, axis=1)


def _check_replicas(waves: Waves, words: Array) -> None:
    differs = words[..., :16] != words[..., 16:]
    if differs.any():
        cause = "lanes 16 to 31 must hold the same A and B as lanes 0 to 15"
        raise _violation(cause, waves, differs.any(axis=0))


def _violation(cause: str, waves: Waves, culprits: Array) -> Violation:
    row, lane = np.argwhere(culprits)[0]
    return Violation(cause, int(waves.ids[row] * waves.size + lane))
