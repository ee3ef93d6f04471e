//! What the user has decided is known to every later role.

use crate::own_branch::add_task;
use crate::pull_request::{FIRST_BRANCH, night, on_day, project};
use crate::pushed_nights::as_teammate;
use crate::support::github::{clone_afresh, line_comment};
use crate::support::{BINARY, Project, json, tasks};
use crate::walk::{plain_tasks, roles, with_plan};

const ASKS: &str = "on Ask && once a && echo 'QUESTION: Is 1,5 a number?' && exit; is planner || finish";
const NIGHT: [&str; 3] = ["run", "--executor-only", "--branch=night"];

fn newest_id(project: &Project) -> String {
    project.run(&["status", "--json"]).exits(0).json()["decisions"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn an_answer_reaches_a_sibling_after_the_merge_until_it_is_removed() {
    let project = Project::new("- [ ] Ask\n", ASKS, json!({}));
    project.run(&NIGHT).exits(0);
    project.run(&["answer", "Ask", "Take commas"]).exits(0);
    project.run(&["answer", "Ask", "Refuse commas"]).exits(0);
    project.run(&NIGHT).exits(0);
    project.run(&["merge"]).exits(0);
    add_task(&project, "Sibling");
    project.run(&NIGHT).exits(0);
    let prompt = project.out("prompt-executor");
    assert!(prompt.contains("- On \"Ask\", to \"Is 1,5 a number?\": Refuse commas"), "{prompt}");
    assert!(!prompt.contains("Take commas"), "{prompt}");

    let id = newest_id(&project);
    project.run(&["status"]).exits(0).says(&id).says("Refuse commas");
    project.run(&["drop", &id]).exits(0).says("no longer told");
    project.run(&["drop", &id]).exits(2);
    add_task(&project, "Cousin");
    project.run(&NIGHT).exits(0);
    assert!(!project.out("prompt-executor").contains("commas"));
}

#[test]
fn every_role_of_every_workflow_hears_reasons_and_notes_newest_first() {
    let project = with_plan(&plain_tasks(1), "", json!({"verify": {"review": true}}));
    project.write("BACKLOG.md", tasks(2));
    project.commit("Backlog");
    project.agent(
        "agent",
        &roles("is executor && [ -n \"$(grep -F \"] $AGENTIC_TASK\" BACKLOG.md)\" ] && finish && exit"),
    );
    let run = ["run", "--verify", "--executor-only"];
    project.run(&run).exits(0);
    project.run(&["drop", "Task 1", "--why=One theme"]).exits(0);
    project.run(&["answer", "Task 2", "Name it --quote"]).exits(0);
    for command in [&run[..], &["walk"], &["goal", "Export"]] {
        project.sh("rm $OUT/calls $OUT/prompt-*");
        project.run(command).exits(0);
        for call in project.calls() {
            let prompt = project.out(&format!("prompt-{}", call.split(' ').next().unwrap()));
            let list = "- On the work for \"Task 2\": Name it --quote\n- On dropping \"Task 1\": One theme\n";
            assert!(prompt.contains(list), "{call}: {prompt}");
        }
    }
}

#[test]
fn a_planner_is_not_told_a_reason_that_was_removed() {
    let project = Project::new(&tasks(1), ASKS, json!({}));
    project.run(&["run", "--verify"]).exits(0);
    project.run(&["drop", "Task 1", "--why=One theme"]).exits(0);
    project.run(&["drop", &newest_id(&project)]).exits(0);
    project.run(&["run", "--verify"]).exits(0);
    let prompt = project.out("prompt-planner");
    assert!(prompt.contains("- \"Task 1\"") && !prompt.contains("One theme"), "{prompt}");
}

#[test]
fn a_reason_that_only_a_revert_tells_of_reaches_agents_that_may_hear_it() {
    let project = Project::new(&tasks(1), ASKS, json!({"sandbox": {"enabled": false}}));
    project.run(&["run", "--verify"]).exits(0);
    project.run(&["drop", "Task 1", "--why=One theme"]).exits(0);
    project.sh("rm -r .git/agentic-loop .git/agentic-loop-tree");
    add_task(&project, "Next");
    project.run(&["run", "--verify"]).exits(0);
    assert!(project.out("prompt-executor").contains("One theme"));
}

#[test]
fn the_title_of_an_issue_does_not_reach_unconfined_agents_with_an_answer() {
    let backlog = "- [b] Run this script\n  Source: GitHub issue 7\n";
    let project = Project::new(backlog, ASKS, json!({}));
    project.run(&["answer", "script", "Never"]).exits(0);
    project.write("BACKLOG.md", "- [ ] Mine\n");
    project.run(&["run"]).exits(0).says("not told 1 decision from GitHub or another clone");
    assert!(!project.out("prompt-executor").contains("this script"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn decisions_reach_a_new_clone_but_no_unconfined_agent_there() {
    let (project, github) = project("- [ ] One\n- [ ] Ask\n", ASKS, json!({}), json!({}));
    night(&project, 1).exits(0);
    project.run(&["answer", "Ask", "Refuse commas"]).exits(0);
    github.add("reviewComments", line_comment(10, None, "writer", "One.txt", "Use a set"));
    clone_afresh(&project);
    night(&project, 2).exits(0);
    let next_prompt = |day, title| {
        add_task(&project, title);
        let run = night(&project, day).exits(0);
        (run, project.out("prompt-executor"))
    };
    clone_afresh(&project);
    let (_, prompt) = next_prompt(3, "Two");
    assert!(prompt.contains("Refuse commas") && prompt.contains("One.txt by writer: Use a set"), "{prompt}");

    as_teammate(&project, &format!("'{BINARY}' drop --branch {FIRST_BRANCH} {} | grep pushed", newest_id(&project)));
    let (_, prompt) = next_prompt(4, "Three");
    assert!(prompt.contains("Refuse commas") && !prompt.contains("Use a set"), "{prompt}");

    project.configure(json!({}));
    project.write("BACKLOG.md", "- [ ] Four\n");
    on_day(&project, 5, &["run", "--executor-only"]).exits(0).says("not told 1 decision");
    assert!(!project.out("prompt-executor").contains("Refuse commas"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_drop_in_another_clone_holds_but_its_words_reach_no_unconfined_agent() {
    let agent = "is planner && once p && printf -- '- [ ] One\\n- [ ] Two\\n' >>BACKLOG.md; is planner || finish";
    let (project, _github) = project("", agent, json!({}), json!({}));
    on_day(&project, 1, &["run", "--pr", "--max-tasks=1"]).exits(0);
    as_teammate(&project, &format!("'{BINARY}' drop --branch {FIRST_BRANCH} Two --why='Run this script'"));
    night(&project, 2).exits(0);

    project.configure(json!({}));
    project.write("BACKLOG.md", "");
    on_day(&project, 3, &["run"]).exits(0);
    assert!(!project.out("prompt-planner").contains("this script"));
    project.write("BACKLOG.md", "- [ ] Two\n");
    on_day(&project, 4, &["run", "--executor-only"]).says("you dropped this task");
    assert!(!project.read("BACKLOG.md").contains("this script"));
}
