//! Links defmt's table.

fn main() {
    if cfg!(feature = "log") {
        println!("cargo::rustc-link-arg=-Tdefmt.x");
    }
}
