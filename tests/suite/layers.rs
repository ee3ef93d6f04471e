//! A folder of `src/` uses only those below it.

use std::fs;
use std::path::Path;

/// From the top. Folders on one level do not use each other.
const LEVELS: [&[&str]; 9] = [
    &["commands"],
    &["views", "workflows"],
    &["kernel"],
    &["engines"],
    &["config"],
    &["git", "store"],
    &["host"],
    &["formats"],
    &["model"],
];

fn level(folder: &str) -> usize {
    LEVELS
        .iter()
        .position(|level| level.contains(&folder))
        .unwrap_or_else(|| panic!("`{folder}` has no place in the layers"))
}

fn check(folder: &str, path: &Path, faults: &mut Vec<String>) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|entry| check(folder, &entry.unwrap().path(), faults));
    }
    let source = fs::read_to_string(path).unwrap();
    let name = |text: &str| text.chars().take_while(|it| it.is_alphanumeric() || *it == '_').collect::<String>();
    for rest in source.split("crate::").skip(1) {
        let grouped = rest
            .strip_prefix('{')
            .map(|group| group.split('}').next().unwrap().split(',').map(str::trim).map(name).collect());
        for used in grouped.unwrap_or(vec![name(rest)]) {
            if used != folder && level(&used) <= level(folder) {
                faults.push(format!("{} uses {used}", path.display()));
            }
        }
    }
    // Only `host` knows one system from another.
    if folder != "host" && (source.contains("std::os::") || source.contains("libc::")) {
        faults.push(format!("{} calls the operating system directly", path.display()));
    }
}

#[test]
fn no_layer_reaches_upward() {
    let mut faults = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            check(entry.file_name().to_str().unwrap(), &entry.path(), &mut faults);
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}
