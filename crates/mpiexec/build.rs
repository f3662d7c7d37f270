//! Links the MPIR interface into `mpiexec` alone: a program that launches ranks as a library may be one itself.

fn main() {
    println!("cargo::rerun-if-changed=src/bin/mpir.c");
    #[cfg(feature = "commands")]
    for object in cc::Build::new().file("src/bin/mpir.c").debug(true).opt_level(0).compile_intermediates() {
        println!("cargo::rustc-link-arg-bin=mpiexec={}", object.display());
    }
}
