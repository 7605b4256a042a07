BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
ROUTELINGS := $(BIN)/python -P -m routelings

# The stamp is a checksum of the install's inputs, so a new dependency, Python version or clone path renews .venv.
STAMP := $(word 1,$(shell (pwd; cat .python-version pyproject.toml constraints.txt) | cksum))
SETUP := .venv/ready-$(STAMP)
DEV_SETUP := .venv/ready-dev-$(STAMP)

include course.mk

# FORCE renews a .venv whose interpreter has been uninstalled.
$(SETUP): $(if $(realpath $(BIN)/python $(BIN)/python.exe),,FORCE)
	@echo 'Setting up .venv...' >&2
	@sh scripts/setup.sh venv .
	@rm -f .venv/ready-* && touch $@

$(DEV_SETUP): $(SETUP)
	@sh scripts/setup.sh venv '.[dev]'
	@touch $@

.PHONY: install test test-fast lint starters mutants snapshots benchmarks screenshot

install:
	@sh scripts/setup.sh tool

test: $(DEV_SETUP)
	@$(BIN)/python -m pytest -n auto --maxprocesses 4 $(ARGS)

test-fast: $(DEV_SETUP)
	@$(BIN)/python -m pytest -n auto --maxprocesses 4 -m 'not slow' $(ARGS)

lint: $(DEV_SETUP)
	@$(BIN)/python -m ruff check .
	@$(BIN)/python -m ruff format --check .
	@$(BIN)/python -m scripts.starters lint
	@$(BIN)/python -m mypy
	@$(BIN)/python -c 'from importlinter.cli import lint_imports_command as lint; lint()'

starters: $(SETUP)
	@$(BIN)/python -m scripts.starters write $(ARGS)

mutants: $(SETUP)
	@$(BIN)/python -m scripts.mutants $(ARGS)

snapshots: $(DEV_SETUP)
	@$(BIN)/python -m pytest tests/e2e/test_snapshots.py --update-snapshots $(ARGS)

benchmarks: $(DEV_SETUP)
	@$(BIN)/python -m benchmarks $(ARGS)

screenshot: $(SETUP)
	@$(BIN)/python -m scripts.screenshot

help::
	@echo 'make install      install the routelings command, for use outside this clone'
	@echo 'make test         run the tests'
	@echo 'make test-fast    run only the unit tests'
	@echo 'make lint         ruff, mypy and import-linter'
	@echo 'make starters     derive start/ from finish/ again (edited files are backed up)'
	@echo 'make mutants      mutate the references, and list what the checks miss'
	@echo 'make snapshots    update the screen snapshots in tests/e2e/snapshots'
	@echo 'make benchmarks   measure the figures of docs/performance.md'
	@echo 'make screenshot   take docs/screenshot.svg from a real run'
