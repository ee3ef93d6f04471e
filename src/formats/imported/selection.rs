//! Chooses the items that are new, and gives each an id and a title that no other task has.

use std::collections::{HashMap, HashSet};

use super::item::{Identity, Item, State};
use super::known::{Known, Trace};
use crate::formats::backlog::entry_key;
use crate::formats::plain_text::clip;
use crate::formats::task_graph::find_cycle;

#[derive(Debug, Default)]
pub struct Selection {
    pub added: Vec<Item>,
    /// The items that the project has or has had, each under its id in the backlog, also those that are closed now.
    pub earlier: Vec<Item>,
    /// How many of the others are finished where they came from.
    pub closed: usize,
    /// How many of the others are no work for an agent.
    pub no_work: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("the dependencies form a cycle: {}", clip(&.0.join(" → "), 400))]
pub struct Cycle(Vec<String>);

/// What it means to depend on an item.
enum Need {
    /// It has this id in the backlog.
    Task(String),
    Met,
    /// No task will ever meet it. These words say what it is.
    Outside(&'static str),
}

pub fn select(items: &[Item], mut known: Known) -> Result<Selection, Cycle> {
    let mut selection = Selection::default();
    let mut needs: HashMap<&str, Need> = HashMap::new();
    let mut namesakes: HashMap<String, usize> = HashMap::new();
    for item in items {
        let earlier_namesakes = *namesakes.entry(item.plain_title()).and_modify(|count| *count += 1).or_default();
        let id = id_in_backlog(item, earlier_namesakes, &known);
        let is_known = !known.with_id(&id).is_empty();
        let renamed = || Item { id: id.clone(), ..item.clone() };
        match item.state {
            State::NotAskedFor => {}
            _ if is_known => selection.earlier.push(renamed()),
            State::Closed | State::Cancelled => selection.closed += 1,
            State::NoWork(_) => selection.no_work += 1,
            State::Open | State::Blocked(_) | State::Waits(_) => selection.added.push(admit(renamed(), &mut known)),
        }
        let need = match item.state {
            State::Closed | State::Cancelled => Need::Met,
            State::NoWork(what) => Need::Outside(what),
            State::NotAskedFor if !is_known => Need::Outside("an open issue that was not imported"),
            _ => Need::Task(id),
        };
        needs.insert(&item.id, need);
    }
    selection.added.iter_mut().chain(&mut selection.earlier).for_each(|item| resolve_dependencies(item, &needs));
    refuse_cycle(selection.added.iter().map(|item| (&item.id, &item.depends_on)).collect())?;
    Ok(selection)
}

/// A run takes a dependency that it cannot find for done, so a task that waits for something else has to be blocked.
fn resolve_dependencies(item: &mut Item, needs: &HashMap<&str, Need>) {
    let mut listed = HashSet::new();
    for id in std::mem::take(&mut item.depends_on) {
        match needs.get(id.as_str()) {
            Some(Need::Outside(what)) if item.state == State::Open => {
                item.state = State::Waits(format!("it waits for {id}, {what}"));
            }
            Some(Need::Outside(_) | Need::Met) => {}
            Some(Need::Task(id)) => item.depends_on.push(id.clone()),
            // An earlier import may have listed it.
            None => item.depends_on.push(id),
        }
    }
    item.depends_on.retain(|id| listed.insert(id.clone()));
}

/// The id in the backlog of an item that a tracker has numbered, unless the item is new.
pub fn earlier_id(item: &Item, known: &Known) -> Option<String> {
    Some(id_in_backlog(item, 0, known)).filter(|id| !known.with_id(id).is_empty())
}

/// Notes a new item. Commits name an entry by its title, so one whose title is taken gets its id in front.
pub fn admit(mut item: Item, known: &mut Known) -> Item {
    if known.has_title(&item.plain_title()) {
        item.title = title_with_id(&item);
    }
    let title_key = Some(entry_key(&item.plain_title()));
    known.add(Trace { id: Some(item.id.clone()), title_key, source: Some(item.source.clone()) });
    item
}

fn title_with_id(item: &Item) -> String {
    format!("{}: {}", item.id, item.plain_title())
}

/// This is the item's own id, unless that belongs to another task. Either way it is the same at each import.
fn id_in_backlog(item: &Item, earlier_namesakes: usize, known: &Known) -> String {
    let derived = match item.identity {
        Identity::Id | Identity::IdAndSource => derived_id(&item.source),
        Identity::IdAndTitle => derived_id(&format!("{} {}", item.id, item.plain_title())),
        Identity::Title => return derived_id(&format!("{earlier_namesakes} {}", item.plain_title())),
    };
    let holders = known.with_id(&item.id);
    let is_free = holders.is_empty() && known.with_id(&derived).is_empty();
    if is_free || holders.iter().any(|holder| is_same(item, holder)) { item.id.clone() } else { derived }
}

/// `holder` has the item's id.
fn is_same(item: &Item, holder: &Trace) -> bool {
    if item.identity == Identity::IdAndSource {
        // A commit in the project's own style may not have the source.
        let has_title = || holder.title_key == Some(entry_key(&item.plain_title()));
        return holder.source.as_ref().map_or_else(has_title, |source| source.eq_ignore_ascii_case(&item.source));
    }
    if item.identity == Identity::Id {
        // Another repository has an issue of the same number.
        let is_address = |source: &str| source.contains("://");
        let differs = |source: &str| is_address(source) && !source.eq_ignore_ascii_case(&item.source);
        return !(is_address(&item.source) && holder.source.as_deref().is_some_and(differs));
    }
    let retitled = Item { title: title_with_id(item), ..item.clone() };
    [item, &retitled].iter().any(|item| holder.title_key == Some(entry_key(&item.plain_title())))
}

/// It has no digits, because a dependency on a task that is gone is searched for ids such as `T12`.
fn derived_id(distinction: &str) -> String {
    let letter = |digit: char| char::from(b'a' + digit.to_digit(16).unwrap_or_default() as u8);
    format!("item-{}", entry_key(distinction).chars().take(8).map(letter).collect::<String>())
}

/// Each task is its id, and the ids of those that it depends on.
pub(super) fn refuse_cycle(tasks: Vec<(&String, &Vec<String>)>) -> Result<(), Cycle> {
    let places: HashMap<&String, usize> = tasks.iter().map(|(id, _)| *id).zip(0..).collect();
    let needs = tasks.iter().map(|(_, ids)| ids.iter().filter_map(|id| places.get(id).copied()).collect());
    let Some(cycle) = find_cycle(&needs.collect::<Vec<Vec<usize>>>()) else { return Ok(()) };
    Err(Cycle(cycle.iter().chain(cycle.first()).map(|place| tasks[*place].0.clone()).collect()))
}
