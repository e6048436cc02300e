# `make faults`: docs/design.md says what it checks. ARGS='--moments 200 sf-label' goes to faults.py.
FAULT_TOOLS := build/tests/faults/inject build/tests/faults/engine

unit-tests: $(FAULT_TOOLS)

$(FAULT_TOOLS): %: %.o build/libchesspipe.a
	$(LINK)

.PHONY: faults
faults:
	@tools/setup.sh build test
	@$(MAKE) -s $(JOBS) all $(FAULT_TOOLS)
	@python3 -B tests/faults/faults.py $(ARGS)
