//! `--until`: an independent evaluator judges the user's stop condition after each attempt.

use anyhow::Result;

use super::context::Walk;
use super::{prompts, protect_plan};
use crate::formats::plain_text::{clip, one_line};
use crate::formats::verification::EvaluatorReply;
use crate::kernel::agent::ask::ask;
use crate::kernel::session::recap::recap;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::{call_for, with_readers};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

const SAMPLE: &str = r#"{"met": <true or false>, "reason": <one sentence>}"#;

/// Returns the reason to end the walk, if the condition is met. The user set that limit, so the exit code is 0.
pub(super) async fn evaluate(walk: &Walk, workspace: &mut Workspace) -> Result<Option<Halt>> {
    let Some(condition) = &walk.options.until else { return Ok(None) };
    let prompt = prompts::evaluator(condition, &recap(&walk.session.run)?, &totals(walk));
    let call = call_for(workspace, Role::Evaluator, Access::ReadOnly, prompt).await?;
    let asking = async |workspace: &mut Workspace| {
        with_readers(workspace, async |session| ask(session, &call, SAMPLE, |_: &EvaluatorReply| Ok(())).await).await
    };
    let (reading, _put_back) = protect_plan::during(walk, workspace, asking).await?;
    let EvaluatorReply { met, reason } = match reading.result.refuse_outage(Role::Evaluator)?.data {
        Ok(reply) => reply,
        Err(reason) => {
            workspace.warn(format!("the evaluator gave no answer, so the walk goes on: {reason}"));
            EvaluatorReply { met: false, reason }
        }
    };
    let summary = if met { "met" } else { "not met" }.to_owned();
    workspace.emit(Event::Verdict { role: Role::Evaluator, passed: met, summary, details: vec![reason.clone()] });
    Ok(met.then(|| Halt::cap(format!("the --until condition is met: {}", clip(&one_line(&reason), 400)))))
}

fn totals(walk: &Walk) -> String {
    let ledger = walk.session.ledger().clone();
    let (done, all) = walk.route.borrow().progress();
    let cost = ledger.usage.cost_usd.map_or("not reported".into(), |cost| format!("${cost:.2}"));
    format!(
        "Tasks done in this run: {}. In the whole plan: {done} of {all}. Spend: {cost}. Tokens: {}. Seconds: {}.",
        ledger.tasks_done,
        ledger.usage.tokens,
        walk.session.active_time().as_secs()
    )
}
