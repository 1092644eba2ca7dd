PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

QUICK = assembling cases columns detectors early_warning evidence examples exports hashing keywords lstm maxent metrics \
	parsers_agree plain_xml promotion splits stored tables thesis_text validation

.PHONY: install demo test quick lint bench hooks lock

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[dask,dev]"
	touch $@

demo: install
	test -d demo || .venv/bin/spi init demo
	cd demo && spi data demo && spi train && spi score demo-chats.xml --out scores --review
	@echo "To run spi there: source .venv/bin/activate && cd demo. Then try spi ui, or spi users add NAME and spi serve"

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The tests start hundreds of processes, which must not each compile spi again.
test: lint
	.venv/bin/python -m compileall -q spi flows
	.venv/bin/pytest --numprocesses 3 --dist loadfile

quick: install
	.venv/bin/pytest --numprocesses 2 $(QUICK:%=tests/test_%.py)

bench: install
	.venv/bin/python bench/speed.py $(ARGS)

hooks: install
	.venv/bin/pre-commit install

lock:
	.venv/bin/pip list --format freeze --exclude-editable --exclude pip | sed 's/+cpu$$//' > constraints.txt
