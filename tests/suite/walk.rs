//! `walk`: preflight, the decision table, and what a task leaves behind.

use crate::support::{Project, Value, json};

pub const PLAN: &str = "docs/05-IMPLEMENTATION-PLAN.md";
const LOG: &str = "docs/work-log.md";

/// An agent whose roles behave well, except where `script` exits first (see judges.sh).
pub fn roles(script: &str) -> String {
    format!("{}\n{script}\nbehave", include_str!("support/judges.sh"))
}

/// `TASK-00N: Thing N` with one criterion, and then `fields`.
pub fn task(number: usize, fields: &str) -> String {
    format!(
        "### TASK-{number:03}: Thing {number}\n\n- **Goal:** Thing {number} exists.\n- **Acceptance criteria:**\n  - [ ] It is there\n{fields}\n\n"
    )
}

pub fn plain_tasks(count: usize) -> String {
    (1..=count).map(|number| task(number, "")).collect()
}

pub fn with_plan(plan: &str, script: &str, config: Value) -> Project {
    let project = Project::empty();
    project.write(PLAN, plan);
    project.write("README.md", "# Things\n");
    project.write("docs/foundation/OPEN-DECISIONS.md", "- [x] Settled\n");
    project.agent("agent", &roles(script));
    project.configure(config);
    project.commit("Start");
    project
}

pub fn count(project: &Project, role: &str) -> usize {
    project.calls().iter().filter(|call| call.starts_with(role)).count()
}

#[test]
fn a_pass_cannot_overrule_a_bare_verification_command() {
    for (item, code, commits) in
        [("`test -e missing`", 3, 0), ("`test -e missing` exits 1", 0, 1), ("`NOTES.md`", 0, 1)]
    {
        let project = with_plan(&task(1, &format!("- **Verification:**\n  - {item}")), "", json!({}));
        project.run(&["walk"]).exits(code);
        assert_eq!(project.subjects().len(), commits, "{item}");
    }
}

#[test]
fn each_task_is_judged_committed_and_logged() {
    let first = task(1, "- **Verification:**\n  - `echo from-the-$((6 * 7))`\n  - Read `touch never`");
    let plan = format!("## Phase 1 — Base\n{first}## Phase 2 — Search\n{}", task(2, "- **Depends on:** TASK-001"));
    // Each judge waits for the other, so they must run at the same time.
    let script = r#"is verifier && touch $OUT/v-$file && await r-$file
        is reviewer && touch $OUT/r-$file && await v-$file && on 'Thing 1' && review 'approved with notes' note 'Name it better'
        is verifier && git diff --cached --name-only >$OUT/staged"#;
    let config = json!({"gates": {"test": "echo gate-$((2 + 3))"}, "walk": {"coAuthor": "Bot <bot@example.com>"}});
    let project = with_plan(&plan, script, config);
    let run = project.run(&["walk"]).exits(0);
    let lines: Vec<&str> = run.stdout.lines().collect();
    assert_eq!(
        lines[..5],
        [
            "Starting at TASK-001 — Thing 1.",
            "Entering Phase 1 — Base",
            "TASK-001 done — Thing 1. Progress: 1/2.",
            "Entering Phase 2 — Search",
            "TASK-002 done — Thing 2. Progress: 2/2."
        ]
    );
    assert_eq!((lines.len(), lines[7]), (10, "Next: none. The plan is complete"), "{lines:#?}");
    assert_eq!(lines[8..].iter().filter(|line| line.contains("Name it better")).count(), 1, "{lines:#?}");
    assert!(project.git(&["log", "-1", "--format=%B", "HEAD~"]).starts_with(
        "TASK-001: Thing 1\n\nThing 1 exists.\n\nVerifier: PASS (1/1)  Reviewer: approved with notes\nCo-Authored-By: Bot <bot@example.com>\n"
    ));
    assert_eq!(project.files_of("HEAD~"), ["Thing_1.txt", LOG]);
    let log = project.read(LOG).replace("\n  ", " ");
    let entries: Vec<(&str, &str)> = log.lines().map(|line| line.split_once("Z ").unwrap()).collect();
    assert_eq!(
        [entries[0].1, entries[1].1],
        ["TASK-001: approved with notes · Name it better · walk is self-stop only", "TASK-002: approved"]
    );
    assert_eq!((project.read(PLAN), project.status()), (plan, String::new()));
    assert_eq!(project.out("staged"), "Thing_2.txt\n");
    project.run(&["logs"]).says("self-stop only");

    project.git(&["reset", "-q", "--hard", "HEAD~2"]);
    project.write("other", "");
    project.commit("Other");
    project.run(&["walk", "--max-tasks", "1"]).exits(0).says("Next: TASK-002 — Thing 2. Stopped: reached the cap");
    assert!(
        project.out("prompt-executor").contains(first.trim()) && !project.out("prompt-executor").contains("TASK-002")
    );
    for role in ["verifier", "reviewer"] {
        let prompt = project.out(&format!("prompt-{role}"));
        assert!(
            ["from-the-42", "gate-5", "+Thing 1", "AGENTS.md"].iter().all(|part| prompt.contains(part)),
            "{prompt}"
        );
    }
    assert!(project.out("prompt-reviewer").contains("Wrote Thing_1.txt.") && !project.exists("never"));
}

