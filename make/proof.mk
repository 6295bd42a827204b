# The long runs behind docs/guarantees.md. CI runs short versions of the same tests.
SOAK_WRITES ?= 100000
SOAK_SEED ?= 0
HISTORIES ?= 30
TOLD_STEPS ?= 100
FUZZ_EXAMPLES ?= 5000

LONG_RUN := $(BIN)/pytest -q -p no:logging --timeout 0

.PHONY: soak fuzz

soak: install
	SOAK_WRITES=$(SOAK_WRITES) SOAK_SEED=$(SOAK_SEED) \
		$(LONG_RUN) -s -m slow tests/promises/test_soak.py -k nothing_is_lost
	TOLD_STEPS=$(TOLD_STEPS) $(LONG_RUN) -m slow tests/promises/test_told.py -k random
	HISTORIES=$(HISTORIES) $(LONG_RUN) -m "" tests/promises/test_histories.py -k every_replica

fuzz: install
	FUZZ_EXAMPLES=$(FUZZ_EXAMPLES) $(LONG_RUN) tests/promises/test_parsers.py tests/transfer/test_hostile_files.py
