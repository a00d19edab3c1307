PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run demo test lint generate constraints bench

INSTALL := $(BIN)/uv pip install --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[server,cluster]'

install: .venv/installed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Citewell needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --quiet --group dev
	touch $@ .venv/server

.venv/server: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Citewell and LangFlow into .venv. The first time, that is about 2.5 GB and a few minutes."
	$(INSTALL)
	touch $@

run: .venv/server
	$(BIN)/citewell serve $(if $(PORT),--port $(PORT))

demo: .venv/server
	CITEWELL_PROVIDERS=folder CITEWELL_FOLDER=docs $(BIN)/citewell ask "How does Citewell check a claim against its source?"

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

lint: install node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	$(BIN)/python scripts/build_flows.py --check

generate: install
	$(BIN)/python scripts/build_flows.py

constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras --group dev pyproject.toml -o constraints.txt

bench: install
	$(if $(DATA),,$(error Name the data: make bench DATA=FOLDER. See docs/speed.md))
	$(BIN)/python -m benchmarks.speed $(DATA) $(BENCH)
