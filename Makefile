# Every target does its own set-up, in .venv. Only Python 3.11+, make and a C++20 compiler are needed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
NATIVE := $(wildcard native/*.?pp native/*/*.?pp)
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) \
	protos/nearkin/v1/*.proto

.PHONY: install demo test lint format protos bench

install: .venv/installed
	@sh scripts/find-redis.sh

demo: install
	@$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

test: install
	$(BIN)/python -m pytest -q

lint: .venv/tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint protos
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	rm -rf build/generated && mkdir -p build/generated
	$(call PROTOC,build/generated)
	diff -r -x __init__.py -x __pycache__ build/generated/nearkin/v1 services/nearkin/v1

format: .venv/tools
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

protos: .venv/tools
	$(call PROTOC,services)

# `make bench ONLY="neighbours library"` runs some of them.
bench: install build/peers/installed
	build/peers/bin/python -m benchmarks $(ONLY)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nearkin needs Python 3.11+; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml CMakeLists.txt $(NATIVE) | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@

.venv/tools: pyproject.toml | .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# The peers live apart from the product's own environment, beside a copy of Nearkin.
build/peers/installed: benchmarks/requirements.txt .venv/installed
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable .
	@touch $@
