# Every target does its own set-up, in .venv. Only Python 3.11+, make and a C++20 compiler are needed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
NATIVE := $(wildcard native/*/*.?pp native/*/*/*.?pp)
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) \
	protos/nearkin/v1/*.proto
# In pip's throw-away build environments, every install would compile all of the native core again.
INSTALL = PATH="$(BIN):$$PATH" $(BIN)/pip install --quiet --no-build-isolation --editable
WITH_TOOLS = PATH="$(BIN):$$PATH:$(CURDIR)/.tools/bin"

.PHONY: install demo test check chaos sanitize packaging programs lint format protos bench

install: .venv/installed
	@scripts/install.sh redis

demo: install
	@$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

test: install
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

# What takes longer than the tests, or needs more programs. `make check ARGS="-k chart"` runs some of it.
check: programs
	$(WITH_TOOLS) $(BIN)/python -m pytest -q tests/deploy tests/integration/slow $(ARGS)

# `make chaos ARGS=--short` runs the form that CI does.
chaos: install
	PYTHONPATH=tests $(BIN)/python -m chaos $(ARGS)

# Compiles the native core twice more. `make sanitize ARGS=address` runs one of the two.
sanitize: install .venv/tools
	$(WITH_TOOLS) scripts/sanitize.sh $(ARGS)

# Compiles the native core six times, and needs python3.11 and python3.13 on PATH.
packaging: programs
	$(WITH_TOOLS) $(BIN)/python -m pytest -q tests/deploy/test_packaging.py -m builds $(ARGS)

programs: install .venv/tools
	@$(WITH_TOOLS) scripts/install.sh checks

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

# `make bench ONLY="neighbours library"` runs some of them. Redis may be in .venv.
bench: install build/peers/installed
	PATH="$$PATH:$(BIN)" build/peers/bin/python -m benchmarks $(ONLY)

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nearkin needs Python 3.11+; try make PYTHON=python3.11")'
	@command -v $${CXX:-c++} >/dev/null || { echo "Nearkin needs a C++20 compiler, such as Debian's g++" >&2; exit 1; }
	@echo "Setting up .venv"
	@$(PYTHON) -m venv .venv

.venv/builders: pyproject.toml | .venv/pyvenv.cfg
	@$(BIN)/python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' \
		<pyproject.toml >$@.txt
	@$(BIN)/pip install --quiet --requirement $@.txt cmake ninja
	@touch $@

.venv/installed: .venv/builders CMakeLists.txt $(NATIVE)
	@echo "Installing Nearkin and compiling its native core, which the first time takes a minute or two"
	@$(INSTALL) '.[test]'
	@touch $@

.venv/tools: pyproject.toml | .venv/installed
	$(INSTALL) '.[dev,check]'
	@touch $@

# The peers live apart from the product's own environment, beside a copy of Nearkin.
build/peers/installed: benchmarks/requirements.txt .venv/installed
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet --requirement benchmarks/requirements.txt --editable . \
		--config-settings build-dir=build/peers/native
	@touch $@
