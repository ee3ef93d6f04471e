//! Drives pi through `pi -p --mode json`. It exits 0 on every API error, so only its events count.

use serde_json::Value;

use super::adapter::{Engine, LoginProbe};
use super::fields::{items, sum, text};
use super::guard_wiring::guard_module;
use super::invocation::Invocation;
use super::request::Request;
use super::transcript::{Activity, Decoder, Transcript};
use crate::model::outcome::{Failure, FailureKind, Usage};
use crate::model::role::Access;

/// This extension makes a long wait fail at once, and reports its length on stderr for `diagnose`.
const NO_SILENT_WAIT: &str = include_str!("../../templates/pi-no-silent-wait.js");
const GUARD: &str = r#"export default (pi) => pi.on("tool_call", async (event) => {
  const reason = await objection(event.toolName, event.input);
  return reason ? { block: true, reason } : undefined;
});"#;
/// This extension reports on stderr which share of the context window is in use, since the events do not say its size.
const CONTEXT: &str = r#"export default (pi) => {
  const report = (_, context) => {
    const usage = context.getContextUsage();
    if (usage) console.error(`agentic-loop-context: ${(usage.tokens ?? 0) / usage.contextWindow}`);
  };
  for (const event of ["turn_end", "session_compact"]) pi.on(event, report);
};"#;
/// This extension confines the planner to the backlog.
const ONE_FILE: &str = r#"import { resolve } from "node:path";
export default (pi) => pi.on("tool_call", (event) =>
  ["edit", "write"].includes(event.toolName) && resolve(event.input.path) !== resolve(FILE)
    ? { block: true, reason: `only ${FILE} may be changed` }
    : undefined);"#;

pub struct Pi;

impl Engine for Pi {
    fn invocation(&self, request: &Request<'_>) -> Invocation {
        let mut call = Invocation::new("pi", request);
        let role_prompt = call.role_prompt_file(request);
        let no_silent_wait = call.file(request, "no-silent-wait.js", NO_SILENT_WAIT);
        let context = call.file(request, "context.js", CONTEXT);
        let guard = request.guard.map(|guard| call.file(request, "guard.js", &guard_module(guard, GUARD)));
        let one_file = if request.access == Access::Backlog {
            let extension = format!("const FILE = {};\n{ONE_FILE}\n", Value::from(request.backlog));
            Some(call.file(request, "one-file.js", &extension))
        } else {
            None
        };
        let tools = match request.access {
            Access::Full => None,
            Access::Backlog => Some("read,grep,find,ls,edit,write"),
            Access::Inspect => Some("read,grep,find,ls,bash"),
            Access::ReadOnly => Some("read,grep,find,ls"),
        };
        call.spec
            .args(["-p", "--mode", "json"])
            .option("--model", request.model)
            .option("--thinking", request.effort)
            .option("--append-system-prompt", role_prompt)
            .option("--tools", tools)
            .option("-e", Some(no_silent_wait))
            .option("-e", Some(context))
            .option("-e", one_file)
            .option("-e", guard)
            .option("--session", request.conversation.map(|conversation| &conversation.id))
            .args(&request.options.extra_args);
        call
    }

    fn login_advice(&self) -> &'static str {
        "start `pi` and use /login, or set the provider's API key"
    }

    fn install_advice(&self) -> &'static str {
        "npm install -g @earendil-works/pi-coding-agent"
    }

    fn login_probe(&self, _: Option<u32>) -> Option<LoginProbe> {
        Some(LoginProbe::new(&["--list-models"], |succeeded, output| succeeded && !output.contains("No models")))
    }

    fn author(&self) -> &'static str {
        "pi <noreply@pi.dev>"
    }
}

impl Decoder for Pi {
    fn decode(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "session" => transcript.in_conversation(&event["id"]),
            "agent_start" | "turn_start" => transcript.went_on(),
            "compaction_start" => transcript.has_uncounted_work = true,
            // Older versions do not say what the summary costs.
            "compaction_end" if event["result"]["usage"].is_object() => {
                transcript.usage += usage_in(&event["result"]["usage"]);
                transcript.has_uncounted_work = false;
            }
            "message_end" if event["message"]["role"] == "assistant" => {
                read_assistant_message(&event["message"], transcript)
            }
            "tool_execution_start" => {
                transcript.tools_running += 1;
                transcript.called(text(&event["toolName"]), &event["args"]);
            }
            "tool_execution_end" => {
                transcript.tool_ended();
                if event["isError"] == true {
                    transcript.tool_failed(text(&event["result"]["content"][0]["text"]));
                } else {
                    transcript.tool_returned(&event["result"]["content"]);
                }
            }
            "auto_retry_start" => {
                transcript.show(Activity::Notice(format!("retry after {}", text(&event["errorMessage"]))))
            }
            _ => {}
        }
    }

    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        if let Some(share) = line.strip_prefix("agentic-loop-context: ") {
            transcript.reply.context_used = share.trim().parse().ok().filter(|share: &f64| share.is_finite());
        } else {
            transcript.diagnostic_or_wait(line);
        }
    }
}

fn usage_in(usage: &Value) -> Usage {
    let tokens = sum(usage, &["/input", "/output", "/cacheRead", "/cacheWrite"]);
    Usage { tokens, cost_usd: usage["cost"]["total"].as_f64() }
}

fn read_assistant_message(message: &Value, transcript: &mut Transcript) {
    transcript.usage += usage_in(&message["usage"]);
    let texts: Vec<&str> = items(&message["content"]).filter_map(|block| block["text"].as_str()).collect();
    transcript.said(&texts.join("\n"));
    // pi retries by itself, so an error is final only once it has exited.
    match text(&message["stopReason"]) {
        "stop" => transcript.completed(),
        "length" => transcript.failed(Failure::new(FailureKind::Truncated, "the reply reached the output limit")),
        "error" | "aborted" => {
            transcript.troubled(transcript.explain(message["errorMessage"].as_str().unwrap_or("aborted"), None))
        }
        _ => {}
    }
}
