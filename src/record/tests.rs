use super::branch_record::MOST_CLOSED;
use super::*;
use crate::formats::backlog::Backlog;
use crate::formats::{backlog_edit, reopening};
use crate::model::task::Task;

fn asked(text: &str) -> Asked {
    Asked { text: text.into(), committed: String::new(), lister: "here".into() }
}

fn shown(record: &BranchRecord, text: &str) -> String {
    record.view(asked(text)).text
}

fn edit(record: &mut BranchRecord, text: &str, change: impl Fn(&str) -> String) {
    let (before, view) = (record.clone(), record.view(asked(text)));
    record.absorb(&view, &change(&view.text));
    record.stamp(&before);
}

fn first_task(text: &str) -> Task {
    let backlog = Backlog::parse(text);
    backlog.task(&backlog.entries[0])
}

fn finish_first(record: &mut BranchRecord, text: &str) {
    let view = record.view(asked(text));
    let task = first_task(&view.text);
    record.finish(&view, Note::on(&task), &task.text, NoteState::Done);
}

fn block_first(text: &str) -> String {
    backlog_edit::block(text, &first_task(text), "QUESTION: Which?")
}

fn answer_first(text: &str) -> String {
    reopening::answer(text, &first_task(text), "This", None).unwrap()
}

#[test]
fn planned_tasks_keep_their_place_whatever_the_users_file_looks_like() {
    for (text, wanted) in [
        ("# Tasks\n\n- [ ] Mine\n\n## Notes\n", "# Tasks\n\n- [ ] Urgent\n- [ ] Mine\n\n- [ ] Later\n## Notes\n"),
        ("  - [ ] Mine", "  - [ ] Urgent\n  - [ ] Mine\n  - [ ] Later\n"),
        ("- [ ] Mine\r\n", "- [ ] Urgent\r\n- [ ] Mine\r\n- [ ] Later\r\n"),
        ("# Tasks", "# Tasks\n- [ ] Urgent\n- [ ] Later\n"),
    ] {
        let mut record = BranchRecord::default();
        edit(&mut record, "- [ ] Mine\n", |text| format!("- [ ] Urgent\n{text}- [ ] Later\n"));
        assert_eq!(shown(&record, text), wanted);
    }
}

#[test]
fn an_answer_outlasts_an_edit_to_its_entry_and_an_edit_reopens_a_blocked_one() {
    let mut record = BranchRecord::default();
    edit(&mut record, "- [ ] Export\n", block_first);
    assert_eq!(shown(&record, "-  [ ] Export\n"), "- [b] Export\n  Blocked: QUESTION: Which?\n");
    assert_eq!(shown(&record, "- [ ] Export\n  As CSV\n"), "- [ ] Export\n  As CSV\n  Asked: Which?\n");
    edit(&mut record, "- [ ] Export\n", answer_first);
    assert_eq!(shown(&record, "- [ ] Export\n  As CSV\n"), "- [ ] Export\n  As CSV\n  Asked: Which?\n  Answer: This\n");
}

#[test]
fn only_the_clone_that_listed_a_task_can_tell_that_it_is_gone() {
    let mut record = BranchRecord::default();
    edit(&mut record, "- [ ] Export\n", block_first);
    assert_eq!(shown(&record, ""), "");
    assert!(record.view(Asked { lister: "elsewhere".into(), ..asked("") }).text.starts_with("- [b] Export"));
}

#[test]
fn each_of_several_tasks_with_one_title_is_done_once() {
    let mut record = BranchRecord::default();
    let text = "- [ ] Fix\n- [ ] Fix\n- [ ] Fix\n  Another\n";
    finish_first(&mut record, text);
    assert_eq!(shown(&record, text), "- [ ] Fix\n- [ ] Fix\n  Another\n");
    // The commit has removed the first entry from the committed backlog.
    assert_eq!(shown(&record, &text[10..]), &text[10..]);
    finish_first(&mut record, text);
    finish_first(&mut record, text);
    assert_eq!(shown(&record, text), "");
}

