//! Resolves the config file, the environment and the flags, once, into validated `Settings`.

mod agents;
mod checks;
mod defaults;
pub mod detect;
mod engine_names;
pub mod file;
mod overrides;
mod reader;
pub mod sandbox;
mod settings;
mod source;

pub use self::agents::{Choice, EngineOptions, RolePromptSource};
pub use self::checks::{Checks, GateCommand};
pub use self::defaults::Defaults;
pub use self::file::{CommitStyle, ProofMode};
pub use self::overrides::{Budget, Messages, Overrides, Shard};
pub use self::reader::{FILE_NAME, find, schema};
pub use self::settings::{Logging, Settings, Site};
