"""The result of `routelings export`."""

import os
import shlex

from rich.console import Group, RenderableType
from routelings.core.text import format_count
from routelings.lab.deployment.package import ExportedPackage
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain


def render_exported_package(package: ExportedPackage) -> RenderableType:
    directory = package.directory
    summary = (
        f"{directory}  {package.name} {package.version}, {format_count(len(package.routes), 'route')}, "
        f"threshold {package.threshold:.2f}, {package.size_bytes / 1e6:.0f} MB"
    )
    # pip would look up a bare name on PyPI.
    pip_argument = str(directory) if directory.is_absolute() else f".{os.sep}{directory}"
    return Group(
        render_hanging_indent(render_plain("✓", "green"), render_plain(summary)),
        render_inline_code(f"Next: `pip install {shlex.quote(pip_argument)}`, then `{package.name}.classify(text)`."),
        render_plain(f"Run that in another directory than {package.name}.py's, or Python imports the router.", "dim"),
    )
