c_stdlib: [sysroot]
# The first with memfd_create that conda-forge has.
c_stdlib_version: ["2.28"]
