"""Looks at calls as they run, if the environment asks for that."""

from collections.abc import Callable
from typing import Any

from ckreg.instance import Instance
from ckreg.signature import AnySignature


def watched(
    function: Callable[..., object], instance: Instance[Any], signature: AnySignature
) -> Callable[..., object]:
    """`function` takes a Call, and then what was given to `Call.run`."""
    return function
