//! Seeded weeks on real git: seven nights each, and by day whatever a team does. `WEEKS` and `WEEKS_SEED` say which.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use crate::pull_request::on_remote;
use crate::pushed_nights::{as_teammate, mark_merged};
use crate::second_night::{KEEPS_BOTH, MERGES};
use crate::support::github::{GitHub, clone_afresh};
use crate::support::{BINARY, CLOCK, Project, Running, json, setting, until};

/// A task's file is written in one step, and says which day's code the agent saw. An agent that finds it has paid already.
const AGENT: &str = r#"
    is fixer && { KEEPS_BOTH; exit 0; }
    [[ $AGENTIC_TASK = Ask* ]] && [[ $prompt != *'Answer: Yes'* ]] && echo 'QUESTION: Well?' && exit
    git=$(git rev-parse --git-dir)
    if [ ! -e $file ]; then
        [[ $AGENTIC_TASK = Share* ]] && ! grep -qx "$AGENTIC_TASK" shared.log && echo "$AGENTIC_TASK" >>shared.log
        echo "$AGENTIC_TASK" >$git/new; mv $git/new $file; echo "$AGENTIC_TASK|$(cat day.log)" >>$OUT/paid
    fi
    sed "s/^- \[ \] $AGENTIC_TASK$/- [x] $AGENTIC_TASK/" BACKLOG.md >$git/new; mv $git/new BACKLOG.md"#;
const GATE: &str = "! grep -q '^<<<<<<<' shared.log";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Listing {
    Committed,
    Uncommitted,
    Untracked,
    Ignored,
}

struct Week {
    random: Rng,
    project: Project,
    github: Option<GitHub>,
    listing: Listing,
    pattern: &'static str,
    /// The branch of the last night, unless it has been merged since.
    branch: Option<String>,
    /// The day that main's `day.log` names.
    marked: u32,
    was_killed: bool,
    /// Whether a person has changed the branch since the last whole night.
    is_touched: bool,
    made: u32,
    tasks: BTreeSet<String>,
    unanswered: BTreeSet<String>,
    dropped: BTreeSet<String>,
    /// The files that people have pushed to the branch.
    pushed: Vec<String>,
}

fn file_of(title: &str) -> String {
    format!("{}.txt", title.replace(' ', "_"))
}

impl Week {
    fn new(seed: u64, is_pushed: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let listing =
            [Listing::Committed, Listing::Uncommitted, Listing::Untracked, Listing::Ignored][seed as usize % 4];
        let config =
            json!({"gates": {"test": GATE}, "sandbox": {"enabled": false}, "parallel": {"jobs": random.u8(1..3)}});
        let mut project = Project::new("# Backlog\n\n", &AGENT.replace("KEEPS_BOTH", KEEPS_BOTH), config);
        project.prepare(&format!(
            "echo 0 >day.log; echo start >shared.log; {}",
            match listing {
                Listing::Untracked => "git rm -q BACKLOG.md",
                Listing::Ignored => "git rm -q BACKLOG.md; echo BACKLOG.md >.gitignore",
                _ => "",
            }
        ));
        let github = is_pushed.then(|| GitHub::serve(&mut project, json!({})));
        let pattern = if random.bool() { "night" } else { "night-{date}" };
        eprintln!("seed {seed}: {listing:?}, {pattern}, pushed: {is_pushed}");
        let (tasks, unanswered, dropped) = Default::default();
        Self {
            random,
            project,
            github,
            listing,
            pattern,
            branch: None,
            marked: 0,
            was_killed: false,
            is_touched: false,
            made: 0,
            tasks,
            unanswered,
            dropped,
            pushed: Vec::new(),
        }
    }

    fn say(&self, script: &str) -> String {
        eprintln!("$ {script}");
        self.project.sh(script)
    }

    /// Runs `script` on main, which with a remote is a teammate's. Says whether it went through.
    fn on_main(&self, script: &str) -> bool {
        eprintln!("on main: {script}");
        let attempt = format!("bash -ec \"{}\" >/dev/null 2>&1", script.replace('$', "\\$").replace('"', "\\\""));
        if self.github.is_some() {
            return as_teammate(&self.project, &format!("{attempt} && git push -q && echo yes; true")) == "yes";
        }
        let undo = "git cherry-pick --abort 2>/dev/null; git reset -q --merge; rm -f .git/SQUASH_MSG";
        self.project.sh(&format!("{attempt} && echo yes || {{ set +e; {undo}; }}")) == "yes"
    }

    fn edit_backlog(&self, script: &str) {
        if self.listing == Listing::Committed {
            assert!(self.on_main(&format!("{script}; git commit -qm Plan --allow-empty BACKLOG.md")));
        } else {
            self.say(script);
        }
    }

    fn add_task(&mut self) {
        self.made += 1;
        let title = format!("{} {}", ["Task", "Task", "Share", "Ask"][self.random.usize(..4)], self.made);
        self.edit_backlog(&format!("echo '- [ ] {title}' >>BACKLOG.md"));
        self.unanswered.extend(title.starts_with("Ask").then(|| title.clone()));
        self.tasks.insert(title);
    }

