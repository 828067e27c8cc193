fn main() -> anyhow::Result<()> {
    let (folder, program) = (env!("CARGO_TARGET_TMPDIR"), env!("CARGO_BIN_EXE_swoscope"));
    swoscope::benchmarks(folder.as_ref(), program.as_ref())
}
