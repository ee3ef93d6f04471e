//! The product's parsers, compiled from their own sources: agentic-loop has no library to link.

#![allow(dead_code, unused_imports)]

#[path = "../../src/ecosystems/mod.rs"]
mod ecosystems;
#[path = "../../src/formats/mod.rs"]
mod formats;
#[path = "../../src/guard/mod.rs"]
mod guard;
#[path = "../../src/guard/invariants.rs"]
pub mod guard_invariants;
#[path = "../../src/host/mod.rs"]
mod host;
#[path = "../../src/formats/invariants.rs"]
pub mod invariants;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/proof/mod.rs"]
mod proof;
#[path = "../../src/record/mod.rs"]
mod record;
#[path = "../../src/secrets/mod.rs"]
mod secrets;
#[path = "../../src/store/mod.rs"]
mod store;

/// Reading may refuse a later format or a damaged record, but must not panic or stop short of the last whole line.
pub fn journal(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let _ = store::journal::last_checkpoint(file.path());
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    if let Ok(offset) = store::journal::read_records(file.path(), 0, drop) {
        assert_eq!(offset, whole as u64);
    }
}
