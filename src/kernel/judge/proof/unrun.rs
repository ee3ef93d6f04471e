//! Finds the new test files that no gate runs. Where the results leave that open, the files are spoilt, and a gate that
//! still passes cannot have read them.

use anyhow::Result;

use super::change::Change;
use super::variants::Variants;
use crate::ecosystems::results::base_name;
use crate::formats::plain_text::listed;
use crate::kernel::gate::Gate;
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::night::blame::Risk;
use crate::model::event::GateSubject;
use crate::proof::test_changes::Content;
use crate::proof::test_results::TestResults;

/// No language accepts this.
const NONSENSE: &str = ")(\n";

pub(super) async fn files(
    variants: &Variants,
    gates: &mut Gates<'_>,
    change: &Change,
    tests: &[Gate],
    own: Option<&TestResults>,
) -> Result<Vec<String>> {
    if change.tests.new_test_files.is_empty() {
        return Ok(Vec::new());
    }
    let before = gates.runner.recorded_tests(tests, &change.parent).await?.and_then(|run| run.results);
    let shows_its_tests = |path: &str| match (own, &before) {
        (Some(own), Some(before)) if own.names_every_test() && before.names_every_test() => {
            let text = change.new_text(path);
            own.cases.iter().any(|case| text.contains(base_name(&case.name)) && before.lacks(&case.name))
        }
        (Some(own), Some(before)) => own.total() > before.total(),
        _ => false,
    };
    let doubted: Vec<String> =
        change.tests.new_test_files.iter().filter(|path| !shows_its_tests(path)).cloned().collect();
    if doubted.is_empty() {
        return Ok(doubted);
    }
    let spoilt: Vec<(String, Content)> =
        doubted.iter().map(|path| (path.clone(), Content::Text(NONSENSE.into()))).collect();
    let git = gates.runner.checkout.git();
    let tree = git.tree_with_entries(&change.tree, &change.entries(git, &spoilt).await?).await?;
    let tested = variants.test(gates, tree, Request::new(tests, GateSubject::NewTests, Risk::Little)).await?;
    Ok(if tested.failure.is_none() { doubted } else { Vec::new() })
}

pub(super) fn rejection(files: &[String]) -> Rejection {
    Rejection::Unproven {
        summary: format!("no gate runs the new tests in {}", listed(files)),
        details: "Put them where the test gate finds them, or add them to what it runs. If they are meant for another \
                  platform or another command, change nothing and say so."
            .into(),
    }
}