#[test]
fn preflight_stops_before_anyone_is_dispatched() {
    for (plan, words) in [
        (task(1, "- **Human gate:** Legal signs *section 4*"), "Legal signs *section 4*"),
        ("### TASK-001: Thing\n- **Goal:** x\n".into(), "TASK-001 has no acceptance criteria"),
        (task(1, "- **Model pinning:**\n  - Model: `small`"), "AI task and has no eval criteria"),
        (task(1, "- **Depends on:** TASK-002, TASK-077") + &task(2, ""), "not done: TASK-002, TASK-077"),
    ] {
        let project = with_plan(&plan, "", json!({}));
        project.run(&["walk"]).exits(3).says(words);
        assert!(project.calls().is_empty());
    }
}

#[test]
fn an_incomplete_foundation_is_listed_and_can_be_waived() {
    let project = with_plan(&task(1, ""), "", json!({}));
    project.git(&["rm", "-q", "README.md"]);
    project.write("docs/foundation/OPEN-DECISIONS.md", "- [x] Settled\n- [ ] Which database?\n");
    project.commit("Reopen");
    let run = project.run(&["walk"]).exits(3).says("Foundation incomplete").says("--no-foundation");
    run.says("README.md is missing").says("OPEN-DECISIONS.md:2: Which database?").never_says("Settled");
    assert!(project.calls().is_empty());
    project.run(&["walk", "--no-foundation"]).exits(0);
}

#[test]
fn a_human_gate_waits_for_its_own_flag() {
    let project = with_plan(&(task(1, "") + &task(2, "- **Human gate:** Ask Ops")), "", json!({}));
    project.run(&["walk", "--max-tasks", "1"]).exits(0);
    project.run(&["walk", "--clear-gate", "TASK-001"]).exits(3).says("--clear-gate TASK-002");
    project.run(&["walk", "--clear-gate", "TASK-002"]).exits(0);
    assert_eq!(project.subjects(), ["TASK-001: Thing 1", "TASK-002: Thing 2"]);
}

#[test]
fn a_human_criterion_is_cleared_only_once_shown_and_only_for_that_tree() {
    let project = with_plan(&task(1, ""), "is verifier && verdict HUMAN 'Look at the colours'", json!({})).in_place();
    let clear = ["walk", "--clear-gate", "TASK-001"];
    project.run(&clear).exits(3).says("HUMAN: It is there — Look at the colours");
    project.run(&["walk"]).exits(3).says("Look at the colours");
    assert_eq!((count(&project, "verifier"), project.exists("Thing_1.txt")), (1, true));
    project.write("other", "");
    project.git(&["add", "other"]);
    project.git(&["commit", "-qm", "Other", "other"]);
    project.run(&clear).exits(3).says("Look at the colours");
    project.run(&clear).exits(0);
    assert_eq!((count(&project, "executor"), count(&project, "verifier")), (1, 2));
    assert_eq!(project.subjects(), ["Other", "TASK-001: Thing 1"]);
    assert_eq!(project.files_of("HEAD"), ["Thing_1.txt", LOG]);
}

