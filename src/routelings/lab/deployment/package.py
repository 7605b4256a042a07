"""Build the files of an exported package, and write them."""

import json
import keyword
import re
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from routelings.core.errors import SetupError
from routelings.lab.deployment.job import ClassifierFiles
from routelings.lab.deployment.output_directory import Manifest, compute_digest, read_manifest, write_files
from routelings.models.local.catalog import ENCODERS

# routelings itself requires a numpy that has no build for Python 3.11.
DEPENDENCIES = ("numpy>=2", "onnxruntime>=1.32", "tokenizers>=1.0.1,<2")

_RESERVED_NAMES = {"numpy", "onnxruntime", "tokenizers", "routelings", *sys.stdlib_module_names, *keyword.kwlist}


@dataclass(frozen=True, kw_only=True)
class ExportedPackage:
    name: str
    version: str
    directory: Path
    routes: tuple[str, ...]
    threshold: float
    size_bytes: int


def get_package_name(router: Path) -> str:
    """Return the router's stem as an importable name, which must also be valid for a distribution."""
    name = router.stem.replace("-", "_")
    if not re.fullmatch(r"[A-Za-z](?:[A-Za-z0-9_]*[A-Za-z0-9])?", name):
        fix = "Rename the router: use ASCII letters, digits and _, and start with a letter."
        raise SetupError(f'"{router.stem}" is not a valid package name.', fix)
    if name in _RESERVED_NAMES:
        raise SetupError(f"A package {name} would conflict with Python's `{name}`.", f"Name the router {name}_router.")
    return name


def write_package(
    name: str, directory: Path, artifact_path: Path, classifier: ClassifierFiles, threshold: float
) -> ExportedPackage:
    previous = read_manifest(directory)
    if previous and previous.package_name != name:
        raise SetupError(f"{directory} contains the export of {previous.package_name}.", "Name another directory.")
    contents = {
        f"{name}/_model/model.classifier": artifact_path.read_bytes(),
        f"{name}/_model/encoder.onnx": classifier.encoder_path.read_bytes(),
        f"{name}/_model/tokenizer.json": classifier.tokenizer_path.read_bytes(),
        **{f"{name}/_classifier/{file_name}": source for file_name, source in _read_inference_modules().items()},
        f"{name}/py.typed": b"",
        f"{name}/__init__.py": _render_template("package_init.py.template", threshold=repr(float(threshold))),
    }
    digests = {path: [compute_digest(content)] for path, content in contents.items()}
    package_digest = compute_digest(json.dumps(digests).encode())[:8]
    release_number = previous.release_number + (previous.package_digest != package_digest) if previous else 1
    version = f"{release_number}+g{package_digest}"  # the letter prevents the normalization of a numeric digest
    encoder = ENCODERS[classifier.encoder_name]
    contents["pyproject.toml"] = _render_template(
        "pyproject.toml.template",
        name=name,
        version=version,
        encoder=f"{encoder.repo_id} at {encoder.revision[:12]}",
        dependencies=json.dumps(DEPENDENCIES),
    )
    digests["pyproject.toml"] = [compute_digest(contents["pyproject.toml"])]
    manifest = Manifest(
        package_name=name, release_number=release_number, package_digest=package_digest, digests=digests
    )
    write_files(directory, contents, manifest, previous)
    return ExportedPackage(
        name=name,
        version=version,
        directory=directory,
        routes=tuple(classifier.labels),
        threshold=threshold,
        size_bytes=sum(map(len, contents.values())),
    )


def _read_inference_modules() -> dict[str, bytes]:
    modules = {module.name: module for module in files("routelings.classifier").iterdir()}
    return {name: modules[name].read_bytes() for name in sorted(modules) if name.endswith(".py")}


def _render_template(template_name: str, **values: str) -> bytes:
    template = files("routelings.lab.deployment").joinpath(template_name).read_text(encoding="utf-8")
    return Template(template).substitute(values).encode()
