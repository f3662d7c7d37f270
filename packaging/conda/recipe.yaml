# rattler-build build --recipe packaging/conda --channel conda-forge
context:
  version: 0.1.0

recipe:
  name: campion-mpi
  version: ${{ version }}

outputs:
  # It has no file of another MPI's name and takes no side in the `mpi` mutex, so it goes into any environment.
  - package:
      name: campion-mpi-base
    source:
      path: ../..
    build:
      script:
        env:
          PROFILE: ${{ env.get("PROFILE", default="release") }}
        content:
          # mpifort remembers this name, and the build's own compiler will be gone.
          - make install PREFIX="$PREFIX/lib/campion-mpi" FC="${FC##*/}"
          - mkdir -p "$PREFIX/bin" && cd "$PREFIX/bin"
          - for command in ../lib/campion-mpi/bin/mpi*; do ln -s "$command" "${command##*/}.campion"; done
          - ln -s ../lib/campion-mpi/bin/campion .
      dynamic_linking:
        # Its own libraries come before those of the same names in the environment.
        rpaths: [lib/campion-mpi/lib, lib]
    requirements:
      build:
        - ${{ stdlib("c") }}
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ compiler("fortran") }}
        - ${{ compiler("rust") }}
        - make
    tests:
      - script: mpiexec.campion -n 2 campion --version | grep -F "campion ${{ version }}"
    about:
      license_file: [LICENSE-APACHE, LICENSE-MIT]

  # Links that make it the environment's own MPI.
  - package:
      name: campion-mpi
    build:
      script:
        - cd "$PREFIX/lib/campion-mpi"
        - for file in bin/mpi* include/* lib/lib* lib/pkgconfig/* share/*/*/*; do
            mkdir -p "$PREFIX/${file%/*}" && ln -sr "$file" "$PREFIX/$file"; done
    requirements:
      host:
        - ${{ pin_subpackage("campion-mpi-base", exact=True) }}
      run:
        - ${{ pin_subpackage("campion-mpi-base", exact=True) }}
      # The `external` builds have no files. They satisfy the packages that were built for those libraries.
      run_constraints:
        - mpich * external_*
        - openmpi * external_*
        - mvapich <0a0
        - psmpi <0a0
        - impi_rt <0a0
    tests:
      - script: mpiexec -n 2 campion info

about:
  summary: An implementation of MPI 5.0 that also runs programs built for MPICH or Open MPI
  license: MIT OR Apache-2.0
