"""What the instances of the memory-bound operations have in common, on any device."""

from ckreg import dtypes
from ckreg.instance import Instance, P
from ckreg.kernel import Kernel
from ckreg.ops import pool
from ckreg.ops._blas_plan import ALL, REAL
from ckreg.ops._walk_call import FLOATS, REALS
from ckreg.ops.walk import WalkSignature

# Of each operation's first array. The others are the signature's affair.
WALK_DTYPES: dict[str, tuple[str, ...]] = {
    "elementwise": REALS,
    "reduce": (*FLOATS, "i8", "u8", "i32"),
    **dict.fromkeys(("batchnorm_forward", "batchnorm_backward", "batchnorm_infer"), FLOATS),
    **dict.fromkeys(("layernorm", "dropout", "dropout_backward"), FLOATS),
    **dict.fromkeys(("pool", "max_pool_backward"), pool.DTYPES),
    "gemv": ("f16", "bf16", *ALL),
    **dict.fromkeys(("ger", "syr", "rot", "rotg"), ALL),
    **dict.fromkeys(("rotm", "rotmg"), REAL),
}
_OUTPUTS: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("elementwise", "pool", "max_pool_backward"), REALS
)
_OUTPUTS["reduce"] = (*REALS, "i64")


class WalkInstance(Instance[P]):
    """Serves one dtype of the first array, with code for each signature from `kernel_for`."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return _OUTPUTS.get(self.op, self.dtype[2:])

    def offers(self, dtype: dtypes.Triple) -> bool:
        return dtype[0] == self.dtype[0] and dtype[2] in self.outputs

    def kernel(self) -> Kernel:
        from ckreg.ops._usual import usual_signature

        return self.kernel_for(usual_signature(self.op, self.dtype))


def bytes_per_point(signature: WalkSignature) -> int:
    """Of the operands that have an element of their own at each point of the walk."""
    moving = [s for s in signature.slots if s.binds and s.role != "side" and s.access != "splat"]
    return sum(dtypes.NUMPY_DTYPES[slot.dtype].itemsize for slot in moving) or 1


def itemsize(dtype: str) -> int:
    return dtypes.NUMPY_DTYPES[dtype].itemsize
