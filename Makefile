PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/.installed

.PHONY: gen test lint lock

gen: $(ENV)  ## Compile rules/ into generated/
	$(BIN)/dslc gen

test: $(ENV)  ## Run the tests
	$(BIN)/pytest -n auto

lint: $(ENV)  ## Run the linters and the type checker
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet .
	$(BIN)/mypy

lock:  ## Pin the dependencies again; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.lock

$(ENV): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@
