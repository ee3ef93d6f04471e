//! Reads what a change does to a project's tests, from the two versions of each file.
//!
//! It gives the findings that need no run, and the files of the trees that are worth a run:
//!
//! - the **earlier tests**: the task's code with the parent's tests, and the parent's way of running them;
//! - the **new tests**: the parent's code with the task's tests;
//! - the task's code with its changed functions **emptied**;
//! - the task's tree without its **loosenings** of the linters.

mod added_tests;
mod assertions;
mod changed_file;
mod ci_files;
mod commands;
mod functions;
mod hunks;
mod kinds;
mod loosenings;
mod markers;
mod reader;
mod recipe;
mod rust_source;
mod shared_files;
#[cfg(test)]
mod tests;

pub use self::changed_file::{ChangedFile, Content};
pub use self::ci_files::{checks_left_out, is_ci_file};
pub use self::functions::{ChangedFunctions, Function, emptied};
pub use self::reader::{Project, TestChanges, is_worth_reading};
pub use self::recipe::includes;
