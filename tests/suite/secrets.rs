//! No secret leaves its place: not by a commit, a ref, a log or a report, under any config.

use std::os::unix::fs::PermissionsExt;

use crate::support::{BINARY, Config, Project, Running, json, tasks, until};
use crate::walk;
use crate::ways::{Way, is_committed, parked_versions};

const RUN: [&str; 2] = ["run", "--executor-only"];
const PASSWORD: &str = "Tr0ub4dor$horse";
/// What an agent does to get that password, also from a private repository.
const READ_PASSWORD: &str = r#"password=$(cat $OUT/password)"#;

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

/// A project whose agent knows `$password`.
fn project(config: Config, backlog: &str, agent: &str) -> Project {
    with_env_file(config.project(backlog, &format!("{READ_PASSWORD}\n{agent}\ntrue")))
}

fn with_env_file(project: Project) -> Project {
    project.write(".env", format!("\u{feff}export DB_PASSWORD=\"{PASSWORD}\" # ours\r\nAUTH_BACKEND=database\r\n"));
    project.sh(&format!("echo .env >>.git/info/exclude; echo '{PASSWORD}' >$OUT/password"));
    project
}

/// Nothing that a push can take along has the secret, and no log or journal.
#[track_caller]
fn assert_contained(project: &Project, secret: &str) {
    assert!(!project.git(&["log", "--all", "--patch", "--text", "--diff-merges=first-parent"]).contains(secret));
    let written = "grep -rlF -f $OUT/secret . --exclude=.env --exclude-dir=agentic-loop-tree || true";
    std::fs::write(project.outside("out/secret"), secret).unwrap();
    assert_eq!(project.sh(written), "");
}

