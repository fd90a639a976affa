PYTHON ?= python3
# The index of CPU builds that PyTorch's installation page gives.
TORCH_INDEX ?=
BUF_VERSION := 1.76.0
BIN := .venv/bin
READY := .venv/.ready
BUF := .tools/node_modules/.bin/buf
NODE := client/typescript/node_modules/.package-lock.json
PROGRAMS := .tools/programs/.ready
WITH_PROGRAMS := PATH="$$PATH:$(CURDIR)/.tools/programs/bin"

.PHONY: install demo test coverage lint format protos contract-baseline test-cluster test-clients \
	test-browser test-devices test-docs test-slow check-install check-compose check-image clean

install: $(READY)

demo: $(READY)
	$(BIN)/causecast demo

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

# The same tests, and then the share of lines that they ran, in servers and workers too.
coverage: $(READY)
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q -n 2 --dist loadfile -m "not slow"
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: $(READY) $(BUF) $(NODE)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/protos.py check

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

protos: $(READY) $(NODE)
	$(BIN)/python scripts/protos.py generate

contract-baseline: $(READY) $(BUF)
	$(BIN)/python scripts/protos.py baseline

test-cluster: $(READY) $(PROGRAMS)
	$(BIN)/pytest -q tests/cluster

test-clients: $(READY) $(NODE) $(PROGRAMS)
	$(WITH_PROGRAMS) $(BIN)/pytest -q tests/other_clients

test-browser: $(READY)
	$(BIN)/pytest -q tests/browser

# Its stand-in for a GPU changes torch, and so needs a process of its own.
test-devices: $(READY)
	$(BIN)/pytest -q tests/devices

test-slow: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

test-docs: $(READY)
	$(BIN)/pytest -q -n 2 tests/docs

check-install: $(READY)
	PYTHON=$(PYTHON) bash scripts/check_install.sh

check-compose: $(PROGRAMS)
	$(WITH_PROGRAMS) bash scripts/check_compose.sh

check-image: $(READY)
	bash scripts/check_image.sh

clean:
	rm -rf .venv .tools .*_cache client/typescript/node_modules client/typescript/dist

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt $(TORCH_INDEX:%=--extra-index-url %) \
		"$$(grep ^torch== constraints.txt)+cpu" 2>/dev/null \
		|| echo "Found no CPU build of PyTorch, so taking the usual one. The README explains."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(BUF):
	npm install --silent --prefix .tools @bufbuild/buf@$(BUF_VERSION)

$(NODE): client/typescript/package.json
	npm install --silent --no-package-lock --prefix client/typescript
	touch $@

$(PROGRAMS):
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/programs --channel conda-forge \
		postgresql seaweedfs docker-compose grpcurl
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/sqlite --channel conda-forge \
		--no-deps sqlite=3.34
	touch $@
