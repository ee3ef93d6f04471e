//! Puts work that no agent has to do into a workspace: a parked draft, or a revert.

use anyhow::Result;

use super::{Workspace, agents, private};
use crate::git::Difference;

/// The paths among these changes to the base at which the user's tree has something else, such as an ignored file.
pub async fn in_the_way(workspace: &Workspace, differences: &[Difference]) -> Result<Vec<String>> {
    if workspace.is_private() {
        return Ok(Vec::new());
    }
    let files = differences.iter().filter(|it| !it.from.as_ref().is_some_and(|version| version.is_gitlink()));
    let (paths, expected): (Vec<String>, Vec<_>) = files.map(|it| (it.path.clone(), it.from.clone())).unzip();
    let on_disk = workspace.git()?.versions_on_disk(&workspace.assignment.base.tree(), &paths).await?;
    let others = on_disk.into_iter().zip(expected).filter(|((_, found), expected)| found != expected);
    Ok(others.map(|((path, _), _)| path).collect())
}

/// Makes and stages the changes, which then count as an agent's would.
pub async fn apply(workspace: &mut Workspace, differences: &[Difference]) -> Result<()> {
    let git = private::open(workspace).await?;
    agents::with_writers(workspace, async |_| {
        git.apply(differences).await?;
        git.follow_gitlinks(differences).await
    })
    .await
}
