# The tests of the manual, and with them the slow one, which runs every command. PAGES=REGEX picks its pages.
.PHONY: manual-check
manual-check: ready
	@tools/setup.sh test
	@MANUAL_PAGES='$(or $(PAGES),.)' bats --print-output-on-failure tests/project/manual.bats tests/project/cookbook.bats
