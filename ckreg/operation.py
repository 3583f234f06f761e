"""What defines an operation: a name, a problem model, a reference and test cases."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from ckreg import dtypes
from ckreg.errors import ArgumentError
from ckreg.example import Example
from ckreg.signature import AnySignature

if TYPE_CHECKING:
    from ckreg.testing.case import Case


class Problem(BaseModel):
    """A call described without its arrays."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    op: ClassVar[str]
    dtype: Annotated[dtypes.Triple, BeforeValidator(dtypes.parse_triple)]

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            faults = (
                " ".join((*map(str, fault["loc"]), fault["msg"].replace("Value error,", "-")))
                + (
                    f", not {str(fault['input'])[:40]!r}"
                    if fault["type"].endswith("_parsing")
                    else ""
                )
                for fault in error.errors()[:5]
            )
            raise ArgumentError(f"Bad {type(self).__name__}: {'; '.join(faults)}") from None

    def signature(self) -> AnySignature:
        """What rules and costs see. As the problem itself, it makes a plan for each exact size."""
        return self

    def __str__(self) -> str:
        return repr(self)


@dataclass(frozen=True)
class Operation:
    name: str
    problem: type[Problem]
    reference: Callable[..., Any]  # takes NumPy arrays and computes in float64
    cases: Callable[[Any], Iterable["Case"]] | None = None  # what `ckreg check` runs on an instance
    example: Callable[[Any], Example] | None = None  # of a problem, for `profile` and `tune`
