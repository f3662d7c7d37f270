#!/usr/bin/env bash
# Runs a compiler with the flags for Campion. It finds the library from its own place, so the
# installed tree can be moved.
#   -show, --showme, -compile_info, -link_info   print the command instead of running it
#   -show-compile-info, -show-link-info          print only the flags
#   --showme:PART                                print compile, link, command, incdirs, libdirs, libs or version
#   -cc=, -cxx=, -fc=PROGRAM                     use another compiler, as $MPICH_@VARIABLE@ and $OMPI_@VARIABLE@ do
prefix=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
read -ra compiler <<<"${MPICH_@VARIABLE@:-${OMPI_@VARIABLE@:-@COMPILER@}}"
compile=("-I$prefix/include" @FLAGS@)
libraries=(@LIBRARIES@)
link=("-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -Wl,--enable-new-dtags "${libraries[@]}")

# Build systems parse this line, and know double quotes after -I, -L and -Wl, best.
answer() {
    local word words=()
    for word; do
        [[ $word =~ ^(-I|-L|-Wl,)?(.*[[:space:]].*)$ ]] && word="${BASH_REMATCH[1]}\"${BASH_REMATCH[2]}\""
        words+=("$word")
    done
    printf '%s\n' "${words[*]}"
    exit
}

show=false
arguments=()
for argument; do
    case ${argument/#--showme/-showme} in
        -show | -showme | -link_info | -link-info) show=true ;;
        -compile_info | -compile-info) show=true link=() ;;
        -showme:compile | -show-compile-info) answer "${compile[@]}" ;;
        -showme:link | -show-link-info) answer "${link[@]}" ;;
        -showme:command) answer "${compiler[@]}" ;;
        -showme:incdirs) answer "$prefix/include" ;;
        -showme:libdirs) answer "$prefix/lib" ;;
        -showme:libs) answer "${libraries[@]#-l}" ;;
        -showme:version) answer "${0##*/}:" MPI 5.0.0 by Campion @VERSION@ ;;
        -showme:*)
            echo "${0##*/}: --showme: takes compile, link, command, incdirs, libdirs, libs or version" >&2
            [[ $argument == *:help ]]
            exit
            ;;
        -cc=* | -cxx=* | -fc=*) read -ra compiler <<<"${argument#*=}" ;;
        -c | -S | -E | -M | -MM | -fsyntax-only) link=() arguments+=("$argument") ;;
        *) arguments+=("$argument") ;;
    esac
done
# With nothing to compile there is nothing to link.
if ! $show && [[ $# == 0 || $* == -v ]]; then link=(); fi
@PRELUDE@
command=("${compiler[@]}" "${compile[@]}" "${arguments[@]}" "${link[@]}")
$show || exec "${command[@]}"
answer "${command[@]}"
