"""Pins, bans and strict mode: what a deployment decides over the cost models' heads."""

import fnmatch
import functools
import glob
import re
import warnings
from collections.abc import Iterable
from typing import Any

from ckreg import environment, registry
from ckreg.arch import ARCHS
from ckreg.changes import Change
from ckreg.errors import ArgumentError, ArgumentTypeError
from ckreg.instance import Instance


class Pattern:
    """`[operation:]name`, with shell wildcards. The name is a backend's or an instance's."""

    def __init__(self, text: str, origin: str) -> None:
        self.text, self.origin = text, origin
        op, _, name = text.rpartition(":")
        self._op, self._name = (
            re.compile(fnmatch.translate(part), re.IGNORECASE).match for part in (op or "*", name)
        )

    def __str__(self) -> str:
        return f"{self.text} ({self.origin})"

    def matches(self, instance: Instance[Any]) -> bool:
        named = self._name(instance.name) or self._name(instance.backend)
        return bool(named and self._op(instance.op))

    def matches_any(self) -> bool:
        """A plugin that is disabled or broken gets the benefit of the doubt."""
        known = registry.current()
        ops = list(filter(self._op, known.operations))
        name = self.text.rpartition(":")[2].lower()
        stem = re.split(r"[*?[]", name)[0]
        for plugin in known.plugins.values():
            prefix = f"{plugin.name.lower()}_"
            if self._name(plugin.name) or (plugin.status != "ok" and name.startswith(prefix)):
                return bool(ops)
            if prefix.startswith(stem) or stem.startswith(prefix):
                shelves = (s for op in ops for a in ARCHS.values() for s in plugin.shelves(op, a))
                if any(self._name(i.name) for shelf in shelves for i in shelf.instances):
                    return True
        return False


@functools.cache
def patterns(kind: str) -> list[Pattern]:
    """The pins or the bans. Those set in code come first, the latest foremost."""
    variable = f"CKREG_{kind.upper()}"
    found = [Pattern(word, variable) for word in environment.words(variable)]
    for pattern in found:
        if not pattern.matches_any():
            # A name may go with an upgrade, which should not stop a service that is not strict.
            if registry.current().strict:
                raise _unmatched(pattern)
            warnings.warn(str(_unmatched(pattern)), stacklevel=2)
    return found


def first_match(kind: str, instance: Instance[Any]) -> Pattern | None:
    return next((pattern for pattern in patterns(kind) if pattern.matches(instance)), None)


def pin(*names: str | Instance[Any]) -> Change:
    """Chooses these instances or backends for every call that one of them supports."""
    return _add("pin", names)


def ban(*names: str | Instance[Any]) -> Change:
    """Never lists or runs these instances or backends, even if they are pinned or asked for."""
    return _add("ban", names)


def strict(enabled: bool = True) -> Change:
    """Makes a broken plugin a PluginError, in place of a warning."""
    known = registry.current()
    before, known.strict = known.strict, bool(enabled)
    return Change(lambda: setattr(known, "strict", before))


def _add(kind: str, names: Iterable[object]) -> Change:
    added = []
    for name in names:
        if not isinstance(name, str | Instance):
            raise ArgumentTypeError(f"{kind} takes instances, names or patterns, not {name!r}.")
        text = name if isinstance(name, str) else f"{name.op}:{glob.escape(name.name)}"
        added.append(Pattern(text, f"factory.{kind}"))
        if not added[-1].matches_any():
            raise _unmatched(added[-1])
    active = patterns(kind)
    active[:0] = added

    def revert() -> None:
        active[:] = [pattern for pattern in active if pattern not in added]

    return Change(revert)


def _unmatched(pattern: Pattern) -> ArgumentError:
    return ArgumentError(f"{pattern} matches no backend or instance. `ckreg list` has the names.")
