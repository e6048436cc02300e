VERSION := 0.1.0

CFLAGS ?= -O2 -g
# Contraction is off so that a result never depends on what the compiler chose to fuse.
FLAGS := -std=gnu17 -D_GNU_SOURCE -Ilib -Ibuild -Wall -Wextra -Wshadow -fopenmp -ffp-contract=off \
         -fno-math-errno $(if $(WERROR),-Werror)
LIBS := -Wl,--as-needed -lzstd -linih -lsqlite3 -lpcre2-8 -lutf8proc -lcurl -lcrypto -lm
JOBS := -j$(shell nproc) --no-print-directory

PROGRAMS := $(basename $(wildcard bin/*.c))
UNIT_TESTS := $(patsubst %.c,build/%,$(wildcard tests/unit/*.c))
OBJECTS := $(patsubst %.c,build/%.o,$(wildcard lib/*/*.c))

.PHONY: all unit-tests test lint format clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)
unit-tests: $(UNIT_TESTS)

test:
	@tools/setup.sh build test
	@$(MAKE) $(JOBS) all unit-tests
	@tests/run

lint: build/version.h
	@tools/setup.sh build lint
	@tools/lint.sh $(FLAGS)

format:
	git ls-files -co --exclude-standard '*.[ch]' | xargs clang-format -i

clean:
	rm -rf build $(PROGRAMS)

$(PROGRAMS): bin/%: build/bin/%.o build/libchesspipe.a
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(UNIT_TESTS): %: %.o build/libchesspipe.a
	$(CC) $(FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

build/libchesspipe.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

build/%.o: %.c Makefile | build/version.h
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Rewritten only when it would change, so that an idle make does nothing.
build/version.h: FORCE
	@mkdir -p build
	@printf '#define %s "%s"\n' VERSION '$(VERSION)' PROGRAMS '$(subst $() ,|,$(notdir $(PROGRAMS)))' \
	    COMMIT "$$(git describe --always --dirty 2>/dev/null || echo unknown)" >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

-include $(shell find build -name '*.d' 2>/dev/null)
