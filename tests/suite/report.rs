//! The morning report.

use std::fs;

use crate::morning::{ASKER, NIGHT, VERIFIED};
use crate::support::{CLOCK, Project, Value, json, tasks, until};

const HOSTILE: &str = "</title></pre><script>document.title='owned'</script><img src=x> | [a](b) @all fixes #1";

fn report(project: &Project, name: &str) -> String {
    let path = project.outside("out").join(name);
    project.run(&["report", "--output", path.to_str().unwrap()]).exits(0);
    project.out(name)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{}", text.split("</style>").last().unwrap());
    }
}

/// One task lands, and the loop gives up on another. Hostile text is in a title, a reply, a diff and a gate's output.
fn mixed_night() -> Project {
    let agent =
        r#"echo "$HOSTILE"; if on Broken; then touch broken; tick; else echo "$HOSTILE $MY_TOKEN" >>a.txt; tick; fi"#;
    let gate = r#"[ ! -e broken ] || { printf 'expected 4\033[31m got 5\n%s\n' "$HOSTILE"; false; }"#;
    // In any other file the secret would be refused and never reach a diff.
    let verify = json!({"enabled": true, "maxRepairs": 0, "proof": "off", "allowSecrets": ["a.txt"]});
    let config = json!({"gates": {"test": gate}, "verify": verify, "intervals": {"maxExecutorRetries": 1}});
    let project = Project::new(&format!("- [ ] Escape {HOSTILE}\n- [ ] Broken\n"), agent, config);
    let project = project.with_env("HOSTILE", HOSTILE).with_env("MY_TOKEN", "hunter2hunter2");
    project.run(&["run"]).exits(1);
    project
}

/// A journal as a run of `workflow` leaves it, with one event a second.
fn write_journal(project: &Project, workflow: &str, events: impl IntoIterator<Item = Value>) {
    let started = json!({"event": "run-started", "workflow": workflow, "name": "", "engine": "pi", "resumed": false,
        "verify": true, "jobs": 1});
    let time = |second: i64| jiff::Timestamp::from_second(1_893_456_000 + second).unwrap();
    let mut lines = String::new();
    for (second, mut event) in (0..).zip(std::iter::once(started).chain(events)) {
        (event["time"], event["run"]) = (json!(time(second)), json!("night"));
        lines += &format!("{event}\n");
    }
    let checkpoint = json!({"workflow": workflow, "state": "finished", "started": time(0), "time": time(0), "stage": null, "ledger": {}});
    lines += &format!("{}\n{{\"time\":\"torn", json!({"format": 1, "value": checkpoint}));
    project.write(".git/agentic-loop/runs/night/journal.jsonl", lines);
}

fn call(role: &str, task: Option<&str>, worker: usize) -> [Value; 2] {
    ["agent-started", "agent-finished"].map(|event| {
        json!({"event": event, "role": role, "engine": "pi", "promptBytes": 1, "message": "All is well.", "seconds": 1,
            "tokens": 100, "costUsd": 0.25, "task": task, "worker": worker})
    })
}

fn thousand_tasks() -> Project {
    let project = Project::new("", "", json!({}));
    project.write("big.txt", "a line of a large generated file\n".repeat(20_000));
    project.commit("Large");
    let commit = project.git(&["rev-parse", "HEAD"]);
    let task = |number: usize| {
        let task = format!("Task {number} {}", "of a long title ".repeat(30));
        let landed = [
            json!({"event": "committed", "commit": commit, "subject": "Large", "task": task}),
            json!({"event": "task-done", "tasksDone": number, "task": task}),
        ];
        call("executor", Some(&task), number % 4 + 1).into_iter().chain(landed)
    };
    write_journal(&project, "run", (1..=1000).flat_map(task).chain([json!({"event": "run-finished"})]));
    project
}

