# `make faults` kills each program and pipeline, fills its disk and breaks its engine, and checks that no file is
# damaged and that a rerun finishes the work. faults.py lists the checks, and gets ARGS:
#   make faults ARGS='--points 500 --seed 1 lora-train'
#   make faults ARGS="--faults kill --at 'rename .*final' lora-train"
FAULT_TOOLS := build/tests/faults/inject build/tests/faults/engine

unit-tests: $(FAULT_TOOLS)

$(FAULT_TOOLS): %: %.o build/libchesspipe.a
	$(LINK)

.PHONY: faults
faults:
	@tools/setup.sh build test
	@$(MAKE) -s $(JOBS) all $(FAULT_TOOLS)
	@python3 -B tests/faults/faults.py $(ARGS)
