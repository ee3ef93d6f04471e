//! Tries the sandbox for real.

use super::check::Check;
use super::reach::Reach;
use crate::config::Settings;
use crate::kernel::checkout::sandbox;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;

const NAME: &str = "sandbox";

pub(super) async fn examine(repository: &Repository, settings: &Settings, reach: &Reach) -> Check {
    if let Some(check) = reach.left_out(NAME).filter(|_| !settings.sandbox.wrapper.is_empty()) {
        return check;
    }
    let tool = settings.sandbox.wrapper.first().map_or("bubblewrap", String::as_str);
    match (settings.sandbox.is_on, sandbox::plan(repository, settings).await) {
        (true, Ok(plan)) => {
            let advice = (!plan.warnings.is_empty()).then(|| plan.warnings.join("\n"));
            Check { fix: advice, ..Check::passed(NAME, format!("on, and a command has run inside {tool}")) }
        }
        (true, Err(error)) => Check::of_error(NAME, &error),
        (false, Ok(_)) => Check::passed(NAME, "off, so agents have your rights; --sandbox works here"),
        (false, Err(error)) => {
            Check::passed(NAME, format!("off, so agents have your rights; {}", Halt::of(&error).message))
        }
    }
}
