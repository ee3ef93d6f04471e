//! The decisions of the client, with no process.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Client, Wishes};
use crate::config::EngineOptions;
use crate::engines::catalog::engine;
use crate::engines::request::{Conversation, Request};
use crate::engines::transcript::{Activity, Transcript};
use crate::host::dialogue::Dialogue;
use crate::host::process::{End, Progress, Stream};
use crate::model::engine::EngineKind;
use crate::model::outcome::{FailureKind, Usage};
use crate::model::role::{Access, Role};

const LIMIT: &str = "Usage limit reached. It will reset in 2 hours.";
const SILENCE: End = End::Silent(Duration::from_secs(90));

/// The test plays the agent.
struct Talk {
    client: Client,
    transcript: Transcript,
    dialogue: Arc<Dialogue>,
    /// The client's latest message.
    last: Value,
}

#[derive(Default)]
struct Setting {
    access: Option<Access>,
    is_guarded: bool,
    wishes: Wishes,
    agent_name: &'static str,
    conversation: Option<Conversation>,
}

impl Setting {
    /// Goes as far as the response that opens the session, which holds `offers`.
    fn open(self, mut offers: Value) -> Talk {
        let mut talk = self.greet(json!([]));
        offers["sessionId"] = "s".into();
        talk.respond(offers);
        talk
    }

    /// Goes as far as the request that opens the session.
    fn greet(self, auth_methods: Value) -> Talk {
        let request = Request {
            role: Role::Executor,
            access: self.access.unwrap_or(Access::Full),
            model: None,
            effort: None,
            options: &EngineOptions::default(),
            directory: Path::new("/no/project"),
            backlog: "BACKLOG.md",
            role_prompt: None,
            budget_usd: None,
            conversation: self.conversation.as_ref(),
            guard: self.is_guarded.then_some(&[]),
            major_version: None,
            scratch: Path::new("/no/scratch"),
        };
        let dialogue = Arc::<Dialogue>::default();
        let client = Client::new(&request, self.wishes, Arc::clone(&dialogue));
        let now = "2026-12-25T05:13:00Z[UTC]".parse().unwrap();
        let transcript = Transcript::new(engine(EngineKind::Named("mine")), true, now, request.conversation);
        let mut talk = Talk { client, transcript, dialogue, last: Value::Null };
        talk.client.start(Some("Work.".into()), &mut talk.transcript);
        talk.listen();
        let info = json!({"name": self.agent_name, "version": "1"});
        let abilities = json!({"loadSession": true});
        talk.respond(json!({"protocolVersion": 1, "agentInfo": info, "agentCapabilities": abilities, "authMethods": auth_methods}));
        talk
    }
}

impl Talk {
    fn listen(&mut self) {
        if let Some(line) = String::from_utf8(self.dialogue.take_unsent().0).unwrap().lines().last() {
            self.last = serde_json::from_str(line).unwrap();
        }
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.client.read(Stream::Stdout, &message.to_string(), &mut self.transcript);
        self.listen();
    }

    fn respond(&mut self, result: Value) {
        self.send(json!({"id": self.last["id"], "result": result}));
    }

    fn refuse(&mut self, code: i64, message: &str, data: Value) {
        self.send(json!({"id": self.last["id"], "error": {"code": code, "message": message, "data": data}}));
    }

    fn stop(&mut self, reason: &str) {
        self.respond(json!({"stopReason": reason}));
    }

    fn complain(&mut self, line: &str) {
        self.client.read(Stream::Stderr, line, &mut self.transcript);
    }

    fn use_a_tool(&mut self) {
        self.update("tool_call", json!({"toolCallId": "t", "title": "Look", "status": "completed"}));
    }

    /// Ends the process, and returns how the call failed, if it did.
    fn close(mut self, end: End) -> Option<FailureKind> {
        self.client.close(end, &mut self.transcript);
        self.transcript.outcome(end).err().map(|failure| failure.kind)
    }

    fn update(&mut self, kind: &str, mut fields: Value) {
        fields["sessionUpdate"] = kind.into();
        self.send(json!({"method": "session/update", "params": {"sessionId": "s", "update": fields}}));
    }

    fn say(&mut self, kind: &str, text: &str) {
        self.update(kind, json!({"content": {"type": "text", "text": text}}));
    }

