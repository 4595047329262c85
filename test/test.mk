# The demo and the test suites. None of them needs "make install": they run a
# private copy of the server. docs/development.md describes each target.

JOBS = $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) -s --no-print-directory $(JOBS)
PYTEST_FLAGS = $(if $(T),-k '$(T)') $(PYTEST_ARGS)
STAGED = PG_CONFIG=$$(PG_CONFIG='$(PG_CONFIG)' test/tools/stage) && export PG_CONFIG &&

# With SANITIZE=1 or COVERAGE=1 the server loads a library made of the unit tests' objects.
ifneq ($(VARIANT),)
STAGED_OBJS = $(SOURCES:%.c=$(UNIT_DIR)/%.o)
STAGED_CC = $(CC) $(UNIT_FLAGS)
UNIT_FLAGS += -fPIC -fvisibility=hidden
$(SERVER_SOURCES:%.c=$(UNIT_DIR)/%.o): UNIT_FLAGS += $(CPPFLAGS)
$(SERVER_SOURCES:%.c=$(UNIT_DIR)/%.o): build/server
-include $(SERVER_SOURCES:%.c=$(UNIT_DIR)/%.d)
else
STAGED_OBJS = $(OBJS)
STAGED_CC = $(CC) $(filter-out -MMD -MP,$(CFLAGS)) $(LDFLAGS)
endif

# What test/tools/stage installs: the extension, and a copy that test/faults can make fail.
FAULT_POINTS = $(shell sed -n 's/^WRAPPED.\(.*\).;/\1/p' test/faults/faults.c)
.PHONY: install-staged
install-staged: install $(STAGED_OBJS)
	$(if $(VARIANT),$(STAGED_CC) -shared -o '$(DESTDIR)$(pkglibdir)/paimon_fdw.so' $(STAGED_OBJS) $(LIBRARIES))
	$(STAGED_CC) $(CPPFLAGS) -fPIC -shared -o '$(DESTDIR)$(pkglibdir)/paimon_fdw_faults.so' test/faults/faults.c \
		$(STAGED_OBJS) $(FAULT_POINTS:%=-Wl,--wrap=%) $(LIBRARIES)

# The fixture warehouse's path. It is unpacked when a test first asks for it.
unit installcheck: private export PAIMON_FIXTURES = $(shell test/fixtures/unpack)

.PHONY: demo test regress integration run-demo

# These two start a second make, which sees the packages that the first installed.
demo:
	@test/tools/packages build server
	@echo "Building paimon_fdw ..."
	+@$(SUBMAKE) all
	+@$(MAKE) -s --no-print-directory run-demo

test:
	@test/tools/packages build server python
	@echo "Building paimon_fdw ..."
	+@$(SUBMAKE) all build/unit
	+@for suite in unit regress integration; do $(MAKE) -s --no-print-directory $$suite || exit; done

run-demo: all
	+@$(STAGED) test/tools/with-cluster test/demo/run

regress: all
	+@$(STAGED) test/tools/with-cluster $(MAKE) -s installcheck PG_CONFIG='$(PG_CONFIG)' \
		|| { head -n 200 regression.diffs; exit 1; }

integration: all
	+@$(STAGED) test/tools/run-suite . $(PYTEST_FLAGS)

# Suites that need more than "make test" installs. Each is a folder of test/integration.
EXTRA_SUITES = clients install live superset upgrade
VERSIONS = 15 16 17 18

.PHONY: $(EXTRA_SUITES:%=test-%) test-all coverage lint format dist deb

$(EXTRA_SUITES:%=test-%): test-%: all
	+@$(STAGED) test/tools/run-suite $* $(PYTEST_FLAGS)

test-all:
	+@for version in $(VERSIONS); do \
		echo "PostgreSQL $$version" && server=$$(test/tools/find-server $$version) && \
		PG_CONFIG=$$server $(MAKE) --no-print-directory test PG_CONFIG=$$server || exit; \
	done

SUITES = unit regress integration

coverage:
	@test/tools/packages build server python
	+@$(SUBMAKE) all build/unit-counted $(SERVER_SOURCES:%.c=build/objects-counted/%.o) COVERAGE=1
	+@test/tools/coverage $(SUITES)

lint:
	@test/tools/packages build server python lint
	@test/tools/lint $(T)

format:
	@test/tools/lint fix

# The last commit, as a release tarball.
dist:
	@mkdir -p build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ -o build/$(EXTENSION)-$(EXTVERSION).tar.gz HEAD

deb: all
	+@test/tools/make-deb $(EXTVERSION)
