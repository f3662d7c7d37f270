# What --trace, --profile and --report give. The cases are in traced.py.
# test: args=Calls abi=both
# test: args=Hosts
# test: args=Failures
# test: args=Limits networks=none
compiler=mpicc
[[ $ABI == mpich ]] || compiler=mpicc_abi
$compiler -g -I"$ROOT/tests/c" "$ROOT/tests/c/traced.c" -pthread -o program
python3 -B "$ROOT/tests/scripts/traced.py" "$@"
