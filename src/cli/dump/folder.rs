//! The files of a dump that is a folder.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::objects::Type;
use crate::store::Kind;

/// The JSON and YAML files at any depth. Logs are left unread: they are large, and may quote objects.
pub fn files(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let may_hold_objects = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        ["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            && path.is_file()
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.map(walkdir::DirEntry::into_path));
    paths.filter(move |path| path.as_ref().map_or(true, may_hold_objects))
}

/// Older support bundles hold bare arrays, of which only the path tells the kind: `nodes.json`,
/// or `pods/<namespace>.json`.
pub fn type_of(file: &Path, kinds: &[Kind]) -> Option<Type> {
    let names = [file.parent().and_then(Path::file_name), file.file_stem()];
    let kind = names.into_iter().flatten().find_map(|name| {
        let name = name.to_str()?.replace('-', "");
        let plural = match name.as_str() {
            "pvs" => Kind::VOLUME.plural,
            "pvcs" => Kind::CLAIM.plural,
            name => name,
        };
        kinds.iter().find(|kind| !kind.is_custom && kind.plural == plural)
    })?;
    Some(Type { api_version: kind.api_version.into(), kind: kind.kind.into() })
}
