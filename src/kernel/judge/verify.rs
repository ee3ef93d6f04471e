//! Judging work against criteria: the evidence that the loop gathers itself, and the verifier's verdict.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::plain_text::{clip, clip_start, listed, one_line};
use crate::formats::verification::{Eval, Judged, Mark, VerifierReply};
use crate::kernel::agent::Call;
use crate::kernel::agent::ask::ask;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::{Gate, GateRun};
use crate::kernel::landing::Rejection;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::model::role::Role;

pub const VERIFIER: &str = include_str!("../../../prompts/roles/verifier.md");
const CRITERIA_SAMPLE: &str = r#""criteria": [{"id": <the criterion's number>, "result": <"PASS", "FAIL", "INCONCLUSIVE" or "HUMAN">, "evidence": <what you ran or read, and what it showed>}]"#;
const EVAL_SAMPLE: &str = r#""eval": {"set": <its name>, "result": <the score>, "met": <whether that meets the threshold>, "budget": <the cost and latency that you saw>}"#;

pub struct Evidence {
    /// Of the tree that this is about.
    pub key: String,
    /// A red project gate, or another reason why the work cannot land.
    pub setback: Option<Rejection>,
    /// One for each command that was asked for.
    pub runs: Vec<GateRun>,
    report: String,
    patch: String,
}

impl Evidence {
    pub fn add_to(&self, prompt: Prompt) -> Prompt {
        let patch = if self.patch.is_empty() { "No file was changed." } else { &self.patch };
        prompt.quoted("What the loop ran on this tree", &self.report).quoted("The change", patch)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub judged: Vec<Judged>,
    pub eval: Option<Eval>,
}

impl Verification {
    pub fn count(&self, mark: Mark) -> usize {
        self.judged.iter().filter(|judged| judged.mark == mark).count()
    }

    pub fn lines(&self, marks: &[Mark]) -> Vec<String> {
        self.judged.iter().filter(|judged| marks.contains(&judged.mark)).map(Judged::to_string).collect()
    }

    /// Nothing that was said about a tree holds once the judges have changed it.
    pub fn void(&mut self, changed: &[String]) {
        let evidence = format!("a read-only role changed {}, which voids the verdict", listed(changed));
        for judged in &mut self.judged {
            (judged.mark, judged.evidence) = (Mark::Inconclusive, evidence.clone());
        }
    }

    pub fn event(&self) -> Event {
        let (passes, all) = (self.count(Mark::Pass), self.judged.len());
        let mut details = self.lines(&[Mark::Fail, Mark::Inconclusive, Mark::Human, Mark::Pass]);
        details.extend(self.eval.iter().map(Eval::to_string));
        let summary = format!("{passes} of {all} criteria pass");
        Event::Verdict { role: Role::Verifier, passed: passes == all, summary, details }
    }
}

/// What was wrong after each attempt that failed, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempts(Vec<Vec<String>>);

impl Attempts {
    pub fn push(&mut self, failures: Vec<String>) {
        self.0.push(failures);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn last(&self) -> &[String] {
        self.0.last().map_or(&[], Vec::as_slice)
    }

    /// One line for each attempt.
    pub fn history(&self) -> String {
        let line = |(failures, number): (&Vec<String>, usize)| {
            let headlines: Vec<&str> = failures.iter().filter_map(|failure| failure.lines().next()).collect();
            format!("{number}. {}", clip(&headlines.join("; "), 400))
        };
        self.0.iter().zip(1..).map(line).collect::<Vec<_>>().join("\n")
    }

    /// For the person who takes over.
    pub fn account(&self) -> String {
        let failures: Vec<String> = self.last().iter().map(|it| clip(it, 1500).replace('\n', "\n  ")).collect();
        format!(
            "What failed:\n- {}\nWhat was tried, and what each attempt left:\n{}",
            failures.join("\n- "),
            self.history()
        )
    }
}

impl Workspace {
    /// The key of the work in hand, to which verdicts are bound.
    pub async fn key(&mut self) -> Result<String> {
        let tree = self.snapshot().await?;
        self.site.key_of(&tree).await
    }

    /// Stages the work, and runs the project's gates and then `commands` on it.
    pub async fn gather_evidence(&mut self, commands: &[Gate]) -> Result<Evidence> {
        let gates = Gate::all(self.session());
        self.gate_outputs = Some(Vec::new());
        let setback = self.check(&gates).await?.err();
        let (tree, mut runs) = (self.snapshot().await?, Vec::new());
        for command in commands {
            runs.push(self.run_gate(command).await?);
        }
        self.revert_to(&tree, "changed by a verification command").await?;
        let outputs = self.gate_outputs.take().unwrap_or_default();
        let describe = |(command, run): &(String, GateRun)| {
            let (result, most) = if run.passed { ("succeeded", 2000) } else { ("FAILED", 6000) };
            format!("$ {command}\n{}\n[{result}]\n\n", clip_start(run.output.trim_end(), most))
        };
        let mut report: String = outputs.iter().map(describe).collect();
        report += &match &setback {
            Some(setback) => format!("This cannot be committed: {}.", setback.summary()),
            None if gates.is_empty() => "The project has no gates.".into(),
            None => "The project's gates pass.".into(),
        };
        let report = self.session().secrets.mask(&report).into_owned();
        Ok(Evidence { key: self.site.key_of(&tree).await?, setback, runs, report, patch: self.patch().await? })
    }

    /// `with_readers` for judges that have a shell: remaking what the gates make is not a change.
    pub async fn with_judges<T>(&mut self, calls: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<(T, Vec<String>)> {
        self.reconcile().await?;
        let products = self.products.clone();
        let (result, mut changed) = self.with_readers(calls).await?;
        changed.retain(|path| !products.contains_key(path));
        Ok((result, changed))
    }
}

/// No usable answer leaves every criterion inconclusive. The caller announces the result, which it may overrule.
pub async fn verify(session: &Session, call: &Call<'_>, criteria: &[String], needs_eval: bool) -> Result<Verification> {
    let numbered: String = criteria.iter().zip(1..).map(|(text, id)| format!("{id}. {}\n", one_line(text))).collect();
    let call = Call { prompt: call.prompt.clone().section("The criteria to judge", &numbered), ..call.clone() };
    let sample =
        if needs_eval { format!("{{{CRITERIA_SAMPLE},\n {EVAL_SAMPLE}}}") } else { format!("{{{CRITERIA_SAMPLE}}}") };
    let check = |reply: &VerifierReply| match reply.eval {
        None if needs_eval => Err("`eval` is missing, and this task has eval criteria".to_owned()),
        _ => Ok(()),
    };
    Ok(match ask(session, &call, &sample, check).await?.unless_out(call.role)? {
        Ok(reply) => Verification { judged: reply.judge(criteria), eval: reply.eval },
        Err(problem) => {
            let unjudged = |criterion: &String| Judged {
                criterion: criterion.clone(),
                mark: Mark::Inconclusive,
                evidence: format!("the verifier gave no verdict: {problem}"),
            };
            Verification { judged: criteria.iter().map(unjudged).collect(), eval: None }
        }
    })
}
