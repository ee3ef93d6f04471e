//! Works out what follows from one issue being a part of another.
//!
//! A whole is finished after its parts, and whatever holds it back holds them back too. No tracker states that for each
//! pair of issues, so where it would contradict what a tracker does state, it gives way.

use std::collections::{HashMap, HashSet};

use super::item::{Item, State};
use crate::formats::plan::Mistake;
use crate::formats::task_graph::{cycle_groups, in_dependency_order};

/// Each part gets every blocker of its whole, so a small file could ask for a vast backlog.
const MOST_IMPLIED: usize = 200_000;

/// An item, and the ids of those that it is related to.
#[derive(Default)]
pub(super) struct Member {
    pub item: Item,
    pub parents: Vec<String>,
    /// It comes after the parts of these.
    pub after_parts_of: Vec<String>,
    /// Whether it is put off, and its parts with it.
    pub is_deferred: bool,
}

struct Family {
    members: Vec<Member>,
    places: HashMap<String, usize>,
    /// The places of each member's parents that are not closed.
    parents: Vec<Vec<usize>>,
}

pub(super) fn link(members: Vec<Member>) -> Result<Vec<Item>, Mistake> {
    let places = members.iter().enumerate().map(|(place, member)| (member.item.id.clone(), place)).collect();
    let mut family = Family { members, places, parents: Vec::new() };
    family.parents = family.members.iter().map(|member| family.unfinished(&member.parents)).collect();
    let from_the_top = in_dependency_order(&family.parents);
    let blockers: Vec<Vec<usize>> = family.members.iter().map(|it| family.unfinished(&it.item.depends_on)).collect();
    let implied = family.implied(&blockers, &from_the_top).ok_or_else(|| Mistake {
        line: 1,
        problem: format!("with those of their parents, the issues have over {MOST_IMPLIED} dependencies"),
        fix: "import it in parts",
    })?;
    family.defer_parts(&from_the_top);

    let needs: Vec<Vec<usize>> = blockers.iter().zip(&implied).map(|(own, more)| [&own[..], more].concat()).collect();
    let groups = cycle_groups(&needs);
    let mut items: Vec<Item> = family.members.into_iter().map(|member| member.item).collect();
    for (place, implied) in implied.iter().enumerate() {
        let agreeing = implied.iter().filter(|other| groups[**other] != groups[place]);
        let ids: Vec<String> = agreeing.map(|other| items[*other].id.clone()).collect();
        items[place].depends_on.extend(ids);
    }
    Ok(items)
}

impl Family {
    fn is_unfinished(&self, place: usize) -> bool {
        !self.members[place].item.state.is_closed()
    }

    fn unfinished(&self, ids: &[String]) -> Vec<usize> {
        ids.iter().filter_map(|id| self.places.get(id).copied()).filter(|place| self.is_unfinished(*place)).collect()
    }

    /// What each member waits for besides its own `blockers`, unless that comes to more than `MOST_IMPLIED`.
    fn implied(&self, blockers: &[Vec<usize>], from_the_top: &[usize]) -> Option<Vec<Vec<usize>>> {
        let unfinished = || self.members.iter().enumerate().filter(|(place, _)| self.is_unfinished(*place));
        let mut parts: HashMap<&String, Vec<usize>> = HashMap::new();
        for (place, member) in unfinished() {
            member.parents.iter().for_each(|parent| parts.entry(parent).or_default().push(place));
        }
        let mut implied = vec![Vec::new(); self.members.len()];
        let mut passed_on: Vec<Vec<usize>> = vec![Vec::new(); self.members.len()];
        let mut allowance = MOST_IMPLIED;
        for &place in from_the_top.iter().filter(|place| self.is_unfinished(**place)) {
            for parent in &self.parents[place] {
                allowance = allowance.checked_sub(passed_on[*parent].len())?;
                implied[place].extend(&passed_on[*parent]);
            }
            // People also say that a whole waits for its parts by making them its blockers.
            let own_parts: HashSet<&usize> = parts.get(&self.members[place].item.id).into_iter().flatten().collect();
            let outside = blockers[place].iter().filter(|blocker| !own_parts.contains(blocker));
            passed_on[place] = implied[place].iter().chain(outside).copied().collect();
        }
        for (place, member) in unfinished() {
            for others_parts in member.after_parts_of.iter().filter_map(|other| parts.get(other)) {
                allowance = allowance.checked_sub(others_parts.len())?;
                implied[place].extend(others_parts);
            }
            implied[place].extend(parts.get(&member.item.id).into_iter().flatten());
        }
        Some(implied)
    }

    fn defer_parts(&mut self, from_the_top: &[usize]) {
        for &place in from_the_top {
            let Some(parent) = self.parents[place].iter().find(|it| self.members[**it].is_deferred) else { continue };
            let reason = format!("it is a part of {}, which is put off", self.members[*parent].item.id);
            let part = &mut self.members[place];
            part.is_deferred = true;
            if part.item.state == State::Open {
                part.item.state = State::Waits(reason);
            }
        }
    }
}
