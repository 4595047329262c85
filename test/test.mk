# The demo and the test suites. None of them needs "make install": they run a
# private copy of the server. docs/development.md describes each target.

JOBS = $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) -s --no-print-directory $(JOBS)
PYTEST_FLAGS = $(if $(T),-k '$(T)') $(PYTEST_ARGS)
STAGED = PG_CONFIG=$$(PG_CONFIG='$(PG_CONFIG)' test/tools/stage $(VARIANT)) && export PG_CONFIG &&

# A copy of the library that test/faults can make fail.
FAULT_POINTS = $(shell sed -n 's/^WRAPPED.\(.*\).;/\1/p' test/faults/faults.c)
FAULTY_MODULE = $(SERVER_DIR)/paimon_fdw_faults.so
$(FAULTY_MODULE): test/faults/faults.c $(CORE_OBJS) $(SERVER_OBJS)
	$(LINK) $(LDFLAGS_SL) -shared -o $@ $^ $(FAULT_POINTS:%=-Wl,--wrap=%) $(SHLIB_LINK)

# What test/tools/stage installs.
.PHONY: install-staged
install-staged: install $(FAULTY_MODULE)
	$(INSTALL_SHLIB) $(FAULTY_MODULE) '$(DESTDIR)$(pkglibdir)/'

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
	+@$(SUBMAKE) all unit-program VARIANT=$(VARIANT)
	+@for suite in unit regress integration; do $(MAKE) -s --no-print-directory $$suite || exit; done

run-demo: all
	+@$(STAGED) test/tools/with-cluster test/demo/run

regress: all
	+@$(STAGED) test/tools/with-cluster $(MAKE) -s installcheck PG_CONFIG='$(PG_CONFIG)' VARIANT=$(VARIANT) \
		|| { head -n 200 $(REGRESS_DIR)/regression.diffs; exit 1; }

integration: all
	+@$(STAGED) test/tools/run-suite . $(PYTEST_FLAGS)

# Suites that need more than "make test" installs. Each is a folder of test/integration.
EXTRA_SUITES = clients dbt emulators hadoop install live superset upgrade
VERSIONS = 15 16 17 18

.PHONY: $(EXTRA_SUITES:%=test-%) test-all test-long coverage lint format dist deb

$(EXTRA_SUITES:%=test-%): test-%: all
	+@$(STAGED) test/tools/run-suite $* $(PYTEST_FLAGS)

# The long forms of the tests that CI runs briefly.
test-long:
	+@STRESS_SECONDS=180 STRESS_BACKENDS=32 $(SUBMAKE) integration PYTEST_ARGS='--thorough --queries 100'
	+@$(SUBMAKE) test-live PYTEST_ARGS=--thorough

test-all:
	+@for version in $(VERSIONS); do \
		echo "PostgreSQL $$version" && server=$$(test/tools/find-server $$version) && \
		PG_CONFIG=$$server $(MAKE) --no-print-directory test PG_CONFIG=$$server || exit; \
	done

SUITES = unit regress integration

coverage:
	@test/tools/packages build server python
	+@$(SUBMAKE) all unit-program COVERAGE=1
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
