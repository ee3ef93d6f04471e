//! A journal that was cut short or had garbage written into it still gives all that is whole.

use std::io::Write;

use jiff::Timestamp;
use proptest::collection::vec;
use proptest::prelude::{any, proptest};

use super::files;
use super::journal::{self, Checkpoint, Journal};
use crate::model::event::{Event, Record};
use crate::model::workflow::{RunState, Workflow};

fn append(path: &std::path::Path, text: &str) {
    let (mut journal, time) = (Journal::open(path).unwrap(), Timestamp::UNIX_EPOCH);
    let event = Event::Info { text: text.to_owned() };
    journal.record(&Record { time, run: "r".into(), event, place: Default::default() }).unwrap();
    let (workflow, state, ledger) = (Workflow::Run, RunState::Running, Default::default());
    journal.checkpoint(&Checkpoint { workflow, state, started: time, time, stage: text.into(), ledger }).unwrap();
}

fn read(path: &std::path::Path) -> (Vec<String>, serde_json::Value) {
    let mut texts = Vec::new();
    let collect =
        |record: Record| texts.extend(if let Event::Info { text } = record.event { Some(text) } else { None });
    journal::read_records(path, 0, collect).unwrap();
    (texts, journal::last_checkpoint(path).unwrap().unwrap().stage)
}

#[test]
#[ignore = "a benchmark"]
fn a_journal_is_read_in_linear_time() {
    let check = |tail: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        append(&path, "first");
        files::open_for_append(&path).unwrap().write_all(tail.repeat(32).as_bytes()).unwrap();
        assert_eq!(read(&path).1, "first");
    };
    crate::formats::scaling::assert_linear(
        check,
        "",
        "\n¦{\"format\":¦{\"format\":1,\n¦[¦\"¦{\"time\":\"2026-01-01T00:00:00Z\",\"run\":\"r\",\"event\":\"paused\"}\n¦\0",
    );
}

proptest! {
    #![proptest_config(crate::formats::properties::seeded())]

    #[test]
    fn damage_spoils_only_its_own_line(first in "(?s).{0,40}", cut in 2..150_u64, garbage in vec(any::<u8>(), 0..40)) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        append(&path, &first);
        append(&path, "torn");
        let file = std::fs::File::options().write(true).open(&path).unwrap();
        file.set_len(file.metadata().unwrap().len() - cut).unwrap();
        files::open_for_append(&path).unwrap().write_all(&[b"\0", garbage.as_slice()].concat()).unwrap();
        assert_eq!(read(&path).1, first.as_str());
        append(&path, "last");
        assert_eq!(read(&path), (vec![first, "torn".into(), "last".into()], "last".into()));
    }
}
