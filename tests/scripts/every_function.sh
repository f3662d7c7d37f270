# Every function that the library exports has a body, and some test program calls it.
# test: timeout=120
set -euo pipefail
names() { grep -oE '\bMPIX?_[A-Z][a-z0-9_][A-Za-z0-9_]*|\bMPI_T_[a-z_]+' | sed 's/_c$//' | sort -u; }

nm -D --defined-only "$PREFIX/lib/libmpi.so.12" | awk '$2 ~ /[TW]/ { print $3 }' | names >exported
[[ $(wc -l <exported) -gt 450 ]]
# Only the lines of the tests themselves count, with their macros expanded.
for source in "$ROOT"/tests/c/*/*.c "$ROOT"/examples/c/*.c; do
    mpicc -E -I"$ROOT/tests/c" "$source" | awk -v root="\"$ROOT/" '/^# / { own = index($3, root) == 1 && $3 !~ /\/include\//; next } own'
done | names >called
if comm -23 exported called | grep .; then echo "no test calls these" && exit 1; fi
if grep '`MPI[A-Za-z0-9_]*` *[,|]' "$ROOT/docs/reference/coverage.md"; then echo "these have no body" && exit 1; fi
