//! Decides whether an instruction from `tell` states a new goal. Fixed rules do this, not a model.

use super::pattern;

/// Returns the goal that `text` opens with.
///
/// The phrase must come first, which rules out code blocks, quotations and most reported speech.
pub fn stated_goal(text: &str) -> Option<&str> {
    let opening = pattern!(
        r"(?ix)^(?:(?:ok(?:ay)?|now|so|好的?)[,，]?\s*)?(?:
            (?:the|my|our)\s+(?:(?:new|current)\s+)?goal\s+(?:now\s+)?is(?:\s+now\b)?(?:\s*:|\s+to\b|\s)
          | (?:(?:new|current|set)\s+)?goal\s*[:：]
          | (?:set|change)\s+(?:the\s+)?goal\s+to\b
          | (?:当前|现在|我们?|新)?的?目标\s*(?:[是为][:：]?|[:：])
        )\s*"
    );
    let first = text.lines().find(|line| !line.trim().is_empty())?;
    let is_indented_code = first.starts_with("    ") || first.starts_with('\t');
    if is_indented_code {
        return None;
    }
    let text = text.trim();
    let goal = text[opening.find(text)?.end()..].trim();
    if goal.is_empty() || is_talk_about_a_goal(goal) || is_chore(goal) {
        return None;
    }
    Some(goal)
}

/// Recognises a question, a remark on the present goal, or someone else's words.
fn is_talk_about_a_goal(goal: &str) -> bool {
    let sentence = goal.lines().next().unwrap_or_default().trim();
    let remark = pattern!(r"(?i)^(?:not|still|unchanged|the same|fine|unclear|done|met)\b|^(?:什么|不是)");
    let reported = pattern!(
        r"(?i)[,(—]\s*(?:according to\b|(?:\w+\s+){1,3}(?:said|says|wrote|told (?:me|us))\W*$|(?:said|says)\s+\w+\W*$)|[，,][^，,]{1,8}说的?。?$"
    );
    sentence.ends_with(['?', '？']) || remark.is_match(sentence) || reported.is_match(sentence)
}

/// A chore is one short clause about a typo, a rename or the like. It is too small to replace a goal.
fn is_chore(goal: &str) -> bool {
    const MOST_WORDS: usize = 14;
    let chore = pattern!(
        r"(?ix)^(?:just\s+|only\s+|simply\s+)?(?:
            (?:fix|correct)(?:ing)?\s+(?:\S+\s+){0,3}(?:typos?|spelling|misspelling|whitespace|indentation)\b
          | (?:an?\s+)?(?:typo(?:\s+fix|\s+in\b|\W*$)|renam(?:e|ing)\b|reformat\b)
        )|(?:修|改|纠正).{0,12}(?:错别字|错字|拼写|笔误|typo)|重命名|改个?名"
    );
    let goes_on = pattern!(r"(?i)\b(?:and|then)\b|[;\n]|并且?|然后");
    goal.split_whitespace().count() <= MOST_WORDS && chore.is_match(goal) && !goes_on.is_match(goal)
}

#[cfg(test)]
mod tests {
    use super::stated_goal;

    #[test]
    fn an_opening_phrase_states_a_goal() {
        for (text, goal) in [
            ("The goal is to export CSV", "export CSV"),
            ("new goal: tolerate typos in search", "tolerate typos in search"),
            ("Our new goal is: rename the API and migrate every caller", "rename the API and migrate every caller"),
            ("the goal is total coverage", "total coverage"),
            ("当前目标是导出笔记", "导出笔记"),
        ] {
            assert_eq!(stated_goal(text), Some(goal));
        }
    }

    #[test]
    fn code_quotations_reports_and_chores_do_not() {
        for text in [
            "```\nnew goal: x\n```",
            "    new goal: x",
            "`new goal: x`",
            "> the goal is x",
            "\"The goal is x\" is the heading",
            "Sam said the goal is speed",
            "The goal is speed, Sam said.",
            "他说当前目标是速度",
            "the goal is to fix a typo in the README",
            "new goal: rename foo to bar",
            "当前目标是修一个错别字",
            "the goal is still the same",
            "the goal isn't clear",
            "new goal:",
        ] {
            assert_eq!(stated_goal(text), None, "{text}");
        }
    }
}
