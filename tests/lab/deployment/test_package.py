import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from routelings.core.errors import SetupError
from routelings.course.catalog import COURSE_DIRECTORY
from routelings.lab.deployment import output_directory, package
from routelings.lab.deployment.job import ClassifierFiles
from routelings.lab.deployment.output_directory import ExportConflictError
from routelings.lab.deployment.package import DEPENDENCIES, get_package_name, write_package

DIRECTORY = Path("out")


def export(model=b"first", name="desk"):
    path = Path("model")
    path.write_bytes(model)
    files = ClassifierFiles(
        labels=("a", "b"), threshold=0.5, encoder_name="english", encoder_path=path, tokenizer_path=path
    )
    return write_package(name, DIRECTORY, path, files, 0.5)


def read_files():
    return {path: path.read_bytes() for path in DIRECTORY.rglob("*") if path.is_file()}


def test_the_version_changes_only_with_the_contents():
    versions = [export(model).version for model in (b"first", b"first", b"second")]
    assert versions[0] == versions[1]
    assert [version.partition("+")[0] for version in versions] == ["1", "1", "2"]
    assert tomllib.loads((DIRECTORY / "pyproject.toml").read_text())["project"]["version"] == versions[2]


def test_a_second_export_deletes_its_obsolete_files_and_keeps_the_users(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(package, "_read_inference_modules", lambda: {"obsolete.py": b""})
        export()
    (DIRECTORY / "desk/notes.txt").write_text("mine")
    export(b"second")
    assert not (DIRECTORY / "desk/_classifier/obsolete.py").exists()
    assert (DIRECTORY / "desk/notes.txt").read_text() == "mine"
    assert (DIRECTORY / "desk/_model/model.classifier").read_bytes() == b"second"


@pytest.mark.parametrize(
    ("name", "was_exported"),
    [("pyproject.toml", False), ("desk", False), ("desk/__init__.py", False), ("desk/__init__.py", True)],
)
def test_a_users_file_is_never_replaced(name, was_exported):
    if was_exported:
        export()
    (DIRECTORY / name).parent.mkdir(parents=True, exist_ok=True)
    (DIRECTORY / name).write_text("mine")
    files = read_files()
    with pytest.raises(ExportConflictError) as caught:
        export(b"second")
    assert (caught.value.paths, read_files()) == ([DIRECTORY / name], files)


def test_another_routers_export_is_not_replaced():
    export()
    with pytest.raises(SetupError, match="contains the export of desk"):
        export(name="sales")


def test_an_interrupted_export_can_be_followed_by_a_different_one(monkeypatch):
    export()
    write_atomically = output_directory.write_atomically

    def fail_at_tokenizer(path, content):
        if path.name == "tokenizer.json":
            raise KeyboardInterrupt
        write_atomically(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output_directory, "write_atomically", fail_at_tokenizer)
        export(b"second")
    export(b"third")
    assert {path.read_bytes() for path in (DIRECTORY / "desk/_model").iterdir()} == {b"third"}


def test_package_names_are_importable():
    assert get_package_name(Path("routers/support-desk.py")) == "support_desk"
    for stem in ("2nd", "büro", "desk_", "json", "class", "onnxruntime"):
        with pytest.raises(SetupError):
            get_package_name(Path(f"{stem}.py"))


def test_the_package_requires_the_encoder_libraries_that_routelings_does():
    def parse_requirements(lines):
        return {(requirement.name, requirement.specifier) for requirement in map(Requirement, lines)}

    project = tomllib.loads((COURSE_DIRECTORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    unshared = parse_requirements(DEPENDENCIES) - parse_requirements(project["dependencies"])
    assert [name for name, _ in unshared] == ["numpy"]
