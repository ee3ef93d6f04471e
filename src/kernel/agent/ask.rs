//! A call whose answer is data: the last JSON block that carries this call's own tag.

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::call::{Answer, Call};
use crate::formats::reply::tagged_block;
use crate::host::random_tag;
use crate::kernel::agent;
use crate::kernel::session::Session;
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::role::Role;

pub struct Asked<T> {
    /// The data, or why there is none. None is inconclusive, and never a pass.
    pub data: Result<T, String>,
    /// The answer to the last call.
    pub answer: Answer,
}

impl<T> Asked<T> {
    /// Ends the run after a provider's outage, which is no fault of the work.
    pub fn refuse_outage(self, role: Role) -> Result<Self, Halt> {
        match &self.answer.outcome {
            Err(failure) if failure.kind.is_outage() => Err(failure.halt(role)),
            _ => Ok(self),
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
    let first = ask_once(session, call, sample, &check).await?;
    let (Err(problem), Ok(_)) = (&first.data, &first.answer.outcome) else { return Ok(first) };
    session.emit(&call.scope, Event::Warning { text: format!("asking the {} again: {problem}", call.role) });
    let mut again = Call {
        prompt: call.prompt.clone().section("Why your last reply could not be used", problem),
        conversation: first.answer.conversation.filter(|_| call.keeps_conversation),
        ..call.clone()
    };
    *again.earlier_calls.entry(call.role).or_default() += 1;
    ask_once(session, &again, sample, &check).await
}

async fn ask_once<T: DeserializeOwned>(
    session: &Session,
    call: &Call<'_>,
    sample: &str,
    check: &impl Fn(&T) -> Result<(), String>,
) -> Result<Asked<T>> {
    let tag = random_tag();
    let form = format!(
        "End your reply with exactly this block, filled in. Keep the tag after `json`.\n\n```json {tag}\n{sample}\n```"
    );
    let prompt = call.prompt.clone().with_form(&form);
    let answer = agent::call(session, &Call { prompt, reply_tag: Some(tag.clone()), ..call.clone() }).await?;
    let data = match &answer.outcome {
        Ok(reply) => read(&reply.text, &tag, sample, check),
        Err(failure) => Err(format!("{}: {}", failure.kind.words(), failure.message)),
    };
    Ok(Asked { data, answer })
}

fn read<T: DeserializeOwned>(
    reply: &str,
    tag: &str,
    sample: &str,
    check: &impl Fn(&T) -> Result<(), String>,
) -> Result<T, String> {
    let block = tagged_block(reply, tag).ok_or("the reply has no `json` block with this call's tag")?;
    if block.trim() == sample.trim() {
        return Err("the reply only repeats the sample".into());
    }
    let data = serde_json::from_str(block).map_err(|error| format!("the reply's block is malformed: {error}"))?;
    check(&data)?;
    Ok(data)
}
