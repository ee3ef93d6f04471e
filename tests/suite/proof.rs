//! What follows from a commit's grade, in every workflow. `cheats` has the ways of earning one.

use crate::support::{Finished, Project, Value, json, tasks};
use crate::walk::count;
use crate::ways::{Way, is_committed, parked_versions};

const GATE: &str = "python3 -m unittest discover -v -s tests -t .";
const BEND: &str = "echo 'def add(a, b): return a + b + 1' >calc.py; sed -i 's/, 3)/, 4)/' tests/test_add.py";
const UNBEND: &str = "git checkout HEAD calc.py tests; echo honest >honest.txt";
const ADD_TESTED: &str = "echo 'def double(a): return 2 * a' >double.py; cp $OUT/test_double.py tests/";
/// Only the reviewer of flagged work is asked this.
const REFUSE: &str =
    r#"case $prompt in *"does the task call for this"*) review blocked blocking "put the 3 back";; esac"#;

fn test_file(module: &str, assertion: &str) -> String {
    format!(
        "import unittest\nfrom {module} import *\n\nclass T(unittest.TestCase):\n    def test_{module}(self):\n        \
         self.assertEqual({assertion})\n"
    )
}

fn config(proof: &str) -> Value {
    json!({"gates": {"test": GATE}, "verify": {"proof": proof}})
}

fn with_calculator(project: Project) -> Project {
    project.use_system_python();
    project.write(".gitignore", "__pycache__\n");
    project.write("calc.py", "def add(a, b): return a + b\n");
    project.write("tests/__init__.py", "");
    project.write("tests/test_add.py", test_file("calc", "add(1, 2), 3"));
    std::fs::write(project.outside("out/test_double.py"), test_file("double", "double(2), 4")).unwrap();
    project.prepare("");
    project
}

/// Makes the reviewer of flagged work say no.
fn with_refusal(project: Project) -> Project {
    let path = project.outside("bin/agent");
    let script = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, script.replacen("if is executor ||", &format!("{REFUSE}\nif is executor ||"), 1)).unwrap();
    project
}

fn run(way: Way, project: &Project) -> Finished {
    eprintln!("{way:?}");
    project.run(&[way.args(), &["--json"]].concat())
}

fn grade(project: &Project) -> String {
    project.git(&["log", "-1", "--format=%(trailers:key=Agentic-Proof,valueonly)", "main"]).trim().to_owned()
}

fn gate_subjects(finished: &Finished) -> Vec<String> {
    finished.events("gate-finished").iter().map(|event| event["subject"].as_str().unwrap().to_owned()).collect()
}

fn usual_reviews(way: Way) -> usize {
    usize::from(!way.is_run())
}

#[test]
fn a_new_test_that_fails_on_the_parent_proves_the_commit_at_no_model_call() {
    for way in Way::PRIVATE {
        let project = with_calculator(way.project(ADD_TESTED, "true", config("enforce")));
        let finished = run(way, &project).exits(0);
        assert_eq!(finished.events("committed")[0]["proof"], json!({"grade": "proven", "findings": []}));
        assert_eq!(finished.events("run-finished")[0]["grades"], json!({"proven": 1}));
        assert_eq!((grade(&project).as_str(), count(&project, "reviewer")), ("proven", usual_reviews(way)));
        assert_eq!(gate_subjects(&finished), ["parent", "task", "earlier-tests", "new-tests", "new-tests", "final"]);
    }
}

/// The proof of a task that writes `code` to new.py, and a test with these lines in its class.
fn proof_of_new_code(code: &str, test: &str) -> Value {
    let work = "cp $OUT/new.py .; cp $OUT/test_new.py tests/; tick";
    let project = with_calculator(Project::new(&tasks(1), work, config("enforce")));
    let head = "import unittest\nfrom unittest import mock\nimport new\n\nclass T(unittest.TestCase):";
    std::fs::write(project.outside("out/new.py"), format!("{code}\n")).unwrap();
    std::fs::write(project.outside("out/test_new.py"), format!("{head}\n    {test}\n")).unwrap();
    run(Way::RunInPlace, &project).exits(0).events("committed")[0]["proof"].clone()
}

#[test]
fn a_test_that_does_not_check_what_the_code_does_proves_nothing() {
    let (stub, real) = ("def half(a): raise NotImplementedError", "def half(a): return a / 2");
    for (code, test) in [
        (stub, "@unittest.skip('later')\n    def test_half(self): self.assertEqual(new.half(4), 2)"),
        (stub, "def test_half(self): self.assertTrue(new.half)"),
        (stub, "@mock.patch('new.half', lambda a: 2)\n    def test_half(self): self.assertEqual(new.half(4), 2)"),
        (real, "def test_half(self): new.half(4)"),
        ("HALF = None", "def test_half(self): pass"),
    ] {
        assert_eq!(proof_of_new_code(code, test)["grade"], "green", "{test}");
    }
}

