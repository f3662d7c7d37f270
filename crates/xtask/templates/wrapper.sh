#!/usr/bin/env bash
# Runs a compiler with the flags for Campion. It finds the library from its own place, so the
# installed tree can be moved.
#   -show, -compile_info, -link_info   print the command instead of running it
#   -cc=, -cxx=, -fc=PROGRAM           use another compiler, as $@VARIABLE@ does
prefix=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
read -ra compiler <<<"${@VARIABLE@:-@COMPILER@}"
compile=("-I$prefix/include" @FLAGS@)
link=("-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -Wl,--enable-new-dtags @LIBRARIES@)

show=false
arguments=()
for argument; do
    case $argument in
        -show | -link_info | -link-info) show=true ;;
        -compile_info | -compile-info) show=true link=() ;;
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
# Build systems parse this line, and know double quotes after -I, -L and -Wl, best.
for index in "${!command[@]}"; do
    if [[ ${command[index]} =~ ^(-I|-L|-Wl,)?(.*[[:space:]].*)$ ]]; then
        command[index]="${BASH_REMATCH[1]}\"${BASH_REMATCH[2]}\""
    fi
done
echo "${command[*]}"
