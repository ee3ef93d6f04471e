//! Seeded property tests: the invariants, on text put together from the pieces that each parser looks for.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, prop_oneof, proptest};
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::invariants;

/// Gives the same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
pub fn seeded() -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

/// This list and the next ones hold the pieces for one parser each, with `¦` between them.
pub(super) const MARKDOWN: &str = "\n¦\n¦\r\n¦\r¦\n\n¦\n- [ ] ¦\n- [ ] ¦\n- [x] ¦\n- [b] ¦\n  - [ ] ¦\n1. [ ] ¦\n * [X]¦\n- ¦\n  ¦\t¦ ¦\u{a0}¦\u{feff}¦\x1b[1m¦\
    \n# ¦\n```¦\n  ```¦~~~¦\n<!--¦-->¦`¦**¦a¦b¦é¦T1¦, ¦ (x)¦\n  Depends on: ¦\n  - **Scope:** ¦\n  id:";
pub(super) const PLAN: &str = "\n¦\r\n¦\n### TASK-001: a\n¦\n### TASK-002: b\n¦\n## Task 1: a\n¦\n### Task 2: b\n¦\n## Phase 1 ¦\n- [ ] ¦\n- [x] ¦\
    \n  - [ ] ¦\n- **Depends on:** ¦\n- **Acceptance criteria:**¦\n- **Verification:** ¦\n**Status:** ¦TASK-001¦..¦T1 ¦a¦é¦ ¦`¦(¦\n```\n¦✅";
pub(super) const GOAL: &str = "\n¦\r\n¦---\n¦status: active\n¦iteration: 2\n¦\n# Goal\n¦Goal: ¦\n## Acceptance criteria\n¦\n## Stage 1: ¦\
    \n- [ ] ¦\n- [x] ¦\n  - [ ] ¦\n- ¦\n  ¦> ¦a¦é¦ ¦: ¦`¦`a b`¦\n```\n¦the goal is ";
pub(super) const REPLY: &str = "\n¦\r\n¦```¦~~~¦json¦ ¦t4g¦\n```json t4g\n¦\n```\n¦{}¦NOTE:¦- ¦**¦\x1b¦[¦]¦\x07¦<!--";
pub(super) const LIMIT: &str = "usage limit reached¦You've hit your limit¦ resets ¦ try again in ¦|¦\"retry-after\": ¦at ¦ ¦, ¦\
    0¦2¦12¦30¦99¦9999999999¦:¦.¦am¦pm¦h¦ms¦ days¦Feb ¦Oct 25¦9999-12-31¦Monday ¦tomorrow ¦ (UTC)¦ (Asia/Tokyo)¦+¦-¦z¦429¦İ";

pub fn text(pieces: &'static str) -> impl Strategy<Value = String> {
    let known = select(pieces.split('¦').collect::<Vec<_>>()).prop_map(str::to_owned);
    let any_character = any::<char>().prop_map(String::from);
    let piece = prop_oneof![20 => known, 1 => any_character];
    vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

fn encoded() -> impl Strategy<Value = Vec<u8>> {
    let marks: &[&[u8]] = &[b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    let pieces: &[&[u8]] =
        &[b"a\0", b"\0a", b"\r\n", b"\xf4\x8f\xbe\x80", b"\xf4\x8f", b"\xc3\xa9", b"\x3d\xd8\x01\xde"];
    let piece = prop_oneof![select(pieces).prop_map(<[u8]>::to_vec), vec(any::<u8>(), 1..3)];
    (select(marks), vec(piece, 0..12)).prop_map(|(mark, pieces)| [mark, &pieces.concat()].concat())
}

#[test]
fn a_story_that_repeats_a_key_is_still_marked_done() {
    invariants::plan(r#"{"userStories": [{"title": "a", "passes": false, "passes": false}]}"#);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_document_is_written_back_byte_for_byte(bytes in encoded()) {
        invariants::document(&bytes);
    }

    #[test]
    fn a_backlog_edit_touches_only_its_own_entry(text in text(MARKDOWN)) {
        invariants::backlog(&text);
    }

    #[test]
    fn merging_backlog_versions_loses_no_entry(parts in vec(text(MARKDOWN), 4)) {
        let [start, middle, end, new_middle] = &parts[..] else { unreachable!("there are four parts") };
        invariants::backlog_versions(&format!("{start}{middle}{end}"));
        invariants::backlog_versions(&format!("{start}{middle}{end}\x0c{start}{new_middle}{end}"));
    }

    #[test]
    fn marking_a_plans_task_leaves_the_others(text in text(PLAN), stories in vec((0..3, any::<bool>()), 1..4)) {
        invariants::plan(&text);
        let mut user_stories = Vec::new();
        for (id, (priority, passes)) in stories.into_iter().enumerate() {
            user_stories.push(json!({"id": format!("US-{id}"), "title": text, "priority": priority, "passes": passes}));
        }
        invariants::plan(&json!({"userStories": user_stories}).to_string());
    }

    #[test]
    fn saving_a_goals_progress_changes_only_its_marks(text in text(GOAL)) {
        invariants::goal_file(&text);
    }

    #[test]
    fn the_last_tagged_block_counts_whatever_precedes_it(text in text(REPLY)) {
        invariants::reply(&text);
    }

    #[test]
    fn only_an_outage_has_a_reset_time(text in text(LIMIT)) {
        invariants::limit_message(&format!("usage limit reached, resets {text}"));
        invariants::limit_message(&text);
    }
}