    fn pick(&mut self, titles: BTreeSet<String>) -> Option<String> {
        self.random.choice(titles)
    }

    fn merge(&mut self, branch: &str) {
        let way = self.random.usize(..MERGES.len() + usize::from(self.github.is_none()));
        // With no pull request, nothing tells a commit that was taken off a deleted branch from one that was forgotten.
        let deletes = self.random.bool() && (self.github.is_some() || !self.is_touched);
        if let Some(github) = &self.github {
            if github.state()["pulls"]
                .as_array()
                .and_then(|pulls| pulls.last())
                .is_none_or(|pull| pull["state"] != "open")
            {
                return;
            }
            let head = github.head();
            if !self.on_main(&format!("B=origin/{branch}; {}", MERGES[way])) {
                return;
            }
            mark_merged(github, &head);
            if deletes {
                on_remote(&self.project, &format!("branch -qD {branch}"));
            }
        } else if let Some(merge) = MERGES.get(way) {
            if !self.on_main(&format!("B={branch}; {merge}")) {
                return;
            }
            self.say(&if deletes { format!("git branch -qD {branch}") } else { String::new() });
        } else {
            let merged = self.project.run(&["merge", branch]);
            eprintln!("{}", merged.text());
            if merged.code != Some(0) {
                merged.exits(1).says("both have changed shared.log");
                return;
            }
        }
        self.branch = None;
    }

    /// The title of the branch's last commit, if that is a task's which touches no shared file.
    fn last_task(&self, branch: &str) -> Option<String> {
        let place = if self.github.is_some() { "--git-dir $OUT/github/remote.git" } else { "" };
        let subject = self.project.sh(&format!("git {place} log -1 --format=%s main..{branch} 2>/dev/null || true"));
        Some(subject).filter(|it| it.starts_with("Task") && !self.dropped.contains(it))
    }

    fn day(&mut self, day: u32) {
        for _ in 0..self.random.u8(1..5) {
            let (action, branch) =
                (self.random.u8(..10), self.branch.clone().filter(|_| !self.was_killed || self.github.is_none()));
            match (action, branch) {
                (0, _) => {
                    let line = self.random.u32(..);
                    assert!(self.on_main(&format!("echo {line} >>shared.log; git commit -qm Shared shared.log")));
                }
                (1, _) => {
                    if let Some(title) = self.pick(self.tasks.clone()) {
                        self.edit_backlog(&format!("sed -i '/] {title}$/a\\  Edited on day {day}' BACKLOG.md"));
                    }
                }
                (2, _) if !self.was_killed => {
                    let blocked = self.blocked();
                    if let Some(title) = self.pick(blocked) {
                        eprintln!("answer {title}");
                        self.project.run(&["answer", &title, "Yes"]).exits(0);
                        self.unanswered.remove(&title);
                    }
                }
                (3, Some(branch)) if self.github.is_none() || !self.is_touched => {
                    let Some(title) = self.last_task(&branch) else { continue };
                    eprintln!("drop {title}");
                    self.project.run(&["drop", "--branch", &branch, &title]).exits(0);
                    self.dropped.insert(title);
                    // A person who drops work does not merge it, or go to a new clone, before that is pushed.
                    if self.github.is_some() {
                        self.say(&format!("git push -q origin {branch} || true"));
                        break;
                    }
                }
                (4, Some(branch)) => {
                    let Some(title) = self.last_task(&branch) else { continue };
                    eprintln!("remove {title}");
                    self.is_touched = true;
                    if self.github.is_some() {
                        on_remote(&self.project, &format!("branch -f {branch} {branch}~"));
                    } else {
                        self.say(&format!("git branch -f {branch} {branch}~"));
                    }
                    self.dropped.insert(title);
                }
                (5, Some(branch)) if self.github.is_some() && self.last_task(&branch).is_some() => {
                    let file = format!("pushed-{}.log", self.random.u32(..));
                    eprintln!("push {file}");
                    as_teammate(
                        &self.project,
                        &format!(
                            "git switch -q {branch}; echo {file} >{file}; git add -A; git commit -qm Pushed; git push -q"
                        ),
                    );
                    self.pushed.push(file);
                    self.is_touched = true;
                }
                (6 | 7, Some(branch)) => self.merge(&branch),
                _ => self.add_task(),
            }
        }
        if self.random.bool() {
            assert!(self.on_main(&format!("echo {day} >day.log; git commit -qm Day day.log")));
            self.marked = day;
        }
        self.add_task();
        if self.github.is_some() {
            self.pull_or_clone();
        }
    }

    fn pull_or_clone(&mut self) {
        let has_unpushed = self.branch.as_ref().is_some_and(|branch| {
            !self.project.sh(&format!("git rev-list {branch} --not --remotes 2>/dev/null || true")).is_empty()
        });
        if self.random.u8(..3) == 0 && !self.was_killed && !has_unpushed {
            eprintln!("new clone");
            let backlog = self.project.read("BACKLOG.md");
            clone_afresh(&self.project);
            if self.listing != Listing::Committed {
                self.project.write("BACKLOG.md", backlog);
            }
        } else if self.random.bool() {
            self.say("git pull -q --ff-only origin main");
        }
    }

