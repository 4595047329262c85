# Links the layers below fdw/postgres, with their tests, into a plain program.
# "make unit" runs it; "make unit SANITIZE=1" does so under ASan and UBSan.

UNIT_PROGRAM = $(CORE_DIR)/unit
UNIT_OBJS = $(patsubst %.c,$(CORE_DIR)/%.o,$(wildcard test/unit/*.c))

$(UNIT_PROGRAM): $(CORE_OBJS) $(UNIT_OBJS)
	$(LINK) -Wl,--gc-sections -o $@ $^ $(SHLIB_LINK)

.PHONY: unit unit-program
unit-program: $(UNIT_PROGRAM)
unit: $(UNIT_PROGRAM)
	$(UNIT_PROGRAM)

-include $(UNIT_OBJS:.o=.d)
