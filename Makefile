# `make lab` opens the course. `make test` runs the checks that need no browser.
PYTHON ?= python3
PY := .venv/bin/python
# Some containers set this. Each of a build's child processes would then compile its modules again.
unexport PYTHONDONTWRITEBYTECODE
# Tests keep a cache of their own, so they neither trust nor evict a student's builds.
TEST_ENV := DELEGATION_LAB_CACHE="$(CURDIR)/.cache/tests" DELEGATION_LAB_SHARED_CACHE=
# Two workers of one thread each. More would need more memory.
PYTEST := $(TEST_ENV) OMP_NUM_THREADS=1 $(PY) -m pytest -n 2 --dist load --maxschedchunk 4
# Containers often run as root, where Jupyter will not start unless told to.
IN_CONTAINER := $(if $(filter 0,$(shell id -u)),--allow-root)
CONDA ?= micromamba
CONDA_RUN := $(CONDA) run -p "$(CURDIR)/.conda" env DELEGATION_LAB_CACHE="$(CURDIR)/.cache/binder"

.PHONY: lab test quick lint test-thorough test-browser test-explorer binder bench bench-binder architectures survey labs setup setup-dev

lab: setup
	@mkdir -p .cache
	@echo "Building the course's models in the background (log: .cache/warm.log)."
	@export PATH="$(CURDIR)/.venv/bin:$$PATH"; \
	OMP_NUM_THREADS=1 nice -n 19 $(PY) -m delegation_lab warm > .cache/warm.log 2>&1 & warm=$$!; \
	trap 'kill $$warm 2> /dev/null' EXIT; trap 'exit 130' INT TERM; \
	$(PY) -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb $(IN_CONTAINER) $(LAB_ARGS)

test: lint
	$(PYTEST)

quick: lint
	$(PYTEST) -m "not (large or slow or thorough or browser or explorer)"

lint: setup-dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	.venv/bin/lint-imports --cache-dir .cache/import-linter
	$(PY) -m mypy

test-thorough: setup-dev
	$(PYTEST) -m thorough

# Needs Chromium, Firefox and npm.
test-browser: setup-dev .cache/proxy/installed .cache/axe/installed
	$(PYTEST) --dist loadfile -m browser

# Needs Chromium, and installs about 500 MB.
test-explorer: setup-dev
	$(TEST_ENV) DELEGATION_LAB_EXPLORER="$(CURDIR)/.cache/explorer" $(PY) -m pytest -m explorer

# What Binder does, without Docker: create environment.yml, run postBuild, and validate the course in it.
binder:
	@command -v $(CONDA) > /dev/null || { echo "$(CONDA) was not found. Install micromamba, or set CONDA."; exit 1; }
	$(CONDA) create -y -p "$(CURDIR)/.conda" -f environment.yml
	$(CONDA_RUN) ./postBuild
	$(CONDA_RUN) python -m pytest --nbval notebooks labs

bench: setup-dev
	$(PY) scripts/bench.py
	$(TEST_ENV) $(PY) scripts/bench_executor.py
	$(PY) scripts/bench_evaluate.py
	$(TEST_ENV) $(PY) scripts/bench_grade.py
	@if [ -d .conda ]; then $(MAKE) bench-binder; else \
	echo "No .conda (see 'make binder'): measuring the notebooks in .venv."; $(PY) scripts/bench_notebooks.py; fi

bench-binder:
	$(CONDA_RUN) python scripts/bench_notebooks.py

architectures: setup-dev
	$(PY) scripts/architectures.py

survey: setup-dev
	$(TEST_ENV) $(PY) scripts/survey.py

labs: setup
	$(PY) scripts/make_labs.py

setup:
	@$(PYTHON) scripts/setup_env.py

setup-dev:
	@$(PYTHON) scripts/setup_env.py --dev

.cache/proxy/installed:
	npm install --prefix .cache/proxy --no-audit --no-fund configurable-http-proxy@5.3.0
	touch $@

.cache/axe/installed:
	npm install --prefix .cache/axe --no-audit --no-fund axe-core@4.10.3
	touch $@
