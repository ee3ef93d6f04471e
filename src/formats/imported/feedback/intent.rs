//! Tells whether a comment asks for something.
//!
//! A request that is missed costs more than an agent's call that finds nothing to do. So a comment is a request unless
//! every part of it is a known phrase or a command.

use crate::formats::pattern;
use crate::formats::plain_text::one_line;

/// Of a comment's parts, the one that comes last here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    /// It is for another program, as `/retest` is.
    Command,
    /// It is `+1` and no more.
    Vote,
    /// "LGTM", "Thanks" and other courtesies.
    Courtesy,
    /// "Yes", "Agreed".
    Assent,
    /// "No change needed", "Done".
    Dismissal,
    /// "Never mind".
    Withdrawal,
    Request,
}

/// `text` is what the page shows. `is_bot` tells whether a login that it mentions is another program's.
pub fn of(text: &str, is_bot: impl Fn(&str) -> bool) -> Intent {
    let mut parts = Vec::new();
    for paragraph in pattern!(r"\n\s*\n").split(text) {
        let paragraph = pattern!(r"~~[^~]+~~").replace_all(paragraph, "withdrawn.");
        let lines: Vec<&str> = own_lines(&paragraph).collect();
        let addressee = lines.first().and_then(|line| pattern!(r"^@([\w-]+(?:\[bot\])?)").captures(line));
        if addressee.is_some_and(|found| is_bot(&found[1])) && !points_back(&paragraph) {
            parts.push(Intent::Command);
            continue;
        }
        for line in lines {
            if is_command(line) {
                parts.push(Intent::Command);
            } else {
                parts.extend(clauses(line).iter().map(|clause| of_clause(clause)));
            }
        }
    }
    let has_quote = text.lines().any(|line| line.trim_start().starts_with('>'));
    match parts.into_iter().max() {
        None | Some(Intent::Vote | Intent::Assent) if has_quote => Intent::Request,
        intent => intent.unwrap_or(Intent::Courtesy),
    }
}

/// Whether it means nothing without the comment before it, as "Agreed, please fix" does.
pub fn points_back(text: &str) -> bool {
    let pointer = pattern!(
        r"(?x)\babove\b | ^(please\ |(can|could)\ you\ )*(fix|do|address|apply|handle|implement)
          (\ (this|that|it|these|those|them))?(\ please)?\??$"
    );
    own_lines(text).flat_map(clauses).any(|clause| of_clause(&clause) == Intent::Assent || pointer.is_match(&clause))
}

/// Whether people give this login orders, by its name alone.
pub fn is_a_bots_name(login: &str) -> bool {
    let name = pattern!(
        r"(?ix)(?:[-_]bot|\[bot\])$ | ^(?:bors|claude|codex|copilot|coderabbitai|cursor|dependabot|gemini-code-assist
          |greptile(?:ai)?|mergify(?:io)?|renovate|rustbot|sourcery-ai)$"
    );
    name.is_match(login)
}

fn own_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('>'))
}

fn is_command(line: &str) -> bool {
    let slash = pattern!(r"^/[a-z][a-z0-9_-]*(?: +[\w@./:=,-]+){0,4}$");
    // A route or a folder may begin a sentence.
    let prose = pattern!(
        r"(?ix)\ (?:is|are|was|has|does|should|must|needs?|returns?|gives|fails|crashes|breaks|broken|missing|still|not|the
          |please)\b"
    );
    let spoken = pattern!(
        r"(?ix)^(?:@[\w-]+[,:]?\ +(?:please\ )?(?:(?:full\ |re-?)?review|re(?:test|check|run|base|create)|merge|r\+)
            |bors\ (?:r[+=-]\S*|try|retry|merge)|r\?\ *@?\S+|(?:jenkins,?\ )?(?:re)?test\ this\ please|ok\ to\ test|recheck|retest)
          (?:\ please)?[.!]?$"
    );
    (slash.is_match(line) && !prose.is_match(line)) || spoken.is_match(line)
}

/// The parts of a line in lower case, without mentions, emphasis and friendly emoji.
fn clauses(line: &str) -> Vec<String> {
    let line = line.to_lowercase().replace('’', "'");
    let line = pattern!(r"👍|:\+1:|:thumbsup:").replace_all(&line, ",+1,");
    let ornament = pattern!(
        r"(?x):(?:tada|rocket|shipit|heart|pray|clap|smile|ok_hand|white_check_mark):|:-?\)|@[\w/-]+(?:\[bot\])?|[*_]
          |[🎉🚀🙏👏👌🙂😀😊💯✅✨🔥❤\u{fe0f}\u{1f3fb}-\u{1f3ff}]"
    );
    let line = ornament.replace_all(&line, " ");
    pattern!(r"[.,;:!—–]| - ").split(&line).map(one_line).filter(|clause| !clause.is_empty()).collect()
}

