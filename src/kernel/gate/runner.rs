//! The gate checkouts of a run, and what it remembers of passes and tests.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use serde_json::json;

use super::execution::Verdict;
use super::passes::{self, Circumstances, PassCache};
pub use super::slots::Candidate;
use super::slots::{GateCheckout, Visit};
use super::{Gate, GateFailure};
use crate::config::Site;
use crate::host::off_thread;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::private::{PrivateRepository, registry, warmth};
use crate::kernel::night::Need;
use crate::kernel::night::coordinator::Turn;
use crate::kernel::session::Session;
use crate::model::event::{EventScope, GateSubject};
use crate::model::halt::Halt;
use crate::model::ids::{TreeKey, Treeish};
use crate::places::environment;
use crate::places::sifting::CLOCK_LAG;
use crate::store::files;
use crate::store::test_runs::{TestRun, TestRuns};

pub struct GateRunner {
    pub checkout: Rc<UserCheckout>,
    pub site: Site,
    /// How the run ends, once the branch has stayed red. All tasks that trip over it share that ending.
    pub red_ending: OnceCell<Halt>,
    /// The checkouts that are not in use, by their slots.
    pub(super) idle: RefCell<HashMap<usize, GateCheckout>>,
    pub(super) passes: RefCell<PassCache>,
    test_runs: TestRuns,
    pub(super) began: Instant,
    /// Each run of the gates holds a clone, which counts it even if it is called off.
    running: Rc<()>,
}

impl Drop for GateRunner {
    /// The checkouts that are idle and sound when the run ends are kept for the next.
    fn drop(&mut self) {
        for checkout in self.idle.get_mut().values() {
            checkout.label().inspect(|label| checkout.repository.keep(label));
        }
    }
}

impl GateRunner {
    pub fn new(checkout: Rc<UserCheckout>, site: Site) -> Self {
        let store = checkout.session.store();
        let (passes, test_runs) = (RefCell::new(PassCache::load(store)), TestRuns::open(store));
        Self {
            checkout,
            site,
            red_ending: OnceCell::new(),
            idle: RefCell::default(),
            passes,
            test_runs,
            began: Instant::now(),
            running: Rc::default(),
        }
    }

    pub fn session(&self) -> &Session {
        &self.checkout.session
    }

    /// A pass with one set of files and rights says nothing about another.
    pub(super) async fn circumstances(&self, tree: &Treeish, is_sandboxed: bool) -> Result<Circumstances> {
        let settings = &self.session().settings;
        let with_content = |path: &String| (path.clone(), files::fingerprint(&self.checkout.git().file(path)));
        let surroundings = match self.site {
            Site::Borrowed => json!(null),
            Site::Private => json!({
                "setup": settings.parallel.setup,
                "copied": Vec::from_iter(self.checkout.copied().iter().map(with_content)),
                "sandbox": is_sandboxed.then(|| format!("{:?} {}", settings.sandbox, self.session().host().is_network_closed())),
            }),
        };
        Ok(Circumstances { tree: self.checkout.key_of(tree).await?, surroundings })
    }

    pub(super) async fn tonights(&self, tree: &Treeish) -> Result<Circumstances> {
        self.circumstances(tree, self.session().settings.sandbox.is_on).await
    }

    /// Whether these gates have passed on the tree at any time, in tonight's surroundings.
    pub async fn have_ever_passed(&self, gates: &[Gate], tree: &Treeish) -> Result<bool> {
        let circumstances = self.tonights(tree).await?;
        Ok(self.passes.borrow().have_ever_passed(gates, &circumstances))
    }

    pub async fn have_passed_unconfined(&self, gates: &[Gate], tree: &Treeish) -> Result<bool> {
        let circumstances = self.circumstances(tree, false).await?;
        Ok(self.passes.borrow().have_ever_passed(gates, &circumstances))
    }

    /// Whether a gate checkout has something at this path.
    pub fn has_made(&self, path: &str) -> bool {
        self.idle.borrow().values().any(|checkout| files::stamp(&checkout.repository.git.entry(path)).is_some())
    }

    /// Gives up every warm checkout, and all that the cache holds, since one has passed what a fresh clone fails.
    pub(super) async fn distrust_warm_places(&self) -> Result<()> {
        self.idle.borrow_mut().clear();
        let cache = registry::cache(&self.session().repository);
        warmth::unless_it_fails(off_thread(move || cache.remove_offered()).await).map(drop)
    }

    pub fn has_passed_tonight(&self, failure: &GateFailure) -> bool {
        self.checkout.coordinator.log().has_passed(&failure.gate_name())
    }

