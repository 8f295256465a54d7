# See docs/develop/testing.md.
PYTHON ?= python3
VENV ?= .venv
# tox passes an empty value, as it builds the environment itself.
INSTALLED ?= $(VENV)/.everything
# Functional tests mostly wait, so more workers than cores pay; each runs a sandbox of its own.
# A real MAAS is shared, and takes one test at a time.
WORKERS ?= $(if $(HEAT_PLUGINS_WIPE_MAAS),1,4)
# A regular expression that picks tests by name.
ONLY ?=
SEEDS ?= 60
# A file in which demo-live saves every request.
RECORD ?=

BIN := $(VENV)/bin
STESTR := env -u PYTHON -u HEAT_PLUGINS_SANDBOX PYTHONWARNINGS='ignore:DSA is deprecated' $(BIN)/stestr
WITH_HORIZON := sandbox,dashboard
EXTRAS := sandbox,dashboard,nova,test,tempest,lint,bench
export PATH := $(abspath $(BIN)):$(PATH)

# uv is several times faster, but does not read pip's configuration of mirrors.
install = $(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[$(1)]' \
	|| $(BIN)/python -m pip install --quiet --editable '.[$(1)]'

.PHONY: docs check-install demo demo-dashboard demo-live venv test lint test-quick test-functional test-tempest sweep soak bench clean
.NOTPARALLEL:

demo: $(VENV)/.sandbox
	$(BIN)/heat-plugins demo

demo-dashboard: $(VENV)/.dashboard
	$(BIN)/heat-plugins demo --dashboard

demo-live: $(VENV)/.sandbox
	$(BIN)/heat-plugins demo --live $(if $(RECORD),--record '$(RECORD)')

venv: $(INSTALLED)

test: lint test-quick test-functional

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(if $(shell grep -l '^\[tool.importlinter' pyproject.toml),$(BIN)/lint-imports)

test-quick: $(INSTALLED)
	$(STESTR) run --exclude-regex '^heat_plugins\.tests\.functional\.' $(if $(ONLY),'$(ONLY)')

# A module stays with one worker, so that only that worker starts the services that it needs.
test-functional: $(INSTALLED)
	$(STESTR) --test-path heat_plugins/tests/functional --group-regex '(\w+\.){4}' \
		run --concurrency $(WORKERS) --slowest $(if $(ONLY),'$(ONLY)')

test-tempest: $(INSTALLED)
	HEAT_PLUGINS_TEMPEST=all $(BIN)/python -m testtools.run heat_plugins.tests.functional.test_tempest

sweep: $(INSTALLED)
	HEAT_PLUGINS_SWEEP=full $(STESTR) run \
		--exclude-regex '^heat_plugins\.tests\.functional\.' $(if $(ONLY),'$(ONLY)')

soak: $(INSTALLED)
	HEAT_PLUGINS_SOAK=$(SEEDS) $(BIN)/python -m testtools.run \
		heat_plugins.tests.deployment.test_soak heat_plugins.tests.deployment.test_soak_moves

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

docs: $(INSTALLED)
	$(BIN)/python -W ignore -m tools.docs

check-install: $(INSTALLED)
	$(BIN)/python -m tools.check_install
	$(BIN)/python -m tools.check_dashboard

clean:
	rm -rf $(VENV) .tox .stestr build dist *.egg-info

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
		sys.exit("The sandbox needs Python 3.11 or later: make PYTHON=/path/to/python3")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.sandbox: pyproject.toml | $(BIN)/uv
	$(call install,sandbox)
	touch $@

$(VENV)/.dashboard: pyproject.toml | $(BIN)/uv
	$(call install,$(WITH_HORIZON))
	touch $@ $(VENV)/.sandbox

$(VENV)/.everything: pyproject.toml | $(BIN)/uv
	$(call install,$(EXTRAS))
	$(BIN)/python -m heat_plugins.sandbox.rackspace.mimic
	touch $@ $(VENV)/.sandbox $(VENV)/.dashboard
