# gfortran passes a component of an array, such as cells%mass, by way of a copy that ends with the call,
# unless the procedure is BIND(C). Such a procedure cannot take CLASS arrays, though. So there is a second
# mpi_f08, for the sources that would have a copy made for a call that keeps its buffer.
lasting='p?(@LASTING@)(_c)?'
copies() { # Prints each such call, after "class" if the array is polymorphic. Fails if the sources do not compile.
    "${compiler[@]}" "${compile[@]}" "${arguments[@]}" -fsyntax-only -fdump-tree-original-lineno=stdout 2>/dev/null |
        awk -v call=" ${lasting}_f08ts [(].*&atmp" '
            /atmp[.][0-9]+[.]data.* = .*_vptr/ { match($0, /atmp[.][0-9]+/); polymorphic[substr($0, RSTART, RLENGTH)] }
            $0 ~ call {
                kind = "plain"
                for (copy in polymorphic) if (index($0, "&" copy ",")) kind = "class"
                place = match($0, /[[][^]]*:[0-9]+:/) ? substr($0, RSTART + 1, RLENGTH - 1) : ""
                match($0, /[a-z_]+_f08ts/)
                print kind, place, toupper(substr($0, RSTART, RLENGTH - 6))
            }'
    return "${PIPESTATUS[0]}"
}
refuse() {
    cut -d ' ' -f 2- <<<"$1" | sed "s/^/${0##*/}: error: /; s/\$/ keeps its buffer, but gfortran would pass it a temporary copy/" >&2
    echo "$2 Pass the whole array, with a datatype that selects the component or substring." >&2
    exit 1
}
sources=()
for argument in "${arguments[@]}"; do
    case ${argument,,} in
        -e | -m | -mm) sources=() && break ;;
        *.f | *.for | *.ftn | *.fpp | *.f[019][0358]) sources+=("$argument") ;;
    esac
done
if ! $show && ((${#sources[@]})) && grep -qswiE -- "$lasting" "${sources[@]}" && found=$(copies) && [[ $found ]]; then
    class=$(grep ^class <<<"$found") && refuse "$class" "It is a component of a CLASS array."
    compile=("-I$prefix/include/components" "${compile[@]}")
    left=$(copies) || refuse "$found" "gfortran cannot avoid that while these sources pass CLASS buffers to such calls too."
    [[ $left ]] && refuse "$left" "That can be avoided only where mpi_f08 is used directly, not through another file's module."
fi
