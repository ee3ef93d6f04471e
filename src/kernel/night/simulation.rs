//! Whole nights on a made-up clock, one for each seed. The coordinator, the rule of blame and the handing out of tasks
//! are the real ones. Agents, gates, git and the user are played here.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use anyhow::{Result, bail};
use fastrand::Rng;

use super::blame::{Checkout, Risk, Ruling, Stake, Try};
use super::coordinator::{Coordinator, Request, Turn, unless_called_off};
use super::drain::drain;
use super::trials::Trial;
use super::{Arrival, Need, Report, Step};
use crate::model::ids::{TreeId, TreeKey};

/// No night of a few short tasks needs this many seconds.
const ETERNITY: u64 = 200_000;
const MOST_REPAIRS: usize = 2;

/// Bit `n` is the work of task `n`, bit `FAULT + n` a fault in it, and the bits from `USER` on count the user's commits.
type Tree = u128;
const FAULT: usize = 40;
const USER: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Nature {
    Good,
    /// Its first attempt is red, and the fixer mends it.
    Sloppy,
    Hopeless,
    /// It conflicts with any such task that lands first.
    Conflicting,
    /// Its agent asks a question the first time.
    Asking,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    NotAdded,
    Open,
    Asked,
    Landed,
    GivenUp,
}

/// A fault that is planted to show that the simulation finds it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Planted {
    #[default]
    Nothing,
    /// Tasks in hand stand still while the next one is chosen.
    StandStill,
    /// A commit is made although the branch has moved.
    BlindCommit,
}

#[derive(Default)]
struct Clock {
    now: Cell<u64>,
    alarms: RefCell<BTreeMap<u64, Vec<Waker>>>,
}

