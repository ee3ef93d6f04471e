//! One line of `doctor`'s table, and asking a program for what goes into it.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::host::Host;
use crate::host::process::{Captured, Spec};
use crate::model::halt::Halt;

pub(super) const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

const LONGEST_ANSWER: usize = 1 << 20;

#[derive(Serialize)]
pub(super) struct Check {
    pub(super) name: String,
    pub(super) ok: bool,
    pub(super) detail: String,
    /// On a check that passed, this is advice.
    pub(super) fix: Option<String>,
    /// It was not made, for want of trust.
    #[serde(skip)]
    pub(super) is_left_out: bool,
}

impl Check {
    pub(super) fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), ok: true, detail: detail.into(), fix: None, is_left_out: false }
    }

    pub(super) fn noted(name: &str, detail: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { fix: Some(advice.into()), ..Self::passed(name, detail) }
    }

    pub(super) fn failed(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { ok: false, ..Self::noted(name, detail, fix) }
    }

    pub(super) fn of(name: &str, result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self::passed(name, detail),
            Err(error) => Self::of_error(name, &error),
        }
    }

    pub(super) fn of_error(name: &str, error: &anyhow::Error) -> Self {
        let halt = Halt::of(error);
        Self::failed(name, halt.message, halt.hint.unwrap_or("correct that, and check again".into()))
    }

    pub(super) fn mark(&self) -> &'static str {
        if !self.ok {
            "FAIL"
        } else if self.fix.is_some() {
            "note"
        } else {
            "ok"
        }
    }
}

/// Runs a command that only answers a question, and keeps all of the answer.
pub(super) async fn probe(host: &Host, spec: Spec) -> Result<Captured> {
    let mut output = String::new();
    let keep = |line: &str| {
        if output.len() < LONGEST_ANSWER {
            output.extend([line, "\n"]);
        }
    };
    let captured = host.capture(&Spec { timeout: Some(PROBE_TIMEOUT), ..spec }, keep).await?;
    // When the command could not be started, it printed nothing and `captured` says why.
    if output.is_empty() {
        return Ok(captured);
    }
    Ok(Captured { output, ..captured })
}