fn of_clause(clause: &str) -> Intent {
    let courtesy = pattern!(
        r"(?x)^(?:(?:lgtm|ship\ it|approved?|ptal|cc|fyi|sorry|oh|ah|actually|my\ (?:bad|mistake)|i\ (?:see|was\ wrong)|got\ it
            |i\ misread(?:\ (?:it|this|that|the\ code))?
            |(?:(?:this|that|it|all|everything)\ )?look(?:s|ing)?\ (?:good|great|fine|ok)(?:\ to\ me)?(?:\ now|\ overall)?
            |(?:very\ )?(?:nice|great|good|awesome|excellent|perfect|cool)(?:\ (?:work|job|one))?|well\ done|all\ good
            |(?:many\ )?(?:thanks|thank\ you|thx|ty)(?:\ (?:a\ lot|so\ much|very\ much))?
              (?:\ for\ (?:this|that|the\ (?:quick\ )?(?:fix|fixes|change|changes|update|review|pr)))?
          )(?:\ |$))+$"
    );
    let assent = pattern!(
        r"(?x)^(?:(?:yes|yep|yeah|ok|okay|sure)(?:\ please)?|(?:i\ )?agreed?|(?:good|nice)\ (?:catch|point|idea)|sounds\ good
          |sgtm|makes\ sense|true|right|indeed|go\ ahead)$"
    );
    let dismissal = pattern!(
        r"(?x)^(?:no\ (?:changes?|action)\ (?:needed|required)|not\ (?:needed|an\ issue|a\ problem)|won'?t\ ?fix
          |false\ positive|(?:leave\ (?:it|this)|(?:it's\ |this\ is\ )?fine)\ as(?:\ it)?[\ -]is|(?:it's|this\ is)\ fine
          |done|fixed|resolved)$"
    );
    let withdrawal = pattern!(
        r"(?x)^(?:never\ ?mind|nvm|scratch\ that|withdrawn|i\ take\ (?:it|that)\ back
          |(?:please\ )?(?:ignore|disregard)\ (?:that|me|the\ above|my\ (?:(?:last|previous|earlier)\ )?comment))$"
    );
    let known = [
        (pattern!(r"^\+1$"), Intent::Vote),
        (courtesy, Intent::Courtesy),
        (assent, Intent::Assent),
        (dismissal, Intent::Dismissal),
        (withdrawal, Intent::Withdrawal),
    ];
    known.into_iter().find(|(phrases, _)| phrases.is_match(clause)).map_or(Intent::Request, |(_, intent)| intent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn all_are(wanted: Intent, texts: &[&str]) {
        for text in texts {
            assert_eq!(of(text, is_a_bots_name), wanted, "{text}");
        }
    }

    #[test]
    fn commands_and_courtesies_ask_for_nothing() {
        all_are(
            Intent::Command,
            &["/retest", "/test e2e-aws\r\n/cc @alice", "/azp run", "@some-bot review", "bors r+"],
        );
        all_are(Intent::Command, &["@coderabbitai why is this slow?", "@helper review", "retest this please"]);
        all_are(Intent::Courtesy, &["LGTM", "lgtm 👍🏽", "Looks good to me, thanks @alice!", "/lgtm\n\nNice work 🎉"]);
        all_are(Intent::Courtesy, &["**LGTM** thanks", "> Done in abc\n\nThank you!", "cc @alice", "🚀"]);
        all_are(Intent::Vote, &["+1", "👍", ":+1:"]);
        all_are(Intent::Assent, &["Agreed.", "Yes please", "Good catch, thanks"]);
        all_are(Intent::Dismissal, &["False positive.", "It’s fine as is", "Done"]);
        all_are(Intent::Withdrawal, &["Never mind, I misread the code.", "nvm", "~~Use a set~~", "Sorry, ignore that"]);
    }

    #[test]
    fn whatever_else_a_comment_holds_makes_it_a_request() {
        all_are(
            Intent::Request,
            &["LGTM, but rename it", "LGTM\n\nOne nit: sort these", "Looks good?", "fix this thanks"],
        );
        all_are(Intent::Request, &["/retest\nAnd add a test", "/health returns 500", "/usr/bin is wrong", "👎", "No"]);
        all_are(Intent::Request, &["Never mind the tests, rename it", "Never mind. Use a map.", "Use a ~~set~~ map"]);
        all_are(
            Intent::Request,
            &["@alice rename it", "@some-bot review\n\nAlso rename it", "@some-bot Agreed, please fix"],
        );
        all_are(
            Intent::Request,
            &["> Use a set\n\n+1", "```suggestion\n```", "Ignore this file", "看起来不对", "Not good"],
        );
    }

    #[test]
    fn some_requests_mean_nothing_alone() {
        for text in ["Agreed, please fix", "Can you fix this?", "See the comment above"] {
            assert!(points_back(text), "{text}");
        }
        assert!(!points_back("Please fix the parser"));
    }
}