impl Clock {
    async fn sleep(&self, seconds: u64) {
        let end = self.now.get() + seconds;
        let mut is_set = false;
        poll_fn(|context| {
            if self.now.get() < end && !std::mem::replace(&mut is_set, true) {
                self.alarms.borrow_mut().entry(end).or_default().push(context.waker().clone());
            }
            if self.now.get() < end { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// Leaps to the next alarm whenever nothing can go on. It returns `None` if the future never ends.
    fn run<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        struct Woken(AtomicBool);
        impl Wake for Woken {
            fn wake(self: Arc<Self>) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let waker = Waker::from(woken.clone());
        let mut future = pin!(future);
        while self.now.get() < ETERNITY {
            if !woken.0.swap(false, Ordering::Relaxed) {
                let (time, wakers) = self.alarms.borrow_mut().pop_first()?;
                self.now.set(time);
                wakers.into_iter().for_each(Waker::wake);
            } else if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Some(result);
            }
        }
        None
    }
}

struct World {
    coordinator: Coordinator,
    clock: Clock,
    random: RefCell<Rng>,
    planted: Planted,
    natures: Vec<Nature>,
    fates: RefCell<Vec<Fate>>,
    flake_rate: f64,
    has_shared_port: bool,
    outage: Range<u64>,
    stop_at: u64,
    tip: Cell<Tree>,
    green: RefCell<HashSet<Tree>>,
    /// The commits of trees that had not passed.
    bad_commits: Cell<usize>,
    gates_running: Cell<usize>,
    is_choosing: Cell<bool>,
}

/// Counts a gate as running until it ends or is called off.
struct Running<'a>(&'a Cell<usize>);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

fn key(tree: Tree) -> TreeKey {
    TreeKey::new(tree.to_string())
}

impl World {
    fn new(seed: u64, planted: Planted) -> Self {
        use Nature::{Asking, Conflicting, Good, Hopeless, Sloppy};
        let mut random = Rng::with_seed(seed);
        let jobs = [1, 2, 4, 8][random.usize(..4)];
        let slots = if random.bool() { jobs } else { random.usize(1..=jobs) };
        let troubles = [Sloppy, Sloppy, Hopeless, Conflicting, Conflicting, Asking];
        let natures: Vec<Nature> =
            (0..random.usize(6..=18)).map(|_| troubles.get(random.usize(..24)).copied().unwrap_or(Good)).collect();
        let outage_begins = if random.u8(..4) == 0 { random.u64(..600) } else { ETERNITY };
        Self {
            coordinator: Coordinator::new(jobs, slots),
            clock: Clock::default(),
            fates: RefCell::new(
                natures.iter().map(|_| if random.u8(..6) == 0 { Fate::NotAdded } else { Fate::Open }).collect(),
            ),
            natures,
            planted,
            flake_rate: [0.0, 0.0, 0.1, 1.0 / 3.0][random.usize(..4)],
            has_shared_port: random.u8(..4) == 0,
            outage: outage_begins..outage_begins + random.u64(10..900),
            stop_at: if random.u8(..8) == 0 { random.u64(..900) } else { ETERNITY },
            tip: Cell::new(0),
            green: RefCell::new([0].into()),
            bad_commits: Cell::new(0),
            gates_running: Cell::new(0),
            is_choosing: Cell::new(false),
            random: RefCell::new(random),
        }
    }

    /// Takes a while, and fails once the run has been stopped.
    async fn spend(&self, seconds: Range<u64>) -> Result<()> {
        let seconds = self.random.borrow_mut().u64(seconds);
        self.clock.sleep(seconds).await;
        if self.clock.now.get() >= self.stop_at { bail!("stopped") } else { Ok(()) }
    }

    async fn run_gate(&self, tree: Tree, how: Try) -> Result<Trial> {
        let began = self.clock.now.get();
        let collides = self.has_shared_port && self.gates_running.get() > 0;
        self.gates_running.update(|count| count + 1);
        let _running = Running(&self.gates_running);
        self.spend(if collides { 1..2 } else { 18..24 }).await?;
        let is_faulty = (tree >> FAULT) & ((1 << FAULT) - 1) != 0;
        let flakes = self.random.borrow_mut().f64() < self.flake_rate;
        let passes = !is_faulty && !collides && !flakes && !self.outage.contains(&began);
        let gate = ("test".to_owned(), None);
        let (passed, failed) = if passes { (vec![gate], None) } else { (Vec::new(), Some(gate)) };
        let span = Duration::from_secs(began)..Duration::from_secs(self.clock.now.get());
        Ok(Trial { tree: key(tree), passed, failed, is_fresh: how.checkout == Checkout::New, span, is_alone: false })
    }

    async fn judge(&self, stake: &mut Stake, [tree, parent]: [Tree; 2], queued: Option<&Request>) -> Result<Ruling> {
        if self.green.borrow().contains(&tree) && stake.risk != Risk::Branch {
            return Ok(Ruling::Green);
        }
        let run = async |_, how: Try| {
            unless_called_off(queued, self.run_gate(if how.is_of_parent { parent } else { tree }, how)).await?
        };
        let ruling = self.coordinator.inquire(stake, queued, run).await?.ruling;
        if ruling == Ruling::Green {
            self.green.borrow_mut().insert(tree);
        }
        Ok(ruling)
    }

    fn conflicts(&self, task: usize, base: Tree, onto: Tree) -> bool {
        let is_rival = |other: usize| self.natures[other] == Nature::Conflicting && (onto & !base) >> other & 1 == 1;
        self.natures[task] == Nature::Conflicting && (0..self.natures.len()).any(is_rival)
    }

    async fn commit(&self, tree: Tree, onto: Tree) -> Result<Report> {
        let _branch = self.coordinator.turn(Need::Branch).await;
        self.spend(1..3).await?;
        while self.planted == Planted::StandStill && self.is_choosing.get() {
            self.clock.sleep(1000).await;
        }
        if self.tip.get() != onto && self.planted != Planted::BlindCommit {
            return Ok(Report::Overtaken);
        }
        self.tip.update(|tip| tip | (tree & !onto));
        self.bad_commits.update(|count| count + usize::from(!self.green.borrow().contains(&self.tip.get())));
        Ok(Report::Landed)
    }

    /// Returns the last report, and the last ruling from outside the queue.
    async fn land(&self, attempt: &mut Attempt, risk: Risk) -> Result<(Report, Ruling)> {
        let (mut tree, mut onto) = (0, 0);
        let mut last = (Report::Stopped, Ruling::Green);
        let is_resolution = attempt.resolution.is_some();
        let arrival = Arrival { has_gates: true, is_repaired: attempt.repairs > 0, is_resolution };
        let perform = async |step: Step, queued: &Request| {
            last.0 = match step {
                Step::Merge(ahead) => {
                    onto = ahead.map_or(self.tip.get(), |ahead| ahead.parse().unwrap());
                    tree = onto | attempt.work;
                    self.spend(0..2).await?;
                    let has_conflict = self.conflicts(attempt.task, attempt.base, onto);
                    if has_conflict { Report::Conflicted } else { Report::Merged(TreeId::from_git(tree.to_string())) }
                }
                Step::Gate => {
                    let ruling =
                        self.judge(&mut Stake::new(Risk::Little, key(tree)), [tree, onto], Some(queued)).await?;
                    Report::Verdict { passed: ruling == Ruling::Green }
                }
                Step::Check { on_tip } => {
                    if on_tip && !self.conflicts(attempt.task, attempt.base, self.tip.get()) {
                        attempt.base = self.tip.get();
                    }
                    let trees = [attempt.base | attempt.work, attempt.base];
                    let (parent, earlier_failures) = (Some(key(attempt.base)), attempt.failures);
                    let mut stake = Stake { parent, earlier_failures, ..Stake::new(risk, key(trees[0])) };
                    last.1 = self.judge(&mut stake, trees, None).await?;
                    attempt.failures += if last.1 == Ruling::RedOnGreenParent {
                        stake.telling_failures(&self.coordinator.log())
                    } else {
                        0
                    };
                    Report::Verdict { passed: last.1 == Ruling::Green }
                }
                Step::Prove => Report::Proved,
                Step::Commit => self.commit(tree, onto).await?,
                Step::Wait | Step::Leave => bail!("{step:?} is no step to perform"),
            };
            Ok(last.0.clone())
        };
        self.coordinator.land(arrival, perform).await?;
        Ok(last)
    }

    async fn call_agent(&self, worker: Option<Turn>) -> Result<()> {
        let need = Need::Worker { preferred: None, is_for_new_task: false };
        let _worker = if let Some(worker) = worker { worker } else { self.coordinator.turn(need).await };
        self.spend(10..90).await
    }

    async fn wait_for_a_green_tip(&self) -> Result<()> {
        let _mending = self.coordinator.turn(Need::Mending).await;
        loop {
            let tip = self.tip.get();
            if self.judge(&mut Stake::new(Risk::Branch, key(tip)), [tip; 2], None).await? == Ruling::Green {
                self.coordinator.forget_failures();
                return Ok(());
            }
            self.spend(60..120).await?;
            self.coordinator.forget_failures();
        }
    }

    /// What `run` does with a task. A fixer leaves good work as it is.
    async fn work(&self, task: usize, worker: Turn, has_asked: &RefCell<HashSet<usize>>) -> Result<Fate> {
        let nature = self.natures[task];
        let fault = Tree::from(matches!(nature, Nature::Sloppy | Nature::Hopeless)) << (FAULT + task);
        let mut attempt = Attempt { task, base: self.tip.get(), work: 1 << task | fault, ..Attempt::default() };
        self.call_agent(Some(worker)).await?;
        if nature == Nature::Asking && has_asked.borrow_mut().insert(task) {
            return Ok(Fate::Asked);
        }
        let (mut was_fixer_idle, mut conflicts) = (false, 0);
        loop {
            let risk = if was_fixer_idle || attempt.repairs == MOST_REPAIRS { Risk::Task } else { Risk::Repair };
            let outcome = self.land(&mut attempt, risk).await?;
            attempt.resolution = None;
            match outcome {
                (Report::Landed, _) => return Ok(Fate::Landed),
                (Report::Conflicted, _) => {
                    attempt.resolution =
                        Some(self.coordinator.turn(Need::Resolution { closes_queue: conflicts > 0 }).await);
                    conflicts += 1;
                    assert!(conflicts <= 2, "work that had the queue to itself met a conflict");
                    attempt.base = self.tip.get();
                    self.call_agent(None).await?;
                    continue;
                }
                (_, Ruling::RedOnRedParent) => self.wait_for_a_green_tip().await?,
                _ if risk == Risk::Task => return Ok(Fate::GivenUp),
                _ => {
                    self.call_agent(None).await?;
                    attempt.repairs += 1;
                    was_fixer_idle = nature != Nature::Sloppy || attempt.work & fault == 0;
                    attempt.work &= if was_fixer_idle { Tree::MAX } else { !fault };
                }
            }
            conflicts = conflicts.min(1);
        }
    }

    /// Commits, adds tasks and answers questions, at any moment.
    async fn be_the_user(&self) {
        for _ in 0..12 {
            let seconds = self.random.borrow_mut().u64(1..120);
            self.clock.sleep(seconds).await;
            let mut fates = self.fates.borrow_mut();
            match fates.iter_mut().find(|fate| matches!(fate, Fate::NotAdded | Fate::Asked)) {
                Some(fate) if !seconds.is_multiple_of(4) => *fate = Fate::Open,
                _ if seconds.is_multiple_of(2) => self.tip.update(|tip| tip + (1 << USER)),
                _ => {}
            }
        }
        std::future::pending().await
    }

    async fn night(&self) -> Result<()> {
        let has_asked = RefCell::default();
        let next = async |in_hand: &[usize]| {
            // Taking in what the user wrote is an edit of the backlog.
            self.is_choosing.set(true);
            drop(self.coordinator.turn(Need::Branch).await);
            self.is_choosing.set(false);
            self.spend(0..2).await?;
            Ok((0..self.natures.len()).find(|task| self.fates.borrow()[*task] == Fate::Open && !in_hand.contains(task)))
        };
        let work = async |task: usize, worker: Turn| {
            let fate = self.work(task, worker, &has_asked).await?;
            self.fates.borrow_mut()[task] = fate;
            Ok(())
        };
        let run = async {
            self.wait_for_a_green_tip().await?;
            drain(&self.coordinator, next, work, async || self.clock.sleep(120).await).await
        };
        tokio::select! {
            biased;
            ended = run => ended,
            () = self.be_the_user() => unreachable!("the user never leaves"),
        }
    }
}

#[derive(Default)]
struct Attempt {
    task: usize,
    base: Tree,
    work: Tree,
    repairs: usize,
    failures: usize,
    resolution: Option<Turn>,
}

/// Returns the world in the morning, or the promise that the night broke.
fn play(seed: u64, planted: Planted) -> Result<World, &'static str> {
    let world = World::new(seed, planted);
    let ended = world.clock.run(world.night()).ok_or("the night never ends")?;
    if ended.is_err() && world.clock.now.get() < world.stop_at {
        return Err("the night fails");
    }
    if world.bad_commits.get() > 0 {
        return Err("a tree has landed that had not passed");
    }
    let fates = world.fates.borrow().clone();
    if fates.iter().enumerate().any(|(task, fate)| (*fate == Fate::Landed) != (world.tip.get() >> task & 1 == 1)) {
        return Err("the branch and the backlog disagree");
    }
    // The user may open a task just as the run ends.
    if ended.is_ok() && fates.iter().filter(|fate| **fate == Fate::Open).count() > 1 {
        return Err("the night ends with tasks undone");
    }
    Ok(world)
}

#[test]
fn every_night_ends_with_only_passed_trees_landed_and_hardly_a_good_task_given_up() {
    let nights = std::env::var("SIMULATED_NIGHTS").map_or(2000, |count| count.parse().unwrap());
    let (mut settled, mut given_up) = (0, 0);
    for seed in 0..nights {
        let world = play(seed, Planted::Nothing).unwrap_or_else(|broken| panic!("seed {seed}: {broken}"));
        for (_, fate) in world.natures.iter().zip(world.fates.take()).filter(|(it, _)| **it != Nature::Hopeless) {
            settled += usize::from(matches!(fate, Fate::Landed | Fate::GivenUp));
            given_up += usize::from(fate == Fate::GivenUp);
        }
    }
    println!("{given_up} of {settled} good tasks were given up");
    assert!(given_up * 10_000 < settled, "{given_up} of {settled} good tasks were given up");
}

#[test]
fn planted_faults_are_found() {
    let first_finding = |planted| (0..200).find_map(|seed| play(seed, planted).err());
    assert_eq!(first_finding(Planted::StandStill), Some("the night never ends"));
    assert_eq!(first_finding(Planted::BlindCommit), Some("a tree has landed that had not passed"));
}