#[test]
fn each_kind_of_failure_goes_to_a_fresh_implementer() {
    for (script, told) in [
        ("is verifier && once x && verdict FAIL 'It is empty'", "FAIL: It is there — It is empty"),
        ("is verifier && once x && verdict INCONCLUSIVE 'No server'", "No server"),
        ("is verifier && { once x || once y; } && echo PASS && exit", "gave no verdict"),
        ("is verifier && once x && echo stray >stray", "changed stray, which voids the verdict"),
        ("is reviewer && once x && review blocked major 'Close the file'", "major: Close the file"),
        ("is reviewer && once x && review 'unable to review' note 'No spec'", "No spec"),
        ("is executor && { once x && touch broken || rm broken; }", "the test gate fails"),
    ] {
        let project = with_plan(&task(1, ""), script, json!({"gates": {"test": "test ! -e broken"}}));
        project.run(&["walk"]).exits(0);
        assert!(project.out("prompt-executor").contains(told), "{}", project.out("prompt-executor"));
        assert_eq!(
            (count(&project, "executor"), project.files_of("HEAD")),
            (2, vec!["Thing_1.txt".into(), LOG.into()])
        );
    }
}

#[test]
fn four_failed_attempts_end_in_one_message_and_parked_work() {
    let project =
        with_plan(&plain_tasks(2), "is verifier && [ ! -e $OUT/mended ] && verdict FAIL 'Still empty'", json!({}));
    let run = project.run(&["walk"]).exits(3).says("TASK-001 failed after 4 attempts").says("Still empty");
    run.says("What was tried").says("You must decide").says("git cherry-pick -n refs/agentic-loop/parked/");
    assert_eq!((count(&project, "executor"), project.subjects().len(), project.status()), (4, 0, String::new()));
    assert_eq!(project.files_of(&project.parked()[0]), ["Thing_1.txt"]);
    project.touch_out("mended");
    project.commit("The user's own");
    project.run(&["walk"]).exits(0);
    assert_eq!(project.subjects(), ["The user's own", "TASK-001: Thing 1", "TASK-002: Thing 2"]);
}

#[test]
fn a_missed_eval_or_a_breached_budget_is_never_retried() {
    let plan = task(1, "- **Eval criteria:**\n  - Eval set: `evals/tags`\n  - Threshold: 0.9");
    let eval = |met: bool| {
        format!(
            r#"is verifier && verdict PASS seen '"eval":{{"set":"evals/tags","result":0.93,"met":{met},"budget":"p95 700 ms"}}'"#
        )
    };
    let breach = eval(true) + r#"; is reviewer && answer '{"verdict":"approved","budgetBreach":true}' && exit"#;
    for (script, words) in [(eval(false), "missed its eval threshold"), (breach, "breaches its cost or latency budget")]
    {
        let project = with_plan(&plan, &script, json!({}));
        project.run(&["walk"]).exits(3).says(words);
        assert_eq!((count(&project, "executor"), project.subjects().len()), (1, 0));
    }
    let project = with_plan(&plan, &eval(true), json!({}));
    project.run(&["walk"]).exits(0);
    assert!(project.git(&["log", "-1"]).contains("Eval: evals/tags — 0.93  Budget: p95 700 ms\n"));
    with_plan(&plan, "", json!({})).run(&["walk"]).exits(3).says("`eval` is missing");
}

