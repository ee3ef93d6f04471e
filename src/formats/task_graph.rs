//! Which tasks a `Depends on:` field names, and whether they form a cycle.

use std::collections::HashMap;

use super::{pattern, task_fields};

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

    /// The tasks that `value` lists, and the names in it that match none.
    pub fn resolve<'a>(&self, value: &'a str) -> (Vec<usize>, Vec<&'a str>) {
        const MOST_COMMAS_IN_A_TITLE: usize = 8;
        let ends: Vec<usize> = value.match_indices([',', ';']).map(|(at, _)| at).chain([value.len()]).collect();
        let (mut found, mut unknown, mut start, mut part) = (Vec::new(), Vec::new(), 0, 0);
        while part < ends.len() {
            let longest = (part..ends.len().min(part + MOST_COMMAS_IN_A_TITLE + 1))
                .rev()
                .find_map(|last| Some((last, *self.0.get(&normalise(&value[start..ends[last]]))?)));
            match longest {
                Some((last, index)) => {
                    found.push(index);
                    part = last;
                }
                None => {
                    let name = value[start..ends[part]].trim();
                    let before = found.len();
                    found.extend(ids_in(name).filter_map(|id| self.0.get(&normalise(id))));
                    unknown.extend((found.len() == before && !name.is_empty()).then_some(name));
                }
            }
            (start, part) = (ends[part] + 1, part + 1);
        }
        (found, unknown)
    }
}

fn ids_in(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"(?i-u:task )[0-9]+|[A-Za-z]+-?[0-9]+|#?[0-9]+(?:\.[0-9]+)*").find_iter(text).map(|found| found.as_str())
}

fn normalise(name: &str) -> String {
    let plain = name.to_lowercase().replace(['*', '`', '"', '“', '”', '[', ']'], "");
    let words = plain.split_whitespace().filter(|word| !matches!(*word, "(s)" | "(m)" | "(l)" | "(xl)"));
    words.collect::<Vec<_>>().join(" ").trim_end_matches(['.', ':']).to_owned()
}

/// The members of one cycle, in order. `needs[task]` lists what the task depends on.
pub fn find_cycle(needs: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut finished = vec![false; needs.len()];
    let mut depth: Vec<Option<usize>> = vec![None; needs.len()];
    for root in 0..needs.len() {
        let mut path = vec![(root, needs[root].iter())];
        depth[root] = Some(0);
        while let Some((task, remaining)) = path.last_mut() {
            match remaining.find(|next| !finished[**next]) {
                None => {
                    finished[*task] = true;
                    path.pop();
                }
                Some(next) => match depth[*next] {
                    Some(start) => return Some(path[start..].iter().map(|(member, _)| *member).collect()),
                    None => {
                        depth[*next] = Some(path.len());
                        path.push((*next, needs[*next].iter()));
                    }
                },
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::{Names, find_cycle};

    #[test]
    fn titles_with_commas_and_ids_resolve() {
        let mut names = Names::default();
        names.add(0, "**(S) Parse, then print** — a remark", None);
        names.add(1, "T7 Other", Some("T7"));
        assert_eq!(names.resolve("parse, then print, [T7] (the API), gone"), (vec![0, 1], vec!["gone"]));
    }

    #[test]
    fn only_a_real_cycle_is_one() {
        assert_eq!(find_cycle(&[vec![1, 2], vec![2], vec![]]), None);
        assert_eq!(find_cycle(&[vec![1], vec![2], vec![1]]), Some(vec![1, 2]));
    }
}