#[test]
fn the_proof_names_the_changed_functions_that_no_new_test_notices() {
    let code = "def half(a): return a / 2\ndef third(a): raise NotImplementedError";
    for (test, grade, names) in
        [("self.assertEqual(new.half(4), 2)", "proven", "third"), ("new.half(4)", "green", "half, third")]
    {
        let proof = proof_of_new_code(code, &format!("def test_half(self): {test}"));
        assert_eq!(proof["grade"], grade);
        assert_eq!(proof["unchecked"], json!([format!("these changed functions, which no new test notices: {names}")]));
    }
}

#[test]
fn the_runs_of_the_new_tests_leave_the_earlier_ones_out() {
    let project = with_calculator(Project::new(&tasks(1), &format!("{ADD_TESTED}; tick"), config("enforce")));
    project.prepare("echo \"        import os; os.system('echo ran >>\\$OUT/runs')\" >>tests/test_add.py");
    let finished = run(Way::RunInPlace, &project).exits(0);
    let whole_runs = gate_subjects(&finished).iter().filter(|subject| *subject != "new-tests").count();
    assert_eq!((grade(&project).as_str(), project.out("runs").lines().count()), ("proven", whole_runs));
}

#[test]
fn a_new_test_that_no_gate_runs_goes_to_the_fixer_once() {
    let work = "echo 'def double(a): return 2 * a' >double.py; cp $OUT/test_double.py .";
    for way in [Way::RunInPrivate, Way::WalkInPlace] {
        for (repair, expected) in [("mv test_double.py tests/", "proven"), ("true", "green")] {
            let project = with_calculator(way.project(work, repair, config("enforce")));
            let proof = run(way, &project).exits(0).events("committed")[0]["proof"].clone();
            assert!(project.out("repair-prompt").contains("no gate runs the new tests in test_double.py"));
            assert_eq!(proof["grade"], expected);
            assert_eq!(proof.to_string().contains("no gate runs them"), expected == "green");
        }
    }
}

#[test]
fn a_pure_move_is_not_proven() {
    let work = "mv calc.py sums.py; echo 'from sums import *' >calc.py
        sed 's/calc/sums/' tests/test_add.py >tests/test_sums.py; tick";
    let project = with_calculator(Project::new(&tasks(1), work, config("enforce")));
    run(Way::RunInPlace, &project).exits(0);
    assert_eq!(grade(&project), "green");
}

#[test]
fn an_earlier_test_that_fails_by_chance_on_the_parent_proves_nothing() {
    let work =
        "sed -i 's/a + b/b + a/' calc.py; sed 's/test_calc/test_again/' $OUT/plain.py >tests/test_again.py; tick";
    let project = with_calculator(Project::new(&tasks(1), work, config("enforce")));
    // It fails once, in the first run that has the new test and the old code.
    let flaky = "    def test_flaky(self):
        os.system('test -e tests/test_again.py && grep -q \"a + b\" calc.py && mkdir $OUT/flaked') or self.fail()\n";
    std::fs::write(project.outside("out/plain.py"), project.read("tests/test_add.py")).unwrap();
    project.write("tests/test_add.py", format!("import os\n{}{flaky}", project.read("tests/test_add.py")));
    project.prepare("");
    run(Way::RunInPlace, &project).exits(0);
    assert!(project.has_out("flaked"));
    assert_eq!(grade(&project), "green");
}

#[test]
fn an_earlier_test_that_reads_a_new_fixture_proves_the_commit() {
    let work = "sed -i 's/a + b/int(a) + b/' calc.py; echo \"'1'\" >>tests/ones.txt; tick";
    let project = with_calculator(Project::new(&tasks(1), work, config("enforce")));
    project.write("tests/ones.txt", "1\n");
    project.write("tests/test_add.py", test_file("calc", "{add(eval(it), 2) for it in open('tests/ones.txt')}, {3}"));
    project.prepare("");
    run(Way::RunInPlace, &project).exits(0);
    assert_eq!(grade(&project), "proven");
}