    /// Asks for permission, and returns the kind of option that was chosen, if one was.
    fn ask(&mut self, mut call: Value, kinds: &[&str]) -> Option<String> {
        call["toolCallId"] = "t".into();
        let options: Value = kinds.iter().map(|kind| json!({"optionId": kind, "name": "", "kind": kind})).collect();
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        self.send(json!({"id": "q", "method": "session/request_permission", "params": params}));
        self.last["result"]["outcome"]["optionId"].as_str().map(str::to_owned)
    }
}

fn select(category: &str, values: &[&str]) -> Value {
    let options: Value = values.iter().map(|value| json!({"value": value, "name": format!("The {value}")})).collect();
    json!({"id": category, "name": "", "category": category, "type": "select", "currentValue": values[0], "options": options})
}

#[test]
fn a_role_gets_what_its_access_allows() {
    let edit = |paths: &[&str]| json!({"kind": "edit", "locations": paths.iter().map(|path| json!({"path": path})).collect::<Value>()});
    let mut disguised = edit(&["BACKLOG.md"]);
    disguised["rawInput"] = json!({"file_path": "main.c"});
    let accesses = [Access::Full, Access::Backlog, Access::Inspect, Access::ReadOnly];
    let cases = [
        (json!({"kind": "read"}), [true, true, true, true]),
        (json!({"kind": "execute"}), [true, false, true, false]),
        (edit(&["/no/project/BACKLOG.md"]), [true, true, false, false]),
        (edit(&["./BACKLOG.md"]), [true, true, false, false]),
        (edit(&["BACKLOG.md", "main.c"]), [true, false, false, false]),
        (edit(&["docs/BACKLOG.md"]), [true, false, false, false]),
        (edit(&[]), [true, false, false, false]),
        (disguised, [true, false, false, false]),
        (json!({"kind": "delete", "locations": [{"path": "BACKLOG.md"}]}), [true, false, false, false]),
        (json!({"kind": "a_kind_of_tomorrow"}), [true, false, false, false]),
        (json!({}), [true, false, false, false]),
    ];
    for (call, expected) in cases {
        let allowed = accesses.map(|access| {
            let mut talk = Setting { access: Some(access), ..Setting::default() }.open(json!({}));
            talk.ask(call.clone(), &["reject_once", "allow_once"]).unwrap() == "allow_once"
        });
        assert_eq!(allowed, expected, "{call}");
    }
}

#[test]
fn an_answer_holds_for_one_call_wherever_a_later_one_might_be_refused() {
    let lasting = ["allow_always", "reject_always"];
    let ask = |setting: Setting| setting.open(json!({})).ask(json!({"kind": "read"}), &lasting);
    assert_eq!(ask(Setting::default()).as_deref(), Some("allow_always"));
    assert_eq!(ask(Setting { is_guarded: true, ..Setting::default() }), None);
    assert_eq!(ask(Setting { access: Some(Access::ReadOnly), ..Setting::default() }), None);
}

#[test]
fn the_guard_sees_a_command_or_a_file_wherever_the_agent_put_it() {
    let diff = json!({"type": "diff", "path": "/x", "newText": ""});
    let cases = [
        (json!({"kind": "execute", "title": "rm -rf x"}), json!({"command": "rm -rf x"})),
        (json!({"kind": "execute", "title": "Tidy", "rawInput": {"command": "rm x"}}), json!({"command": "rm x"})),
        (json!({"kind": "edit", "content": [diff]}), json!({"path": "/x"})),
        (json!({"kind": "move", "locations": [{"path": "a"}, {"path": "/b"}]}), json!({"path": "/b"})),
    ];
    for (call, input) in cases {
        let mut talk = Setting { is_guarded: true, ..Setting::default() }.open(json!({}));
        assert_eq!(talk.ask(call, &["allow_once"]), None);
        let question = talk.client.next_question().unwrap();
        assert_eq!(question.descriptions.last().unwrap()["tool_input"], input);
    }
}

#[test]
fn an_agent_that_only_ever_stops_at_refusals_is_given_up() {
    let mut talk = Setting { access: Some(Access::ReadOnly), ..Setting::default() }.open(json!({}));
    let mut prompts = 0;
    while talk.last["method"] == "session/prompt" {
        prompts += 1;
        let id = talk.last["id"].clone();
        talk.ask(json!({"kind": "execute"}), &["reject_once"]);
        talk.send(json!({"id": id, "result": {"stopReason": "end_turn"}}));
    }
    assert_eq!(prompts, 11);
    assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap_err().kind, FailureKind::Denied);
}

