//! The well-known forms of tokens and keys, by which a secret is known without its variable.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// What each form is called, and its pattern. The pattern's one group is the secret itself.
const FORMS: [(&str, &str); 12] = [
    ("an AWS access key", r"((?:AKIA|ASIA)[A-Z2-7]{16})(?-u:\b)"),
    ("a GitHub token", r"(gh[pousr]_[A-Za-z0-9]{36,}|github_pat_[A-Za-z0-9_]{60,})"),
    ("a GitLab token", r"(glpat-[A-Za-z0-9_-]{20,})"),
    ("a Slack token", r"(xox[abeprs]-[0-9]{8,}-[A-Za-z0-9-]{10,})"),
    ("a Stripe key", r"([sr]k_live_[A-Za-z0-9]{24,})"),
    ("an Anthropic key", r"(sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{32,})"),
    ("an OpenAI key", r"(sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,}|sk-[A-Za-z0-9]{48})"),
    ("a Google API key", r"(AIza[A-Za-z0-9_-]{35})"),
    ("an npm token", r"(npm_[A-Za-z0-9]{36})"),
    ("a PyPI token", r"(pypi-AgE[A-Za-z0-9_-]{50,})"),
    ("a Hugging Face token", r"(hf_[A-Za-z]{34})(?-u:\b)"),
    // Code that reads keys names the first line too, so only one with a body counts.
    (
        "a private key",
        concat!(
            r"BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\\+[\x00-\x7f]|[\x00-\x7f&&[^\\]]){0,160}?",
            // In code, quotes and escapes stand between the lines of the body.
            r#"([A-Za-z0-9+/]{40,}(?:(?:[ \t\r\n"',+]|\\+[rn])*[A-Za-z0-9+/=]{4,})*)"#
        ),
    ),
];

static ANY_FORM: LazyLock<Regex> = LazyLock::new(|| {
    let forms = FORMS.map(|(_, pattern)| pattern).join("|");
    Regex::new(&format!(r"(?-u:\b)(?:{forms})")).expect("the forms are valid patterns")
});

/// Yields what each token in the text is called, and where it is.
pub(super) fn tokens_in(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    ANY_FORM.captures_iter(text).filter_map(|groups| {
        let (name, token) = FORMS.iter().zip(1..).find_map(|((name, _), group)| Some((*name, groups.get(group)?)))?;
        (!is_placeholder(token.as_str())).then_some((name, token.range()))
    })
}

/// Manuals and tests write tokens such as `ghp_xxxx…`, and AWS's own end in `EXAMPLE`.
fn is_placeholder(token: &str) -> bool {
    let is_filler = |run: &[u8]| run.iter().all(|byte| byte.eq_ignore_ascii_case(&b'x'));
    token.contains("EXAMPLE") || token.as_bytes().windows(8).any(is_filler)
}
