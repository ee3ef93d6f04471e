//! One request through `gh api`, with its pages, its retries and its waits.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::reply::Reply;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{clip, one_line};
use crate::host::process::Spec;
use crate::host::{Host, Queried};
use crate::model::halt::Halt;

const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_RETRIES: u32 = 3;
/// GitHub's limits last an hour at most.
const LONGEST_WAIT: Duration = Duration::from_secs(3700);
/// The exit code of `gh` when it has no login.
const LOGGED_OUT: i32 = 4;
const LOG_IN: &str = "run `gh auth login`, or set GH_TOKEN";

pub struct Client {
    host: Rc<Host>,
    directory: PathBuf,
    /// `gh api` does not take it from a remote. With none, it asks its default host.
    hostname: Option<String>,
    /// It is told of each wait.
    announce: Box<dyn Fn(&str)>,
}

pub(super) enum Lookup<T> {
    Found(T),
    Missing,
    Forbidden(Halt),
}

enum Attempt {
    Replied(Reply),
    /// It holds what `gh` said.
    Unanswered(String),
}

impl Client {
    pub fn new(host: Rc<Host>, directory: &Path, announce: impl Fn(&str) + 'static) -> Self {
        Self { host, directory: directory.to_owned(), hostname: None, announce: Box::new(announce) }
    }

    pub(super) fn for_host(self, hostname: Option<String>) -> Self {
        Self { hostname, ..self }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        decode(route, &self.request("GET", &self.spec("GET", route)).await?.accepted(route)?)
    }

    /// Returns `None` if GitHub has no such thing, or no longer has it.
    pub(super) async fn find<T: DeserializeOwned>(&self, route: &str) -> Result<Option<T>> {
        match self.find_if_allowed(route).await? {
            Lookup::Found(found) => Ok(Some(found)),
            Lookup::Missing => Ok(None),
            Lookup::Forbidden(halt) => Err(halt.into()),
        }
    }

    /// Returns `Forbidden` where `find` would fail for want of a permission.
    pub(super) async fn find_if_allowed<T: DeserializeOwned>(&self, route: &str) -> Result<Lookup<T>> {
        let reply = self.request("GET", &self.spec("GET", route)).await?;
        Ok(match reply.status {
            403 => Lookup::Forbidden(reply.refusal(route)),
            404 | 410 => Lookup::Missing,
            _ => Lookup::Found(decode(route, &reply.accepted(route)?)?),
        })
    }

    /// The text may hold escape sequences, as a log's colours are.
    pub(super) async fn text(&self, route: &str) -> Result<String> {
        // A new gh refuses to print those without this flag, and an old one refuses the flag.
        const FLAG: &str = "--allow-escape-sequences";
        let mut help = Spec::new("gh", &self.directory);
        help.args(["api", "--help"]).timeout = Some(TIMEOUT);
        let has_flag = match self.host.query(&help.locate()?, &help).await? {
            Queried::Answered(output) => String::from_utf8_lossy(&output.stdout).contains(FLAG),
            Queried::Hung(_) => false,
        };
        let mut spec = self.spec("GET", route);
        spec.args(has_flag.then_some(FLAG));
        Ok(self.request("GET", &spec).await?.accepted(route)?.body)
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, method: &str, route: &str, body: &Value) -> Result<T> {
        let input = file_with(body)?;
        let mut spec = self.spec(method, route);
        spec.option("--input", Some(input.path()));
        decode(route, &self.request(method, &spec).await?.accepted(route)?)
    }

    /// Reads what only the GraphQL API tells.
    pub(super) async fn query<T: DeserializeOwned>(&self, query: &str, variables: Value) -> Result<T> {
        const ROUTE: &str = "graphql";
        let input = file_with(&json!({"query": query, "variables": variables}))?;
        let mut spec = self.spec("POST", ROUTE);
        spec.option("--input", Some(input.path()));
        // A query changes nothing, so it may be repeated as a GET may.
        let reply = self.request("GET", &spec).await?.accepted(ROUTE)?;
        if reply.has_errors() {
            return Err(Halt::failed(format!("GitHub refuses the query: {}", reply.message())).into());
        }
        decode(ROUTE, &reply)
    }

    /// Returns the items of all the pages of a list.
    pub(super) async fn list<T: DeserializeOwned>(&self, route: &str, query: &str) -> Result<Vec<T>> {
        Ok(self.pages::<Vec<T>>(route, query).await?.into_iter().flatten().collect())
    }

