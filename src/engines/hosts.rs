//! The hosts that each agent CLI must reach for its model and its login, when the sandbox's network is closed.
//!
//! The lists come from the CLIs' code and their clouds' usual endpoints.
//! In a name, `{region}` stands for any region of a cloud.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::logins::{self, Cloud};
use crate::config::EngineOptions;
use crate::formats::pattern;
use crate::model::engine::EngineKind;

const ANTHROPIC: &str = "api.anthropic.com platform.claude.com claude.ai";
const OPENAI: &str = "api.openai.com auth.openai.com chatgpt.com";
const GEMINI: &str =
    "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com www.googleapis.com";
const QWEN: &str = "chat.qwen.ai dashscope.aliyuncs.com *.dashscope.aliyuncs.com dashscope-intl.aliyuncs.com \
                    dashscope-us.aliyuncs.com token-plan.cn-beijing.maas.aliyuncs.com \
                    token-plan.ap-southeast-1.maas.aliyuncs.com";
/// The other providers that opencode and pi know, and opencode's list of models.
const OTHER_PROVIDERS: &str = "generativelanguage.googleapis.com opencode.ai *.opencode.ai openrouter.ai \
    ai-gateway.vercel.sh api.cerebras.ai api.deepseek.com api.fireworks.ai api.groq.com api.kimi.com api.minimax.io \
    api.minimaxi.com api.mistral.ai api.moonshot.ai api.moonshot.cn api.together.ai api.x.ai api.z.ai \
    *.xiaomimimo.com router.huggingface.co gateway.ai.cloudflare.com";
/// Anyone can publish at GitHub, so only a model from there brings these.
const COPILOT: &str = "*.githubcopilot.com api.github.com";
const AMAZON: &str = "bedrock-runtime.{region}.amazonaws.com bedrock.{region}.amazonaws.com sts.amazonaws.com \
                      sts.{region}.amazonaws.com oidc.{region}.amazonaws.com portal.sso.{region}.amazonaws.com";
const GOOGLE: &str = "aiplatform.googleapis.com {region}-aiplatform.googleapis.com oauth2.googleapis.com \
                      aiplatform.us.rep.googleapis.com aiplatform.eu.rep.googleapis.com \
                      sts.googleapis.com iamcredentials.googleapis.com";
const AZURE: &str = "login.microsoftonline.com";
const AZURE_RESOURCES: [&str; 3] = ["ANTHROPIC_FOUNDRY_RESOURCE", "AZURE_RESOURCE_NAME", "AZURE_OPENAI_RESOURCE_NAME"];

const TELEMETRY_AND_UPDATES: &str = "*.datadoghq.com browser-intake-us5-datadoghq.com *.sentry.io statsigapi.net \
                                     downloads.claude.ai ab.chatgpt.com play.googleapis.com *.rum.aliyuncs.com pi.dev";

/// The hosts that the engine asks for and works without, so that the user is not told that they were refused.
pub fn needless(engine: EngineKind) -> impl Iterator<Item = &'static str> {
    // codex asks for these at each start, and to admit them would open a way out.
    let own = if engine == EngineKind::Codex { "github.com api.github.com" } else { "" };
    TELEMETRY_AND_UPDATES.split_whitespace().chain(own.split_whitespace())
}

/// The hosts that the engine has built in, for this model.
pub fn built_in(engine: EngineKind, model: Option<&str>) -> Vec<String> {
    let mut lists = match engine {
        EngineKind::Claude => vec![ANTHROPIC],
        EngineKind::Codex => vec![OPENAI],
        EngineKind::Gemini => vec![GEMINI],
        EngineKind::Qwen => vec![QWEN],
        EngineKind::Opencode | EngineKind::Pi => vec![ANTHROPIC, OPENAI, OTHER_PROVIDERS],
        EngineKind::Command | EngineKind::Named(_) => vec![ANTHROPIC, OPENAI, GEMINI, QWEN, OTHER_PROVIDERS],
    };
    lists.extend(model.filter(|model| model.starts_with("github-copilot/")).map(|_| COPILOT));
    let cloud = logins::cloud_of(engine, model);
    lists.extend(cloud.map(|cloud| match cloud {
        Cloud::Amazon => AMAZON,
        Cloud::Google => GOOGLE,
        Cloud::Azure => AZURE,
    }));
    let mut hosts: Vec<String> = lists.iter().flat_map(|list| list.split_whitespace()).map(str::to_owned).collect();
    let resources = AZURE_RESOURCES.iter().filter_map(|name| std::env::var(name).ok());
    for resource in resources.filter(|_| cloud == Some(Cloud::Azure)) {
        hosts.extend(["services.ai", "openai"].map(|service| format!("{resource}.{service}.azure.com")));
    }
    hosts
}

