"""How the app uses Textual's API."""

import ast
import importlib
import inspect
import pkgutil
from pathlib import Path

import grimp
import pytest
import routelings.tui
import textual.drivers
from routelings.tui.shell import textual_internals
from textual.app import App
from textual.dom import DOMNode
from textual.events import Paste
from textual.screen import Screen
from textual.widgets import Static


def find_node_classes():
    for module_info in pkgutil.walk_packages(routelings.tui.__path__, "routelings.tui."):
        module = importlib.import_module(module_info.name)
        for _, member in inspect.getmembers(module, inspect.isclass):
            if member.__module__ == module.__name__ and issubclass(member, DOMNode):
                yield member


def find_private_textual_names(node_class):
    """Return the private members that `node_class` overrides or accesses through `self` and Textual defines."""
    inherited_names = {
        name
        for base in node_class.__mro__
        if base.__module__.startswith("textual.")
        for name in (*vars(base), *vars(base).get("__static_attributes__", ()))
    }
    [definition] = ast.parse(inspect.getsource(node_class)).body
    names = {node.name for node in definition.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    names |= {node.attr for node in ast.walk(definition) if isinstance(node, ast.Attribute)}
    return {name for name in names & inherited_names if name.startswith("_") and not name.endswith("__")}


class PrivateApiUser(Static):
    def _render_content(self):
        return self._parent


@pytest.mark.slow
def test_only_the_internals_module_uses_private_members_of_textual():
    assert find_private_textual_names(PrivateApiUser) == {"_render_content", "_parent"}
    usage = {node_class.__name__: find_private_textual_names(node_class) for node_class in find_node_classes()}
    assert {name: members for name, members in usage.items() if members} == {
        "ExceptionHookApp": {"_handle_exception"},
        "FrameSkippingScreen": {"_compositor_refresh"},
    }


@pytest.mark.slow
def test_only_one_module_imports_a_private_name_from_textual():
    importing_files = set()
    for path in Path(routelings.tui.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                dotted_names = [prefix + alias.name for alias in node.names]
                if any(name.startswith("textual.") and "._" in name for name in dotted_names):
                    importing_files.add(path.name)
    assert importing_files == {"textual_internals.py"}


@pytest.mark.slow
def test_the_app_has_no_import_cycle_even_under_type_checking():
    graph = grimp.build_graph("routelings", cache_dir=None)
    for package in {"routelings.tui", *graph.find_children("routelings.tui")}:
        assert graph.nominate_cycle_breakers(package) == set()


def test_textual_still_has_the_overridden_methods():
    assert list(inspect.signature(Screen._compositor_refresh).parameters) == ["self"]
    assert list(inspect.signature(App._handle_exception).parameters) == ["self", "error"]


@pytest.mark.parametrize("driver_file", ["linux_driver.py", "win32.py"])
def test_textual_drivers_still_use_the_patched_parser(driver_file):
    source = Path(textual.drivers.__file__).with_name(driver_file).read_text(encoding="utf-8")
    assert "parser = XTermParser(" in source
    assert "parser.feed" in source


def test_textual_still_needs_the_paste_patch():
    """If this fails, delete `patch_paste_parser`."""
    text = "a \x1b[31mred \x11" + "b" * 40
    events = list(textual_internals.unpatched_feed(textual_internals.XTermParser(), f"\x1b[200~{text}\x1b[201~"))
    assert any(not isinstance(event, Paste) for event in events)


@pytest.mark.parametrize("read_size", [1, 2, 5, 7, 1000])
def test_a_paste_with_escape_codes_and_shortcuts_stays_one_paste(read_size):
    textual_internals.patch_paste_parser()
    parser = textual_internals.XTermParser()
    text = "a \x1b[31mred\x1b[2J \x11\x12\r" + "b" * 40 + "\x1b"
    data = f"x\x1b[200~{text}\x1b[201~\x1b[A\x1b[200~{text}\x1b[201~y"
    chunks = [data[start : start + read_size] for start in range(0, len(data), read_size)]
    events = [event for chunk in chunks for event in parser.feed(chunk)]
    assert [event.text if isinstance(event, Paste) else event.key for event in events] == ["x", text, "up", text, "y"]


@pytest.mark.slow
def test_every_handler_has_annotations_that_resolve_at_run_time():
    """Textual calls `inspect.signature` on a handler, which raises for a name imported under TYPE_CHECKING."""
    handlers = [
        method
        for node_class in find_node_classes()
        for name, method in vars(node_class).items()
        if name.startswith(("on_", "action_", "watch_")) or hasattr(method, "_textual_on")
    ]
    assert len(handlers) > 50
    for handler in handlers:
        inspect.signature(handler)
