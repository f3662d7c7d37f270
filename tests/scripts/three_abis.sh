# One job has a rank of each ABI, and the deadlock report, check mode and tracing see them all.
# test: abi=openmpi
programs=()
for wrapper in mpicc mpicc_abi mpicc_openmpi; do
    $wrapper -g -I"$ROOT/tests/c" "$ROOT/tests/c/environment/any_abi.c" -o by_$wrapper
    programs+=(./by_$wrapper)
done
job() { # job FLAGS ARGUMENT...: the three ranks' arguments.
    mpiexec $1 "${programs[0]}" "${2:-}" : "${programs[1]}" "${3:-}" : "${programs[2]}" "${4:-}" >said 2>&1
}
fails() { if job "$@"; then exit 1; fi; }
trap 'cat said' EXIT

job --check
job '--trace trace.json'
python3 - <<'END'
import json

events = json.load(open("trace.json"))["traceEvents"]
for call in ("MPI_Sendrecv", "MPI_Allreduce", "MPI_Win_fence", "MPI_File_read_at_all"):
    assert len({event["pid"] for event in events if event.get("name") == call}) == 3, call
END

fails '' deadlock deadlock deadlock
grep -F 'cycle: 0 -> 1 -> 2 -> 0' said
grep 'any_abi.c:[0-9]' said

arguments=('' '' types '' '')
for rank in 0 1 2; do
    fails --check "${arguments[@]:2-rank:3}"
    grep "rank $(((rank + 2) % 3)) sent MPI_INT by MPI_Sendrecv" said
done
