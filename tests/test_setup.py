"""The Makefile and scripts/setup.sh, run against stubs of Python and uv."""

import shutil
import subprocess

import pytest
from routelings.course.catalog import COURSE_DIRECTORY

pytestmark = pytest.mark.slow

PYTHON_VERSION = (COURSE_DIRECTORY / ".python-version").read_text().strip()
NEWER_VERSION = "3.99"
SETUP_FILES = ("Makefile", "course.mk", "scripts/setup.sh", ".python-version", "pyproject.toml", "constraints.txt")
UTILITIES = ("make", "sh", "cat", "cksum", "cp", "dirname", "mkdir", "rm", "sed", "tail", "touch", "uname")

# Both stubs append their arguments to $STUBS/calls. $FAULTS lists the operations that fail.
STUB_HEADER = """#!/bin/sh
exit_on_fault() { case " $FAULTS " in *" $1 "*) echo "stub error: $1" >&2; exit 1 ;; esac; }
"""
PYTHON_STUB = """
echo "python$version $*" >>"$STUBS/calls"
case "$*" in
    *version_info*) [ "$3" = "$version" ] ;;
    *sys.executable*) [ ! -f .python-version ] || exit_on_fault pyenv-version; printf %s "$0" ;;
    "-m venv "*)
        case "$*" in *--without-pip*) ;; *) exit_on_fault ensurepip ;; esac
        for directory; do :; done
        rm -rf "$directory"; mkdir -p "$directory/bin"; touch "$directory/pyvenv.cfg"; cp "$0" "$directory/bin/python"
        ;;
    "-m pip --version") case $0 in .*) ;; *) exit_on_fault system-pip ;; esac ;;
    "-m pip install "*--target*)
        exit_on_fault pip-index; mkdir -p .bootstrap/uv/bin; cp "$STUBS/uv" .bootstrap/uv/bin ;;
    "-m pip install "*) exit_on_fault pip-index; exit_on_fault wheel ;;
    "-P -m routelings "*) shift 3; echo "routelings $* on $version" ;;
esac
"""
UV_STUB = """
echo "uv $*" >>"$STUBS/calls"
case "$*" in
    --version) echo "uv $version" ;;
    "python find "*) [ -f "$STUBS/downloaded" ] && echo "$STUBS/downloaded" ;;
    "python install "*) exit_on_fault download; for requested; do :; done
        cp "$STUBS/python$requested" "$STUBS/downloaded" ;;
    "pip compile "*--python-platform*) exit_on_fault uv-index ;;
    "pip "* | "tool install "*) exit_on_fault uv-index; exit_on_fault wheel ;;
    "tool dir --bin") echo /tools ;;
esac
"""