    pub(super) fn remember(&self, gates: &[Gate], circumstances: &Circumstances, verdict: &Verdict) {
        self.passes.borrow_mut().record(gates, circumstances, verdict);
        for (gate, run) in gates.iter().zip(&verdict.runs) {
            if gate.runs_tests && self.session().settings.verify.grades_commits() {
                let tests = TestRun { passed: run.passed, results: run.tests.clone() };
                self.test_runs.insert(&self.tests_key(gate, circumstances), &tests);
            }
        }
    }

    /// A report names tests otherwise than the output does, so the two are kept apart.
    fn tests_key(&self, gate: &Gate, circumstances: &Circumstances) -> String {
        let source = if self.session().settings.verify.report.is_some() { "report" } else { "output" };
        format!("{}.{source}", passes::key(gate, circumstances))
    }

    /// The latest run of these gates' tests on the tree, as one. There is none if a gate is not known to have run.
    pub async fn recorded_tests(&self, gates: &[Gate], tree: &Treeish) -> Result<Option<TestRun>> {
        let circumstances = self.tonights(tree).await?;
        let mut all = TestRun { passed: true, results: None };
        for gate in gates.iter().filter(|gate| gate.runs_tests) {
            let Some(run) = self.test_runs.get(&self.tests_key(gate, &circumstances)) else { return Ok(None) };
            all = TestRun { passed: run.passed, results: super::execution::sum([all.results, run.results]) };
            if !all.passed {
                break;
            }
        }
        Ok(Some(all))
    }

    /// Waits for a slot, best for one that has built this very tree.
    pub(super) async fn slot_for(&self, key: &TreeKey, is_urgent: bool) -> Turn {
        let has_built =
            |(slot, checkout): (&usize, &GateCheckout)| (checkout.built_from.as_ref()? == key).then_some(*slot);
        let preferred = self.idle.borrow().iter().find_map(has_built);
        self.checkout.coordinator.turn(Need::Slot { preferred, is_alone: false, is_urgent }).await
    }

    /// Runs `step` in the slot's checkout, loaded and set up, unless the set-up fails.
    pub(super) async fn visit<T>(
        &self,
        visit: &Visit<'_>,
        step: impl AsyncFnOnce(&mut GateCheckout) -> Result<T>,
    ) -> Result<Result<T, GateFailure>> {
        self.session().host().interrupt.check()?;
        let used = self.idle.borrow_mut().remove(&visit.slot);
        let mut checkout = GateCheckout::load(used, &self.checkout, visit).await?;
        let result = match checkout.prepare(visit).await? {
            Some(failure) => Ok(Err(failure)),
            None => step(&mut checkout).await.map(Ok),
        };
        checkout.is_fresh = false;
        self.idle.borrow_mut().insert(visit.slot, checkout);
        result
    }

    /// Runs gates in a checkout that is being visited, with their share of the cores.
    pub(super) async fn run_gates(
        &self,
        checkout: &mut GateCheckout,
        visit: &Visit<'_>,
        gates: &[Gate],
    ) -> Result<Verdict> {
        let running = self.running.clone();
        let mut folder = checkout.folder(&self.checkout, visit);
        folder.environment.extend(environment::sharing_cores(Rc::strong_count(&running) - 1));
        let earlier_doubt = checkout.doubted_since;
        checkout.doubted_since = earlier_doubt.or(Some(SystemTime::now() - CLOCK_LAG));
        let verdict = folder.run_gates(self.session(), gates).await?;
        // A variant is red as a rule, and is made of code that has passed.
        if visit.subject.is_variant() {
            checkout.doubted_since = earlier_doubt;
        } else if verdict.failure.is_none() {
            checkout.doubted_since = None;
        }
        Ok(verdict)
    }

    /// Runs `step` where the user's hooks find the candidate staged and all that the set-up installs.
    pub async fn with_hooks<T>(
        &self,
        candidate: &Candidate,
        scope: &EventScope,
        step: impl AsyncFnOnce(&PrivateRepository) -> Result<T>,
    ) -> Result<Result<T, GateFailure>> {
        let turn = self.slot_for(&self.checkout.key_of(&candidate.tree).await?, true).await;
        let step_with_hooks = async |GateCheckout { repository, .. }: &mut GateCheckout| {
            repository.restore_config()?;
            let result = step(repository).await;
            repository.turn_hooks_off().and(result)
        };
        self.visit(&Visit::new(turn.number, candidate, scope, GateSubject::Task), step_with_hooks).await
    }
}
