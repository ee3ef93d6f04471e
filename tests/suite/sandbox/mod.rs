//! The sandbox, through the real bubblewrap. Every file that is aimed at here is made up, in a throw-away home.

#![cfg(target_os = "linux")]

mod leftovers;
mod network;
mod reach;
mod real;
mod secrets;
mod starting;
mod working;

use crate::support::{Project, Value, json};

/// Turns the sandbox on, with `$OUT` open to the scripts.
pub fn sandboxed(mut config: Value) -> Value {
    config["sandbox"]["enabled"] = json!(true);
    if config["sandbox"]["write"].is_null() {
        config["sandbox"]["write"] = json!(["../out"]);
    }
    config
}

const RUN: [&str; 2] = ["run", "--executor-only"];

fn project(backlog: &str, agent: &str, config: Value) -> Project {
    Project::new(backlog, agent, sandboxed(config))
}