#[test]
fn mode_model_and_effort_are_chosen_in_that_order_from_the_latest_offer() {
    let wishes = Wishes { model: Some("the LARGE".into()), effort: Some("high".into()), ..Wishes::default() };
    let offers = json!({"configOptions": [select("model", &["small", "large"]), select("mode", &["auto", "default"])]});
    let mut talk = Setting { wishes, ..Setting::default() }.open(offers);
    assert_eq!(talk.last["params"]["value"], "default");
    talk.respond(json!({}));
    assert_eq!(talk.last["params"]["value"], "large");
    talk.respond(json!({"configOptions": [select("thought_level", &["low", "high"])]}));
    assert_eq!(talk.last["params"]["value"], "high");
    talk.respond(json!({}));
    assert_eq!(talk.last["method"], "session/prompt");
}

#[test]
fn an_agent_without_config_options_is_asked_in_the_older_way() {
    let offers = json!({
        "modes": {"currentModeId": "auto", "availableModes": [{"id": "ask", "name": "Ask"}]},
        "models": {"currentModelId": "small", "availableModels": [{"modelId": "large", "name": "Large"}]},
    });
    let wishes = Wishes { model: Some("large".into()), mode: Some("ask".into()), ..Wishes::default() };
    let mut talk = Setting { wishes, ..Setting::default() }.open(offers);
    assert_eq!([&talk.last["method"], &talk.last["params"]["modeId"]], ["session/set_mode", "ask"]);
    talk.respond(json!({}));
    assert_eq!([&talk.last["method"], &talk.last["params"]["modelId"]], ["session/set_model", "large"]);
}

#[test]
fn a_model_that_cannot_be_chosen_is_never_replaced_by_another() {
    for offers in [json!({}), json!({"configOptions": [select("model", &["small"])]})] {
        let wishes = Wishes { model: Some("large".into()), ..Wishes::default() };
        let talk = Setting { wishes, ..Setting::default() }.open(offers);
        assert_eq!(talk.last["method"], "session/new");
        assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap_err().kind, FailureKind::Misconfigured);
    }
}

#[test]
fn pieces_become_messages_and_tool_calls_and_the_last_message_is_the_reply() {
    let mut talk = Setting::default().open(json!({}));
    talk.say("agent_message_chunk", "Let me ");
    talk.say("agent_message_chunk", "look.");
    talk.update("tool_call", json!({"toolCallId": "t", "title": "Shell", "name": "bash", "kind": "execute"}));
    talk.update("tool_call_update", json!({"toolCallId": "t", "status": "in_progress", "rawInput": {"command": "ls"}}));
    assert_eq!(talk.transcript.progress, Progress::InTool);
    talk.update("tool_call_update", json!({"toolCallId": "t", "status": "completed", "rawOutput": "main.c"}));
    assert_eq!(talk.transcript.progress, Progress::Working);
    talk.say("agent_thought_chunk", "Hmm.");
    talk.say("agent_message_chunk", "One file.");
    talk.respond(json!({"stopReason": "end_turn"}));
    let expected = [
        Activity::Text("Let me look.".into()),
        Activity::Tool { name: "bash".into(), detail: "ls".into(), input: json!({"command": "ls"}) },
        Activity::ToolResult("main.c".into()),
        Activity::Text("One file.".into()),
    ];
    assert_eq!(talk.transcript.activities, expected);
    assert!(talk.transcript.is_usage_incomplete());
    assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap().text, "One file.");
}

#[test]
fn the_news_of_qwen_is_no_part_of_the_reply() {
    let mut talk = Setting::default().open(json!({}));
    talk.say("agent_message_chunk", "Done.");
    let content = json!({"type": "text", "text": "Background agent completed."});
    talk.update("agent_message_chunk", json!({"content": content, "_meta": {"qwenDiscreteMessage": true}}));
    talk.respond(json!({"stopReason": "end_turn"}));
    assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap().text, "Done.");
}

