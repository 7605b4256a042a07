#!/bin/sh
# Set up routelings on the Python version in .python-version, whichever Python is installed. Run by the Makefile.
#
#   setup.sh venv REQUIREMENT   create or renew .venv, and install REQUIREMENT ("." or ".[dev]") in editable mode
#   setup.sh tool               install the `routelings` command for this user
#
# This is a shell script because it has to run before a suitable Python exists. $PYTHON names a preferred interpreter.
set -eu
cd "$(dirname "$0")/.."

python_version=$(cat .python-version)
bootstrap_directory=.bootstrap
log_file=$bootstrap_directory/setup.log
bin_directory=bin
if [ "${OS:-}" = Windows_NT ]; then bin_directory=Scripts; fi
venv_python=.venv/$bin_directory/python
reference_platform=x86_64-manylinux_2_28 # every dependency has a wheel for it

# Print the end of the log, then each argument as a line.
exit_with_error() {
    tail -n 20 "$log_file" | sed 's/^/  | /' >&2
    printf '%s\n' "$@" >&2
    exit 2
}

exit_without_python() {
    exit_with_error \
        "routelings needs Python $python_version, because its dependency onnxruntime has no build for newer versions." \
        "$1" \
        "Run this with network access, then run make again:" \
        "    $2"
}

run_logged() {
    "$@" >>"$log_file" 2>&1
}

has_required_version() {
    "$1" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' "$python_version" 2>/dev/null
}

# Print the executable behind the command $1. In this directory, a pyenv shim fails unless the version in
# .python-version is installed, so the second attempt runs outside it.
resolve_python() {
    code='import sys; sys.stdout.write(sys.executable)'
    "$1" -c "$code" 2>/dev/null || (cd / && "$1" -c "$code" 2>/dev/null)
}

# Print the first installed interpreter for which the function $1 succeeds.
find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} "python$python_version" python3 python; do
        if executable=$(resolve_python "$candidate") && "$1" "$executable"; then
            printf '%s\n' "$executable"
            return 0
        fi
    done
    return 1
}

# Install uv with the interpreter $1. --target is allowed on an externally managed Python, and needs no ensurepip.
install_uv() {
    pip_python=$1
    if ! run_logged "$pip_python" -m pip --version; then
        run_logged "$pip_python" -m venv --clear "$bootstrap_directory/pip" || return 1
        pip_python=$bootstrap_directory/pip/$bin_directory/python
    fi
    PIP_REQUIRE_VIRTUALENV=0 PIP_USER=0 run_logged "$pip_python" -m pip install -q --disable-pip-version-check \
        --retries 2 --only-binary :all: --upgrade --target "$bootstrap_directory/uv" -c constraints.txt uv
}

# uv can download Python 3.14 from its version 0.9 on.
is_usable_uv() {
    case $("$1" --version 2>/dev/null) in
        "uv 0."[0-8].*) return 1 ;;
        "uv "*) return 0 ;;
        *) return 1 ;;
    esac
}

# uv's own installer writes to ~/.local/bin, which is not on PATH until the next login.
find_uv() {
    for uv_candidate in uv "${HOME:-}/.local/bin/uv" "$bootstrap_directory/uv/bin/uv"; do
        if is_usable_uv "$uv_candidate"; then
            printf '%s\n' "$uv_candidate"
            return 0
        fi
    done
    return 1
}

obtain_uv() {
    find_uv || { find_python install_uv >/dev/null && find_uv; }
}

# Print an interpreter of the required version: one on PATH, or else one that uv finds or downloads.
obtain_python() {
    if find_python has_required_version; then return 0; fi
    if [ -z "$uv" ]; then
        exit_without_python "It is not installed, and pip could not install uv, which downloads it." \
            "curl -LsSf https://astral.sh/uv/install.sh | sh"
    fi
    if "$uv" python find --system --no-project "$python_version" 2>/dev/null; then return 0; fi
    echo "Downloading Python $python_version (about 35 MB) into uv's directory..." >&2
    run_logged "$uv" python install --no-bin "$python_version" ||
        exit_without_python "It is not installed, and uv could not download it." "$uv python install $python_version"
    "$uv" python find --system --no-project "$python_version"
}

can_resolve_wheels() {
    "$uv" pip compile -q --only-binary :all: --python "$python" -c constraints.txt "$@" pyproject.toml >/dev/null
}

# If the wheels resolve for the reference platform, the index is reachable and the cause is this platform.
exit_if_wheel_is_missing() {
    if ! resolver_error=$(can_resolve_wheels 2>&1) &&
        can_resolve_wheels --python-platform "$reference_platform" 2>/dev/null; then
        printf '%s\n' "$resolver_error" >"$log_file"
        exit_with_error "The package named above has no wheel for Python $python_version on $(uname -sm)." \
            "docs/commands.md lists the supported systems."
    fi
}

exit_after_failed_install() {
    exit_with_error "The packages could not be installed. The installer's error is above, and in full in $log_file."
}

# Bytecode is compiled now because some systems never write it later, which triples the start-up time.
# pip is included for the packages that users' routers import.
install_requirement() {
    if [ -n "$uv" ]; then
        if run_logged "$uv" pip install -q --compile-bytecode --python "$venv_python" \
            -c constraints.txt -b constraints.txt pip -e "$1"; then
            return 0
        fi
        exit_if_wheel_is_missing
    fi
    # uv does not read pip's configuration, which may name the only reachable index.
    run_logged "$venv_python" -m pip --version || run_logged "$venv_python" -m ensurepip || exit_after_failed_install
    run_logged "$venv_python" -m pip install -q --disable-pip-version-check --retries 2 -c constraints.txt -e "$1" ||
        exit_after_failed_install
}

set_up_venv() {
    if ! has_required_version "$venv_python"; then
        python=$(obtain_python) # first, so that a failure leaves the existing .venv intact
        if [ -f .venv/pyvenv.cfg ]; then echo "Replacing .venv, which does not run Python $python_version." >&2; fi
        run_logged "$python" -m venv --clear --without-pip .venv || exit_with_error "$python could not create .venv."
    fi
    python=$venv_python
    install_requirement "$1"
    "$venv_python" -m compileall -q src
}

install_tool() {
    if [ -z "$uv" ]; then
        exit_with_error "make install needs uv, and pip could not install it. See https://docs.astral.sh/uv/"
    fi
    python=$(obtain_python)
    # Without --python, uv ignores the upper bound of requires-python and takes the default interpreter.
    if ! run_logged "$uv" tool install --reinstall-package routelings --compile-bytecode --python "$python" \
        -c constraints.txt .; then
        exit_if_wheel_is_missing
        exit_after_failed_install
    fi
    echo "Installed routelings in $("$uv" tool dir --bin)."
    command -v routelings >/dev/null || echo "To add that directory to PATH, run: $uv tool update-shell"
}

mkdir -p "$bootstrap_directory"
: >"$log_file"
uv=$(obtain_uv) || uv=
if [ -n "$uv" ]; then : >"$log_file"; fi # pip's warnings are irrelevant to later errors
case $1 in
    venv) set_up_venv "$2" ;;
    tool) install_tool ;;
    *) exit_with_error "Unknown action '$1'; expected venv or tool." ;;
esac
