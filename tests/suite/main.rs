//! The binary, tested as users meet it: on real git repositories, with scripted agents.
#![cfg(unix)]

mod agent_calls;
mod blame;
mod budgets;
mod chaos;
mod config_files;
mod console;
mod control;
mod failover;
mod goal;
mod guard;
mod guard_real;
mod handover;
mod hidden_files;
mod landing;
mod layers;
mod messages;
mod notify;
mod parallel;
mod processes;
mod real_clis;
mod remote;
mod report;
mod resume;
mod run_loop;
mod setup;
mod setup_doctor;
mod stored_state;
mod submodules;
mod support;
mod user_files;
mod verified;
mod walk;
mod walk_goal_chaos;
mod walk_goal_real;
mod watch;
