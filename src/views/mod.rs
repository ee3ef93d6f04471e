//! Turns events into console lines, a log file, JSON, notifications and the report. Views decide nothing.

mod actions;
mod background_writer;
mod board;
mod console;
pub mod decisions;
mod footer;
mod held_output;
mod json;
mod live;
mod log_file;
mod notify;
mod print;
mod proof;
pub mod quota;
pub mod report;
mod screen;
pub mod sentences;
mod summary;
pub mod tasks;
pub mod waiting;
pub mod wording;

pub use self::console::{Options, Verbosity};
pub use self::json::json_line;
pub use self::live::Views;
pub use self::log_file::earlier_log;
pub use self::print::{defused, print_verbatim, report_error, report_warnings, say, warn};
