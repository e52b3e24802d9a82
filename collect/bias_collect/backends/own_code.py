"""Hashes of the user's code behind a python/ function. Comments and layout do not count."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from bias_collect.journal import digest

_OURS = ("bias_collect", "bias_schemas", "bias_stats", "__main__", "__mp_main__")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class OwnCode:
    """The function's package, and every module that it loads which is no installed library."""

    def __init__(self, module: str, function: str, file: str | None) -> None:
        self.module, self.function = module, function
        self._file = Path(file) if file else None
        self.hashes: dict[str, str] = {}
        self._seen: set[str] = set()
        self._whole, self._part, self._read_back = "", "", False
        self.add([module])

    def function_hash(self) -> str | None:
        """Of the function and all that it names in its own file. The journal's keys hold it."""
        statements = _parsed(self._file)
        return None if statements is None else _hash(_used(statements, self.function))

    def add(self, modules: Iterable[str]) -> None:
        """With all that they import, even inside a function that has not yet run."""
        waiting = set(modules)
        while waiting := waiting - self._seen:
            self._seen.add(name := waiting.pop())
            waiting.add(name.rpartition(".")[0] or name)
            if not (file := self._own_file(name)):
                continue
            statements = _parsed(file)
            if statements is None:
                self.hashes[name] = hashlib.sha256(file.read_bytes()).hexdigest()[:32]
                continue
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting.update(imports := set(_imports(statements, package)))
            self.hashes[name] = _hash(statements)
            if name == self.module:
                self._whole = self.hashes[name]
                self._part = _hash(_used(statements, self.function, filter(_acts, statements)))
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


def _parsed(file: Path | None) -> list[ast.stmt] | None:
    try:
        return ast.parse(file.read_bytes()).body if file else None
    except (OSError, SyntaxError, ValueError):
        return None


def _hash(statements: Iterable[ast.stmt]) -> str:
    return digest(list(map(ast.unparse, statements)))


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


def _acts(statement: ast.stmt) -> bool:
    """Whether a statement at the top of a module can do more than give something a name."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        return bool(statement.decorator_list)
    if isinstance(statement, ast.Assign):
        plain = all(isinstance(target, ast.Name) for target in statement.targets)
        return not plain or any(isinstance(node, ast.Call) for node in ast.walk(statement))
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return statement.names[0].name == "*"
    return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))


def _used(
    statements: list[ast.stmt], function: str, also: Iterable[ast.stmt] = ()
) -> list[ast.stmt]:
    """The function and `also`, with every statement that sets a name which they use."""
    used = set(also)
    wanted = {function}.union(*map(_names, used))
    while more := [s for s in statements if s not in used and wanted & _set_by(s)]:
        used.update(more)
        wanted.update(*map(_names, more))
    return [statement for statement in statements if statement in used]


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _set_by(statement: ast.stmt) -> set[str]:
    """The names that a statement at the top of a module defines, or may change."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(name.asname or name.name).partition(".")[0] for name in statement.names}
    if isinstance(statement, ast.Assign):
        return set().union(*map(_names, statement.targets))
    inner = (part for part in ast.walk(statement) if isinstance(part, ast.stmt))
    return _names(statement).union(*(_set_by(part) for part in inner if part is not statement))
