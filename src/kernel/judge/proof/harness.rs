//! Which of the gates that judge a piece of work bear on its proof.

use std::path::Path;

use crate::formats::pattern;
use crate::kernel::gate::{Gate, TEST};

pub(super) struct Harness {
    /// The project's build and test gates.
    pub tests: Vec<Gate>,
    /// The project's other binding gates, such as its linter.
    others: Vec<Gate>,
    /// The task's own commands that look like tests. Any other may well run what the task is there to change.
    of_task: Vec<Gate>,
}

impl Harness {
    pub fn of(gates: &[Gate]) -> Self {
        let binding = gates.iter().filter(|gate| !gate.is_advisory).cloned();
        let (of_project, mut of_task): (Vec<Gate>, Vec<Gate>) = binding.partition(Gate::is_the_projects);
        of_task.retain(|gate| pattern!(r"test|check|spec\b|verify").is_match(&command_of(gate)));
        let (tests, others) = of_project.into_iter().partition(Gate::builds_or_tests);
        Self { tests, others, of_task }
    }

    pub fn has_test_gate(&self) -> bool {
        self.tests.iter().any(|gate| gate.name == TEST)
    }

    pub fn test_commands(&self) -> Vec<String> {
        self.tests.iter().filter(|gate| gate.runs_tests).chain(&self.of_task).map(command_of).collect()
    }

    pub fn other_commands(&self) -> Vec<String> {
        self.tests.iter().filter(|gate| !gate.runs_tests).chain(&self.others).map(command_of).collect()
    }

    /// Every gate that a change to these scripts and configs can have altered.
    pub fn run_by(&self, paths: &[&str]) -> Vec<Gate> {
        let of_task = self.of_task.iter().filter(|gate| paths.iter().any(|path| command_of(gate).contains(path)));
        self.tests.iter().chain(&self.others).chain(of_task).cloned().collect()
    }
}

fn command_of(gate: &Gate) -> String {
    gate.display(Path::new("."))
}