#[test]
fn an_implementer_can_neither_commit_nor_edit_the_plan() {
    let script = format!(
        "is executor && sed -i.bak 's/Ask Ops/none/' {PLAN} && rm {PLAN}.bak && git commit -qam 'TASK-002: Mine'"
    );
    let plan = task(1, "") + &task(2, "- **Human gate:** Ask Ops");
    let project = with_plan(&plan, &script, json!({})).in_place();
    project.run(&["walk"]).exits(3).says("was put back").says("Ask Ops");
    assert_eq!((project.subjects(), project.read(PLAN)), (vec!["TASK-001: Thing 1".into()], plan));
}

#[test]
fn the_walk_resumes_after_the_latest_task_commit_unless_from_says_otherwise() {
    let project = with_plan(&plain_tasks(3), "", json!({}));
    project.commit("TASK-002: By hand");
    project.commit("Mention TASK-003: not done");
    assert_eq!(project.run(&["walk", "--dry-run", "--json"]).exits(0).json()["next"], "TASK-003");
    project.run(&["walk"]).exits(0).says("gap: TASK-001");
    project.run(&["walk", "--from", "TASK-001"]).exits(0).says("as --from says");
    project.run(&["walk", "--from", "TASK-002"]).exits(0).says("it is done already");
    assert_eq!(project.subjects()[2..], ["TASK-003: Thing 3", "TASK-001: Thing 1", "TASK-002: Thing 2"]);
    project.run(&["walk", "--from", "TASK-009"]).exits(2).says("the plan has no task TASK-009");
}

#[test]
fn an_instruction_stops_the_walk_before_the_next_task_once() {
    let script = format!("is executor && once x && (cd \"$REPO\"; {} tell 'Use tabs')", crate::support::BINARY);
    let project = with_plan(&plain_tasks(2), &script, json!({}));
    project.run(&["walk"]).exits(3).says("Use tabs");
    assert_eq!(project.subjects().len(), 1);
    project.run(&["walk"]).exits(0);
}

#[test]
fn the_evaluator_sees_each_attempt_and_can_end_the_walk() {
    let script = r#"is verifier && once x && verdict FAIL 'Too small'
        is evaluator && grep -q 'committed "TASK-002' <<<"$prompt" && answer '{"met":true,"reason":"Two are in"}' && exit"#;
    let project = with_plan(&plain_tasks(3), script, json!({}));
    project.run(&["walk", "--until", "two things exist"]).exits(0).says("condition is met: Two are in");
    assert_eq!((project.subjects().len(), count(&project, "evaluator")), (2, 3));
    assert!(
        ["two things exist", "Too small", "Spend"].iter().all(|part| project.out("prompt-evaluator").contains(part))
    );
}

#[test]
fn only_independent_tasks_with_disjoint_scopes_run_in_parallel() {
    let plan = [task(1, "- **Scope:** `a/`"), task(2, "- **Scope:** `b/`")].concat()
        + &task(3, "- **Scope:** `c/`\n- **Depends on:** TASK-001, TASK-002")
        + &task(4, "- **Scope:** `c/d/`")
        + &task(5, "");
    let script = r#"is executor && ls Thing* >$OUT/saw-$file; is executor && touch $OUT/$file && await Thing_1.txt && await Thing_2.txt
        is verifier && touch $OUT/v-$file
        is reviewer && { mkdir $OUT/reviewing || touch $OUT/clash; await v-Thing_1.txt; await v-Thing_2.txt; rmdir $OUT/reviewing; }"#;
    let project = with_plan(&plan, script, json!({"walk": {"serialReviews": true}}));
    project.run(&["walk", "--parallel-implementers"]).exits(0);
    let saw = [3, 4, 5].map(|number| project.out(&format!("saw-Thing_{number}.txt")).lines().count());
    assert_eq!((saw, project.has_out("clash")), ([2, 3, 4], false));
    assert_eq!((project.read(LOG).lines().count(), project.status()), (5, String::new()));
    assert!(project.out("prompt-executor").contains("Keep to your own files"));
}

