//! `goal`: its transitions, its hand-offs, and the file that it keeps.

use crate::support::{BINARY, CLOCK, Project, Value, json};
use crate::walk::{count, roles};

pub const GOAL: &str = ".agents/goal/GOAL.md";

pub fn with_roles(script: &str, config: Value) -> Project {
    Project::new("", &roles(script), config)
}

fn sequence(project: &Project) -> String {
    project.calls().iter().map(|call| call.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_nothing_shipped(project: &Project) {
    assert_eq!((project.subjects().len(), project.status(), project.exists(GOAL)), (0, String::new(), true));
}

#[test]
fn work_reaches_the_branch_only_after_every_role() {
    let script = r#"[ "$PWD" = "$REPO" ] || [ -e "$REPO/Export.txt" ] && touch $OUT/leaked
        is planner && plan "$(step 'Write it'),$(step 'Gild it' true)""#;
    let project = with_roles(script, json!({}));
    project.run(&["goal", "Export", "--criterion", "It is quoted", "--check", "test -e Export.txt"]).exits(0);
    assert_eq!(sequence(&project), "discoverer planner executor verifier reviewer");
    assert_eq!(
        (project.subjects(), project.files_of("HEAD")),
        (vec!["agentic-loop: goal: Export".into()], vec!["Export.txt".into()])
    );
    assert_eq!((project.exists(".agents"), project.has_out("leaked"), project.status()), (false, false, String::new()));
    for role in sequence(&project).split(' ') {
        let prompt = project.out(&format!("prompt-{role}"));
        assert!(prompt.contains("# Goal\nExport\n") && !prompt.contains("It works"), "{prompt}");
    }
    assert!(project.out("prompt-planner").contains("Found the module."));
    assert!(project.out("prompt-executor").contains("Write it") && !project.out("prompt-executor").contains("Gild it"));
    project.run(&["goal"]).exits(2).says("there is no goal to continue");
}

#[test]
fn the_planner_proposes_criteria_before_any_work() {
    let project = with_roles("", json!({}));
    project.run(&["goal", "Export"]).exits(0);
    assert!(project.out("prompt-executor").contains("- [ ] It works"));
}

#[test]
fn a_plan_with_a_missing_field_or_a_destructive_check_is_refused() {
    let destructive = r#"answer '{"criteria":["Clean: `rm -r build`"],"stop":"s","steps":['"$(step a)]}" && exit"#;
    for (reply, words) in [(r#"plan '{"action":"a"}'"#, "missing field"), (destructive, "recursive delete")] {
        let project = with_roles(&format!("is planner && {reply}"), json!({}));
        project.run(&["goal", "Export"]).exits(3).says(words);
        assert_eq!(sequence(&project), "discoverer planner planner");
    }
}

#[test]
fn a_command_outranks_the_verifier_either_way() {
    let project = with_roles("is repairer && touch fixed", json!({}));
    project.write(
        GOAL,
        "Export\n- [ ] It is fixed: `test -e fixed || ! echo not-$((1 + 1))`\n- [ ] It documents `export`\n",
    );
    project.run(&["goal"]).exits(0);
    assert_eq!(sequence(&project), "discoverer planner executor verifier repairer verifier reviewer");
    assert!(["not-2", "repair attempt 1 of 4"].iter().all(|part| project.out("prompt-repairer").contains(part)));

    let project = with_roles("is verifier && verdict FAIL", json!({}));
    project.run(&["goal", "Export", "--criterion", "There: `test -e Export.txt`"]).exits(0);
}

#[test]
fn a_major_finding_or_a_red_gate_is_repaired_and_verified_again() {
    let script = "is executor && touch broken; is repairer && rm -f broken
        is reviewer && once x && review approved major 'Leaks a handle'; is reviewer && review approved minor 'Long name'";
    let project = with_roles(script, json!({"gates": {"test": "test ! -e broken"}}));
    project.run(&["goal", "Export"]).exits(0);
    assert!(sequence(&project).ends_with("executor verifier repairer verifier reviewer repairer verifier reviewer"));
    let prompt = project.out("prompt-repairer");
    assert!(
        ["Leaks a handle", "the test gate fails", "attempt 2"].iter().all(|part| prompt.contains(part)),
        "{prompt}"
    );
}

#[test]
fn no_verdict_hands_off_and_bare_goal_takes_the_work_up() {
    for (script, words) in [
        ("is verifier && once x && verdict INCONCLUSIVE 'No server'", "No server"),
        ("is verifier && once x && verdict HUMAN 'Look at it'", "Look at it"),
        ("is verifier && once x && echo more >>Export.txt", "voids the verdict"),
        ("is reviewer && once x && review 'unable to review' note 'No spec'", "No spec"),
    ] {
        let project = with_roles(script, json!({}));
        project.run(&["goal", "Export"]).exits(3).says(words).says("You must decide");
        assert_nothing_shipped(&project);
        project.write("other", "");
        project.commit("Other");
        project.run(&["goal"]).exits(0);
        assert_eq!(
            (count(&project, "executor"), count(&project, "repairer"), project.read("Export.txt")),
            (1, 0, "Export\n".into())
        );
        assert_eq!(project.files_of("HEAD"), ["Export.txt"]);
    }
}

#[test]
fn stagnation_needs_the_same_failure_twice_running() {
    let project = with_roles("is verifier && verdict FAIL \"Empty after 0.$RANDOM s\"", json!({}));
    project.run(&["goal", "Export"]).exits(3).says("stagnation").says("What failed").says("What was tried");
    assert_eq!(count(&project, "repairer"), 2);
    assert_nothing_shipped(&project);

    let project = with_roles("is verifier && verdict FAIL \"Error $(wc -l <$OUT/calls)\"", json!({}));
    project.run(&["goal", "Export"]).exits(3).says("not met after 4 repairs");
    assert_eq!((count(&project, "repairer"), count(&project, "verifier")), (4, 5));
}

#[test]
fn a_cap_exits_with_4_and_keeps_progress_in_the_file() {
    let script = "is repairer && [ -e $OUT/mend ] && touch fixed; echo $AGENTIC_IDEMPOTENCY_KEY | grep . >>$OUT/keys";
    let project = with_roles(script, json!({}));
    let start = ["goal", "Export", "--criterion", "It works", "--check", "test -e fixed", "--max-iterations", "2"];
    project.run(&start).exits(4).says("cap of 2 iterations");
    assert_nothing_shipped(&project);
    assert_eq!(
        project.read(GOAL),
        "---\nstatus: active\niteration: 2\npassing: [0]\n---\n# Goal\nExport\n\n## Acceptance criteria\n- [x] It works\n- [ ] `test -e fixed`\n"
    );
    project.touch_out("mend");
    project.run(&["goal"]).exits(0);
    let keys = project.out("keys");
    assert_eq!(keys.lines().collect::<Vec<_>>(), [keys.lines().next().unwrap(); 3]);
}

#[test]
fn no_role_can_remove_a_criterion() {
    let script = format!("is executor && perl -ni -e 'print unless /fixed/' \"$REPO/{GOAL}\"");
    let project = with_roles(&script, json!({}));
    project.run(&["goal", "Export", "--check", "test -e fixed"]).exits(3).says("is put back");
    assert!(project.read(GOAL).contains("test -e fixed"));
    assert_nothing_shipped(&project);
}

#[test]
fn a_step_that_needs_authority_waits_for_it() {
    let project = with_roles("is planner && plan \"$(step 'Deploy the service')\"", json!({}));
    project.run(&["goal", "Export"]).exits(3).says("--allow deployment");
    assert_eq!(count(&project, "executor"), 0);
    project.run(&["goal", "--allow", "deployment"]).exits(0);
    assert_eq!(sequence(&project), "discoverer planner executor verifier reviewer");
}

const STAGES: &str = r#""stages":[{"title":"Read","criteria":["Reads"]},{"title":"Write","criteria":["Writes"]}]"#;

#[test]
fn a_coarse_goal_goes_in_stages_with_a_commit_each() {
    let script = format!("is planner && once x && plan '' '{STAGES}'; is executor && echo more >>grows");
    let project = with_roles(&script, json!({"goal": {"delegate": "no-such-workflow"}}));
    project.run(&["goal", "Export", "--criterion", "All of it"]).exits(0).says("is not available");
    assert_eq!(project.subjects(), ["agentic-loop: goal, stage 1: Read", "agentic-loop: goal, stage 2: Write"]);
    let judged = project.out("prompt-verifier");
    assert!(judged.contains("## Stage 2: Write") && judged.contains("1. All of it\n2. Writes\n\n"), "{judged}");
}

#[test]
fn a_later_stage_cannot_break_an_earlier_ones_check() {
    let script = "is executor && { once x && touch first || mv first second; }; is repairer && touch first";
    let project = with_roles(script, json!({}));
    project
        .write(GOAL, "# Goal\nExport\n## Stage 1: A\n- [ ] `test -e first`\n## Stage 2: B\n- [ ] `test -e second`\n");
    project.run(&["goal"]).exits(0);
    assert_eq!((project.subjects().len(), count(&project, "repairer"), project.exists("first")), (2, 1, true));
}

#[test]
fn needs_upgrade_makes_a_running_goal_plan_stages_or_delegate() {
    let script = format!(
        r#"is executor && echo more >>grows && once x && perl -pi -e 's/status: active/status: needs-upgrade/' "$REPO/{GOAL}"
        is planner && grep -q 'status: needs-upgrade' <<<"$prompt" && plan '' '{STAGES}'"#
    );
    let project = with_roles(&script, json!({}));
    project.run(&["goal", "Export"]).exits(0);
    assert_eq!((project.subjects().len(), project.read("grows").lines().count()), (2, 3));

    let project = with_roles(&script, json!({"goal": {"delegate": "cat >$OUT/delegated"}}));
    project.run(&["goal", "Export"]).exits(0).says("took the goal over");
    assert!(
        project.out("delegated").contains("# Goal\nExport") && project.subjects().is_empty() && !project.exists(GOAL)
    );
}

#[test]
fn a_new_goal_replaces_the_active_one_only_with_a_yes() {
    let project = with_roles("is verifier && on Old && verdict INCONCLUSIVE 'No server'", json!({}));
    project.run(&["goal", "Old"]).exits(3);
    project.run(&["goal", "New", "--check", "false"]).exits(3).says("continuing the existing goal");
    assert!(!project.read(GOAL).contains("New") && !project.read(GOAL).contains("false"));
    project.run(&["goal", "New", "--yes"]).exits(0).says("parked");
    assert_eq!(project.files_of("HEAD"), ["New.txt"]);
    assert!(project.out("prompt-discoverer").contains("No server"));
}

#[test]
fn at_a_terminal_the_user_decides_about_replacing() {
    let project = with_roles("is verifier && on Old && verdict INCONCLUSIVE", json!({}));
    project.write(GOAL, "Old\n- [ ] It works\n");
    project.start_at_terminal("n", &["goal", "New"]).finish().exits(3).says("Replace it with");
    project.start_at_terminal("y", &["goal", "New"]).finish().exits(0);
    assert_eq!(project.files_of("HEAD"), ["New.txt"]);
}

#[test]
fn only_an_instruction_that_opens_with_a_goal_is_a_trigger() {
    let script = format!(
        r#"is planner && once x && cd "$REPO" && {BINARY} tell 'new goal: Import' && {BINARY} tell 'Sam said the goal is speed'"#
    );
    for (flag, shipped) in [("--verbose", "Export.txt"), ("--yes", "Import.txt")] {
        let project = with_roles(&script, json!({}));
        project.run(&["goal", "Export", flag]).exits(0);
        assert_eq!(project.files_of("HEAD"), [shipped]);
        assert!(
            project.out("prompt-executor").contains("Sam said") && !project.out("prompt-executor").contains("new goal")
        );
    }
}

#[test]
fn transient_errors_back_off_and_the_count_starts_again_each_iteration() {
    let script = "fail() { echo 'API Error: 529 overloaded' >&2; exit 1; }
        is executor && once a && fail; is verifier && once b && fail; is verifier && verdict FAIL; is repairer && fail";
    let config = json!({"intervals": {"outagePatienceSeconds": 0}});
    let project = with_roles(script, config).with_env(CLOCK, "2027-01-01T00:00:00Z");
    let run = project.run(&["goal", "Export", "--json"]).exits(1);
    let seconds = |event: &Value| {
        let [from, to] = ["time", "until"].map(|key| event[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        (to.duration_since(from).as_secs_f64() / 10.0).round() as u32 * 10
    };
    let waits: Vec<u32> = run.events("waiting").iter().map(seconds).collect();
    assert_eq!(waits, [10, 20, 10, 20, 40, 80, 160, 320, 400, 400, 400, 400]);
}

#[test]
fn the_users_uncommitted_file_is_never_overwritten() {
    let project = with_roles("", json!({}));
    project.write("Export.txt", "mine");
    project.run(&["goal", "Export"]).exits(3).says("you have uncommitted changes");
    assert_eq!(project.read("Export.txt"), "mine");
    project.git(&["stash", "-q", "--include-untracked"]);
    project.run(&["goal"]).exits(0);
    assert_eq!(count(&project, "verifier"), 1);
}

#[test]
fn a_broken_goal_file_is_named_with_its_line() {
    let project = with_roles("", json!({}));
    project.write(GOAL, "---\nstatus: paused\n---\nExport\n");
    project.run(&["goal"]).exits(2).says("GOAL.md:2: `status` must be");
    let preview = project.run(&["goal", "Import", "--yes", "--dry-run", "--json"]).exits(0).json();
    assert_eq!(
        [&preview["goal"], &preview["maxIterations"], &preview["budget"]["maxCostUsd"]],
        [&json!("Import"), &json!(12), &json!(25.0)]
    );
    assert!(project.calls().is_empty() && project.read(GOAL).contains("paused"));
}

#[test]
fn an_instruction_that_comes_during_the_last_call_is_heard_before_the_commit() {
    let script = format!(r#"is executor && once first && '{BINARY}' --repo-root "$REPO" tell 'Use tabs'"#);
    let project = with_roles(&script, json!({}));
    project.run(&["goal", "Export"]).exits(0);
    assert!(count(&project, "executor") == 2 && project.out("prompt-executor").contains("- Use tabs"));
    assert_eq!(project.subjects().len(), 1);
}

#[test]
fn zero_lifts_the_default_caps() {
    let project = with_roles("", json!({}));
    project.run(&["goal", "Export", "--dry-run"]).exits(0).says("$25");
    project.run(&["goal", "Export", "--dry-run", "--max-cost", "0"]).exits(0).says("no cost cap");
    project.run(&["goal", "Export", "--dry-run", "--max-iterations", "0"]).exits(0).says("unlimited iterations");
}

#[test]
fn the_judges_see_the_work_on_top_of_what_the_user_committed_meanwhile() {
    let script = r#"is executor && (cd "$REPO"; touch mine; git add mine; git commit -qm Mine)
        is verifier && ls >>$OUT/judged"#;
    let project = with_roles(script, json!({}));
    project.run(&["goal", "Export"]).exits(0);
    assert_eq!((count(&project, "verifier"), project.out("judged").contains("mine")), (1, true));
    assert!(project.out("prompt-reviewer").contains("\n+Export"));
}

#[test]
fn a_check_must_still_pass_after_a_commit_that_the_user_makes_during_the_review() {
    let script = r#"is reviewer && once commit && (cd "$REPO"; touch mine; git add mine; git commit -qm Mine)
        is repairer && touch adapted"#;
    let project = with_roles(script, json!({}));
    project
        .run(&["goal", "Export", "--check", "test -e Export.txt && { test ! -e mine || test -e adapted; }"])
        .exits(0);
    assert_eq!(project.files_of("HEAD"), ["Export.txt", "adapted"]);
}

#[test]
fn the_unfinished_work_of_a_goal_that_is_replaced_is_parked() {
    let project = with_roles("is executor && once first && touch half && hang", json!({}));
    crate::resume::kill_and_settle(&project, &["goal", "Export"]);
    project.run(&["goal", "Import", "--yes"]).exits(0).says("git cherry-pick");
    let parked = project.parked();
    assert_eq!((project.files_of(&parked[0]), parked.len(), project.exists("half")), (vec!["half".into()], 1, false));
}
