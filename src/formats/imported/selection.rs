//! Chooses the items that are new, and gives each an id and a title that no other task has.

use std::collections::{HashMap, HashSet};

use super::item::{Identity, Item, State};
use super::known::{Known, Trace};
use crate::formats::backlog::entry_key;
use crate::formats::task_graph::find_cycle;

#[derive(Debug, Default)]
pub struct Selection {
    pub added: Vec<Item>,
    /// How many the project has or has had.
    pub known: usize,
    /// How many are finished where they came from.
    pub closed: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("the dependencies form a cycle: {}", .0.join(" → "))]
pub struct Cycle(Vec<String>);

pub fn select(items: &[Item], mut known: Known) -> Result<Selection, Cycle> {
    let mut selection = Selection::default();
    // The id in the backlog of each item that is not closed.
    let mut ids: HashMap<&str, String> = HashMap::new();
    let mut namesakes: HashMap<String, usize> = HashMap::new();
    for item in items {
        let earlier_namesakes = *namesakes.entry(item.plain_title()).and_modify(|count| *count += 1).or_default();
        if item.state == State::Closed {
            selection.closed += 1;
            continue;
        }
        let id = id_in_backlog(item, earlier_namesakes, &known);
        if known.with_id(&id).is_empty() {
            selection.added.push(admit(Item { id: id.clone(), ..item.clone() }, &mut known));
        } else {
            selection.known += 1;
        }
        ids.insert(&item.id, id);
    }

    let in_source: HashSet<&String> = items.iter().map(|item| &item.id).collect();
    for item in &mut selection.added {
        let mut listed = HashSet::new();
        let renamed =
            |id: &String| if in_source.contains(id) { ids.get(id.as_str()).cloned() } else { Some(id.clone()) };
        item.depends_on = item.depends_on.iter().filter_map(renamed).filter(|id| listed.insert(id.clone())).collect();
    }
    refuse_cycle(&selection.added)?;
    Ok(selection)
}

/// Whether an item that a tracker has numbered would be added.
pub fn is_new(item: &Item, known: &Known) -> bool {
    known.with_id(&id_in_backlog(item, 0, known)).is_empty()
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
        Identity::Id => derived_id(&item.source),
        Identity::IdAndTitle => derived_id(&format!("{} {}", item.id, item.plain_title())),
        Identity::Title => return derived_id(&format!("{earlier_namesakes} {}", item.plain_title())),
    };
    let holders = known.with_id(&item.id);
    let is_free = holders.is_empty() && known.with_id(&derived).is_empty();
    if is_free || holders.iter().any(|holder| is_same(item, holder)) { item.id.clone() } else { derived }
}

/// `holder` has the item's id.
fn is_same(item: &Item, holder: &Trace) -> bool {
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

fn refuse_cycle(items: &[Item]) -> Result<(), Cycle> {
    let places: HashMap<&String, usize> = items.iter().enumerate().map(|(place, item)| (&item.id, place)).collect();
    let needs = |item: &Item| item.depends_on.iter().filter_map(|id| places.get(id).copied()).collect();
    let Some(cycle) = find_cycle(&items.iter().map(needs).collect::<Vec<Vec<usize>>>()) else { return Ok(()) };
    Err(Cycle(cycle.iter().chain(cycle.first()).map(|place| items[*place].id.clone()).collect()))
}
