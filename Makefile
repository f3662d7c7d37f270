PREFIX ?= /usr/local
# `dev` builds faster and runs slower.
PROFILE ?= release
# `fortran` adds the Fortran libraries of `mpich` and `openmpi`.
ABIS ?= mpich,standard,openmpi,fortran
# Rust's name for the machine to build for. conda's compilers set that variable even for this one.
TARGET = $(CARGO_BUILD_TARGET)

XTASK = env -u CARGO_BUILD_TARGET XTASK_TARGET='$(TARGET)' cargo run --quiet --package campion-xtask --
BUILT = $(abspath $(or $(CARGO_TARGET_DIR),target)/$(TARGET))
STAGE = $(BUILT)/stage
PROGRAMS = TEST_ONLY='$(ONLY)' TEST_RUNS='$(RUNS)' TEST_NETWORK='$(NETWORK)' TEST_ABI='$(ON)' TEST_SANITIZER='$(UNDER)' \
	cargo test --quiet --package campion-xtask --test programs --

.PHONY: all install deb demo test programs programs-in-vm programs-on-arm verbs psm3 nfs conformance mpi4py debuggers fenicsx applications benchmark executors sanitizers browser lint coverage

all:
	@$(MAKE) --no-print-directory install PREFIX='$(STAGE)' DESTDIR=

install:
	@$(XTASK) install "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))" $(PROFILE) '$(ABIS)'

deb:
	@packaging/deb/build '$(BUILT)/debian'

demo: all
	'$(STAGE)/bin/mpicc' -O2 examples/c/heat.c -o '$(STAGE)/heat' -lm
	'$(STAGE)/bin/mpiexec' -n 4 '$(STAGE)/heat'

test:
	@test -e /usr/include/rdma/fabric.h || (apt-get update -qq && apt-get install -qq -y --no-install-recommends libfabric-dev) \
		|| (echo "the tests need libfabric's headers; install libfabric-dev or libfabric-devel" >&2; false)
	@command -v valgrind >/dev/null || (apt-get update -qq && apt-get install -qq -y --no-install-recommends valgrind) \
		|| (echo "the tests need Valgrind; install it" >&2; false)
	@command -v meson >/dev/null || (apt-get update -qq && apt-get install -qq -y --no-install-recommends meson) \
		|| (echo "the tests need Meson; install it" >&2; false)
	cargo test --workspace

# Only the C and Fortran programs whose path contains a word of $(ONLY). Those with no wrapper are left out.
programs:
	@rm -f '$(STAGE)'/bin/mpicc_abi '$(STAGE)'/bin/mpicc_openmpi '$(STAGE)'/bin/mpifort
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@TEST_PREFIX='$(STAGE)' $(PROGRAMS)

# The same in the virtual machine that the command $(VM) boots, against the tree that is installed in $(TREE).
TREE ?= $(STAGE)
AT_ONCE ?= 2
programs-in-vm:
	@TEST_PREFIX='$(abspath $(TREE))' TEST_VM='$(or $(VM),$(error set VM to a command; see docs/contributing/testing.md))' \
		$(PROGRAMS) --test-threads $(AT_ONCE) $(addprefix --skip ,$(SKIP))

# The same for aarch64, in QEMU's user mode.
programs-on-arm: override TARGET = aarch64-unknown-linux-gnu
programs-on-arm:
	@$(MAKE) --no-print-directory all programs-in-vm --jobs 1 TARGET=$(TARGET) RUNS=$(or $(RUNS),one) \
		VM='$(abspath scripts/emulate-arm)' MPICH_CC=aarch64-linux-gnu-gcc \
		MPICH_CXX=aarch64-linux-gnu-g++ MPICH_FC=aarch64-linux-gnu-gfortran \
		SKIP='$(SKIP) $(shell grep -v '^#' tests/beyond-qemu.txt)'

# The test programs and mpi4py's suite on a real verbs provider, in an emulated machine.
verbs: all
	@tests/fabrics/verbs '$(STAGE)' $(PARTS)

# Some programs on the real psm3 provider, between two test hosts. It needs root.
psm3:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@tests/fabrics/psm3 '$(STAGE)'

# Files on Linux's NFS server with two clients, in an emulated machine. It needs root and nfs-kernel-server.
nfs:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@tests/nfs/run '$(STAGE)'

# ssh, slurm, srun, launchers, mpirun, crowd or cost: jobs on test hosts. These need root.
cluster-%:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@tests/cluster/run '$(STAGE)' $*

# Other people's test suites, on the optimised build. It takes hours on a small machine.
conformance: all
	@rm -rf target/conformance
	@scripts/conformance/run.py --prefix '$(STAGE)' --dtp

# mpi4py's own tests on two ranks, but for util_pool, which asserts on times.
mpi4py:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@scripts/conformance/run.py --prefix '$(STAGE)' --ranks 2 --no-numpy 'mpi4py/[!u]*,ulfm,util_[!p]*,util_pkl5'

# Scores check mode on the MPI Bugs Initiative. It is fetched, unless $(MBI) is a checkout.
.PHONY: mbi
mbi: all
	@scripts/mbi.py --prefix '$(STAGE)' $(if $(MBI),--suite '$(MBI)') $(ONLY)

# gdb on a rank and as a parallel debugger. It needs gdb.
debuggers:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@tests/debuggers/run.py '$(STAGE)'

# A FEniCSx script with a collective on one rank, under mpiexec and under srun. It needs root and micromamba.
fenicsx:
	@$(MAKE) --no-print-directory all PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@tests/cluster/run '$(STAGE)' fenicsx

# Packaged applications, on the optimised build and on the MPICH or Open MPI that they were built for.
applications: all
	@scripts/applications.py --prefix '$(STAGE)' $(ONLY)

# LAMMPS, PETSc, HDF5 and FEniCSx in check mode, which must find nothing and take at most 1.3 times as long.
.PHONY: applications-checked
applications-checked: all
	@scripts/applications.py --prefix '$(STAGE)' --check $(ONLY) --ranks 2

# Application steps and whole programs, beside other MPI libraries. $(ARGS) goes to the script.
benchmark: all
	@scripts/benchmark.py --prefix '$(STAGE)' $(ARGS)

# The Python executor beside mpi4py.futures, Dask, Ray and HyperQueue.
executors: all
	@scripts/race_executors.py --prefix '$(STAGE)' $(ARGS)

# A broad set of the C programs under each sanitizer. Valgrind is slow, so it gets fewer.
sanitizers:
	@for tool in address thread valgrind; do echo "$$tool:"; \
		$(MAKE) --no-print-directory programs ABIS=mpich RUNS=one ON=mpich UNDER=$$tool \
			ONLY="$$(awk -v tool=$$tool '!/^#/ && (tool != "valgrind" || $$2 == tool) { print $$1 }' tests/sanitized.txt | xargs)" || exit; \
	done

# The report's page in Chromium. Its pictures are left in $(BUILT)/browser.
browser:
	@$(MAKE) --no-print-directory all ABIS=mpich PROFILE=$(if $(filter file,$(origin PROFILE)),dev,$(PROFILE))
	@mkdir -p '$(BUILT)/browser'
	cargo run --quiet --package campion-profile --example crowd -- '$(BUILT)/browser/crowd.html'
	cd '$(BUILT)/browser' && PATH='$(STAGE)/bin':"$$PATH" python3 -B '$(abspath tests/browser/report.py)'

lint:
	cargo fmt --check
	cargo clippy --workspace --all-targets -- -D warnings
	scripts/lint-python

coverage:
	@$(XTASK) coverage
