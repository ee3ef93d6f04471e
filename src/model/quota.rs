//! How much of a subscription is used, as far as its engine has told.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::engine::EngineKind;

/// An allowance that is renewed at intervals, such as every five hours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// Its length, such as `5h`, and what it is for unless that is everything.
    pub name: String,
    pub used_percent: f64,
    pub resets_at: Timestamp,
}

/// What a run knows of one engine's subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Quota {
    pub windows: Vec<Window>,
    /// By how many percent each window has grown during the run, added up across its resets.
    pub taken: BTreeMap<String, f64>,
}

/// A window as `status`, the summary and the report show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowUse {
    pub engine: EngineKind,
    pub window: String,
    /// This and the reset are unknown if the window has been reset since the engine last told of it.
    pub used_percent: Option<f64>,
    pub resets_at: Option<Timestamp>,
    pub taken_percent: f64,
}

impl Quota {
    pub fn uses(&self, engine: EngineKind, now: Timestamp) -> impl Iterator<Item = WindowUse> {
        self.windows.iter().map(move |window| WindowUse {
            engine,
            window: window.name.clone(),
            used_percent: (window.resets_at > now).then_some(window.used_percent),
            resets_at: (window.resets_at > now).then_some(window.resets_at),
            taken_percent: self.taken.get(&window.name).copied().unwrap_or_default(),
        })
    }
}