/// The files in which the engine's settings may name a server. A relative path starts at the project's root.
pub fn settings_files(engine: EngineKind) -> Vec<PathBuf> {
    let is_env_file = |file: &PathBuf| file.ends_with(".env");
    // The one in the home folder is not the engine's alone.
    let is_shared = |file: &PathBuf| file.parent() == std::env::home_dir().as_deref();
    let files = |login: logins::Login| {
        let env_files = login.keys.into_iter().filter(|file| is_env_file(file) && !is_shared(file));
        login.settings.into_iter().chain(env_files)
    };
    logins::usable_by(engine).into_iter().flat_map(files).collect()
}

/// The addresses of the servers, such as a gateway or an MCP server, that one of those files names.
pub fn in_settings(file: &Path, text: &str) -> Vec<String> {
    if file.ends_with(".claude.json") {
        // The rest of it is history and caches.
        let state: Value = serde_json::from_str(text).unwrap_or_default();
        return servers_in(&format!("{} {}", state["mcpServers"], state["env"]));
    }
    servers_in(text)
}

/// The addresses that the engine's variables and arguments name.
pub fn in_surroundings(engine: EngineKind, options: &EngineOptions, root: &Path) -> Vec<String> {
    let of_logins = logins::variables_for(engine, None);
    let providers: Vec<&str> = of_logins.iter().filter_map(|name| name.split_inclusive('_').next()).collect();
    let named = logins::variables_named(engine, options, root);
    let mut addresses = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if providers.iter().any(|prefix| name.starts_with(prefix)) || name.starts_with("AWS_ENDPOINT_URL_BEDROCK") {
            addresses.extend(servers_in(&format!("{name}={value}")));
        } else if named.iter().any(|it| *it == name) && !name.to_uppercase().ends_with("_PROXY") {
            addresses.extend(servers_in(&format!("url={value}")));
        }
    }
    // A value may be the word after its option.
    addresses.extend(servers_in(&[&options.argv[..], &options.extra_args].concat().join("=")));
    addresses
}

/// The values of keys such as `baseURL`, `base_url` and `ANTHROPIC_BASE_URL`. A schema's or a comment's is none.
fn servers_in(text: &str) -> Vec<String> {
    let setting = pattern!(
        r#"(?i)(?:url|endpoint|host|api|base)["']?\s*[:=]\s*["']?((?:http|ws)s?://[^\s"',]+)|(?m:^\s*(?:#|//).*)"#
    );
    setting.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str().to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_in_settings_count() {
        let cases = [
            ("opencode.json", r#"{"$schema": "https://no.test/s", "options": {"baseURL": "https://yes.test/v1"}}"#),
            ("opencode.jsonc", "{\n  // \"url\": \"https://no.test\"\n  \"url\" : \"https://yes.test/v1\"\r\n}"),
            ("config.toml", "# base_url = 'https://no.test'\nbase_url = 'https://yes.test/v1'"),
            (".env", "HTTPS_PROXY=http://no.test\nOPENAI_BASE_URL=https://yes.test/v1\r\n"),
            (
                ".claude.json",
                r#"{"tip": {"url": "https://no.test"}, "mcpServers": {"a": {"url": "https://yes.test/v1"}}}"#,
            ),
        ];
        for (file, text) in cases {
            assert_eq!(in_settings(file.as_ref(), text), ["https://yes.test/v1"], "{file}");
        }
    }

    #[test]
    fn an_engine_has_its_own_hosts_and_github_only_for_a_model_from_there() {
        let has = |engine, model, host: &str| built_in(engine, model).iter().any(|it| it == host);
        assert!(has(EngineKind::Claude, None, "api.anthropic.com") && !has(EngineKind::Claude, None, "api.openai.com"));
        assert!(!has(EngineKind::Pi, Some("openai/gpt"), "api.github.com"));
        assert!(has(EngineKind::Pi, Some("github-copilot/gpt"), "api.github.com"));
    }
}
