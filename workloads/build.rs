//! Lists the folders under `builtin/`, so that adding a workload takes no code.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=builtin");
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("builtin");
    let mut table = String::from("&[\n");
    for (name, folder) in entries(&root)? {
        let text = fs::read_to_string(folder.join("workload.ron"))
            .map_err(|error| format!("builtin/{name}/workload.ron: {error}"))?;
        let description = text.lines().next().and_then(|line| line.strip_prefix("// "));
        let description = description
            .ok_or(format!("builtin/{name}/workload.ron must start with a `// description`"))?;
        writeln!(table, "Builtin {{ name: {name:?}, description: {description:?}, files: &[")?;
        for (file, path) in entries(&folder)? {
            writeln!(table, "({file:?}, include_bytes!({path:?})),")?;
        }
        table.push_str("] },\n");
    }
    table.push(']');
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("builtins.rs"), table)?)
}

/// The names and paths in `folder`, in order and without hidden ones.
fn entries(folder: &Path) -> std::io::Result<Vec<(String, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    entries.retain(|(name, _)| !name.starts_with('.'));
    entries.sort();
    Ok(entries)
}
