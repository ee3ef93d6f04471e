//! A call whose answer is data: the last JSON block that carries this call's own tag.

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::formats::reply::tagged_block;
use crate::kernel::agent::{self, Answer, Call};
use crate::kernel::session::Session;
use crate::model::event::Event;
use crate::model::role::Role;

pub struct Asked<T> {
    /// Why there is none, when there is none. That is inconclusive, never a pass.
    pub data: Result<T, String>,
    /// Of the last call.
    pub answer: Answer,
}

impl<T> Asked<T> {
    /// The data or why there is none. A provider's outage ends the run instead, as it is no fault of the work.
    pub fn unless_out(self, role: Role) -> Result<Result<T, String>> {
        match &self.answer.outcome {
            Err(failure) if failure.kind.is_outage() => Err(failure.halt(role).into()),
            _ => Ok(self.data),
        }
    }
}

/// Asks once more when the block is missing, malformed or refused by `check`.
///
/// `sample` must not itself be a valid answer: it should hold placeholders such as `<true or false>`.
pub async fn ask<T: DeserializeOwned>(
    session: &Session,
    call: &Call<'_>,
    sample: &str,
    check: impl Fn(&T) -> Result<(), String>,
) -> Result<Asked<T>> {
    let (mut complaint, mut conversation) = (String::new(), call.conversation.clone());
    loop {
        let tag = crate::host::random_tag();
        let form = format!(
            "End your reply with exactly this block, filled in. Keep the tag after `json`.\n\n```json {tag}\n{sample}\n```"
        );
        let prompt = call
            .prompt
            .clone()
            .section("Why your last reply could not be used", &complaint)
            .section("Your answer", &form);
        let answer =
            agent::call(session, &Call { prompt, reply_tag: Some(tag.clone()), conversation, ..call.clone() }).await?;
        let data = match &answer.outcome {
            Ok(reply) => read(&reply.text, &tag, sample).and_then(|data| check(&data).map(|()| data)),
            Err(failure) => {
                return Ok(Asked { data: Err(format!("{}: {}", failure.kind.words(), failure.message)), answer });
            }
        };
        match data {
            Err(problem) if complaint.is_empty() => {
                session
                    .emit(&call.place, Event::Warning { text: format!("asking the {} again: {problem}", call.role) });
                (complaint, conversation) = (problem, answer.conversation.filter(|_| call.keeps_conversation));
            }
            data => return Ok(Asked { data, answer }),
        }
    }
}

fn read<T: DeserializeOwned>(reply: &str, tag: &str, sample: &str) -> Result<T, String> {
    let block = tagged_block(reply, tag).ok_or("the reply has no `json` block with this call's tag")?;
    if block.trim() == sample.trim() {
        return Err("the reply only repeats the sample".into());
    }
    serde_json::from_str(block).map_err(|error| format!("the reply's block is malformed: {error}"))
}