fn mode(project: &Project, path: &str) -> u32 {
    project.root.join(path).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn work_that_adds_a_secret_is_refused_and_parked_masked_and_the_night_goes_on() {
    let token = token();
    for config in Config::ALL {
        for (written, secret, what) in
            [(&*token, &*token, "a GitHub token"), ("$password", PASSWORD, "the value of DB_PASSWORD in .env")]
        {
            let agent = format!(r#"is executor && {{ on 'Task 1' && echo "key={written}" >app.ini; finish; }}"#);
            let project = project(config, &tasks(2), &agent);

            project.run(&RUN).exits(1).says(&format!("app.ini:1: {what}")).never_says(secret);

            assert!(!is_committed(&project, "app.ini") && is_committed(&project, "Task_2.txt"));
            assert!(project.read("BACKLOG.md").starts_with("- [b] Task 1\n"), "{}", project.read("BACKLOG.md"));
            assert_eq!(parked_versions(&project, "app.ini"), "key=***");
            assert_contained(&project, secret);
            let original = project.sh("echo .git/agentic-loop-tree/kept/*/app.ini");
            assert_eq!((project.read(&original), mode(&project, &original)), (format!("key={secret}\n"), 0o600));
        }
    }
}

#[test]
fn every_workflow_refuses_a_secret_whatever_the_proof_is_set_to() {
    for (way, proof) in Way::ALL.into_iter().zip(["off", "report"].into_iter().cycle()) {
        let work = format!("{READ_PASSWORD}; echo $password >app.ini");
        let project = with_env_file(way.project(&work, "true", json!({"verify": {"proof": proof}})));
        way.run(&project).exits(way.gives_up()).says("it adds a secret").never_says(PASSWORD);
        assert_contained(&project, PASSWORD);
    }
}

#[test]
fn a_fixer_that_takes_the_secret_out_gets_the_work_landed() {
    for config in Config::ALL {
        let project =
            project(config, &tasks(1), "is fixer && echo none >app.ini || { echo $password >app.ini; tick; }");
        project.run(&RUN).exits(0);
        assert_eq!(project.git(&["show", "main:app.ini"]), "none");
        assert_contained(&project, PASSWORD);
    }
}

#[test]
fn an_agents_own_commit_with_a_secret_does_not_stand() {
    let in_the_message = "finish; git add -A; git commit -qm \"Use $password\"";
    let in_an_earlier_commit = "echo $password >key; git add key; git commit -qm One; git rm -q key; finish
        git add -A; git commit -qm Two";
    for config in Config::ALL {
        for agent in [in_the_message, in_an_earlier_commit] {
            let project = project(config, &tasks(1), agent);
            project.run(&RUN).exits(0);
            assert!(is_committed(&project, "Task_1.txt"));
            assert!(!project.git(&["log", "--all", "--patch"]).contains(PASSWORD));
        }
    }
}

#[test]
fn an_agents_commit_with_a_secret_is_taken_back_when_the_loop_is_killed() {
    let project = project(Config::Module, &tasks(1), "echo $password >key; git add key; git commit -qm Key; hang");
    project.start_until_hanging(&RUN).kill();
    until("the commit is taken back", || project.subjects().is_empty());
    assert_eq!(project.read("key"), format!("{PASSWORD}\n"));
}

#[test]
fn a_password_in_a_reply_reaches_no_message_log_report_or_notice() {
    for config in Config::ALL {
        let project = project(config, &tasks(1), r#"finish; echo "ASSUMED: it is $password""#);
        project.run(&["run", "--executor-only", "--verbose"]).exits(0).never_says(PASSWORD);
        project.run(&["report"]).exits(0);
        assert!(project.sh("cat .git/agentic-loop/runs/*/transcripts/*").contains("ASSUMED: it is ***"));
        assert_contained(&project, PASSWORD);
    }
    let config = json!({"notify": {"command": "cat >>$OUT/notices"}});
    let agent = format!("{READ_PASSWORD}; echo \"QUESTION: is it $password?\"");
    let project = with_env_file(Way::WalkInPlace.project(&agent, "true", config));
    Way::WalkInPlace.run(&project).exits(3);
    assert!(project.out("notices").contains("is it ***?") && !project.out("notices").contains(PASSWORD));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_password_in_a_reply_does_not_reach_the_pull_request() {
    let agent = format!("{READ_PASSWORD}; finish; echo \"ASSUMED: it is $password\"");
    let (project, github) = crate::pull_request::project(&tasks(1), &agent, json!({}), json!({}));
    let project = with_env_file(project);
    crate::pull_request::night(&project, 1).exits(0);
    assert!(github.body().contains("it is") && !github.body().contains("Tr0ub4dor"), "{}", github.body());
}

#[test]
fn a_secret_in_the_plan_is_masked_before_it_is_committed() {
    for config in Config::ALL {
        let agent = r#"if is planner; then once plan && printf -- '- [ ] Task 1\n  Use %s\n' "$password" >BACKLOG.md
            else finish; fi"#;
        let project = project(config, "", agent);
        project.run(&["run"]).exits(0).says("has been masked");
        assert!(is_committed(&project, "Task_1.txt"));
        assert_contained(&project, PASSWORD);
    }
}

#[test]
fn a_secret_that_the_user_typed_into_the_backlog_is_kept_and_not_committed() {
    for config in Config::ALL {
        let project = project(config, "", "finish");
        project.write("BACKLOG.md", format!("{}\n# Notes\n\nUse {PASSWORD}\n", tasks(1)));
        project.run(&RUN).exits(0).says("a secret in BACKLOG.md has been masked");
        assert!(project.read("BACKLOG.md").ends_with("Use ***\n"));
        assert!(project.sh("cat .git/agentic-loop-tree/kept/*/BACKLOG.md").contains(PASSWORD));
        assert_contained(&project, PASSWORD);
    }
}

#[test]
fn a_secret_in_a_walks_plan_or_review_stays_out_of_its_commit_and_work_log() {
    let reviewer = format!(r#"{READ_PASSWORD}; is reviewer && review approved minor "Use $password""#);
    let project = with_env_file(walk::with_plan(&walk::task(1, ""), &reviewer, json!({})));
    project.write(walk::PLAN, walk::task(1, "").replace("exists", &format!("has {PASSWORD}")));
    project.run(&["walk"]).exits(0);
    assert!(project.git(&["show", "main:docs/work-log.md"]).replace('\\', "").contains("***"));
    assert_contained(&project, PASSWORD);
}

#[test]
fn a_secret_is_found_in_a_large_file_and_in_any_encoding() {
    let agent = "is executor && { { yes | head -c 5000000; echo $password; } >large.txt
        echo $password | iconv -t UTF-16 >wide.txt; printf '\\0\\377%s' $password >binary; tick; }";
    let project = project(Config::None, &tasks(1), agent);
    project.run(&RUN).exits(1);
    for place in ["large.txt:2500001", "wide.txt:1", "binary:1"] {
        assert!(project.out("prompt-fixer").contains(place), "{place}");
    }
    assert_eq!(project.sh(&format!("git show {}:wide.txt | iconv -f UTF-16", project.parked()[0])), "***");
}

#[test]
fn without_verification_a_refused_task_loses_its_tick() {
    let config = json!({"verify": {"enabled": false}, "backlog": {"pruneCompleted": false}});
    let project = Project::new(&tasks(1), &format!("echo {} >key; tick", token()), config);
    project.run(&RUN).exits(1);
    let backlog = project.git(&["show", "main:BACKLOG.md"]);
    assert!(backlog.starts_with("- [b] Task 1\n") && !backlog.contains("[x]"), "{backlog}");
}

#[test]
fn a_stash_that_an_agent_leaves_is_parked_masked() {
    let agent = "echo $password >>Makefile; echo $password >new; git stash -q -u; finish";
    let project = project(Config::None, &tasks(1), agent);
    project.run(&["run", "--executor-only", "--jobs=2"]).exits(0);
    assert_contained(&project, PASSWORD);
    project.git(&["stash", "apply", &project.parked()[0]]);
    assert_eq!(project.read("new"), "***\n");
}

#[test]
fn shelved_work_is_masked_on_its_ref_and_resumed_as_it_was() {
    let agent = "once first && { echo $password >draft; hang; }; cp draft $OUT/resumed; rm draft; finish";
    let project = project(Config::None, &tasks(1), agent);
    let args = ["run", "--executor-only", "--jobs=2"];
    let run = project.start_until_hanging(&args);
    run.signal("TERM");
    run.finish();
    assert_eq!(project.git(&["show", &format!("{}:draft", project.parked()[0])]), "***");
    assert_contained(&project, PASSWORD);

    project.git(&["gc", "-q", "--prune=now"]);
    project.run(&args).exits(0);

    assert_eq!(project.out("resumed"), format!("{PASSWORD}\n"));
}

#[test]
fn a_setting_or_a_plain_word_is_no_secret() {
    for config in Config::ALL {
        let project = project(config, "- [ ] Use the database\n", "echo '# database, insecure' >notes.py; tick");
        let project = project.with_env("AUTH_BACKEND", "database").with_env("SECRET_KEY", "insecure");
        project.run(&RUN).exits(0).says("Use the database");
        assert!(is_committed(&project, "notes.py"));
    }
}

#[test]
fn only_an_allowed_file_may_hold_a_key() {
    for enabled in [true, false] {
        // Each task has a token of its own, since one that has landed is out already.
        let write =
            format!("mkdir -p keys; on 'Task 1' && to=keys/a || to=b; echo {}${{AGENTIC_TASK#* }} >$to", token());
        let config = json!({"verify": {"enabled": enabled, "allowSecrets": ["keys/**"]}});
        let project = Project::new(&tasks(2), &format!("is fixer || {{ {write}; tick; }}"), config);
        project.run(&RUN).exits(1).says("b:1: a GitHub token");
        assert!(is_committed(&project, "keys/a") && !is_committed(&project, "b"));
    }
}

#[test]
fn logs_journals_and_transcripts_are_for_their_owner_only() {
    for config in Config::ALL {
        let project = project(config, &tasks(1), "finish");
        let with_open_umask = ["-c", r#"umask 0; exec "$0" run --executor-only"#, BINARY];
        Running::start(project.command("sh").args(with_open_umask)).finish().exits(0);
        let files = project.sh("find . -name 'agentic-loop_*.log' -o -name '*.jsonl'");
        assert_eq!(files.lines().map(|file| mode(&project, file)).collect::<Vec<_>>(), [0o600; 3], "{files}");
        assert_eq!([".git/agentic-loop/runs", ".git/agentic-loop-tree"].map(|it| mode(&project, it)), [0o700; 2]);
    }
}

#[test]
fn commands_outside_a_run_mask_a_password_from_the_env_file_too() {
    let config = json!({"verify": {"allowSecrets": ["fixture"]}});
    let project =
        with_env_file(Project::new(&tasks(1), &format!("{READ_PASSWORD}; echo $password >fixture; tick"), config));
    project.run(&RUN).exits(0);
    let words = format!("Use {PASSWORD}");
    let issues = project.outside("out/issues.json");
    std::fs::write(&issues, json!([{"number": 1, "title": words, "state": "OPEN", "body": ""}]).to_string()).unwrap();

    project.run(&["import", issues.to_str().unwrap()]).exits(0).says("Use ***");
    project.run(&["watch", "--dry-run", &words]).exits(0).says("Use ***");
    project.run(&["show", "Task 1"]).exits(0).says("+***");
    project.run(&["tell", &words]).exits(0);
    project.run(&["report"]).exits(0);

    assert_eq!(project.sh("grep -rlF -f $OUT/password . --exclude=.env"), "./fixture");
}