#[test]
fn the_page_says_what_landed_what_needs_a_person_and_keeps_text_as_text() {
    let project = mixed_night();
    let path = project.run(&["report", "--json"]).exits(0).json()["path"].as_str().unwrap().to_owned();
    let page = fs::read_to_string(path).unwrap();
    assert_has(&page, &[">Failed<", "Given up: Broken", "git cherry-pick -n refs", "expected 4 got 5", "Not reported"]);
    assert_has(&page, &[r#"<span class="file">a.txt"#, r#"<span class="added">+&lt;"#, "fixes #1 ***"]);
    for absent in ["<script", "<img", "hunter2", "\x1b", "$0.00", "://"] {
        assert!(!page.contains(absent), "{absent:?}");
    }
    assert_eq!(project.status(), "");
}

#[test]
fn markdown_has_no_markup_mention_or_closing_keyword_of_an_agents_making() {
    let project = mixed_night();
    let text = report(&project, "night.MD");
    assert_has(&text, &["## Failed", "**Given up: Broken**", "expected 4 got 5", r"&lt;img src=x&gt; \| \[a\](b)"]);
    let prose: String = text.split("```").step_by(2).collect();
    assert!(["<script", "@all", "#1"].iter().all(|absent| !prose.contains(absent)), "{prose}");
    let path = project.run(&["report", "--format", "markdown"]).exits(0).stdout;
    assert_eq!(fs::read_to_string(path.trim_end()).unwrap(), text);
}

#[test]
fn a_run_is_reported_while_it_goes_after_a_crash_and_after_resuming() {
    let project = Project::new(&tasks(2), "on 'Task 2' && once hang && hang; finish", json!({}));
    let running = project.start(&["run"]);
    until("the agent hangs", || project.has_out("hanging"));
    assert_has(&report(&project, "a.html"), &[">Running<", ">done<", ">working<", "Task_1.txt"]);
    running.kill();
    until("the agent is gone", || project.processes().is_empty());
    assert_has(&report(&project, "a.html"), &[">Crashed<", ">unfinished<", ">agentic-loop run<", "Task_1.txt"]);
    project.run(&["run"]).exits(0);
    let page = report(&project, "a.html");
    assert_has(&page, &[">Finished<", ">Nothing.<", "Task_2.txt"]);
    assert_eq!(page.matches(">done<").count(), 2);
}

#[test]
fn your_own_commits_are_no_part_of_a_run_that_is_going_on_its_branch() {
    let project = Project::new(&tasks(2), "if on 'Task 2'; then touch $OUT/hanging; await go; fi; finish", json!({}));
    let running = project.start_until_hanging(&NIGHT);
    project.write("mine.txt", "mine");
    project.commit("Work on something else");
    let page = report(&project, "a.html");
    project.touch_out("go");
    running.finish().exits(0);
    assert_has(&page, &[">Running<", "Task_1.txt"]);
    assert!(!page.contains("mine.txt"));
}

#[test]
fn a_question_needs_you_until_you_have_answered_it() {
    for args in [&VERIFIED[..], &NIGHT] {
        let project = Project::new(&tasks(2), ASKER, json!({}));
        project.run(args).exits(0);
        let path = project.outside("out/a.md");
        let written = project.run(&["report", "--json", "--output", path.to_str().unwrap()]).exits(0).json();
        assert_has(&project.out("a.md"), &["Question: Task 1", "| Task 1 | blocked |"]);

        let assert_answered = || {
            project.run(&["report", written["run"].as_str().unwrap(), "--output", path.to_str().unwrap()]).exits(0);
            assert_has(&project.out("a.md"), &["| Task 1 | answered |"]);
            assert!(!project.out("a.md").contains("Question: Task 1"), "{args:?}");
        };
        project.run(&["answer", "Task 1", "Use semicolons"]).exits(0);
        assert_answered();
        project.run(args).exits(0);
        assert_answered();
    }
}

#[test]
fn a_backlog_that_cannot_be_read_hides_no_question() {
    let project = Project::new(&tasks(1), ASKER, json!({}));
    project.run(&VERIFIED).exits(0);
    project.sh("rm BACKLOG.md; mkdir BACKLOG.md");
    let path = project.outside("out/a.md");
    project.run(&["report", "--output", path.to_str().unwrap()]).exits(0).says("may list questions");
    assert_has(&project.out("a.md"), &["Question: Task 1"]);
}

#[test]
fn commits_that_an_agent_made_itself_are_shown() {
    let project = Project::new(&tasks(1), "finish; git add -A; git commit -qm 'Its own words'", json!({}));
    project.run(&["run"]).exits(0);
    assert_has(&report(&project, "a.html"), &["Its own words", "Task_1.txt", "not verified"]);
}

#[test]
fn goal_and_watch_are_told_by_iteration_and_a_lost_commit_is_named() {
    for workflow in ["goal", "watch"] {
        let project = Project::new("", "", json!({}));
        let iteration = |number| {
            [json!({"event": "iteration-started", "iteration": number})].into_iter().chain(call("watcher", None, 1))
        };
        let end = [
            json!({"event": "verdict", "role": "evaluator", "passed": false, "summary": "not met", "details": ["still slow"]}),
            json!({"event": "committed", "commit": "1".repeat(40), "subject": "Gone"}),
            json!({"event": "from-a-later-release"}),
            json!({"event": "run-finished", "exitCode": 3, "reason": "a human gate", "hint": "type `agentic-loop walk --clear-gate G1`"}),
        ];
        write_journal(&project, workflow, (1..=2).flat_map(iteration).chain(end));
        let page = report(&project, "a.html");
        assert_has(&page, &["Iteration 2", "still slow", "$0.50", "no longer in this repository"]);
        assert_has(&page, &[r#"<code class="command">agentic-loop walk --clear-gate G1<"#]);
    }
}

#[test]
fn each_pass_of_a_watch_has_its_own_entry() {
    let project = crate::watch::watching("if once pass; then report; else complete; fi", json!({}));
    let project = project.with_env(CLOCK, "2030-01-01T00:00:00Z");
    project.run(&["watch", "Check CI"]).exits(0);
    let page = report(&project, "a.html");
    assert_has(&page, &[">Iteration 1<", ">Iteration 2<", "Pass 1: saw 1", r#"<a class="wait""#]);
    assert!(!page.contains(">unfinished<"));
}

#[test]
fn a_thousand_tasks_fit_a_page_and_a_pull_request() {
    let project = thousand_tasks();
    let (page, text) = (report(&project, "a.html"), report(&project, "a.md"));
    assert_eq!(page.matches(r#"<details class="entry">"#).count(), 1000);
    assert!(page.len() < 8 << 20 && page.contains("more lines: "), "{}", page.len());
    assert!(text.chars().count() < 65_536 && text.contains("940 more") && text.contains("250.00"), "{text}");
}

#[test]
fn no_run_a_wrong_id_and_a_bad_path_are_explained() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&["report"]).exits(2).says("no run yet");
    project.run(&["run"]).exits(0);
    project.run(&["report", "nope"]).exits(2).says("there is no run nope");
    project.run(&["report", "--output", "."]).exits(2).says("cannot write").says("--output");
}

/// The report allows no script, so a page around it measures it.
const PROBE: &str = r##"<body><iframe src="a.html" style="width:WIDTHpx;height:900px" onload="
    const page = this.contentDocument, view = this.contentWindow, entries = page.querySelectorAll('.entry');
    const diff = page.querySelector('.diff'), wasShown = diff.checkVisibility();
    entries.forEach((entry, index) => index < 5 && entry.querySelector('summary').click());
    document.body.textContent = 'RESULT' + JSON.stringify({
        entries: entries.length, opens: !wasShown && diff.checkVisibility(),
        foreign: page.querySelectorAll('script, img, link, [src], [href]:not([href^=\'#\'])').length,
        deadLinks: [...page.links].filter(link => !page.getElementById(link.hash.slice(1))).length,
        overflows: page.documentElement.scrollWidth > view.innerWidth,
        isDark: parseInt(view.getComputedStyle(page.body).backgroundColor.slice(4)) < 128,
    }) + 'RESULT'"></iframe>"##;

#[test]
#[ignore = "needs chromium"]
fn in_chromium_tasks_open_nothing_foreign_loads_and_the_page_fits_in_both_themes() {
    for (project, least) in [(mixed_night(), 2), (thousand_tasks(), 1000)] {
        report(&project, "a.html");
        for (width, is_dark) in [(1200, false), (380, true)] {
            let probe = project.outside("out/probe.html");
            fs::write(&probe, PROBE.replace("WIDTH", &width.to_string())).unwrap();
            let mut chromium = project.command("chromium");
            chromium.args([
                "--headless",
                "--no-sandbox",
                "--disable-background-networking",
                "--allow-file-access-from-files",
            ]);
            chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)));
            let output = chromium.arg("--dump-dom").arg(probe).output().unwrap();
            let dom = String::from_utf8_lossy(&output.stdout);
            let mut found: Value = serde_json::from_str(dom.split("RESULT").nth(1).unwrap()).expect(&dom);
            assert!(found["entries"].take().as_u64().unwrap() >= least);
            let expected = json!({"entries": null, "opens": true, "foreign": 0, "deadLinks": 0, "overflows": false, "isDark": is_dark});
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn both_reports_show_grades_flagged_commits_questions_and_ticks_with_no_change() {
    let project = crate::console::one_task_of_each_grade();
    project.write("BACKLOG.md", project.read("BACKLOG.md") + "- [ ] Ask\n");
    project.commit("Add a task that raises a question");
    project.run(&["run"]);

    let text = report(&project, "a.md");
    assert_has(&text, &["| Prove | done | proven |", "| Plain | done | green |", "| Weaken | done | flagged |"]);
    assert_has(&text, &["**Flagged: ", "tests/old.sh", "**Question: Ask** — Hello or hi?"]);
    assert_has(&text, &["**Tasks done:** 3 (1 more ticked with no change", "### Ticked with no change\n\n- Idle\n"]);

    let page = report(&project, "a.html");
    assert_has(&page, &[">proven<", ">green<", ">flagged<", ">no-change<", ">Flagged: ", ">Question: Ask<"]);
    assert!(!page.contains("Failed calls and gates"));
}

#[test]
fn a_flagged_commits_test_changes_come_first_even_when_the_rest_fills_the_page() {
    let agent = "seq 200000 >a.txt; git rm -q tests/test_old.py; tick";
    let project = Project::new("- [ ] Bend\n", agent, json!({"gates": {"build": "true"}}));
    project.prepare("mkdir tests; printf 'def test_old():\\n    assert 1\\n' >tests/test_old.py");
    project.run(&VERIFIED).exits(0);
    for text in [report(&project, "a.html"), project.run(&["show", "Bend"]).exits(0).stdout] {
        assert!(text.find("-    assert 1").unwrap() < text.find("+1\n+2\n").unwrap());
        assert!(!text.contains("\n+200000"));
    }
}

#[test]
fn there_are_no_cost_tables_when_no_cost_was_reported() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.run(&["run"]).exits(0);
    for name in ["a.html", "a.md"] {
        assert!(!report(&project, name).contains("Tokens"));
    }
}

#[test]
fn titles_lose_their_size_tags() {
    let project =
        Project::new("- [ ] (S) Greet\n", "echo hello >a.txt; tick", json!({"git": {"commitStyle": "project"}}));
    project.run(&VERIFIED).exits(0).says("Task: Greet").never_says("(S)");
    project.run(&["show", "Greet"]).exits(0).never_says("(S)");
    assert_has(&report(&project, "a.html"), &[r#""title">Greet"#]);
    assert_has(&report(&project, "a.md"), &["| Greet | done |"]);
}
