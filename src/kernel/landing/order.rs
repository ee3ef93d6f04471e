//! What a workflow asks to have landed, and what can stand in its way.

use super::message::Message;
use crate::kernel::checkout::bookkeeping::Rewrite;
use crate::kernel::checkout::remote::OnRefusal;
use crate::kernel::gate::Gate;
use crate::kernel::judge::proof::Doubt;
use crate::kernel::judge::rejection::Rejection;

pub struct Landing<'a> {
    /// What a verified commit must pass. One that completes no task and has only bookkeeping needs none of them.
    pub gates: &'a [Gate],
    /// It is asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> Message,
    pub rewrite: Rewrite<'a>,
    /// How many tasks this completes.
    pub tasks: u64,
    /// Whether the work is still wanted once the branch has moved. If not, that counts as a conflict.
    pub may_be_merged: bool,
    pub on_refused_push: OnRefusal,
}

impl<'a> Landing<'a> {
    /// A landing that completes no task, and takes the bookkeeping as it stands.
    pub fn new(gates: &'a [Gate], message: &'a dyn Fn() -> Message) -> Self {
        let rewrite = &|_: &str, text: &str| text.to_owned();
        Self { gates, message, rewrite, tasks: 0, may_be_merged: true, on_refused_push: OnRefusal::WaitOut }
    }
}

/// Why work may not be committed as it stands.
pub(super) enum Obstacle {
    Rejected(Rejection),
    /// A reviewer must be asked first.
    Doubted(Doubt),
}
