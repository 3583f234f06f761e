"""What defines an operation: a name, a problem model and a reference."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from ckreg.errors import ArgumentError
from ckreg.signature import Signature


class Problem(BaseModel):
    """A call described without its arrays."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            faults = (
                " ".join((*map(str, fault["loc"]), fault["msg"].replace("Value error,", "-")))
                for fault in error.errors()[:5]
            )
            raise ArgumentError(f"Bad {type(self).__name__}: {'; '.join(faults)}") from None

    @abstractmethod
    def signature(self) -> Signature:
        """The signature of a call with such arrays."""


@dataclass(frozen=True)
class Operation:
    name: str
    problem: type[Problem]
    reference: Callable[..., Any]  # takes NumPy arrays and computes in float64
