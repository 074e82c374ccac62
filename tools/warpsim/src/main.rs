//! The `warpsim` command, with the built-in policies.

fn main() -> std::process::ExitCode {
    warpsim::main()
}
