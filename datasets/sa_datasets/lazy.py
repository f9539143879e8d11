"""Public names that load on first use, so that `--help` never waits for pandas or torch."""

from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, **names_by_module: list[str]) -> Callable[[str], object]:
    """A module-level `__getattr__` that finds each name in its submodule of `package`."""
    homes = {name: module for module, names in names_by_module.items() for name in names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return load
