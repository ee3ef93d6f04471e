//! Works out which tasks a `Depends on:` field names, and whether they form a cycle.

use std::collections::{BTreeSet, HashMap};

use super::{pattern, task_fields};

const SEPARATORS: [char; 2] = [',', ';'];

/// Finds tasks by title or id, whatever the emphasis, quotes, letter case and size tag.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn add(&mut self, index: usize, title: &str, id: Option<&str>) {
        let headline = title.split(" — ").next().unwrap_or(title);
        let without_id = task_fields::leading_id(title).map(|(_, rest)| rest);
        for name in [Some(title), id, without_id, Some(headline)].into_iter().flatten() {
            self.0.entry(normalise(name)).or_insert(index);
        }
    }

    /// Returns the tasks that `value` lists, and the names in it that match none.
    pub fn resolve<'a>(&self, value: &'a str) -> (Vec<usize>, Vec<&'a str>) {
        let mut found = Vec::new();
        let mut unknown = Vec::new();
        let mut start = 0;
        while let Some(rest) = value.get(start..) {
            if let Some((task, length)) = self.longest_name_at_start(rest) {
                found.push(task);
                start += length + 1;
                continue;
            }
            // Words that name no task may still hold ids, as in `[T7] (the API)`.
            let length = rest.find(SEPARATORS).unwrap_or(rest.len());
            let words = rest[..length].trim();
            let tasks: Vec<usize> = ids_in(words).iter().filter_map(|id| self.get(id)).collect();
            if tasks.is_empty() && !words.is_empty() {
                unknown.push(words);
            }
            found.extend(tasks);
            start += length + 1;
        }
        (found, unknown)
    }

    /// Returns the task whose name opens `list`, and the length of that name. A title can hold separators itself.
    fn longest_name_at_start(&self, list: &str) -> Option<(usize, usize)> {
        const MOST_SEPARATORS_IN_A_TITLE: usize = 8;
        let separators = list.match_indices(SEPARATORS).map(|(at, _)| at);
        let ends: Vec<usize> = separators.chain([list.len()]).take(MOST_SEPARATORS_IN_A_TITLE + 1).collect();
        ends.into_iter().rev().find_map(|end| Some((self.get(&list[..end])?, end)))
    }

    fn get(&self, name: &str) -> Option<usize> {
        self.0.get(&normalise(name)).copied()
    }
}

