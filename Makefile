PREFIX ?= /usr/local
# `dev` builds faster and runs slower.
PROFILE ?= release
# The Fortran library is built on the one with MPICH's ABI.
ABIS ?= mpich,standard,fortran

XTASK = cargo run --quiet --package campion-xtask --
STAGE = $(abspath $(or $(CARGO_TARGET_DIR),target))/stage

.PHONY: all install demo test programs lint coverage

all:
	@$(MAKE) --no-print-directory install PREFIX='$(STAGE)' DESTDIR=

install:
	@$(XTASK) install "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))" $(PROFILE) '$(ABIS)'

demo: all
	'$(STAGE)/bin/mpicc' -O2 examples/c/heat.c -o '$(STAGE)/heat' -lm
	'$(STAGE)/bin/mpiexec' -n 4 '$(STAGE)/heat'

test:
	cargo test --workspace

# Only the C and Fortran programs whose path contains $(ONLY).
programs:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@TEST_PREFIX='$(STAGE)' cargo test --quiet --package campion-xtask --test programs -- $(ONLY)

lint:
	cargo fmt --check
	cargo clippy --workspace --all-targets -- -D warnings
	scripts/lint-python

coverage:
	@$(XTASK) coverage
