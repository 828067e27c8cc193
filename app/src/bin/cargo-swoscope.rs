fn main() -> std::process::ExitCode {
    swoscope::cargo_main()
}
