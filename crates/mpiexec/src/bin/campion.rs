fn main() -> std::process::ExitCode {
    campion_mpiexec::cli::campion()
}