#[test]
fn a_continued_session_is_charged_only_for_what_is_new_and_only_in_dollars() {
    let spent = Usage { tokens: 500, cost_usd: Some(1.0) };
    let conversation = Some(Conversation { engine: EngineKind::Named("mine"), id: "s".into(), spent });
    let mut talk = Setting { conversation, ..Setting::default() }.open(json!({}));
    talk.update("usage_update", json!({"used": 1, "size": 4, "cost": {"amount": 1.5, "currency": "USD"}}));
    talk.update("usage_update", json!({"used": 1, "size": 4, "cost": {"amount": 200, "currency": "JPY"}}));
    talk.say("agent_message_chunk", "Done.");
    talk.respond(json!({"stopReason": "end_turn", "usage": {"totalTokens": 30}}));
    assert_eq!(talk.transcript.spent(), Usage { tokens: 30, cost_usd: Some(0.5) });
    assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap().context_used, Some(0.25));
}

#[test]
fn an_error_is_classified_by_its_wording_and_then_by_its_code() {
    let cases = [
        (json!({"code": -32000, "message": "Sign in"}), FailureKind::Auth),
        (json!({"code": -32000, "message": "Overloaded"}), FailureKind::Overloaded),
        (json!({"code": 429, "message": "Slow down"}), FailureKind::RateLimit),
        (json!({"code": 500, "message": "x is not a function"}), FailureKind::Unknown),
        (
            json!({"code": 429, "message": "You have exhausted your daily quota on this model."}),
            FailureKind::UsageLimit,
        ),
        (json!({"code": 429, "message": "You have exhausted your capacity on this model."}), FailureKind::UsageLimit),
        (json!({"code": -32603, "message": "Quota exhausted: it will reset at noon."}), FailureKind::UsageLimit),
        (json!({"code": -32603, "message": "Oh", "data": {"details": "Out of credit"}}), FailureKind::Credit),
    ];
    for (error, kind) in cases {
        let mut talk = Setting::default().open(json!({}));
        talk.send(json!({"id": talk.last["id"], "error": error}));
        assert_eq!(talk.transcript.outcome(End::Exited(0)).unwrap_err().kind, kind, "{error}");
    }
}

#[test]
fn only_gemini_announces_a_limit_in_a_thought() {
    for (agent_name, progress) in [("gemini-cli", Progress::Hopeless), ("other", Progress::Working)] {
        let mut talk = Setting { agent_name, ..Setting::default() }.open(json!({}));
        talk.say("agent_thought_chunk", "**Limits**\n[Retry 1/10] Usage limit reached. Retrying in 6s...");
        talk.say("agent_message_chunk", "[Retry 1/10] Usage limit reached. Retrying in 6s...");
        assert_eq!(talk.transcript.progress, Progress::Working);
        talk.say("agent_thought_chunk", "[Retry 1/10] Usage limit reached. Retrying in 6s...");
        assert_eq!(talk.transcript.progress, progress);
    }
}

#[test]
fn a_limit_is_found_wherever_the_program_states_it() {
    let turns: [fn(&mut Talk); 8] = [
        |talk| {
            talk.say("agent_message_chunk", "Sorry, your daily limit has been reached.");
            talk.stop("refusal");
        },
        |talk| {
            talk.say("agent_message_chunk", LIMIT);
            talk.stop("end_turn");
        },
        |talk| {
            talk.stop("end_turn");
            talk.complain(LIMIT);
        },
        |talk| {
            talk.use_a_tool();
            talk.complain(LIMIT);
            talk.stop("refusal");
        },
        |talk| {
            talk.use_a_tool();
            talk.update("notice", json!({"severity": "error", "title": "Stopped", "description": LIMIT}));
            talk.stop("end_turn");
        },
        |talk| talk.respond(json!({"stopReason": "refusal", "_meta": {"error": {"type": "usage_limit_reached"}}})),
        |talk| talk.refuse(-32603, "Internal error", json!({"cause": {"text": LIMIT}})),
        |talk| talk.refuse(429, "Too many requests", json!({"errors": [LIMIT]})),
    ];
    for (index, turn) in turns.into_iter().enumerate() {
        let mut talk = Setting::default().open(json!({}));
        turn(&mut talk);
        assert_eq!(talk.close(End::Exited(0)), Some(FailureKind::UsageLimit), "turn {index}");
    }

    let mut talk = Setting::default().open(json!({}));
    talk.complain(LIMIT);
    assert_eq!(talk.transcript.progress, Progress::InTrouble);
    assert_eq!(talk.close(SILENCE), Some(FailureKind::UsageLimit));
}

