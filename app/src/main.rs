fn main() -> std::process::ExitCode {
    swoscope::main()
}
