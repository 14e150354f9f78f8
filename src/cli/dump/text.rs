//! From a dump's file to JSON text.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};

pub const LARGEST: u64 = 512 << 20;

/// `-` is standard input.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let too_large =
        || format!("it is larger than {} MiB, so check the live cluster instead", LARGEST >> 20);
    let mut bytes = Vec::new();
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let size = std::fs::metadata(path)?.len();
        ensure!(size <= LARGEST, too_large());
        bytes.reserve_exact(size as usize);
        Box::new(std::fs::File::open(path)?)
    };
    source.take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, too_large());
    // gzip, zip, xz, zstd and bzip2.
    let magic: [&[u8]; 5] = [b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"];
    let is_tar = bytes.get(257..262) == Some(b"ustar") && bytes.contains(&0);
    ensure!(
        !is_tar && !magic.iter().any(|it| bytes.starts_with(it)),
        "it is compressed or an archive, so unpack it and name the file or folder inside"
    );
    Ok(bytes)
}

/// A byte order mark selects UTF-16, as PowerShell writes it.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// `kubectl cluster-info dump` prints each container's log between the lists.
pub fn without_logs(text: &str) -> anyhow::Result<Cow<'_, str>> {
    const START: &str = "==== START logs for container ";
    const FOOTER: &str = "Cluster info dumped to ";
    if !text.contains(START) && !text.contains(FOOTER) {
        return Ok(text.into());
    }
    let (mut kept, mut end) = (String::new(), None::<String>);
    for line in text.split_inclusive('\n') {
        if end.is_some() {
            // A log need not end its last line.
            end.take_if(|marker| line.trim_end().ends_with(marker.as_str()));
        } else if line.starts_with(START) {
            end = Some(line.trim_end().replacen("START", "END", 1));
        } else if !line.starts_with(FOOTER) {
            kept.push_str(line);
            continue;
        }
        // Errors keep their line numbers.
        kept.push('\n');
    }
    ensure!(end.is_none(), "it is cut short within a container's log");
    Ok(kept.into())
}

/// JSON documents, one after the other.
pub fn to_json(text: &str) -> anyhow::Result<Cow<'_, str>> {
    // JSON is YAML too, but far quicker to read as JSON, and its documents follow without a `---`.
    if text.trim_start().starts_with(['{', '[']) && !text.contains("\n---") {
        return Ok(text.into());
    }
    super::yaml::to_json(text).map(Cow::Owned).context("it is not valid YAML")
}