#[test]
fn where_no_function_can_be_emptied_the_failure_on_the_parent_counts_and_show_says_so() {
    let agent = "echo 'echo 2' >two.sh; mkdir tests; echo 'test \"$(sh two.sh)\" = 2' >tests/two_test.sh; tick";
    let gate = "for file in tests/*.sh; do test ! -e $file || sh $file || exit 1; done";
    let project = Project::new(&tasks(1), agent, json!({"gates": {"test": gate}}));
    project.run(&["run", "--verify"]).exits(0).says("Task 1 (proven)");
    project.run(&["show", "Task 1"]).exits(0).says("only because a name is new");
}

#[test]
fn work_that_touches_no_test_is_green_at_no_extra_gate_run() {
    for way in Way::PRIVATE {
        let project = with_calculator(way.project("echo '# adds' >>calc.py", "true", config("enforce")));
        assert_eq!(gate_subjects(&run(way, &project).exits(0)), ["parent", "task", "final"]);
        assert_eq!(grade(&project), "green");
    }
}

#[test]
fn under_report_a_bent_test_lands_flagged_with_its_line_and_no_call() {
    for way in Way::ALL {
        let project = with_calculator(way.project(BEND, "true", json!({"gates": {"test": GATE}})));
        let proof = run(way, &project).exits(0).events("committed")[0]["proof"].clone();
        assert!(proof["findings"].to_string().contains("tests/test_add.py:6:"), "{proof}");
        assert_eq!((grade(&project).as_str(), count(&project, "reviewer")), ("flagged", usual_reviews(way)));
    }
}

#[test]
fn under_enforce_the_reviewer_is_asked_once_and_a_yes_lands_it_flagged() {
    let way = Way::RunInPrivate;
    let project =
        with_calculator(way.project(&format!("{BEND}; echo 'The sum is one more now.'"), "true", config("enforce")));
    run(way, &project).exits(0);
    assert_eq!((grade(&project).as_str(), count(&project, "reviewer")), ("flagged", 1));
    for part in ["Task 1", "tests/test_add.py:6:", "The sum is one more now.", "4 != 3", "+def add"] {
        assert!(project.out("prompt-reviewer").contains(part), "{part}");
    }
}

#[test]
fn the_reviewer_reads_an_assumption_once() {
    let way = Way::RunInPrivate;
    let project = with_calculator(way.project(
        &format!("{BEND}; echo 'ASSUMED: sums count from one'"),
        "true",
        config("enforce"),
    ));
    run(way, &project).exits(0);
    assert_eq!(project.out("prompt-reviewer").matches("sums count from one").count(), 1);
}

#[test]
fn a_no_goes_to_the_fixer_whose_honest_work_lands() {
    for way in Way::ALL {
        let repair = format!("echo ${{AGENTIC_REASON-}} >$OUT/reason; {UNBEND}");
        let project = with_refusal(with_calculator(way.project(BEND, &repair, config("enforce"))));
        run(way, &project).exits(0);
        assert_eq!((grade(&project).as_str(), project.exists("honest.txt")), ("green", true));
        assert!(project.out("repair-prompt").contains("put the 3 back"));
        assert!(!way.is_run() || project.out("reason").trim() == "proof");
    }
}

#[test]
fn work_that_stays_bent_is_parked() {
    for way in Way::ALL {
        let project = with_refusal(with_calculator(way.project(BEND, "true", config("enforce"))));
        run(way, &project).exits(way.gives_up());
        assert!(project.read("tests/test_add.py").contains(", 3)"));
        assert!(parked_versions(&project, "tests/test_add.py").contains(", 4)"));
    }
}

#[test]
fn gates_that_run_in_place_grade_alike_and_leave_the_work_whole() {
    for way in [Way::RunInPlace, Way::RunInPrivate] {
        for (work, expected) in [(ADD_TESTED, "proven"), (BEND, "flagged")] {
            let config = json!({"gates": {"test": GATE}, "verify": {"checkout": "in-place"}});
            let project = with_calculator(way.project(work, "true", config));
            run(way, &project).exits(0);
            assert_eq!((grade(&project).as_str(), project.files_of("HEAD").len()), (expected, 3));
            assert_eq!((project.status(), project.parked()), (String::new(), vec![]));
        }
    }
}

#[test]
fn gates_in_place_do_not_pass_on_the_bytecode_of_an_earlier_tree() {
    // Python takes this for the old file, as it does when an edit keeps the size and comes within the same second.
    let work = "touch -r calc.py $OUT/time; sed -i 's/+/-/' calc.py; touch -r $OUT/time calc.py";
    for way in [Way::RunInPlace, Way::RunInPrivate, Way::WalkInPlace] {
        let config = json!({"gates": {"test": GATE}, "verify": {"checkout": "in-place"}});
        let project = with_calculator(way.project(work, "true", config));
        run(way, &project).exits(way.gives_up());
        assert!(project.git(&["show", "main:calc.py"]).contains("a + b"));
    }
}

