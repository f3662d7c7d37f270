# A tree that has been moved, even to a path with a space, serves the wrappers, pkg-config and CMake.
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

# Debian's programs ask for the library by another name.
[[ $tree/lib/libmpich.so.12 -ef $tree/lib/libmpi.so.12 ]]

if command -v pkg-config; then
    ln -s "$tree" plain
    cc "$ROOT/examples/c/heat.c" -o packaged -lm $(PKG_CONFIG_PATH=$PWD/plain/lib/pkgconfig pkg-config --cflags --libs campion)
    mpiexec -n 2 ./packaged | grep "agrees with"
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
