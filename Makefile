# A thin layer over CMake. `make` needs the packages that `make packages` installs.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=
# Debian's own Python, which has the pytest that apt installs.
PYTHON ?= /usr/bin/python3
TEST_OPTIONS ?=
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?=
CASES ?=

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all packages demo test test-sanitized fuzz bench lint format install package clean

all:
	@cmake -S . -B $(BUILD) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF $(CMAKE_OPTIONS) >/dev/null || \
		{ echo 'On Debian and Ubuntu, `make packages` installs what the build needs.' >&2; exit 1; }
	@MAKEFLAGS=-s cmake --build $(BUILD) --parallel $(JOBS)

packages:
	@scripts/install-packages build

demo: packages all
	@scripts/install-packages demo
	cd $(BUILD) && ./spent -- ./wordcount && ./spent view

test:
	@scripts/install-packages build test
	@$(MAKE) all CMAKE_OPTIONS='-DSPENT_TESTS=ON $(CMAKE_OPTIONS)'
	cd $(BUILD) && ctest --output-on-failure
	SPENT_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests $(TEST_OPTIONS)

test-sanitized:
	@$(MAKE) test BUILD=$(BUILD)-sanitized CMAKE_OPTIONS='-DSPENT_SANITIZE=address,undefined $(CMAKE_OPTIONS)'

fuzz:
	@scripts/install-packages build test fuzz
	@CC=clang cmake -S . -B $(BUILD)-fuzz -DSPENT_TESTS=ON -DSPENT_FUZZ=ON -DSPENT_SANITIZE=address,undefined >/dev/null
	@MAKEFLAGS=-s cmake --build $(BUILD)-fuzz --parallel $(JOBS) --target fuzz >/dev/null
	scripts/fuzz $(BUILD)-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: all
	@scripts/install-packages bench
	$(PYTHON) bench/ratios.py $(BUILD) $(CASES)

lint:
	@scripts/install-packages build test lint
	@cmake -S . -B $(BUILD)-lint -DSPENT_TESTS=ON >/dev/null
	scripts/lint $(BUILD)-lint

format:
	@scripts/c-files | xargs clang-format -i

install: all
	DESTDIR='$(DESTDIR)' cmake --install $(BUILD) --prefix '$(PREFIX)'

package: packages all
	@scripts/install-packages package
	@scripts/package $(BUILD)

clean:
	rm -rf $(BUILD) $(BUILD)-sanitized $(BUILD)-lint $(BUILD)-fuzz
