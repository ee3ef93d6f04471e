//! Whether the project's hooks accept the loop's commit messages.

use anyhow::{Context, Result};

use super::check::Check;
use crate::config::Settings;
use crate::formats::plain_text::{clip_start, printable};
use crate::git::{Git, Layout};
use crate::kernel::landing::message::Message;
use crate::kernel::landing::rewording::{self, MessageTrial, SIGN_OFF_ADVICE, Wording};

const NAME: &str = "commit message";
const SAMPLE_TITLE: &str = "Add an example";

pub(super) async fn examine(git: &Git, layout: &Layout, settings: &Settings) -> Result<Check> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let sample = Message::new(format!("{}: task #1: {SAMPLE_TITLE}", settings.commits.prefix), SAMPLE_TITLE);
    let message = Message { signer: rewording::signer(git, settings).await?, ..sample };
    let file = folder.path().join("COMMIT_EDITMSG");
    let trial = MessageTrial { git, layout, file: &file, message: &message, step: "example" };
    Ok(match trial.find_wording(None).await? {
        Wording::Accepted => Check::passed(NAME, format!("the hook accepts \"{}\"", message.text)),
        Wording::Reworded(form) => {
            let whole = message.whole(Some(&form), trial.step);
            let subject = whole.lines().next().unwrap_or_default();
            Check::passed(NAME, format!("the hook refuses the usual form, so the loop writes \"{subject}\""))
        }
        Wording::NeedsSignOff => Check::failed(NAME, "the hook wants `Signed-off-by`", SIGN_OFF_ADVICE),
        Wording::Refused(output) => {
            let detail = format!("the hook refuses every form:\n{}", clip_start(printable(&output).trim(), 1500));
            Check::failed(NAME, detail.trim_end(), "set `git.commitPrefix` to what the hook wants")
        }
    })
}
