//! Reports what an agent says, does and spends while it works on a prompt.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, MessageId, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate,
    UsageUpdate,
};
use serde_json::Value;

use super::permission::{tool_input, tool_name};
use crate::engines::subscription;
use crate::engines::transcript::{Activity, Transcript};
use crate::formats::pattern;
use crate::formats::plain_text::clip_start;
use crate::model::outcome::{FailureKind, Usage};

/// Twice what a transcript keeps of a reply.
const LONGEST_MESSAGE: usize = 512 << 10;
const MOST_OPEN_TOOLS: usize = 1000;

#[derive(Default)]
pub(super) struct Turn {
    /// The text of the message so far. It comes in pieces, and is shown when it is whole.
    message: String,
    message_id: Option<MessageId>,
    open_tools: HashMap<ToolCallId, OpenTool>,
    pub has_called_a_tool: bool,
    /// The tokens of the prompts that have ended.
    earlier_tokens: u64,
}

/// A tool call, put together from its updates.
struct OpenTool {
    call: ToolCall,
    is_shown: bool,
    has_asked: bool,
}

impl Turn {
    /// Takes in a piece of a message, and says whether it held any words.
    pub fn read_chunk(&mut self, chunk: &ContentChunk, transcript: &mut Transcript) -> bool {
        // qwen reports the tokens of each request in this way.
        let tokens = chunk.meta.as_ref().and_then(|meta| meta.get("usage")?["totalTokens"].as_u64());
        transcript.usage += Usage { tokens: tokens.unwrap_or(0), cost_usd: None };
        let Some(text) = text_of(&chunk.content).filter(|text| !text.is_empty()) else { return false };
        // qwen sends its own news, and the words of its sub-agents, as if they were part of the reply.
        let has_mark = |mark: &str| chunk.meta.as_ref().is_some_and(|meta| meta.contains_key(mark));
        if has_mark("qwenDiscreteMessage") || has_mark("parentToolCallId") {
            transcript.show(Activity::Notice(text.to_owned()));
            return false;
        }
        if chunk.message_id != self.message_id {
            self.end_message(transcript);
            self.message_id = chunk.message_id.clone();
        }
        self.message.push_str(text);
        if self.message.len() > 2 * LONGEST_MESSAGE {
            self.message = clip_start(&self.message, LONGEST_MESSAGE).into_owned();
        }
        !text.trim().is_empty()
    }

    pub fn end_message(&mut self, transcript: &mut Transcript) {
        transcript.said(&std::mem::take(&mut self.message));
    }

    /// Returns all that is known of the call for which the agent asks permission.
    pub fn read_request(&mut self, update: ToolCallUpdate, transcript: &mut Transcript) -> ToolCall {
        let mut tool = self.updated(update, transcript);
        tool.has_asked = true;
        tool.show(transcript);
        let call = tool.call.clone();
        self.keep(tool, transcript);
        call
    }

    /// Returns the call if it has now succeeded, and the agent did not ask first.
    pub fn read_tool(&mut self, update: ToolCallUpdate, transcript: &mut Transcript) -> Option<ToolCall> {
        let mut tool = self.updated(update, transcript);
        // A pending call may not have its input yet.
        if tool.call.status != ToolCallStatus::Pending {
            tool.show(transcript);
        }
        match tool.call.status {
            ToolCallStatus::Completed => transcript.tool_returned(&result_text(&tool.call).into()),
            ToolCallStatus::Failed => transcript.tool_failed(&result_text(&tool.call)),
            _ => {
                self.keep(tool, transcript);
                return None;
            }
        }
        (tool.call.status == ToolCallStatus::Completed && !tool.has_asked).then_some(tool.call)
    }

    /// Takes the tool out of those that are open, and applies the update to it.
    fn updated(&mut self, update: ToolCallUpdate, transcript: &mut Transcript) -> OpenTool {
        self.has_called_a_tool = true;
        let id = update.tool_call_id;
        let mut tool = self.open_tools.remove(&id).unwrap_or_else(|| {
            self.end_message(transcript);
            OpenTool { call: ToolCall::new(id, ""), is_shown: false, has_asked: false }
        });
        tool.call.update(update.fields);
        tool.call.meta = update.meta.or(tool.call.meta);
        self.count_running(transcript);
        tool
    }

