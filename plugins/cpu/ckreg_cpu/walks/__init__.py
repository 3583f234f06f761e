"""Instances of the memory-bound operations in NumPy, working on pieces that stay in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ckreg.ops.walk import Walk, WalkSignature
from ckreg.ops.walk_instance import WALK_DTYPES, WalkInstance, bytes_per_point
from ckreg.plugin import Call, Device, Params, PythonKernel


class NumpyWalk(WalkInstance[Params]):
    def kernel_for(self, signature: WalkSignature) -> PythonKernel:
        from ckreg_cpu.walks import folds, maps, pieces, windows  # only when one is to run

        function = (folds.FUNCTIONS | maps.FUNCTIONS | windows.FUNCTIONS)[self.op]

        def run(call: Call, walk: Walk, items: Sequence[Any]) -> None:
            with np.errstate(all="ignore"):
                for operands in items if walk.count(False) else ():
                    function(pieces.Frame(walk, operands))

        return PythonKernel(run)

    def cost(self, signature: WalkSignature, device: Device) -> float:
        nbytes = signature.kept * signature.reduced * bytes_per_point(signature)
        return 20 + 4e-3 * nbytes / device.arch.memory_gb_s


def instances(op: str) -> list[NumpyWalk]:
    return [
        NumpyWalk(op, "cpu", "cpu", (each, each, each), "", Params()) for each in WALK_DTYPES[op]
    ]
