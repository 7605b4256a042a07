"""Isolate each router's sibling modules (start/worlds.py from finish/worlds.py), and reload them from source."""

import linecache
import sys
from contextlib import suppress
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import ClassVar

from routelings.core.redaction import register_secrets_in_source
from routelings.runner.source_location import is_user_file


class _UncachedSourceLoader(SourceFileLoader):
    """Bypasses the bytecode cache, whose one-second mtime resolution can miss a save."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        register_secrets_in_source(source.decode("latin-1"))
        return self.source_to_code(source, self.path)


class LocalImports:
    """The modules in one router's directory. Only the active instance's modules are in `sys.modules`."""

    _active: ClassVar[LocalImports | None] = None

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._modules: dict[str, ModuleType] = {}
        self._preexisting_module_names: set[str] = set()

    def activate(self) -> None:
        if LocalImports._active is self:
            return
        LocalImports.deactivate()
        LocalImports._active = self
        self._preexisting_module_names = set(sys.modules)
        sys.modules.update(self._modules)
        sys.path.insert(0, str(self.directory))
        sys.path_hooks.insert(0, self._create_finder)
        self._invalidate_finders()

    @classmethod
    def deactivate(cls) -> None:
        active = cls._active
        cls._active = None
        if active is None:
            return
        added_names = sys.modules.keys() - active._preexisting_module_names
        active._modules = {
            name: sys.modules.pop(name) for name in added_names if active._is_local_module(sys.modules[name])
        }
        with suppress(ValueError):  # the router may have removed the entry
            sys.path.remove(str(active.directory))
        sys.path_hooks.remove(active._create_finder)

    def execute_file(self, path: Path, source: bytes) -> ModuleType:
        self.activate()
        linecache.clearcache()
        register_secrets_in_source(source.decode("latin-1"))
        # A fixed name, so that a router called email.py does not shadow the standard module.
        module = sys.modules["__router__"] = ModuleType("__router__")
        module.__file__ = str(path)
        with suppress(SyntaxError, UnicodeDecodeError):  # compile() raises it again, with the line number
            linecache.cache[str(path)] = len(source), None, decode_source(source).splitlines(True), str(path)
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        return module

    def _is_local_module(self, module: object) -> bool:
        attributes = getattr(module, "__dict__", {})
        module_paths = [attributes["__file__"]] if attributes.get("__file__") else attributes.get("__path__", ())
        return any(is_user_file(path_entry, self.directory) for path_entry in module_paths)

    def _is_local_directory(self, path_entry: str) -> bool:
        return is_user_file(str(Path(path_entry, "module.py")), self.directory)

    def _create_finder(self, path_entry: str) -> FileFinder:
        if not self._is_local_directory(path_entry) or not Path(path_entry).is_dir():
            raise ImportError(path_entry)
        return FileFinder(path_entry, (_UncachedSourceLoader, [".py"]))

    def _invalidate_finders(self) -> None:
        """Discard the cached finders, whose directory listings would miss a newly created file."""
        directory_prefix = str(self.directory)
        for path_entry in list(sys.path_importer_cache):
            if path_entry.startswith(directory_prefix) and self._is_local_directory(path_entry):
                del sys.path_importer_cache[path_entry]
