# A PGXS extension: make, make install, make installcheck.  All that it makes
# goes under build/.  test/test.mk adds demo, test, lint, dist and deb.

EXTENSION = paimon_fdw
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" paimon_fdw.control)
DATA := $(sort $(wildcard $(EXTENSION)--*.sql))

REGRESS = $(or $(T),$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_DIR = build/regress-$(VARIANT)-$(MAJORVERSION)
REGRESS_OPTS = --encoding=UTF8 --no-locale --outputdir=$(REGRESS_DIR)

# The libraries: how each is linked, its header, and its Debian and RPM package.
# One that says "dlopen" is loaded on first use, since it is slow to load.
define LIBRARIES
-lzstd     zstd.h              libzstd-dev           libzstd-devel
-llz4      lz4.h               liblz4-dev            lz4-devel
-lsnappy   snappy-c.h          libsnappy-dev         snappy-devel
-ldeflate  libdeflate.h        libdeflate-dev        libdeflate-devel
-lz        zlib.h              zlib1g-dev            zlib-devel
-lbz2      bzlib.h             libbz2-dev            bzip2-devel
-llzma     lzma.h              liblzma-dev           xz-devel
-lxxhash   xxhash.h            libxxhash-dev         xxhash-devel
-ljansson  jansson.h           libjansson-dev        jansson-devel
-lexpat    expat.h             libexpat1-dev         expat-devel
-lroaring  roaring/roaring.h   libroaring-dev        croaring-devel
-lcrypto   openssl/evp.h       libssl-dev            openssl-devel
dlopen     curl/curl.h         libcurl4-openssl-dev  libcurl-devel
dlopen     gssapi/gssapi_ext.h libkrb5-dev           krb5-devel
dlopen     libpq-fe.h          libpq-dev             libpq-devel
endef
SHLIB_LINK = $(filter -l%,$(strip $(LIBRARIES))) -ldl -lm

# The variants of the build, each in a folder of its own:
#   release    what "make" builds and "make install" installs
#   checked    with pm_assert() and Assert(), and quick to compile; the tests' default
#   sanitized  checked, under ASan and UBSan (SANITIZE=1)
#   counted    checked, and counting the lines that run (COVERAGE=1)
TEST_GOALS = test unit regress integration fuzz-replay test-%
IS_TEST = $(if $(filter install deb,$(MAKECMDGOALS)),,$(filter $(TEST_GOALS),$(MAKECMDGOALS)))
VARIANT = $(if $(SANITIZE),sanitized,$(if $(COVERAGE),counted,$(if $(IS_TEST),checked,release)))

FLAGS_checked = -O1 -DPM_CHECKED -DUSE_ASSERT_CHECKING -ffunction-sections -fdata-sections
FLAGS_sanitized = $(FLAGS_checked) -Og -fsanitize=address,undefined -fno-sanitize-recover=all -U_FORTIFY_SOURCE
FLAGS_counted = $(FLAGS_checked) --coverage

# The kernels below fdw/postgres rely on the compiler to vectorize them.
KERNEL_CFLAGS = $(if $(filter release,$(VARIANT)),-O3)

PG_CPPFLAGS = -Iinclude -Ifdw -idirafter $(includedir) -D_GNU_SOURCE
PG_CFLAGS = -fPIC -fvisibility=hidden
EXTRA_CLEAN = build

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifeq ($(PGXS),)
# "make demo" and "make test" install PostgreSQL themselves, so only the build stops.
.PHONY: no-server
build/libraries installcheck: no-server
no-server:
	$(error PostgreSQL's development files were not found: install postgresql-server-dev-all, or set PG_CONFIG)
else
include $(PGXS)
endif

# Only fdw/postgres sees the server's headers, so only it is compiled for each server.
SOURCES := $(sort $(shell find fdw -name '*.c'))
CORE_SOURCES = $(filter-out fdw/postgres/%,$(SOURCES))
CORE_DIR = build/$(VARIANT)
CORE_OBJS = $(CORE_SOURCES:%.c=$(CORE_DIR)/%.o)
SERVER_DIR = $(CORE_DIR)/fdw/postgres-$(MAJORVERSION)
SERVER_OBJS = $(patsubst fdw/postgres/%.c,$(SERVER_DIR)/%.o,$(filter fdw/postgres/%,$(SOURCES)))
MODULE = $(SERVER_DIR)/paimon_fdw.so

COMPILE = $(CC) $(CFLAGS) $(CPPFLAGS) $(FLAGS_$(VARIANT))
LINK = $(COMPILE) $(LDFLAGS)

all: $(MODULE)

$(MODULE): $(CORE_OBJS) $(SERVER_OBJS)
	$(LINK) $(LDFLAGS_SL) -shared -o $@ $^ $(SHLIB_LINK)

$(CORE_DIR)/%.o: %.c | build/libraries
	@mkdir -p $(@D)
	$(COMPILE) $(KERNEL_CFLAGS) -MMD -MP -c -o $@ $<

$(SERVER_DIR)/%.o: fdw/postgres/%.c $(SERVER_DIR)/server | build/libraries
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

installcheck: | $(REGRESS_DIR)
$(REGRESS_DIR):
	@mkdir -p $@

# Changes when PG_CONFIG names another installation of the same major version.
$(SERVER_DIR)/server: FORCE
	@mkdir -p $(@D) && echo '$(PGXS) $(VERSION)' | cmp -s - $@ || echo '$(PGXS) $(VERSION)' > $@

# Stops the build, naming the packages to install, if a library's header is missing.
build/libraries: Makefile
	@set -- $(strip $(LIBRARIES)); debian= rpm=; \
	while [ $$# -gt 0 ]; do \
		echo "#include <$$2>" | $(CC) $(CPPFLAGS) -E -x c - >/dev/null 2>&1 || \
			{ echo "paimon_fdw needs <$$2>, which was not found." >&2; debian="$$debian $$3" rpm="$$rpm $$4"; }; \
		shift 4; \
	done; \
	[ -z "$$debian" ] || { \
		echo "On Debian or Ubuntu:  apt-get install$$debian" >&2; \
		echo "On Fedora or RHEL:    dnf install$$rpm" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

# PGXS would link the library beside the sources, so we link and install it ourselves.
.PHONY: install-module uninstall-module FORCE
install: install-module
uninstall: uninstall-module

install-module: $(MODULE)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

uninstall-module:
	rm -f '$(DESTDIR)$(pkglibdir)/paimon_fdw.so'

# A server from conda-forge names a compiler that the machine may not have, with a
# warning that older ones lack and a header that glibc has merged into locale.h.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
override CPPFLAGS += -idirafter build/include
$(SERVER_OBJS): | build/include/xlocale.h
endif

build/include/xlocale.h:
	@mkdir -p $(@D) && echo '#include <locale.h>' > $@

-include $(CORE_OBJS:.o=.d) $(SERVER_OBJS:.o=.d)
include test/unit/unit.mk
include test/test.mk
include test/fuzz/fuzz.mk
