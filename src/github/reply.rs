//! What `gh api --include` prints: a status line, headers, a blank line and the body.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::formats::plain_text::{clip, one_line};
use crate::model::halt::Halt;

/// GitHub asks for this much when it names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Reply {
    pub fn parse(printed: &str) -> Option<Self> {
        let (status_line, mut rest) = printed.split_once('\n')?;
        let status = status_line.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let mut headers = Vec::new();
        while let Some((line, after)) = rest.split_once('\n') {
            rest = after;
            let Some((name, value)) = line.split_once(':') else { break };
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        Some(Self { status, headers, body: rest.to_owned() })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Only the query is taken from the link, so that no reply can send `gh` and its token to another address.
    pub fn query_of_next_page(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('>')?.0.split_once('?')?.1.to_owned())
    }

    /// With a login for another host, `gh` asks without any. A public repository then answers, at the lowest rate.
    pub fn is_to_a_stranger(&self) -> bool {
        self.header("x-ratelimit-limit") == Some("60")
    }

    /// How long to wait, if the request was refused for a rate limit.
    pub fn rate_limit_wait(&self, now: Timestamp) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) {
            return None;
        }
        let number = |name: &str| self.header(name)?.parse::<u64>().ok();
        if let Some(seconds) = number("retry-after") {
            return Some(Duration::from_secs(seconds));
        }
        if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
            return Some(Duration::from_secs(reset.saturating_sub(now.as_second().unsigned_abs()).saturating_add(1)));
        }
        // A secondary limit may have no header, and then only its message tells it from a missing permission.
        (self.status == 429 || self.message().contains("rate limit")).then_some(USUAL_WAIT)
    }

    /// Fails unless GitHub did what was asked.
    pub fn accepted(self, route: &str) -> Result<Self, Halt> {
        if self.status < 300 { Ok(self) } else { Err(self.refusal(route)) }
    }

    pub fn refusal(&self, route: &str) -> Halt {
        let message = format!("GitHub answers {route} with HTTP {}: {}", self.status, self.message());
        match self.status {
            403 => Halt::needs_person(message).hint("give gh's login or token that permission"),
            404 => Halt::needs_person(message).hint("check that `gh repo view` finds the repository"),
            _ => Halt::failed(message),
        }
    }

    /// The GraphQL API refuses with HTTP 200.
    pub fn has_errors(&self) -> bool {
        serde_json::from_str::<Value>(&self.body).is_ok_and(|reply| reply["errors"].is_array())
    }

    pub fn message(&self) -> String {
        let error: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details =
            error["errors"].as_array().into_iter().flatten().map(|detail| detail.get("message").unwrap_or(detail));
        let parts: Vec<&str> = [&error["message"]].into_iter().chain(details).filter_map(Value::as_str).collect();
        clip(&one_line(&parts.join(": ")), 400).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &str, body: &str) -> Reply {
        Reply::parse(&format!("HTTP/2.0 {status} Words\n{headers}\r\n{body}")).unwrap()
    }

    #[test]
    fn a_rate_limit_is_told_from_a_missing_permission() {
        let wait =
            |reply: Reply| reply.rate_limit_wait(Timestamp::from_second(1000).unwrap()).map(|wait| wait.as_secs());
        assert_eq!(wait(reply(429, "Retry-After: 7\r\n", "")), Some(7));
        assert_eq!(wait(reply(403, "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1300\r\n", "")), Some(301));
        assert_eq!(wait(reply(403, "", r#"{"message": "You have exceeded a secondary rate limit"}"#)), Some(60));
        assert_eq!(wait(reply(403, "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 1300\r\n", "{}")), None);
        assert_eq!(wait(reply(200, "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1300\r\n", "[]")), None);
    }

    #[test]
    fn the_next_page_is_the_one_that_the_link_names() {
        let links = "Link: <https://h/a?page=1>; rel=\"prev\", <https://h/a?labels=x,y&after=Y3>; rel=\"next\"\r\n";
        assert_eq!(reply(200, links, "[]").query_of_next_page().as_deref(), Some("labels=x,y&after=Y3"));
        assert_eq!(reply(200, "", "[]").query_of_next_page(), None);
    }
}
