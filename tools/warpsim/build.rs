//! Links the command so that it starts quickly, since most runs take only milliseconds.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |part: &str| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    let is_static = target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && !is_static {
        // At a fixed address, the loader need not patch ten thousand pointers.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder is then part of the binary, and not one more library to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
