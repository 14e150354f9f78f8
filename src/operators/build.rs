//! Cargo's build script. It lists the systems' YAML files, so that adding one takes no Rust.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new("src/operators");
    println!("cargo::rerun-if-changed={}", root.display());
    let mut files = Vec::new();
    for home in fs::read_dir(root)? {
        let home = home?.path();
        if home.is_dir() {
            for file in fs::read_dir(home)? {
                files.push(file?.path().display().to_string());
            }
        }
    }
    files.retain(|file| file.ends_with(".yaml") && !file.ends_with(".cases.yaml"));
    files.sort();
    let entry = |file: &String| {
        format!(r#"({file:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?}))),"#)
    };
    let list = format!("&[{}]", files.iter().map(entry).collect::<String>());
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("systems.rs"), list)
}
