//! Tells the cores that have Thumb-2 and can have a cycle counter from those that have neither.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(mainline)");
    let target = std::env::var("TARGET").unwrap_or_default();
    if ["thumbv7m", "thumbv7em", "thumbv8m.main"].iter().any(|start| target.starts_with(start)) {
        println!("cargo::rustc-cfg=mainline");
    }
}
