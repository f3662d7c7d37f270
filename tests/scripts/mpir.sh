# mpiexec, and not the library, has the names and types that parallel debuggers read. `make debuggers` uses them.
# test: networks=none
nm "$PREFIX/bin/mpiexec" >symbols
readelf --debug-dump=info --dwarf-depth=3 "$PREFIX/bin/mpiexec" | grep -E 'DW_AT_name.*(MPIR_|_name$)' >types
for name in Breakpoint proctable proctable_size being_debugged debug_state i_am_starter partial_attach_ok; do
    grep -q " MPIR_$name$" symbols
    grep -q " MPIR_$name$" types
done
grep -q " executable_name$" types
if nm "$PREFIX/lib/libmpi.so.12" | grep MPIR_i_am_starter; then exit 1; fi
