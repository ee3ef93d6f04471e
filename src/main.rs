//! agentic-loop drives coding-agent CLIs overnight. docs/architecture.md explains the layers.

mod config;
mod engines;
mod formats;
mod git;
mod host;
mod model;
mod store;
mod views;

fn main() {}
