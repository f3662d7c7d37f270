use campion_mpiexec::cli::{Mpir, mpiexec};

// SAFETY: mpir.c defines it so, and it is constant.
unsafe extern "C" {
    safe static campion_mpir: Mpir;
}

fn main() -> std::process::ExitCode {
    mpiexec(Some(&campion_mpir))
}
