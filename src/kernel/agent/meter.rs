//! Charges what one attempt spends to the run as it comes, so that a call which is killed still counts.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use super::call::Call;
use super::confinement::Records;
use crate::engines::{self, Conversation, Transcript};
use crate::host::off_thread;
use crate::host::process::Spec;
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::outcome::Usage;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Meter<'a> {
    session: &'a Session,
    call: &'a Call<'a>,
    engine: EngineKind,
    transcript: &'a RefCell<Transcript>,
    charged: Cell<Usage>,
}

/// Returns the conversation with all that it has spent, which includes attempts that failed since it was stored.
pub(super) async fn up_to_date(session: &Session, call: &Call<'_>, conversation: &Conversation) -> Conversation {
    let counted = session.caches.borrow().spent_in_conversation.get(&conversation.id).copied().unwrap_or_default();
    let recorded =
        recorded_usage(session, call, conversation.engine, conversation.id.clone()).await.unwrap_or_default();
    Conversation { spent: conversation.spent.larger(counted).larger(recorded), ..conversation.clone() }
}

async fn recorded_usage(session: &Session, call: &Call<'_>, engine: EngineKind, conversation: String) -> Option<Usage> {
    let records = Records::of(session, call, engines::engine(engine).records()?);
    off_thread(move || records.read(|path| engines::engine(engine).recorded_usage(path, &conversation))).await
}

impl<'a> Meter<'a> {
    pub fn new(
        session: &'a Session,
        call: &'a Call<'a>,
        engine: EngineKind,
        transcript: &'a RefCell<Transcript>,
    ) -> Self {
        Self { session, call, engine, transcript, charged: Cell::default() }
    }

    pub fn charge(&self) {
        let spent = self.transcript.borrow().spent();
        let charged = self.charged.replace(spent);
        if spent != charged {
            // The workflow's own next checkpoint reports a journal that cannot be written.
            let _ = self.session.update(|checkpoint| checkpoint.ledger.usage += spent.since(charged));
        }
    }

    /// Runs beside the agent. A sub-agent may print nothing, so the growth of the record shows that it works.
    pub async fn attend(&self, spec: &Spec) -> Infallible {
        let pause = spec.idle_timeout.map_or(LONGEST_PAUSE, |idle| (idle / 4).min(LONGEST_PAUSE));
        loop {
            tokio::time::sleep(pause).await;
            let before = self.charged.get();
            self.read_record().await;
            if self.charged.get() != before {
                spec.sign_of_life.notify_one();
            }
        }
    }

    /// Returns all that the attempt has spent. The process must have ended.
    pub async fn close(self) -> Usage {
        let is_record_whole = self.read_record().await;
        if !is_record_whole && self.transcript.borrow().is_usage_incomplete() {
            let _ = self.session.update(|checkpoint| checkpoint.ledger.is_usage_lower_bound = true);
        }
        self.charged.get()
    }

    /// Says whether there is a record that has kept up with the events.
    async fn read_record(&self) -> bool {
        let Some(conversation) = self.transcript.borrow().conversation() else { return false };
        let Some(total) = recorded_usage(self.session, self.call, self.engine, conversation).await else {
            return false;
        };
        let is_whole = self.transcript.borrow_mut().take_recorded_usage(total);
        self.charge();
        is_whole
    }
}