#[test]
fn a_title_is_free_again_once_it_has_left_but_an_imported_task_is_not() {
    let mut record = BranchRecord::default();
    let text = "- [ ] Tidy\n- [ ] Export\n  Id: GH-1\n  Source: GitHub issue 1\n";
    finish_first(&mut record, text);
    finish_first(&mut record, text);
    record.note_departures("here", &[], &[text.into()]);
    assert_eq!(shown(&record, text), "");
    assert_eq!(shown(&record, "- [ ] Tidy\n  Redo: better\n"), "- [ ] Tidy\n  Redo: better\n");
    record.note_departures("here", &[], &[]);
    assert_eq!(shown(&record, &text.replace("Export", "Reworded")), "- [ ] Tidy\n");
}

#[test]
fn a_task_that_a_revert_lists_again_is_dropped_and_one_that_is_written_anew_is_open() {
    for (is_revert, wanted) in [(true, ""), (false, "- [ ] Tidy\n")] {
        let mut record = BranchRecord::default();
        finish_first(&mut record, "- [ ] Tidy\n");
        record.follow_backlog("- [ ] Tidy\n", "", false);
        record.follow_backlog("", "- [ ] Tidy\n", is_revert);
        assert_eq!(shown(&record, "- [ ] Tidy\n"), wanted);
    }
}

#[test]
fn two_clones_agree_and_what_came_from_the_other_is_foreign() {
    let mut here = BranchRecord::default();
    edit(&mut here, "", |_| "- [ ] One\n- [ ] Two\n- [ ] Three\n".into());
    edit(&mut here, "", block_first);
    here.is_sandboxed = true;
    let mut there = BranchRecord { is_sandboxed: false, ..here.clone() };
    edit(&mut there, "", answer_first);
    edit(&mut here, "", |text| text.replace("- [ ] Two\n", ""));

    let (ours, theirs) = (here.clone(), there.clone());
    here.take_in(&theirs.distrusted(""));
    there.take_in(&ours.distrusted(""));

    assert_eq!(shown(&here, ""), "- [ ] One\n  Asked: Which?\n  Answer: This\n- [ ] Three\n");
    assert_eq!(shown(&there, ""), shown(&here, ""));
    let foreign: Vec<bool> = here.pending(&here.view(asked(""))).iter().map(|it| it.is_foreign).collect();
    assert_eq!((foreign, here.is_sandboxed, there.is_sandboxed), (vec![true, false], true, true));
}

#[test]
fn a_fetched_note_can_neither_smuggle_in_a_task_nor_pass_an_option_to_git() {
    let notes = vec![
        Note { entry: "- [ ] One\n- [ ] Two".into(), ..Note::default() },
        Note { commit: serde_json::from_str("\"--output=x\"").ok(), entry: "```".into(), ..Note::default() },
        Note { commit: serde_json::from_str("\"--output=x\"").ok(), ..Note::default() },
    ];
    assert_eq!(BranchRecord { notes, ..BranchRecord::default() }.distrusted("").notes, []);
}

#[test]
fn a_record_stays_small_over_many_nights() {
    let closed = |number| Note { number, has_left: true, entry: "- [ ] Tidy".into(), ..Note::default() };
    let mut record = BranchRecord { notes: (0..2000).map(closed).collect(), ..BranchRecord::default() };
    record.stamp(&BranchRecord::default());
    assert_eq!((record.notes.len(), record.notes[0].number, &*record.notes[0].entry), (MOST_CLOSED, 1500, ""));
}

#[test]
fn dated_names_are_of_one_family() {
    assert_eq!(["a/2030-01-02", "a/2031-12-31-2", "a/{date}"].map(family), ["a/{date}"; 3]);
    assert_eq!(family("night-2"), "night-2");
}
