PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/.installed

# Without bytecode, every run would compile dslc and the generated code again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: gen test verify lint bench lock

gen: $(ENV)  ## Compile rules/ into generated/
	$(BIN)/dslc gen

test: $(ENV)  ## Run the tests
	$(BIN)/pytest -n auto

verify: $(ENV)  ## Prove every rule
	$(BIN)/dslc verify

lint: $(ENV)  ## Run the linters and the type checker, and look for stale files
	$(BIN)/ruff check .
	$(BIN)/black --check --quiet .
	$(BIN)/mypy
	$(BIN)/dslc fmt --check
	$(BIN)/dslc gen --check

bench: $(ENV)  ## Time dslc beside its peers; needs Go for some rows
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks

lock:  ## Pin the dependencies again; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		$(addprefix --extra ,verify go xdsl onnx lsp) --group dev pyproject.toml -o requirements.lock

$(ENV): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	$(BIN)/python -m compileall -q dslc
	-$(BIN)/python -m compileall -qq generated  # a merge conflict there must not stop `gen`
	touch $@