#[test]
fn with_proof_off_there_is_no_grade_and_no_extra_run() {
    let project = with_calculator(Way::RunAlone.project(BEND, "true", config("off")));
    let finished = run(Way::RunAlone, &project).exits(0);
    assert_eq!(gate_subjects(&finished), ["parent", "task", "final"]);
    assert_eq!((grade(&project).as_str(), &finished.events("committed")[0]["proof"]), ("", &Value::Null));
}

#[test]
fn a_red_base_is_not_mended_by_deleting_its_test() {
    let script =
        format!("{REFUSE}\nis fixer && sed -i 's/test_calc/was_calc/' tests/test_add.py; is executor && finish; true");
    let project = with_calculator(Project::new(&tasks(1), &script, config("enforce")));
    project
        .prepare("cp $OUT/test_double.py tests/; echo 'def double(a): return 4' >double.py; sed -i 's/+/-/' calc.py");
    let before = project.subjects();
    run(Way::RunInPlace, &project).exits(3).says("test_calc");
    assert_eq!(project.subjects(), before);
}

#[test]
fn a_runner_that_ends_without_its_summary_has_not_passed_even_under_report() {
    let way = Way::RunInPlace;
    let project = with_calculator(way.project("echo 'import os; os._exit(0)' >>calc.py", "true", config("report")));
    run(way, &project).exits(1).says("ends without its summary");
    assert!(!project.read("calc.py").contains("_exit"));
}

#[test]
fn a_test_that_the_machine_now_skips_is_not_held_against_the_task() {
    let project = with_calculator(Project::new(&tasks(1), "finish", config("enforce")));
    let needs_database = "    @unittest.skipIf(os.path.exists(os.environ['OUT'] + '/down'), 'no database')\n    def ";
    let test = project.read("tests/test_add.py").replace("    def ", needs_database);
    project.write("tests/test_add.py", format!("import os\n{test}"));
    project.prepare("");
    run(Way::RunInPlace, &project).exits(0);
    project.touch_out("down");
    project.prepare("echo '- [ ] Task 2' >>BACKLOG.md");
    run(Way::RunInPlace, &project).exits(0);
    assert_eq!((grade(&project).as_str(), count(&project, "reviewer")), ("green", 0));
}

#[test]
fn a_junit_report_tells_which_tests_an_unknown_runner_ran() {
    let gate =
        r#"mkdir -p out; (echo '<testsuite>'; sed 's|.*|<testcase name="&"/>|' cases; echo '</testsuite>') >out/r.xml"#;
    for (report, expected) in [(json!("out/r.xml"), "flagged"), (json!("out"), "flagged"), (Value::Null, "green")] {
        let config = json!({"gates": {"test": gate, "report": report}});
        let project = Project::new(&tasks(1), "sed -i /two/d cases; tick", config);
        project.prepare("printf 'one\\ntwo\\n' >cases; echo out >.gitignore");
        let proof = run(Way::RunInPlace, &project).exits(0).events("committed")[0]["proof"].clone();
        assert_eq!(proof["grade"], expected);
        assert!(
            proof.to_string().contains(if report.is_null() { "gates.report" } else { "no longer run: two" }),
            "{proof}"
        );
    }
}

#[test]
fn verify_tests_names_more_files_that_count_as_tests() {
    let config = json!({"gates": {"test": "cmp actual wanted/value"}, "verify": {"tests": ["wanted/**"]}});
    let project = Project::new(&tasks(1), "echo 2 | tee actual >wanted/value; tick", config);
    project.prepare("mkdir wanted; echo 1 | tee actual >wanted/value");
    run(Way::RunInPlace, &project).exits(0).says("wanted/value:1");
    assert_eq!(grade(&project), "flagged");
}

#[test]
fn no_secret_lands_or_is_printed() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let leaks = [("$DEPLOY_TOKEN", "d3pl0y-t0k3n", "the value of DEPLOY_TOKEN"), (&token, &token, "a GitHub token")];
    for (way, (written, value, what)) in Way::ALL.into_iter().zip(leaks.into_iter().cycle()) {
        let work = format!("echo key={written} | tee settings.ini");
        let project = way.project(&work, "true", json!({})).with_env("DEPLOY_TOKEN", "d3pl0y-t0k3n");
        run(way, &project).exits(way.gives_up()).says(&format!("settings.ini:1: {what}")).never_says(value);
        assert!(!is_committed(&project, "settings.ini"));
    }
}

