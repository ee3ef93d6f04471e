//! One short night on real git with every kind of trouble at once. The simulation plays the long ones.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;

use crate::agent_calls::EVENING;
use crate::commit_rules::CONVENTIONAL;
use crate::parallel::assert_tidy;
use crate::support::{CLOCK, Finished, Project, json, setting, tasks};

/// What a fresh clone must pass. The night's gate adds its troubles to this.
const TESTS: &str =
    "if [ -e impossible ] || grep -rq '^<<<<<<<' CHANGELOG counter; then echo 'the tests fail'; exit 1; fi";

/// Timing decides what goes wrong in this night, so a failure must tell its own story.
fn events_of_wrongly_blocked(run: &Finished, impossible: &[usize]) -> String {
    let mut blocked: Vec<String> = run.events("task-blocked").iter().map(|event| event["task"].to_string()).collect();
    blocked.retain(|task| impossible.iter().all(|number| *task != format!("\"Task {number}\"")));
    let is_about_one = |line: &&str| blocked.iter().any(|task| line.contains(task));
    run.stdout.lines().filter(is_about_one).collect::<Vec<_>>().join("\n")
}

#[test]
fn of_twenty_four_tasks_all_land_but_the_two_impossible_ones() {
    let mut random = fastrand::Rng::with_seed(setting("CHAOS_SEED", 1));
    let impossible: Vec<usize> = (0..2).map(|part| part * 12 + random.usize(2..12)).collect();
    let counting: Vec<usize> = (0..3).map(|_| random.usize(1..=24)).filter(|it| !impossible.contains(it)).collect();
    let outages = 10..22;
    // So few runs flake that no good task can be given up by chance.
    let flakes = [5, 15].into_iter();
    let list = |numbers: &mut dyn Iterator<Item = usize>| numbers.map(|it| format!("{it}\n")).collect::<String>();

    let turn = |name: &str| format!("$(flock $OUT/{name} sh -c 'echo >>$OUT/{name}; wc -l <$OUT/{name}')");
    let agent = format!(
        r#"grep -qx {call} $OUT/outages && {{ echo 'API Error: 529 overloaded' >&2; exit 1; }}
        number=${{AGENTIC_TASK#Task }}
        count() {{ echo "$(git show HEAD:counter) $number" >counter; }}
        if is fixer; then [ "$AGENTIC_REASON" != conflict ] || count; exit; fi
        grep -qx $number $OUT/impossible && touch impossible
        grep -qx $number $OUT/counting && count
        echo "$AGENTIC_TASK" >>CHANGELOG; finish"#,
        call = turn("agent-runs")
    );
    let gate = format!(
        "flock --nonblock $OUT/port sleep 0.05 || {{ echo 'address in use'; exit 1; }}
        ! grep -qx {run} $OUT/flakes || {{ echo 'timed out'; exit 1; }}
        {TESTS}",
        run = turn("gate-runs")
    );
    let project = Project::new(&tasks(24), &agent, json!({"gates": {"test": gate}})).with_env(CLOCK, EVENING);
    project.prepare("echo '# Changes' >CHANGELOG; echo 0 >counter");
    project.hook("commit-msg", CONVENTIONAL);
    project.write("../out/impossible", list(&mut impossible.iter().copied()));
    project.write("../out/counting", list(&mut counting.iter().copied()));
    project.write("../out/outages", list(&mut { outages }));
    project.write("../out/flakes", list(&mut { flakes }));

    let run = project.run(&["run", "--jobs=8", "--json"]).exits(1);

    let ending = &run.events("run-finished")[0];
    let counts = (&ending["tasksDone"], &ending["tasksGivenUp"]);
    assert_eq!(counts, (&json!(22), &json!(2)), "{ending}\n{}", events_of_wrongly_blocked(&run, &impossible));
    let numbers =
        |script: &str| project.sh(script).split_whitespace().map(|it| it.parse().unwrap()).collect::<Vec<usize>>();
    assert_eq!(numbers(r"sed -n 's/^- \[b\] Task //p' BACKLOG.md"), impossible);
    assert_eq!(
        numbers("sed -n 's/^Task //p' CHANGELOG | sort -n"),
        Vec::from_iter((1..=24).filter(|it| !impossible.contains(it)))
    );
    assert_eq!(BTreeSet::from_iter(numbers("cut -s -d' ' -f2- counter")), BTreeSet::from_iter(counting));
    assert!(project.out("agent-runs").lines().count() >= 24 + 12, "the outage did not take place");
    project.assert_every_commit_passes(TESTS);
    assert_tidy(&project);
}
