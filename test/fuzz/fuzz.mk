# "make fuzz" runs each target of test/fuzz under libFuzzer, ASan and UBSan, for
# FUZZ_SECONDS; T picks targets. "make fuzz-replay" is its quick form, without clang.

FUZZ_SECONDS = 600
FUZZ_SOURCES = $(CORE_SOURCES) $(wildcard test/unit/host*.c) \
	test/unit/data_file.c test/unit/disk_tier.c test/unit/slow_store.c \
	$(filter-out %/replay.c,$(wildcard test/fuzz/*.c))
FUZZ_FLAGS = -g -O1 -fwrapv -fno-strict-aliasing -DPM_CHECKED -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -fno-sanitize-coverage=stack-depth,indirect-calls
FUZZ_WRAPPED = pm_avro_parse_schema pm_decompress pm_crc32 pm_http_start pm_http_wait \
	pm_http_start_after pm_socket_connect pm_socket_send pm_socket_receive \
	pm_kerberos_begin pm_kerberos_step pm_kerberos_wrap pm_kerberos_unwrap
FUZZ_LINK = $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $(SHLIB_LINK)

# Watching comparisons helps to get past a parser's checks, and only slows the rest.
build/fuzz/test/%.o build/fuzz/fdw/scan/%.o build/fuzz/fdw/io/range%.o: \
	FUZZ_FLAGS += -fno-sanitize-coverage=trace-cmp

# unit.c has the helpers that the host needs, and a main() that is not wanted here.
WITHOUT_MAIN = $(PG_CPPFLAGS) -Dmain=unit_main -Wno-missing-prototypes test/unit/unit.c

build/fuzz/%.o: %.c
	@mkdir -p $(@D)
	clang-14 $(PG_CPPFLAGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

build/fuzz/fuzz: $(FUZZ_SOURCES:%.c=build/fuzz/%.o)
	clang-14 $(FUZZ_FLAGS) -o $@ $(WITHOUT_MAIN) $^ $(FUZZ_LINK)

$(CORE_DIR)/replay: $(FUZZ_SOURCES:%.c=$(CORE_DIR)/%.o) $(CORE_DIR)/test/fuzz/replay.o
	$(LINK) -o $@ $(WITHOUT_MAIN) $^ $(FUZZ_LINK)

.PHONY: fuzz fuzz-replay
fuzz:
	@test/tools/packages build fuzz
	+@$(SUBMAKE) build/fuzz/fuzz
	@test/fuzz/run build/fuzz/fuzz $(FUZZ_SECONDS) $(T)

fuzz-replay: $(CORE_DIR)/replay
	@test/fuzz/run $< 0

-include $(FUZZ_SOURCES:%.c=build/fuzz/%.d) $(wildcard $(CORE_DIR)/test/fuzz/*.d)