def write_executable(path, version, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{STUB_HEADER}version={version}{body}")
    path.chmod(0o755)


class StubSystem:
    """A clone, and a PATH whose only interpreter is newer than the required one."""

    def __init__(self, root):
        self.clone = root / "my clone"
        self.bin_directory = root / "bin"
        self.stub_directory = root / "stubs"
        for name in SETUP_FILES:
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(COURSE_DIRECTORY / name, self.clone / name)
        write_executable(self.bin_directory / "python3", NEWER_VERSION, PYTHON_STUB)
        write_executable(self.stub_directory / f"python{PYTHON_VERSION}", PYTHON_VERSION, PYTHON_STUB)
        write_executable(self.stub_directory / "uv", "0.14.0", UV_STUB)
        for name in UTILITIES:
            (self.bin_directory / name).symlink_to(shutil.which(name))

    def add_to_path(self, name):
        shutil.copy(self.stub_directory / name, self.bin_directory)

    def run_make(self, *arguments, faults=""):
        (self.stub_directory / "calls").write_text("")
        environment = {
            "PATH": str(self.bin_directory),
            "HOME": self.clone.parent,
            "STUBS": self.stub_directory,
            "FAULTS": faults,
        }
        return subprocess.run(
            ["make", *arguments], cwd=self.clone, env=environment, capture_output=True, text=True, timeout=60
        )

    def get_calls(self, text=""):
        return [call for call in (self.stub_directory / "calls").read_text().splitlines() if text in call]


@pytest.fixture
def system(tmp_path):
    return StubSystem(tmp_path)


def assert_p2_ran(result):
    assert (result.returncode, result.stdout) == (0, f"routelings run p2 on {PYTHON_VERSION}\n"), result.stderr


@pytest.mark.parametrize("faults", ["", "ensurepip", "system-pip", "pyenv-version"])
def test_newer_python_installs_uv_which_downloads_the_required_version(system, faults):
    assert_p2_ran(system.run_make("p2", faults=faults))
    assert system.get_calls("uv python install") == [f"uv python install --no-bin {PYTHON_VERSION}"]


def test_uv_on_path_needs_no_other_python(system):
    system.add_to_path("uv")
    (system.bin_directory / "python3").unlink()
    assert_p2_ran(system.run_make("p2", faults="system-pip ensurepip pip-index"))


def test_outdated_uv_on_path_is_not_used(system):
    write_executable(system.bin_directory / "uv", "0.8.22", UV_STUB)
    assert_p2_ran(system.run_make("p2"))
    assert system.get_calls("--target")


def test_installed_interpreter_is_used_without_a_download(system):
    system.add_to_path(f"python{PYTHON_VERSION}")
    assert_p2_ran(system.run_make("p2"))
    assert system.get_calls("uv python") == []


def test_python_variable_selects_an_interpreter_outside_path(system):
    assert_p2_ran(system.run_make("p2", f"PYTHON={system.stub_directory}/python{PYTHON_VERSION}", faults="download"))


def test_second_run_starts_only_routelings(system):
    system.run_make("p2")
    assert_p2_ran(system.run_make("p2"))
    assert system.get_calls() == [f"python{PYTHON_VERSION} -P -m routelings run p2"]


def test_changed_constraints_reinstall_into_the_same_venv(system):
    system.run_make("p2")
    (system.clone / "constraints.txt").write_text("rich==99\n")
    assert_p2_ran(system.run_make("p2"))
    assert len(system.get_calls("uv pip install")) == 1
    assert system.get_calls("-m venv") == []


def test_venv_on_an_older_python_is_replaced_only_after_the_download_succeeds(system):
    old_python = system.clone / ".venv/bin/python"
    write_executable(old_python, "3.11", PYTHON_STUB)
    assert system.run_make("p2", faults="download").returncode == 2
    assert "version=3.11" in old_python.read_text()
    assert_p2_ran(system.run_make("p2"))


def test_venv_whose_interpreter_was_uninstalled_is_replaced(system):
    system.run_make("p2")
    venv_python = system.clone / ".venv/bin/python"
    venv_python.unlink()
    venv_python.symlink_to(system.stub_directory / "uninstalled")
    assert_p2_ran(system.run_make("p2"))


def get_suggested_commands(result):
    return [line.strip() for line in result.stderr.splitlines() if line.startswith("    ")]


def test_failed_download_gives_the_reason_and_one_command(system):
    result = system.run_make("p2", faults="download")
    assert result.returncode == 2
    assert f"needs Python {PYTHON_VERSION}, because its dependency onnxruntime" in result.stderr
    assert get_suggested_commands(result) == [f".bootstrap/uv/bin/uv python install {PYTHON_VERSION}"]


@pytest.mark.parametrize("faults", ["pip-index", "system-pip ensurepip"])
def test_unobtainable_uv_gives_its_installer_whose_result_is_found_outside_path(system, faults):
    result = system.run_make("p2", faults=faults)
    assert result.returncode == 2
    assert "onnxruntime" in result.stderr
    (command,) = get_suggested_commands(result)
    assert "uv/install.sh" in command
    write_executable(system.clone.parent / ".local/bin/uv", "0.14.0", UV_STUB)
    assert_p2_ran(system.run_make("p2", faults=faults))


@pytest.mark.parametrize("target", ["p2", "install"])
@pytest.mark.parametrize("faults", ["wheel", "uv-index pip-index"])
def test_missing_wheel_is_distinguished_from_an_unreachable_index(system, target, faults):
    system.add_to_path("uv")
    result = system.run_make(target, faults=faults)
    assert result.returncode == 2
    assert f"stub error: {faults.split()[0]}" in result.stderr
    assert ("has no wheel" in result.stderr) == (faults == "wheel")
    assert list(system.clone.glob(".venv/ready-*")) == []


def test_pip_installs_when_only_its_index_is_reachable(system):
    assert_p2_ran(system.run_make("p2", faults="uv-index"))
    assert system.get_calls("-m pip install")[-1].endswith("-e .")


def test_tool_install_passes_the_required_interpreter(system):
    result = system.run_make("install")
    assert result.returncode == 0, result.stderr
    (call,) = system.get_calls("uv tool install")
    assert f"--python {system.stub_directory}/downloaded " in call
    assert "tool update-shell" in result.stdout