    fn keep(&mut self, tool: OpenTool, transcript: &mut Transcript) {
        if self.open_tools.len() < MOST_OPEN_TOOLS {
            self.open_tools.insert(tool.call.tool_call_id.clone(), tool);
        }
        self.count_running(transcript);
    }

    fn count_running(&self, transcript: &mut Transcript) {
        transcript.tools_running = self.open_tools.values().filter(|tool| tool.is_shown).count();
    }

    /// Takes in the response to a prompt, or `Null` for an error. Its tokens are those of that one prompt.
    pub fn end(&mut self, response: &Value, transcript: &mut Transcript) {
        self.end_message(transcript);
        self.open_tools.clear();
        self.count_running(transcript);
        let stated = response["usage"]["totalTokens"].as_u64().unwrap_or(0);
        let tokens = transcript.usage.tokens.max(self.earlier_tokens.saturating_add(stated));
        transcript.has_uncounted_work |= tokens == self.earlier_tokens && transcript.has_worked();
        transcript.usage.tokens = tokens;
        self.earlier_tokens = tokens;
    }
}

impl OpenTool {
    fn show(&mut self, transcript: &mut Transcript) {
        if !std::mem::replace(&mut self.is_shown, true) {
            let name = tool_name(&self.call);
            transcript.called(&name, &tool_input(&self.call));
            transcript.has_uncounted_work |= matches!(name.as_str(), "agent" | "task" | "subagent");
        }
    }
}

/// The cost in an update is that of the whole session, earlier calls included.
pub(super) fn read_usage(update: &UsageUpdate, transcript: &mut Transcript) {
    if update.size > 0 && update.used > 0 {
        transcript.reply.context_used = Some(update.used as f64 / update.size as f64);
    }
    if let Some(cost) = update.cost.as_ref().filter(|cost| cost.currency.eq_ignore_ascii_case("USD")) {
        let total = Usage { tokens: 0, cost_usd: Some(cost.amount) };
        transcript.usage = transcript.usage.larger(total.since(transcript.earlier_usage));
    }
    // claude-agent-acp passes on what claude tells it.
    if let Some(info) = update.meta.as_ref().and_then(|meta| meta.get("_claude/rateLimit")) {
        transcript.told_of_subscription(subscription::of_claude(info));
    }
}

pub(super) fn text_of(content: &ContentBlock) -> Option<&str> {
    match content {
        ContentBlock::Text(content) => Some(&content.text),
        _ => None,
    }
}

fn result_text(call: &ToolCall) -> String {
    let describe = |content: &ToolCallContent| match content {
        ToolCallContent::Content(content) => text_of(&content.content).map(str::to_owned),
        ToolCallContent::Diff(diff) => Some(format!("changed {}", diff.path.display())),
        _ => None,
    };
    let texts: Vec<String> = call.content.iter().filter_map(describe).collect();
    match &call.raw_output {
        Some(output) if texts.is_empty() => output.as_str().map_or_else(|| output.to_string(), str::to_owned),
        _ => texts.join("\n"),
    }
}

/// gemini announces each of its retries as a thought. The model's own thoughts start with a subject in bold.
pub(super) fn read_gemini_thought(thought: &str, transcript: &mut Transcript) {
    let Some(retry) = pattern!(r"(?s)^\[Retry [0-9]+/[0-9]+\] (.*)\. Retrying in [0-9]+s\.\.\.$").captures(thought)
    else {
        return;
    };
    let failure = transcript.explain(&retry[1], None);
    transcript.show(Activity::Notice(format!("retry after {}", failure.message)));
    // It retries only what it takes for brief, so of all the kinds only a usage limit is not worth its wait.
    if failure.kind == FailureKind::UsageLimit {
        transcript.gave_up(failure);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{FailureKind, Transcript, read_usage};
    use crate::engines::engine;
    use crate::host::process::End;
    use crate::model::engine::EngineKind;

    #[test]
    fn paid_extra_usage_that_claudes_adapter_passes_on_is_a_limit() {
        let now = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let mut transcript = Transcript::new(engine(EngineKind::Named("mine")), true, now, None);
        let info = json!({"status": "rejected", "isUsingOverage": true, "resetsAt": 50});
        let update = json!({"used": 1, "size": 9, "_meta": {"_claude/rateLimit": info}});
        read_usage(&serde_json::from_value(update).unwrap(), &mut transcript);
        assert_eq!(transcript.outcome(End::Dismissed).unwrap_err().kind, FailureKind::UsageLimit);
    }
}
