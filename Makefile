PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/.installed
	.venv/bin/modalopt demo

test: .venv-test/.installed
	.venv-test/bin/pytest -q -n 2

lint: .venv-test/.installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

.venv/.installed: EXTRAS =
.venv-test/.installed: EXTRAS = [test,lint]

.venv/.installed .venv-test/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --editable ".$(EXTRAS)"
	touch $@
