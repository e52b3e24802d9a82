"""Hashes of the user's code behind a python/ function. Comments and layout do not count."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from bias_schemas.code import function_hash, module_hash, parsed
from bias_schemas.run import Module

_OURS = ("bias_collect", "bias_schemas", "bias_stats", "__main__", "__mp_main__")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class OwnCode:
    """The function's package, and every module that it loads which is no installed library."""

    def __init__(self, module: str, function: str, file: str | None) -> None:
        self.module, self.function = module, function
        self._file = Path(file) if file else None
        self.hashes: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._seen: set[str] = set()
        self._whole, self._part, self._read_back = "", "", False
        self.add([module])

    def function_hash(self) -> str | None:
        return function_hash(self._file, self.function)

    def modules(self) -> list[Module]:
        """Each module with its file, so that a review can tell whether it has changed since."""
        part = {} if self._read_back else {self.module: self.function}
        return [
            Module(name=name, file=str(file), function=part.get(name), hash=self.hashes[name])
            for name, file in sorted(self._files.items())
        ]

    def add(self, modules: Iterable[str]) -> None:
        """With all that they import, even inside a function that has not yet run."""
        waiting = set(modules)
        while waiting := waiting - self._seen:
            self._seen.add(name := waiting.pop())
            waiting.add(name.rpartition(".")[0] or name)
            if not (file := self._own_file(name)):
                continue
            self._files[name], self.hashes[name] = file, module_hash(file)
            if (statements := parsed(file)) is None:
                continue
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting.update(imports := set(_imports(statements, package)))
            if name == self.module:
                self._whole, self._part = self.hashes[name], module_hash(file, self.function)
            else:
                self._read_back |= any(f"{i}.".startswith(f"{self.module}.") for i in imports)
        if self._whole:
            # A judge may share the function's file, and editing it is no change to the model.
            # But a module that imports that file can use anything in it.
            self.hashes[self.module] = self._whole if self._read_back else self._part

    def _own_file(self, name: str) -> Path | None:
        top = name.partition(".")[0]
        spec = None if top in _OURS else _spec(name)
        file = Path(spec.origin) if spec and spec.origin and spec.has_location else None
        file = self._file if name == self.module else file
        if not (file and file.is_file()):
            return None
        installed = bool({"site-packages", "dist-packages"} & set(file.parts))
        library = installed or file.is_relative_to(_STANDARD_LIBRARY)
        return None if library and top != self.module.partition(".")[0] else file


def _spec(name: str) -> ModuleSpec | None:
    """As `find_spec`, which would run the packages above a module."""
    top, *below = name.split(".")
    try:
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in below:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return spec


def _imports(statements: list[ast.stmt], package: str) -> Iterator[str]:
    for node in ast.walk(ast.Module(statements, [])):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                home = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            # What is imported from a package may be a module.
            yield from (f"{home}.{name.name}" for name in node.names)
