//! Hands one notice to a command or a webhook.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::json;
use tokio::sync::watch;
use ureq::http::StatusCode;
use ureq::tls::TlsConfig;
use ureq::{Proxy, ProxyProtocol};

use crate::config::file::Occasion;
use crate::formats::plain_text::{clip, printable};
use crate::host::Host;
use crate::host::process::Spec;
use crate::model::event::Record;

const LONGEST_DELIVERY: Duration = Duration::from_secs(30);
/// A webhook that answers 429 is asked this often in all.
const MOST_TRIES: u32 = 4;
/// Discord refuses more than 2,000 UTF-16 units, and a character can take two.
const LONGEST_TEXT: usize = 990;

/// A command reads this as JSON on its stdin, and a webhook gets it as the body of a request.
#[derive(Clone, Serialize)]
pub struct Notice {
    pub occasion: Occasion,
    pub text: String,
    #[serde(flatten)]
    pub record: Record,
    #[serde(skip)]
    pub root: PathBuf,
}

#[derive(Clone)]
pub enum Target {
    Command(String),
    Webhook(String),
}

impl Target {
    /// Returns the config key that names this target. Messages use it because the value may be a secret.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Command(_) => "`notify.command`",
            Self::Webhook(_) => "`notify.webhook`",
        }
    }

    /// Blocks until the notice is delivered. A command is ended early when the sender of `cancel` is dropped.
    pub fn deliver(&self, notice: &Notice, cancel: watch::Receiver<()>) -> Result<()> {
        let text = printable(&notice.text);
        let text = clip(&text, LONGEST_TEXT);
        match self {
            Self::Command(command) => run(command, notice, &text, cancel),
            Self::Webhook(url) => post(url, notice, &text),
        }
    }
}

fn run(command: &str, notice: &Notice, text: &str, mut cancel: watch::Receiver<()>) -> Result<()> {
    let body = serde_json::to_value(notice)?;
    let mut spec = Spec::shell(command, &notice.root);
    spec.env("AGENTIC_RUN_ID", &notice.record.run).env("AGENTIC_NOTIFY_TEXT", text);
    spec.env("AGENTIC_NOTIFY_OCCASION", body["occasion"].as_str().unwrap_or_default());
    spec.stdin = Some(format!("{body}\n").into_bytes());
    spec.timeout = Some(LONGEST_DELIVERY);
    let host = Host::detached();
    // Each delivery has a thread of its own, outside the run's runtime.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        tokio::select! {
            captured = host.capture(&spec, |_| {}) => {
                // Its output is not repeated: such commands tend to hold tokens.
                let end = captured?.end;
                ensure!(end.succeeded(), "it {}", end.words());
                Ok(())
            }
            _ = cancel.changed() => Ok(()),
        }
    })
}

fn post(url: &str, notice: &Notice, text: &str) -> Result<()> {
    let mut body = serde_json::to_value(notice)?;
    // Slack reads `text` and Discord `content`. In neither may a task's title call a whole channel.
    body["text"] = json!(text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    body["content"] = json!(text);
    body["allowed_mentions"] = json!({ "parse": [] });
    let client = http_client(proxy_for(url)?);
    let mut tries = 0;
    loop {
        let sent = client.post(url).content_type("application/json").send(body.to_string());
        // The address of a webhook is its password.
        let response = sent.map_err(|error| anyhow!(error.to_string().replace(url, "the URL")))?;
        let status = response.status();
        tries += 1;
        if status != StatusCode::TOO_MANY_REQUESTS || tries == MOST_TRIES {
            ensure!(status.is_success(), "the server answered {status}");
            return Ok(());
        }
        let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let asked = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        std::thread::sleep(asked.unwrap_or(Duration::from_secs(1)).min(LONGEST_DELIVERY));
    }
}

/// Left to itself, ureq connects directly when it cannot use the proxy that the environment names.
fn proxy_for(url: &str) -> Result<Option<Proxy>> {
    let schemes = if url.starts_with("https") { ["HTTPS", "ALL", "HTTP"] } else { ["HTTP", "ALL", "HTTPS"] };
    let mut names = schemes.iter().map(|scheme| format!("{scheme}_PROXY")).flat_map(|name| [name.to_lowercase(), name]);
    let stated = names.find_map(|name| Some((std::env::var(&name).ok().filter(|value| !value.is_empty())?, name)));
    let Some((address, name)) = stated else { return Ok(None) };
    let is_exempt = url.parse().is_ok_and(|uri| Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(&uri)));
    match Proxy::new(&address) {
        _ if is_exempt => Ok(None),
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => Ok(Some(proxy)),
        _ => bail!("{name} names no HTTP proxy, so nothing was sent; correct it, or use `notify.command`"),
    }
}

fn http_client(proxy: Option<Proxy>) -> ureq::Agent {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but it is small and cross-compiles")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(Arc::new(provider)).build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .timeout_global(Some(LONGEST_DELIVERY))
        .max_redirects(0)
        .http_status_as_error(false)
        .build()
        .new_agent()
}
