PYTHON ?= python3
DATASETS ?= ml-100k epinions
BIN := .venv/bin
BENCH_BIN := .venv-bench/bin
LOWEST_BIN := .venv-lowest/bin

.PHONY: install run demo test test-lowest lint reproduce bench agree sweep

install: .venv/installed

run: install
	$(BIN)/tarsbench run configs/nhm_too.yaml

demo: install
	$(BIN)/tarsbench run configs/demo.yaml

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# The tests that lean most on the libraries, on the lowest versions that we allow.
test-lowest: .venv-lowest/installed
	$(LOWEST_BIN)/pytest -n 2 $(ARGS) tests/data tests/results/test_text.py tests/experiment/test_config.py \
		tests/experiment/test_tpe.py tests/serving/test_formats.py tests/serving/test_later_files.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reproduce: install
	$(BIN)/python scripts/reproduce.py $(DATASETS)

bench: .venv-bench/installed .venv-rectools/installed
	$(BENCH_BIN)/python scripts/bench.py $(ARGS)

agree: .venv-bench/installed
	$(BENCH_BIN)/python scripts/agree.py

sweep: install
	$(BIN)/python scripts/sweep.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	$(BENCH_BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	touch $@

# Before Python 3.13, RecTools needs NumPy 1, so its environment cannot hold tarsbench.
.venv-rectools/installed: constraints.txt
	$(PYTHON) -m venv .venv-rectools
	.venv-rectools/bin/pip install --quiet -c constraints.txt 'rectools[torch]==0.19.0'
	touch $@

.venv-lowest/installed: pyproject.toml constraints.txt constraints-lowest.txt
	$(PYTHON) -m venv .venv-lowest
	$(LOWEST_BIN)/pip install --quiet -c constraints-lowest.txt -e '.[test]'
	touch $@
