//! The binary, tested as users meet it: on real git repositories, with scripted agents.
#![cfg(unix)]

mod run_loop;
mod support;