/// Returns the ids among some words, with ranges such as `T004-T007` and `Tasks 1–3` filled in.
fn ids_in(words: &str) -> Vec<String> {
    const LONGEST_RANGE: usize = 1000;
    // The numbers in "Phase 2" and "Python 3" are no task's.
    let counts_numbers = pattern!(r"^\W*[0-9]|(?i-u:\btasks? )").is_match(words);
    let id_or_range = pattern!(
        r"(?x) ( (?:(?i-u:task\ )|[A-Za-z]+-?|\#)? (?:[0-9]+\.)* ) ([0-9]+)
          (?: \s* (?:\.\.\.?|[-–…]|through|to) \s* (?:(?i-u:task\ )|[A-Za-z]+-?|\#)? (?:[0-9]+\.)* ([0-9]+) )?"
    );
    let mut ids = Vec::new();
    for found in id_or_range.captures_iter(words) {
        let (prefix, first) = (&found[1], &found[2]);
        if !counts_numbers && found[0].starts_with(char::is_numeric) {
            continue;
        }
        ids.push(format!("{prefix}{first}"));
        if let Some(last) = found.get(3).and_then(|last| last.as_str().parse::<u64>().ok())
            && let Ok(start) = first.parse::<u64>()
        {
            let width = first.len();
            ids.extend((start..=last).skip(1).take(LONGEST_RANGE).map(|number| format!("{prefix}{number:0width$}")));
        }
    }
    ids
}

/// A name without its emphasis, quotes, letter case and size tag.
pub fn normalise(name: &str) -> String {
    let plain = name.to_lowercase().replace(['*', '`', '"', '“', '”', '[', ']'], "");
    let words = plain.split_whitespace().filter(|word| !matches!(*word, "(s)" | "(m)" | "(l)" | "(xl)"));
    words.collect::<Vec<_>>().join(" ").trim_end_matches(['.', ':']).to_owned()
}

/// Returns the members of one cycle, in order. `needs[task]` lists what the task depends on.
///
/// The search is depth first. It keeps its own stack, because a long chain of tasks would overflow the real one.
pub fn find_cycle(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut finished = vec![false; needs.len()];
    let mut place_in_path: Vec<Option<usize>> = vec![None; needs.len()];
    for root in 0..needs.len() {
        let mut path = vec![(root, needs[root].iter())];
        place_in_path[root] = Some(0);
        while let Some((task, remaining)) = path.last_mut() {
            let Some(&next) = remaining.find(|next| !finished[**next]) else {
                finished[*task] = true;
                path.pop();
                continue;
            };
            if let Some(start) = place_in_path[next] {
                return Some(path[start..].iter().map(|(member, _)| *member).collect());
            }
            place_in_path[next] = Some(path.len());
            path.push((next, needs[next].iter()));
        }
    }
    None
}

/// Numbers the tasks, so that two have the same number exactly if each needs the other, directly or not.
///
/// This is Kosaraju's algorithm, with its own stacks.
pub fn cycle_groups(needs: &[Vec<usize>]) -> Vec<usize> {
    let mut is_seen = vec![false; needs.len()];
    let mut finished = Vec::new();
    for root in 0..needs.len() {
        let mut path = Vec::from_iter((!is_seen[root]).then(|| (root, needs[root].iter())));
        is_seen[root] = true;
        while let Some((task, remaining)) = path.last_mut() {
            if let Some(&next) = remaining.find(|next| !is_seen[**next]) {
                is_seen[next] = true;
                path.push((next, needs[next].iter()));
            } else {
                finished.push(*task);
                path.pop();
            }
        }
    }
    let needed_by = reversed(needs);
    let mut groups = vec![None; needs.len()];
    for root in finished.into_iter().rev() {
        let mut unvisited = vec![root];
        while let Some(task) = unvisited.pop() {
            if groups[task].is_none() {
                groups[task] = Some(root);
                unvisited.extend(&needed_by[task]);
            }
        }
    }
    groups.into_iter().flatten().collect()
}

/// Lists for each task those that need it.
fn reversed(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (task, its_needs) in needs.iter().enumerate() {
        its_needs.iter().for_each(|need| needed_by[*need].push(task));
    }
    needed_by
}

/// Returns the tasks in their own order, except that each comes after all that it needs.
///
/// Those that are in a cycle, or wait for one, are left out.
pub fn in_dependency_order(needs: &[Vec<usize>]) -> Vec<usize> {
    let needed_by = reversed(needs);
    let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<usize> = (0..needs.len()).filter(|task| unmet[*task] == 0).collect();
    let mut order = Vec::new();
    while let Some(task) = ready.pop_first() {
        order.push(task);
        for waiting in &needed_by[task] {
            unmet[*waiting] -= 1;
            if unmet[*waiting] == 0 {
                ready.insert(*waiting);
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::{Names, find_cycle, ids_in, in_dependency_order};

    #[test]
    fn ranges_are_filled_in_and_other_numbers_left_out() {
        assert_eq!(ids_in("T009-T011 (the models)"), ["T009", "T010", "T011"]);
        assert_eq!(ids_in("Tasks 1.1–1.3 and 4"), ["1.1", "1.2", "1.3", "4"]);
        assert_eq!(ids_in("Task 2.10 (the parser)"), ["Task 2.10"]);
        assert!(ids_in("Phase 2").is_empty());
    }

    #[test]
    fn a_task_moves_only_behind_what_it_needs() {
        assert_eq!(in_dependency_order(&[vec![2, 2], vec![], vec![], vec![]]), [1, 2, 0, 3]);
    }

    #[test]
    fn titles_with_commas_and_ids_resolve() {
        let mut names = Names::default();
        names.add(0, "**(S) Parse, then print** — a remark", None);
        names.add(1, "T7 Other", Some("T7"));
        let (found, unknown) = names.resolve("parse, then print, [T7] (the API), gone");
        assert_eq!(found, [0, 1]);
        assert_eq!(unknown, ["gone"]);
    }

    #[test]
    fn only_a_real_cycle_is_one() {
        assert_eq!(find_cycle(&[vec![1, 2], vec![2], vec![]]), None);
        assert_eq!(find_cycle(&[vec![1], vec![2], vec![1]]), Some(vec![1, 2]));
    }
}