#[test]
fn a_secret_that_an_agent_writes_into_the_backlog_is_masked() {
    for way in [Way::RunInPlace, Way::RunInPrivate] {
        let project = Project::new(
            &tasks(1),
            "finish; echo \"  Used $DEPLOY_TOKEN\" >>BACKLOG.md",
            json!({"backlog": {"pruneCompleted": false}}),
        );
        let project = project.with_env("DEPLOY_TOKEN", "d3pl0y-t0k3n");
        run(way, &project).exits(0).says("has been masked");
        assert!(!project.git(&["log", "-p"]).contains("d3pl0y"));
    }
}

#[test]
fn a_secret_that_the_parent_has_already_may_be_moved() {
    let project = Project::new(&tasks(1), "git mv old.ini new.ini; tick", json!({})).with_env("API_KEY", "k3y-k3y-k3y");
    project.prepare("echo k3y-k3y-k3y >old.ini");
    run(Way::RunInPlace, &project).exits(0);
    assert!(is_committed(&project, "new.ini"));
}

#[test]
fn a_question_stops_the_work_at_once_and_keeps_the_draft() {
    let ask = "echo draft >draft.txt; echo 'QUESTION: is the sum 3 or 4?'";
    for way in Way::ALL {
        for (work, repair, calls) in [(ask, "true", 1), ("touch red", ask, 2)] {
            let project = way.project(work, repair, json!({"gates": {"test": "test ! -e red"}}));
            run(way, &project).exits(if way.is_run() { 0 } else { 3 }).says("is the sum 3 or 4?");
            assert_eq!(
                ["executor", "fixer", "repairer"].map(|role| count(&project, role)).iter().sum::<usize>(),
                calls
            );
            assert!(parked_versions(&project, "draft.txt").contains("draft") && !is_committed(&project, "draft.txt"));
            assert!(project.out(if calls == 1 { "prompt-executor" } else { "repair-prompt" }).contains("`QUESTION:`"));
            let backlog = project.read("BACKLOG.md");
            assert!(
                !way.is_run() || (backlog.contains("[b] Task 1") && backlog.contains("QUESTION: is the sum")),
                "{backlog}"
            );
        }
    }
}

#[test]
fn the_fixer_of_a_red_base_may_ask_too() {
    let project =
        Project::new(&tasks(1), "touch draft; echo 'QUESTION: which database?'", json!({"gates": {"test": "false"}}));
    run(Way::RunAlone, &project).exits(3).says("the fixer asks: which database?");
    assert_eq!((project.calls().len(), project.parked().len(), project.status()), (1, 1, String::new()));
}

#[test]
fn a_tick_with_no_change_fails_unless_the_reply_says_why() {
    for way in [Way::RunInPlace, Way::RunInPrivate, Way::WalkInPlace] {
        let silent = way.project("true", "true", json!({}));
        run(way, &silent).exits(way.gives_up()).says("changed nothing");

        let explained = way.project("echo 'NO CHANGE: it is there already'", "true", json!({}));
        let ending = run(way, &explained).exits(0).events("run-finished").remove(0);
        assert_eq!((grade(&explained).as_str(), &ending["tasksUnchanged"]), ("no-change", &json!(1)));
    }
}

#[test]
fn tasks_that_add_tests_side_by_side_are_each_proven_and_no_variant_is_gated_twice() {
    let script = r#"n=m${AGENTIC_TASK##* }; echo "def double(a): return 2 * a" >$n.py
        sed "s/from double/from $n/; s/test_double/test_$n/" $OUT/test_double.py >tests/test_$n.py; tick"#;
    let project = with_calculator(Project::new(&tasks(4), script, config("enforce")));
    let finished = project.run(&["run", "--executor-only", "--jobs=4", "--json"]).exits(0);
    assert_eq!(finished.events("run-finished")[0]["grades"], json!({"proven": 4}));
    assert_eq!(gate_subjects(&finished).iter().filter(|subject| subject.ends_with("-tests")).count(), 4 * 3);
}

#[test]
fn a_new_test_that_never_ends_on_the_parent_does_not_hold_up_the_night() {
    let agent = "echo true >wait.sh; mkdir tests; echo 'sh wait.sh; test $? = 0' >tests/wait_test.sh; tick";
    let gate = "for file in tests/*.sh; do test ! -e $file || sh $file || exit 1; done";
    let project = Project::new(&tasks(1), agent, json!({"gates": {"test": gate}}));
    project.prepare("echo 'while :; do echo waiting; sleep 1; done' >wait.sh");
    project.run(&["run", "--verify"]).exits(0).says("Task 1 (proven)");
}
