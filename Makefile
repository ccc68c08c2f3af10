# Each target installs the Python packages that it needs into .venv. ARGS go to its command.
PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check --constraint requirements.txt

.PHONY: install demo test long lint broker registry chaos bench lock

install: .venv/dev

demo: .venv/product
	$(BIN)/headrace demo $(ARGS)

# Many tests wait for Kafka, so three at a time suit even two cores.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

long: .venv/dev
	$(BIN)/pytest -m long $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

broker: .venv/dev
	$(BIN)/python -m tools.broker $(PORT)

registry: .venv/dev
	$(BIN)/python -m tools.registry $(ARGS)

chaos: .venv/dev
	$(BIN)/python -m tests.chaos.run $(ARGS)

bench: .venv/dev .venv/peers/ready
	$(BIN)/python -m benchmarks.speed.run $(ARGS)

# Needs uv. Keeps the versions that are pinned already, unless ARGS=--upgrade.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) pyproject.toml --all-extras --output-file requirements.txt $(ARGS)
	$(LOCK) benchmarks/speed/peers.in --output-file benchmarks/speed/peers.txt $(ARGS)

.venv/product: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) --editable .
	touch $@

.venv/dev: .venv/product
	$(BIN)/python $(PIP) --editable '.[dev]'
	touch $@

# Quix Streams pins an older confluent-kafka than headrace takes.
.venv/peers/ready: benchmarks/speed/peers.txt | .venv/product
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
