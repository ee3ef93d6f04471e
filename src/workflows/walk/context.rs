//! What every step of one walk shares.

use std::cell::RefCell;
use std::rc::Rc;

use super::options::Options;
use super::route::Route;
use crate::formats::plan::Phase;
use crate::kernel::pool::WorkerPool;
use crate::kernel::session::Session;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;

pub(super) struct Walk {
    pub session: Rc<Session>,
    pub pool: WorkerPool,
    pub options: Options,
    pub route: RefCell<Route>,
    /// The phase of the task that was handed out last.
    pub phase: RefCell<Option<Phase>>,
    /// Why no more tasks are handed out, once the evaluator has said so.
    pub stop: RefCell<Option<Halt>>,
    /// This is held during a review, if `walk.serialReviews` is set.
    pub reviewing: tokio::sync::Mutex<()>,
}

impl Walk {
    pub fn say(&self, text: String) {
        self.session.emit(&EventScope::default(), Event::Milestone { text });
    }
}
