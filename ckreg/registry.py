"""Finds plugins and collects their operations and instances. A broken one breaks only itself."""

import functools
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import pluggy

from ckreg import build_config, hooks
from ckreg.arch import Arch
from ckreg.dtypes import DTYPES, fp8_format
from ckreg.errors import PluginWarning, unknown_name
from ckreg.instance import Instance
from ckreg.operation import Operation

_CORE = metadata.EntryPoint("core", "ckreg.ops", hooks.PROJECT)


@dataclass
class Plugin:
    name: str
    module: str
    disabled_by: str = ""
    error: str = ""  # the first one
    # A manager each, since one exception would abort a call that spans all plugins.
    manager: pluggy.PluginManager = field(
        default_factory=lambda: pluggy.PluginManager(hooks.PROJECT), repr=False
    )

    @property
    def status(self) -> str:
        if self.disabled_by:
            return f"disabled by {self.disabled_by}"
        return f"broken: {self.error}" if self.error else "ok"

    def fail(self, doing: str, error: BaseException) -> None:
        if not self.error:
            self.error = f"{doing} raised {type(error).__name__}: {error}"
            warnings.warn(f"ckreg plugin {self.name} is {self.status}", PluginWarning, 2)

    @contextmanager
    def guard(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.fail(doing, error)

    def collect(self, hook: str, kind: type, **arguments: object) -> list[Any]:
        results = getattr(self.manager.hook, hook)(**arguments)
        items = [item for result in results for item in result]
        for item in items:
            if not isinstance(item, kind):
                raise TypeError(f"it gave {item!r}, which is no {kind.__name__}")
        return items


class Registry:
    def __init__(
        self, entry_points: Iterable[metadata.EntryPoint], config: build_config.BuildConfig
    ) -> None:
        self.plugins: dict[str, Plugin] = {}
        self.operations: dict[str, Operation] = {}
        self._dtypes = frozenset(config.dtypes)
        self._emulates_fp8 = config.emulates_fp8
        self._instances: dict[tuple[str, str], tuple[Instance[Any], ...]] = {}

        entries = sorted(entry_points, key=lambda entry: entry.name)
        disabled = dict.fromkeys(_disabled_by_user([e.name for e in entries]), "CKREG_DISABLE")
        disabled |= {name: f"FORCE_DISABLE_{name.upper()}" for name in config.disabled}
        for entry in (_CORE, *entries):
            self._add(entry, disabled.get(entry.name, ""))

    def operation(self, name: object) -> Operation:
        if not isinstance(name, str) or name not in self.operations:
            raise unknown_name("operation", name, self.operations)
        return self.operations[name]

    def instances(self, op: str, arch: Arch) -> tuple[Instance[Any], ...]:
        if (op, arch.name) not in self._instances:
            found: list[Instance[Any]] = []
            for plugin in self.plugins.values():
                with plugin.guard(f"ckreg_instances({op}, {arch})"):
                    offered = plugin.collect("ckreg_instances", Instance, op=op, arch=arch)
                    _check_records(offered, op, plugin.name, arch.name)
                    found += [i for i in offered if self._is_built(i, arch)]
            self._instances[op, arch.name] = tuple(found)
        return self._instances[op, arch.name]

    def notes(self) -> list[str]:
        """What keeps instances out of the catalogue."""
        notes = [
            f"Plugin {p.name} is {p.status}" for p in self.plugins.values() if p.status != "ok"
        ]
        if self._dtypes != set(DTYPES):
            notes.append(f"This build has only DTYPES={';'.join(sorted(self._dtypes))}")
        return notes

    def _is_built(self, instance: Instance[Any], arch: Arch) -> bool:
        takes_fp8 = arch.fp8 or arch.platform == "cpu" or self._emulates_fp8
        inputs = instance.dtype[:2]
        return self._dtypes.issuperset(inputs) and bool(takes_fp8 or not fp8_format(inputs))

    def _add(self, entry: metadata.EntryPoint, disabled_by: str) -> None:
        taken = entry.name in self.plugins
        plugin = Plugin(f"{entry.name} ({entry.value})" if taken else entry.name, entry.value)
        plugin.disabled_by = disabled_by
        plugin.manager.add_hookspecs(hooks)
        self.plugins[plugin.name] = plugin
        if disabled_by:
            return
        with plugin.guard("loading"):
            if taken:
                raise ValueError(f"another plugin is named {entry.name}")
            plugin.manager.register(entry.load(), plugin.name)
            plugin.manager.check_pending()
            for operation in plugin.collect("ckreg_operations", Operation):
                if self.operations.setdefault(operation.name, operation) is not operation:
                    raise ValueError(f"another plugin defines {operation.name}")
        if plugin.error and plugin.manager.has_plugin(plugin.name):
            plugin.manager.unregister(name=plugin.name)


def _check_records(instances: list[Instance[Any]], op: str, backend: str, arch: str) -> None:
    for instance in instances:
        if (instance.op, instance.backend, instance.arch) != (op, backend, arch):
            raise ValueError(f"{instance!r} is not of {op}, from {backend} and for {arch}")
    for name, count in Counter(instance.name for instance in instances).most_common(1):
        if count > 1:
            raise ValueError(f"{count} instances are named {name}")


def _disabled_by_user(installed: list[str]) -> list[str]:
    wanted = os.environ.get("CKREG_DISABLE", "").lower().replace(",", " ").replace(";", " ").split()
    known = {name.lower(): name for name in installed}
    for name in wanted:
        if name not in known:
            raise unknown_name("plugin in CKREG_DISABLE:", name, known)
    return [known[name] for name in wanted]


@functools.cache
def current() -> Registry:
    return Registry(metadata.entry_points(group=hooks.PROJECT), build_config.current())
