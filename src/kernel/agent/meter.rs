//! Charges what one attempt spends to the run as it comes, so that a call which is killed still counts.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use super::call::Call;
use super::confinement::Records;
use crate::engines::subscription::RecordedReadings;
use crate::engines::{self, Conversation, Transcript};
use crate::host::off_thread;
use crate::host::process::{Progress, Spec};
use crate::kernel::session::{Session, quota};
use crate::model::engine::EngineKind;
use crate::model::outcome::Usage;
use crate::model::quota::Reading;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Paid extra usage that only the record shows goes on for about this long.
const PAUSE_BETWEEN_READINGS: Duration = Duration::from_secs(1);

pub(super) struct Meter<'a> {
    session: &'a Session,
    call: &'a Call<'a>,
    engine: EngineKind,
    transcript: &'a RefCell<Transcript>,
    charged: Cell<Usage>,
    recorded_readings: RefCell<Option<RecordedReadings>>,
}

/// Returns the conversation with all that it has spent, which includes attempts that failed since it was stored.
pub(super) async fn up_to_date(session: &Session, call: &Call<'_>, conversation: &Conversation) -> Conversation {
    let counted = session.caches.borrow().spent_in_conversation.get(&conversation.id).copied().unwrap_or_default();
    let recorded =
        recorded_usage(session, call, conversation.engine, conversation.id.clone()).await.unwrap_or_default();
    Conversation { spent: conversation.spent.larger(counted).larger(recorded), ..conversation.clone() }
}

async fn recorded_usage(session: &Session, call: &Call<'_>, engine: EngineKind, conversation: String) -> Option<Usage> {
    let records = Records::of(session, call, engine)?;
    off_thread(move || records.read(|path| engines::engine(engine).recorded_usage(path, &conversation))).await
}

impl<'a> Meter<'a> {
    pub fn new(
        session: &'a Session,
        call: &'a Call<'a>,
        engine: EngineKind,
        transcript: &'a RefCell<Transcript>,
    ) -> Self {
        transcript.borrow_mut().allows_overage = session.settings.subscription.allows_overage;
        let recorded_readings = RefCell::new(RecordedReadings::of(engine));
        Self { session, call, engine, transcript, charged: Cell::default(), recorded_readings }
    }

    pub fn charge(&self) {
        for reading in std::mem::take(&mut self.transcript.borrow_mut().readings) {
            quota::note(self.session, self.engine, reading);
        }
        let spent = self.transcript.borrow().spent();
        let charged = self.charged.replace(spent);
        if spent != charged {
            // The workflow's own next checkpoint reports a journal that cannot be written.
            let _ = self.session.update(|checkpoint| checkpoint.ledger.usage += spent.since(charged));
        }
    }

    /// Runs beside the agent.
    pub async fn attend(&self, spec: &Spec) -> Infallible {
        tokio::select! {
            never = self.follow_usage(spec) => never,
            never = self.follow_subscription(spec) => never,
        }
    }

    async fn follow_subscription(&self, spec: &Spec) -> Infallible {
        while self.recorded_readings.borrow().is_some() {
            tokio::time::sleep(PAUSE_BETWEEN_READINGS).await;
            for reading in self.new_recorded_readings().await {
                self.transcript.borrow_mut().told_of_subscription(reading);
            }
            self.charge();
            if self.transcript.borrow().progress == Progress::Hopeless {
                spec.dismissal.notify_one();
            }
        }
        std::future::pending().await
    }

    async fn new_recorded_readings(&self) -> Vec<Reading> {
        // A copy does the reading, so that nothing is missed if the process ends meanwhile.
        let (Some(mut recorded), Some(conversation), Some(records)) = (
            self.recorded_readings.borrow().clone(),
            self.transcript.borrow().conversation(),
            Records::of(self.session, self.call, self.engine),
        ) else {
            return Vec::new();
        };
        let (readings, recorded) =
            off_thread(move || (records.read(|path| Some(recorded.take(path, &conversation))), recorded)).await;
        self.recorded_readings.replace(Some(recorded));
        readings.unwrap_or_default()
    }

    /// A sub-agent may print nothing, so the growth of the record shows that it works.
    async fn follow_usage(&self, spec: &Spec) -> Infallible {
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
        for reading in self.new_recorded_readings().await {
            quota::note(self.session, self.engine, reading);
        }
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
