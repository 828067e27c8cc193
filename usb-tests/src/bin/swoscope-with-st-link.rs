//! The `swoscope` command line, with the board that `NUCLEO` names plugged in.

use std::env;
use std::process::ExitCode;

use swoscope_capture::stand_in::Nucleo;
use swoscope_usb_tests::Bench;

fn main() -> ExitCode {
    let nucleo = match env::var("NUCLEO").as_deref() {
        Ok("F411RE") => Nucleo::F411re,
        Ok("U575ZI") => Nucleo::U575zi,
        Ok("H743ZI") => Nucleo::H743zi,
        _ => panic!("set NUCLEO to F411RE, U575ZI or H743ZI"),
    };
    let bench = Bench::new(nucleo);
    let code = swoscope::main();
    assert_eq!(bench.target.halts(), 0, "the core was halted");
    code
}
