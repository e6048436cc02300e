# `make manual-check` runs the manual's tests, including the slow one that runs every command. PAGES=REGEX picks pages.
.PHONY: manual-check
manual-check: ready
	@tools/setup.sh test
	@MANUAL_PAGES='$(or $(PAGES),.)' bats --print-output-on-failure tests/project/manual.bats tests/project/cookbook.bats
