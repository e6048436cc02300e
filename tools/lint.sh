#!/usr/bin/env bash
# usage: lint.sh COMPILER_FLAG...    Every linter over every file; `make lint` gives the flags.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=build/venv-lint/bin

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.[ch]' | xargs -0 clang-format --dry-run --Werror
files '*.c' | xargs -0 -P "$(nproc)" -I{} clang-tidy --quiet {} -- "$@" 2>&1 | sed '/warnings\? generated/d'
files '*.sh' '*.bash' '*.bats' tests/run .ci/run | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
"$venv/ruff" check --quiet
"$venv/ruff" format --check --quiet
files '*.py' ':!tests' | xargs -0r "$venv/mypy" --no-error-summary
echo "lint: clean"
