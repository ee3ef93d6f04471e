//! The turn to look into a red branch. All the workers that trip over it share one fixer, one wait and one ending.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tokio::sync::Mutex;

use crate::model::halt::Halt;

#[derive(Default)]
pub(super) struct Mending {
    /// It holds how the run ends, once the branch has stayed red.
    pub turn: Mutex<Option<Halt>>,
    /// How many times the branch has turned green again.
    pub recoveries: Cell<u64>,
    /// How many failures of each assignment were put down to its parent.
    pub excuses: RefCell<HashMap<String, u32>>,
}
