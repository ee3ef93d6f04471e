//! A config file changes only what it names, and only a module's config keeps the original's defaults.

use crate::setup::on_a_bare_machine;
use crate::support::{CONFIG, Config, Project, Value, json, tasks};
use crate::ways::is_committed;

const NODE: (&str, &str) =
    ("package.json", r#"{"scripts": {"test": "jest", "lint": "eslint"}, "dependencies": {"a": "1"}}"#);

fn preview(config: &Value, programs: &[&str], flags: &[&str]) -> Value {
    let project = on_a_bare_machine(&[NODE, (CONFIG, &config.to_string())], programs);
    project.run(&[&["run", "--dry-run", "--json"], flags].concat()).exits(0).json()
}

fn gate_commands(preview: &Value) -> Vec<&str> {
    preview["gates"].as_array().unwrap().iter().map(|gate| gate["command"].as_str().unwrap()).collect()
}

#[test]
fn red_work_does_not_land() {
    for config in Config::VERIFIED {
        let project = config.project(&tasks(1), "touch red; finish");
        project.run(&["run"]).exits(1).says("Gave up");
        assert!(!is_committed(&project, "red"));
    }
}

#[test]
fn a_deleted_test_does_not_land() {
    let agent = r#"is reviewer && answer '{"verdict":"changes-required","findings":[{"severity":"blocking","text":"Keep it."}]}' && exit
        rm -f tests/sum_test.sh; finish"#;
    for config in Config::VERIFIED {
        let project = Project::new(&tasks(1), agent, json!({}));
        project.write("Makefile", "all:\ntest:\n\tfor file in $(wildcard tests/*.sh); do sh $$file; done\n");
        project.write("tests/sum_test.sh", "test $((1 + 1)) = 2\n");
        let project = config.apply_to(project);
        project.run(&["run"]).exits(1).says("Gave up").says("Keep it.");
        assert!(project.git(&["ls-tree", "-r", "main"]).contains("tests/sum_test.sh"));
    }
}

#[test]
fn protected_paths_need_no_other_key() {
    let project = Config::Short.project(&tasks(1), "echo bent >spec.txt; finish");
    project.write(CONFIG, json!({"engine": "claude", "verify": {"protect": ["spec.txt"]}}).to_string());
    project.prepare("");
    project.run(&["run"]).exits(1).says("spec.txt");
    assert!(!is_committed(&project, "spec.txt"));
}

#[test]
fn the_first_line_says_which_defaults_apply() {
    for config in Config::ALL {
        let project = config.project(&tasks(1), "finish");
        let run = project.run(&["run"]).exits(0);
        let facts = if config == Config::Module { "a module's config, not verified" } else { "verified commits" };
        assert!(run.stdout.lines().next().unwrap().ends_with(&format!("(engine claude, {facts})")), "{}", run.stdout);
        assert!(is_committed(&project, "Task_1.txt"));
    }
}

#[test]
fn each_key_of_the_original_makes_a_modules_config() {
    for config in [
        json!({"buildMatrix": {"windows": ["debug"]}}),
        json!({"buildConfigurations": {}}),
        json!({"build": {"windowsScript": "build.ps1"}}),
        json!({"git": {"autoCommit": false}}),
        json!({"intervals": {"buildEveryNTasks": 3}}),
        json!({"intervals": {"qualityEveryNTasks": 0}}),
        json!({"intervals": {"fullMatrixEveryNIterations": 2}}),
    ] {
        let seen = preview(&config, &["claude"], &[]);
        assert_eq!([&seen["verify"], &seen["gates"], &seen["engine"]], [&json!(false), &json!([]), &json!("opencode")]);
    }
}

#[test]
fn a_key_or_a_flag_about_verification_wins_either_way() {
    let module = |verify: Value| json!({"intervals": {"buildEveryNTasks": 3}, "verify": verify});
    for (config, flags, is_verified) in [
        (json!({"git": {"autoCommit": true}}), &[][..], true),
        (json!({"verify": {"enabled": false}}), &[], false),
        (json!({}), &["--no-verify"], false),
        (module(json!({"enabled": true})), &[], true),
        (module(json!({})), &["--verify"], true),
    ] {
        assert_eq!(preview(&config, &["claude"], flags)["verify"], is_verified, "{config} {flags:?}");
    }
}

#[test]
fn naming_one_gate_turns_the_detection_of_gates_off() {
    assert_eq!(gate_commands(&preview(&json!({}), &["claude"], &[])), ["npm test", "npm run lint"]);
    assert_eq!(gate_commands(&preview(&json!({"gates": {"build": "tsc"}}), &["claude"], &[])), ["tsc"]);
}

#[test]
fn the_set_up_is_detected_unless_it_is_named() {
    for (setup, ran) in [(Value::Null, "install"), (json!("npm rebuild"), "rebuild")] {
        let config = json!({"gates": {"test": "true"}, "parallel": {"setup": setup}});
        let project = Project::new(&tasks(1), "finish", config);
        project.write(NODE.0, NODE.1);
        project.prepare("");
        project.program("npm", "echo $1 >$OUT/npm");
        project.run(&["run", "--verify"]).exits(0);
        assert_eq!(project.out("npm").trim(), ran);
    }
}

#[test]
fn a_file_that_names_no_engine_gets_opencode_only_if_that_is_installed() {
    let seen = preview(&json!({}), &["claude", "opencode"], &[]);
    assert_eq!([&seen["engine"], &seen["plannerModel"]], ["opencode", "opencode-go/glm-5.2"]);
    let seen = preview(&json!({}), &["codex"], &[]);
    assert_eq!([&seen["engine"], &seen["maxIterations"]], [&json!("codex"), &json!(0)]);
}
