//! Writes and reads single messages of the protocol.

use std::sync::Arc;

use agent_client_protocol::{Error, JsonRpcMessage, RawJsonRpcId, RawJsonRpcMessage};
use serde::Serialize;
use serde_json::Value;

use crate::formats::pattern;
use crate::host::dialogue::Dialogue;

/// We have one request open at a time.
pub(super) struct Wire {
    pub dialogue: Arc<Dialogue>,
    last_id: i64,
}

impl Wire {
    pub fn new(dialogue: Arc<Dialogue>) -> Self {
        Self { dialogue, last_id: 0 }
    }

    pub fn request(&mut self, request: &impl JsonRpcMessage) {
        self.last_id += 1;
        let message = RawJsonRpcMessage::request(request.method().to_owned(), parameters(request), self.last_id);
        self.dialogue.send(&line(message.ok()));
    }

    pub fn is_awaited(&self, id: &RawJsonRpcId) -> bool {
        *id == RawJsonRpcId::from(self.last_id)
    }

    pub fn respond(&self, id: RawJsonRpcId, response: &impl Serialize) {
        self.dialogue.send(&line(RawJsonRpcMessage::response(id, Ok(to_value(response)))));
    }

    pub fn refuse(&self, id: RawJsonRpcId, error: Error) {
        self.dialogue.send(&line(RawJsonRpcMessage::response(id, Err(error))));
    }

    pub fn set_stop_request(&self, notification: &impl JsonRpcMessage) {
        let message = RawJsonRpcMessage::notification(notification.method().to_owned(), parameters(notification));
        self.dialogue.set_stop_request(message.ok().map(line));
    }
}

/// Only a path that is not Unicode cannot be written. The agent then answers that the parameters are missing.
fn parameters(message: &impl JsonRpcMessage) -> Value {
    message.to_untyped_message().map(|message| message.params).unwrap_or_default()
}

fn to_value(message: &impl Serialize) -> Value {
    serde_json::to_value(message).unwrap_or_default()
}

fn line(message: impl Serialize) -> String {
    to_value(&message).to_string()
}

/// Finds the id of a request that cannot be read, such as one too long to keep, so that it still gets an answer.
pub(super) fn id_of_damaged_request(line: &str) -> Option<RawJsonRpcId> {
    let head = line.split_once("\"params\"").map_or(line, |(head, _)| head);
    if !head.contains("\"method\"") {
        return None;
    }
    let id = pattern!(r#""id"\s*:\s*(-?[0-9]+|"[^"\\]*")"#).captures(head)?;
    serde_json::from_str(&id[1]).ok()
}