    fn blocked(&self) -> BTreeSet<String> {
        let status = self.project.run(&["status", "--json"]).exits(0).json();
        let tasks =
            status["branches"].as_array().unwrap().iter().flat_map(|it| it["tasks"].as_array().unwrap().clone());
        tasks.filter(|task| task["state"] == "blocked").map(|task| task["title"].as_str().unwrap().to_owned()).collect()
    }

    fn night(&mut self, day: u32) {
        let (calls, paid) = (self.project.calls().len(), self.project.out("paid").lines().count());
        let mut command = self.project.command(BINARY);
        command.env(CLOCK, format!("2030-01-{day:02}T22:00:00Z")).args([
            "run",
            "--executor-only",
            "--json",
            "--branch",
            self.pattern,
        ]);
        let mut run = Running::start(command.args(self.github.iter().map(|_| "--pr")));
        self.was_killed = day < 7 && self.random.u8(..5) == 0;
        let delay = Duration::from_micros(self.random.u64(..200_000));
        if self.was_killed {
            until("an agent starts", || self.project.calls().len() > calls || run.has_ended());
            std::thread::sleep(delay);
            eprintln!("night {day} is killed:\n{}", told(&run.kill().text()));
            until("the reaper has tidied up", || self.project.processes().is_empty());
            let newest = self.project.sh("git for-each-ref --format='%(refname:short)' 'refs/heads/night*' | tail -1");
            self.branch = Some(newest).filter(|name| !name.is_empty());
            return;
        }
        let finished = run.finish();
        eprintln!("night {day}:\n{}", told(&finished.text()));
        let branch = finished.exits(0).events("run-finished")[0]["branch"].as_str().unwrap().to_owned();
        self.check(&branch, paid);
        self.is_touched = false;
        self.branch = Some(branch);
    }

    /// `paid_before` is how many tasks had been paid for before this night.
    fn check(&self, branch: &str, paid_before: usize) {
        let project = &self.project;
        let base = if self.github.is_some() { on_remote(project, "rev-parse main") } else { "main".into() };
        let paid = project.out("paid");
        let paid: Vec<(&str, &str)> = paid.lines().map(|line| line.split_once('|').unwrap()).collect();
        assert!(
            paid[paid_before..].iter().all(|(_, day)| *day == self.marked.to_string()),
            "agents work on today's code"
        );

        project.sh(&format!("git merge-base --is-ancestor {base} {branch}"));

        let titles: BTreeSet<String> = paid.iter().map(|(title, _)| title.to_string()).collect();
        assert_eq!(titles.len(), paid.len(), "a task is paid for once: {paid:?}");
        let files = project.sh(&format!("git ls-tree --name-only {branch}"));
        let landed: BTreeSet<String> = files.lines().filter(|file| file.ends_with(".txt")).map(str::to_owned).collect();
        let wanted = self.tasks.iter().filter(|it| !self.unanswered.contains(*it) && !self.dropped.contains(*it));
        assert_eq!(landed, wanted.map(|title| file_of(title)).collect(), "what is done, answered and dropped stands");
        assert!(self.pushed.iter().all(|file| files.contains(file)), "what people pushed stands");

        for commit in
            project.git(&["rev-list", "--no-merges", &format!("{base}..{branch}"), "--grep=Agentic-Step"]).lines()
        {
            assert!(project.files_of(commit).iter().any(|file| file != "BACKLOG.md"), "the branch holds only work");
        }
        assert_eq!(self.blocked(), self.unanswered, "status has the blocked tasks");
        project.sh(&format!("! git grep -q '^<<<<<<<' $(git rev-list {branch}) -- shared.log"));

        if self.github.is_some()
            && !project.git(&["rev-list", &format!("{base}..{branch}"), "--grep=Agentic-Step"]).is_empty()
        {
            assert_eq!(on_remote(project, &format!("rev-parse {branch}")), project.git(&["rev-parse", branch]));
        }
    }
}

/// The events that help to follow a failed week.
fn told(events: &str) -> String {
    let words = |line: &str| {
        let event: serde_json::Value = serde_json::from_str(line).unwrap_or_else(|_| json!({"text": line}));
        Some(format!("  {}\n", ["text", "subject", "reason"].iter().find_map(|key| event[key].as_str())?))
    };
    events.lines().filter(|line| !line.contains("\"output\"")).filter_map(words).collect()
}

fn play(is_pushed: bool, usual_weeks: u64) {
    let first = setting("WEEKS_SEED", 0);
    for seed in first..first + setting("WEEKS", usual_weeks) {
        let mut week = Week::new(seed, is_pushed);
        for day in 1..=7 {
            week.day(day);
            week.night(day);
        }
    }
}

#[test]
fn weeks_on_a_local_branch_keep_every_promise() {
    play(false, 4);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn weeks_with_a_pull_request_keep_every_promise() {
    play(true, 2);
}
