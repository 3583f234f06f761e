"""Looks at calls as they run, if the environment asks for that."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ckreg import environment
from ckreg.instance import Instance
from ckreg.signature import AnySignature

if TYPE_CHECKING:
    from ckreg.call import Call

PAUSED = ContextVar("ckreg.watch", default=False)


def log_name() -> str:
    name = os.environ.get("CKREG_LOG", "").strip()
    return "" if name.lower() in environment.OFF else name


def checks_numerics() -> bool:
    return environment.switch("CKREG_CHECK_NUMERICS")


def is_on() -> bool:
    return checks_numerics() or bool(log_name())


@contextmanager
def paused() -> Iterator[None]:
    """For the profiler, whose calls are not the program's and must not be slowed."""
    token = PAUSED.set(True)
    try:
        yield
    finally:
        PAUSED.reset(token)


def watched(
    function: Callable[..., object], instance: Instance[Any], signature: AnySignature
) -> Callable[..., object]:
    """`function` takes a Call, and then what was given to `Call.run`."""
    if not is_on():
        return function
    from ckreg.tuning import log, numerics

    book, checks = log.current(), checks_numerics()

    def run(call: "Call", *arguments: object) -> None:
        if PAUSED.get():
            function(call, *arguments)
            return
        if book and book.is_new((signature, instance.arch)):
            book.add(signature, call.device)
        if checks:
            inputs = {name: tensor.array for name, tensor in call.inputs.items()}
            numerics.require_finite("input", inputs, lambda: instance)
        # An instance may call other operations, on workspace that is only partly written.
        with paused():
            function(call, *arguments)
        if checks:
            outputs = {name: tensor.array for name, tensor in call.outputs.items()}
            numerics.require_finite("output", outputs, lambda: instance)

    return run
