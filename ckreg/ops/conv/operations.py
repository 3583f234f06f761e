"""What the registry knows of the three operations."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ckreg.example import Example
from ckreg.instance import Instance
from ckreg.operation import Operation
from ckreg.ops.conv import problems, reference

if TYPE_CHECKING:
    from ckreg.testing.case import Case


def _cases(instance: Instance[Any]) -> Iterable["Case"]:
    from ckreg.testing import conv_cases  # which imports the operations

    return conv_cases.cases(instance)


def _example(problem: problems.ConvProblem) -> Example:
    from ckreg.testing import conv_example

    return conv_example.example(problem)


OPERATIONS = [
    Operation(model.op, model, exact, _cases, _example)
    for model, exact in (
        (problems.GroupedConvForward, reference.forward),
        (problems.GroupedConvBackwardData, reference.backward_data),
        (problems.GroupedConvBackwardWeight, reference.backward_weight),
    )
]