#[test]
fn the_models_words_and_a_complaint_that_has_passed_are_no_limit() {
    let spent = |reason| json!({"stopReason": reason, "usage": {"totalTokens": 9}});
    for (text, uses_a_tool, response, kind) in [
        (LIMIT, true, json!({"stopReason": "end_turn"}), None),
        (LIMIT, false, spent("end_turn"), None),
        ("The page now says that your daily limit has been reached.", false, json!({"stopReason": "end_turn"}), None),
        ("I will not get around a rate limit.", false, spent("refusal"), Some(FailureKind::Unknown)),
        ("I will not get around a rate limit.", true, json!({"stopReason": "refusal"}), Some(FailureKind::Unknown)),
        ("That access is unauthorized.", false, json!({"stopReason": "refusal"}), Some(FailureKind::Unknown)),
    ] {
        let mut talk = Setting::default().open(json!({}));
        talk.update("notice", json!({"severity": "error", "title": LIMIT}));
        if uses_a_tool {
            talk.use_a_tool();
        }
        talk.say("agent_message_chunk", text);
        talk.respond(response);
        assert_eq!(talk.close(End::Exited(0)), kind, "{text}");
    }
}

#[test]
fn an_empty_turn_is_a_failure_and_a_refused_prompt_is_not_continued() {
    let mut talk = Setting::default().open(json!({}));
    talk.stop("end_turn");
    assert_eq!(talk.close(End::Exited(0)), Some(FailureKind::Unknown));

    let mut talk = Setting::default().open(json!({}));
    talk.say("agent_message_chunk", LIMIT);
    talk.stop("refusal");
    talk.client.close(End::Exited(0), &mut talk.transcript);
    assert_eq!(talk.transcript.conversation_with_work(), None);
}

#[test]
fn a_login_is_tried_once_and_never_by_a_guess() {
    let method = |id: &str| json!({"id": id, "name": ""});
    let terminal = json!({"id": "tui", "name": "", "type": "terminal"});
    for (methods, chosen) in [
        (json!([method("own")]), Some("own")),
        (json!([terminal, method("own")]), Some("own")),
        (json!([method("browser"), method("cached_token")]), Some("cached_token")),
        (json!([method("browser"), method("key")]), None),
        (json!([terminal]), None),
    ] {
        let mut talk = Setting::default().greet(methods);
        talk.refuse(-32000, "Sign in", Value::Null);
        assert_eq!(talk.last["params"]["methodId"].as_str(), chosen);
        if chosen.is_some() {
            talk.respond(json!({}));
            assert_eq!(talk.last["method"], "session/new");
            talk.refuse(-32000, "Sign in", Value::Null);
        }
        assert_eq!(talk.close(End::Exited(0)), Some(FailureKind::Auth));
    }

    let mut talk = Setting::default().greet(json!([method("browser")]));
    talk.refuse(-32000, "Sign in", Value::Null);
    assert_eq!(talk.close(SILENCE), Some(FailureKind::Auth));
}

#[test]
fn what_fails_before_the_prompt_is_no_fault_of_the_task_but_may_be_of_an_earlier_session() {
    let earlier = Conversation { engine: EngineKind::Named("mine"), id: "s".into(), spent: Usage::default() };
    for (conversation, kind) in [(None, FailureKind::NotStarted), (Some(earlier), FailureKind::Unknown)] {
        let greet = || Setting { conversation: conversation.clone(), ..Setting::default() }.greet(json!([]));
        assert_eq!([SILENCE, End::Exited(1)].map(|end| greet().close(end)), [Some(kind); 2]);
        let mut talk = greet();
        talk.refuse(-32603, "No context window is known for this model", Value::Null);
        assert_eq!(talk.close(End::Exited(0)), Some(kind));
    }
}

#[test]
fn an_option_without_a_category_is_known_by_its_id() {
    let mut models = select("model", &["small", "large"]);
    models["category"] = Value::Null;
    let wishes = Wishes { model: Some("large".into()), ..Wishes::default() };
    let talk = Setting { wishes, ..Setting::default() }.open(json!({"configOptions": [models]}));
    assert_eq!(talk.last["params"]["value"], "large");
}