#[test]
fn other_styles_are_ticked_in_the_tasks_commit_and_need_no_foundation() {
    for (path, before, after, subject) in [
        ("tasks.md", "- [x] T1 Old\r\n- [ ] T2 New\r\n", "- [x] T1 Old\r\n- [x] T2 New\r\n", "T2: New"),
        ("plan.md", "### Task 1: New\n- [ ] a\n", "### Task 1: New\n- [x] a\n", "Task 1: New"),
        (
            "prd.json",
            r#"{"userStories": [{"id": "US-1", "title": "New", "passes": false}]}"#,
            r#"{"userStories": [{"id": "US-1", "title": "New", "passes": true}]}"#,
            "US-1: New",
        ),
    ] {
        let project = Project::new("", &roles(""), json!({}));
        project.write(path, before);
        project.commit("Plan");
        project.run(&["walk", "--plan", path]).exits(0);
        assert_eq!((project.read(path), project.status()), (after.into(), String::new()));
        assert_eq!((project.subjects()[1].as_str(), project.files_of("HEAD").len()), (subject, 3));
    }
}

#[test]
fn a_tick_made_just_before_a_kill_does_not_count() {
    let project = Project::new("- [ ] One\n", &roles("is executor && once x && tick && hang"), json!({}));
    let walk = ["walk", "--plan", "BACKLOG.md"];
    let run = project.start(&walk);
    crate::support::until("the implementer hangs", || project.has_out("hanging"));
    run.kill();
    project.run(&walk).exits(0);
    assert_eq!((project.subjects(), count(&project, "verifier")), (vec!["item-1: One".into()], 1));
}

#[test]
fn the_users_uncommitted_files_stay_out_of_it() {
    let project = with_plan(&plain_tasks(2), "is verifier && [ -e mine ] && verdict FAIL", json!({}));
    project.write("mine", "draft");
    project.run(&["walk"]).exits(0);
    assert_eq!((project.subjects().len(), project.status()), (2, "?? mine".into()));
}

#[test]
fn bad_input_starts_nothing() {
    for (plan, words) in [
        ("# Only prose\n".into(), "05-IMPLEMENTATION-PLAN.md:1: no task was found"),
        (task(1, "") + &task(1, ""), ".md:8: duplicate id TASK-001"),
        (
            task(1, "- **Depends on:** TASK-002") + &task(2, "- **Depends on:** TASK-001"),
            ".md:1: the dependencies form a cycle",
        ),
        (plain_tasks(51), "51 open tasks"),
    ] {
        let project = with_plan(&plan, "", json!({}));
        project.run(&["walk"]).exits(2).says(words);
        assert!(project.calls().is_empty());
    }
    let project = with_plan(&plain_tasks(51), "", json!({}));
    project.run(&["walk", "--plan", "gone.md"]).exits(2).says("there is no plan at gone.md");
    project.run(&["walk", "--yes", "--max-tasks", "1"]).exits(0).says("51 open tasks");
}

#[test]
fn an_engine_that_cannot_start_is_unable_to_dispatch() {
    let project = with_plan(&task(1, ""), "", json!({"engines": {"command": {"argv": ["no-such-agent"]}}}));
    project.run(&["walk"]).exits(3).says("unable to dispatch");
    let project = with_plan(&task(1, ""), "is executor && rm $OUT/../bin/agent", json!({})).in_place();
    project.run(&["walk"]).exits(3).says("unable to dispatch");
    assert_eq!((project.subjects().len(), project.exists("Thing_1.txt")), (0, true));
}

#[test]
fn verification_commands_must_pass_on_the_merged_tree_too() {
    let fields = |scope| format!("- **Scope:** `{scope}`\n- **Verification:**\n  - `test $(ls Thing_* | wc -l) = 1`");
    let script = "is reviewer && touch $OUT/$file && await Thing_1.txt && await Thing_2.txt";
    let project = with_plan(&(task(1, &fields("a/")) + &task(2, &fields("b/"))), script, json!({}));
    project.run(&["walk", "--parallel-implementers"]).exits(3).says("the verification gate fails");
    assert_eq!(project.subjects().len(), 1);
}
