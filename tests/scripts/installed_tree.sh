# A tree that has been moved, even to a path with a space, serves the wrappers, pkg-config, Meson and CMake.
# test: timeout=200
cp -a "$PREFIX" "moved tree"
tree="$PWD/moved tree"
check() {
    ldd "$1" | grep -F "$tree/" | grep -F libmpi
    "$tree/bin/mpirun" -np 2 "$1" | grep "agrees with"
}

"$tree/bin/mpicxx" -x c++ -fpermissive -w "$ROOT/examples/c/heat.c" -o wrapped
check ./wrapped
eval "$("$tree/bin/mpicc" -show "$ROOT/examples/c/heat.c" -o shown -lm)"
check ./shown

eval "cc $("$tree/bin/mpicc" --showme:compile) '$ROOT/examples/c/heat.c' -o parts -lm $("$tree/bin/mpicc" -show-link-info)"
check ./parts
[[ $("$tree/bin/mpicc" -showme:incdirs) == "\"$tree/include\"" && $(OMPI_CC=other "$tree/bin/mpicc" --showme:command) == other ]]
if "$tree/bin/mpicc" --showme:nothing; then exit 1; fi
echo 'int main(void) { return MPIX_CUDA_AWARE_SUPPORT + MPIX_Query_rocm_support(); }' | "$tree/bin/mpicc" -include mpi-ext.h -x c - -o extended
./extended

# Debian's programs ask for the library by another name.
[[ $tree/lib/libmpich.so.12 -ef $tree/lib/libmpi.so.12 ]]

if command -v pkg-config; then
    ln -s "$tree" plain
    cc "$ROOT/examples/c/heat.c" -o packaged -lm $(PKG_CONFIG_PATH=$PWD/plain/lib/pkgconfig pkg-config --cflags --libs campion)
    mpiexec -n 2 ./packaged | grep "agrees with"
    PKG_CONFIG_LIBDIR=$PWD/plain/lib/pkgconfig pkg-config --exists 'mpi >= 3.1' 'mpich >= 4' 'ompi-c >= 4.1'
fi

if command -v meson; then
    printf '%s\n' "project('heat', 'c')" "mpi = dependency('mpi', language: 'c', version: '>= 3')" \
        "executable('heat', '$ROOT/examples/c/heat.c', dependencies: mpi, link_args: '-lm')" >meson.build
    PATH=$tree/bin:$PATH meson setup by_meson
    meson compile -C by_meson
    check by_meson/heat
fi

if command -v cmake; then
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.10)
project(heat C)
find_package(MPI 5.0 REQUIRED)
add_executable(heat "$ROOT/examples/c/heat.c")
target_link_libraries(heat MPI::MPI_C m)
END
    PATH=$tree/bin:$PATH cmake -S . -B build
    cmake --build build
    check build/heat
fi
rm -r "$tree"
