PYTHON ?= python3
BIN := .venv/bin
# pytest would rewrite every module of each package whose plugin it finds, in every process.
PLUGINS := --disable-plugin-autoload -p xdist -p hypothesispytest -p huggingface_hub -p no:logging

.PHONY: demo test docs outputs install-check

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PLUGINS) --numprocesses 2 --dist loadfile --no-loadscope-reorder

docs: .venv/installed
	$(BIN)/mkdocs build --strict

outputs: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.manual_outputs

install-check: .venv/installed
	$(BIN)/python .ci/install_check.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	touch $@
