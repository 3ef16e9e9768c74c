//! Has the linker put the functions that a plain server runs side by side in `mcp-adapter`.
//!
//! The kernel maps a program 64 KiB at a time. Left where they fall, those functions would bring most of the
//! other code into memory with them. `bench/order` writes the list, and a name that has gone does no harm.

use std::env::var;
use std::error::Error;

const LIST: &str = "src/bin/mcp-adapter.order";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LIST}");
    if var("PROFILE")? == "release" && var("CARGO_CFG_TARGET_OS")? == "linux" {
        let script = format!("{}/order.ld", var("OUT_DIR")?);
        std::fs::write(&script, linker_script(&std::fs::read_to_string(LIST)?))?;
        println!("cargo::rustc-link-arg-bin=mcp-adapter=-T{script}");
    }
    Ok(())
}

fn linker_script(list: &str) -> String {
    let names = list.lines().filter(|line| !line.starts_with('#'));
    let sections = String::from_iter(names.map(|name| format!("*(.text.{name} .text.unlikely.{name})\n")));
    format!("SECTIONS {{ .text.plain : {{\n{sections}}} }} INSERT BEFORE .text;\n")
}
