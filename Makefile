# A PGXS extension: make, make install, make installcheck.
# test/test.mk adds demo, test, lint, dist and deb.

EXTENSION = paimon_fdw
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" paimon_fdw.control)
MODULE_big = paimon_fdw

SOURCES := $(sort $(wildcard fdw/*/*.c fdw/*/*/*.c))
SERVER_SOURCES = $(filter fdw/postgres/%,$(SOURCES))
OBJS = $(SOURCES:%.c=build/release/%.o)
SERVER_OBJS = $(SERVER_SOURCES:%.c=build/release/%.o)
DATA := $(sort $(wildcard $(EXTENSION)--*.sql))

REGRESS = $(or $(T),$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8 --no-locale

# libcurl is loaded on first use, by fdw/io/http/libcurl.c.
LIBRARIES := $(filter-out -lcurl,$(shell awk '/^[a-z]/ { print "-l" $$1 }' test/tools/libraries)) -ldl -lm
PG_CPPFLAGS = -Iinclude -Ifdw -D_GNU_SOURCE
PG_CFLAGS = -MMD -MP -fvisibility=hidden
SHLIB_LINK = $(LIBRARIES)
EXTRA_CLEAN = build

# The server's JIT has nothing to inline from a wrapper.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifeq ($(PGXS),)
# "make demo" and "make test" install PostgreSQL themselves, so only the build stops.
all install installcheck:
	$(error PostgreSQL's development files were not found: install postgresql-server-dev-all, or set PG_CONFIG)
else
include $(PGXS)
endif

# A server from conda-forge names a compiler that the machine may not have, with a
# warning that older ones lack and a header that glibc has merged into locale.h.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
override CPPFLAGS += -idirafter build/include
$(SERVER_OBJS): | build/include/xlocale.h
endif

build/release/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c -o $@ $<

build/include/xlocale.h:
	@mkdir -p $(@D) && echo '#include <locale.h>' > $@

# The kernels below fdw/postgres rely on the compiler to vectorize them.
KERNEL_CFLAGS = -O3
$(filter-out $(SERVER_OBJS),$(OBJS)): override CFLAGS += $(KERNEL_CFLAGS)

$(OBJS): | build/libraries
build/libraries: test/tools/libraries
	@test/tools/check-libraries $(CC) $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@

# Only fdw/postgres sees the server's headers, so only it is compiled again for another server.
$(SERVER_OBJS): build/server
build/server: FORCE
	@mkdir -p $(@D) && echo '$(PGXS) $(VERSION)' | cmp -s - $@ || echo '$(PGXS) $(VERSION)' > $@

.PHONY: FORCE

-include $(OBJS:.o=.d)
include test/unit/unit.mk
include test/test.mk
include test/fuzz/fuzz.mk