    pub(super) async fn pages<T: DeserializeOwned>(&self, route: &str, query: &str) -> Result<Vec<T>> {
        let mut pages = Vec::new();
        let mut next = Some(format!("per_page=100&{query}").trim_end_matches('&').to_owned());
        while let Some(query) = next {
            let reply = self.request("GET", &self.spec("GET", &format!("{route}?{query}"))).await?.accepted(route)?;
            pages.push(decode(route, &reply)?);
            next = reply.query_of_next_page().filter(|next| *next != query);
        }
        Ok(pages)
    }

    async fn request(&self, method: &str, spec: &Spec) -> Result<Reply> {
        let mut retries = 0;
        loop {
            let attempt = self.attempt(spec).await?;
            // A POST that failed on the way may have been carried out, and would then be carried out twice.
            let backoff = (method != "POST").then(|| Duration::from_secs(2 << retries));
            let (trouble, wait) = match &attempt {
                Attempt::Unanswered(said) => (format!("cannot reach GitHub: {said}"), backoff),
                Attempt::Replied(reply) => match reply.rate_limit_wait(self.host.now()) {
                    Some(wait) => ("GitHub's rate limit is reached".to_owned(), Some(wait)),
                    None if reply.status >= 500 => (format!("GitHub answers with HTTP {}", reply.status), backoff),
                    None => break Ok(reply.clone()),
                },
            };
            let Some(wait) = wait.filter(|wait| retries < MOST_RETRIES && *wait <= LONGEST_WAIT) else {
                return Err(Halt::failed(trouble).hint("run the same command later").into());
            };
            (self.announce)(&format!("{trouble}; trying again in {}", seconds_in_words(wait.as_secs_f64())));
            self.host.sleep_until(self.host.after(wait)).await?;
            retries += 1;
        }
    }

    async fn attempt(&self, spec: &Spec) -> Result<Attempt> {
        let program = spec.locate().map_err(|_| {
            Halt::needs_person("gh, GitHub's command line, is not on PATH")
                .hint("install it from https://cli.github.com, and run `gh auth login`")
        })?;
        let output = match self.host.query(&program, spec).await.context("cannot run gh")? {
            Queried::Answered(output) => output,
            Queried::Hung(end) => return Ok(Attempt::Unanswered(format!("gh {}", end.words()))),
        };
        let said = clip(&one_line(&String::from_utf8_lossy(&output.stderr)), 400).into_owned();
        match Reply::parse(&String::from_utf8_lossy(&output.stdout)) {
            Some(reply) if reply.status == 401 || reply.is_to_a_stranger() => {
                Err(Halt::needs_person("gh is not logged in, or GitHub refuses its login").hint(LOG_IN).into())
            }
            // The connection broke after the headers.
            Some(reply) if reply.status < 300 && !output.status.success() && !reply.has_errors() => {
                Ok(Attempt::Unanswered(said))
            }
            Some(reply) => Ok(Attempt::Replied(reply)),
            None if output.status.code() == Some(LOGGED_OUT) => {
                Err(Halt::needs_person("gh is not logged in").hint(LOG_IN).into())
            }
            None => Ok(Attempt::Unanswered(said)),
        }
    }

    fn spec(&self, method: &str, route: &str) -> Spec {
        let mut spec = Spec::new("gh", &self.directory);
        spec.args(["api", "--include", "--method", method, route]).option("--hostname", self.hostname.as_deref());
        spec.needs_github_login = true;
        spec.timeout = Some(TIMEOUT);
        spec.env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
        // Each of these would mix other text into the reply.
        spec.env.extend(["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"].map(|name| (name.to_owned(), None)));
        spec
    }
}

/// From a pipe, gh would send a body without its length, which some proxies refuse.
fn file_with(body: &Value) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().context("cannot make a temporary file")?;
    file.write_all(body.to_string().as_bytes()).context("cannot write a temporary file")?;
    Ok(file)
}

fn decode<T: DeserializeOwned>(route: &str, reply: &Reply) -> Result<T> {
    let mut json = serde_json::Deserializer::from_str(&reply.body);
    serde_path_to_error::deserialize(&mut json).with_context(|| format!("cannot read GitHub's reply for {route}"))
}
