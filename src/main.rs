fn main() -> std::process::ExitCode {
    tunedb::main()
}
