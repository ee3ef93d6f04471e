//! Finds what an agent or a command did to a workspace, and undoes what it had no right to do.

use std::path::{Component, Path};

use anyhow::Result;

use super::changes::Changes;
use super::{Home, LastWriter, Workspace, in_place};
use crate::formats::plain_text::listed;
use crate::git::{Change, Status};
use crate::host::{off_thread, os};
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::history::{self, Switch};
use crate::kernel::checkout::ownership::Owner;
use crate::store::{files, values};

/// The changes in the workspace. It may move HEAD and put files back, once after each agent or command.
pub async fn reconcile(workspace: &mut Workspace) -> Result<&Changes> {
    let changes = match workspace.files.changes.take() {
        Some(changes) => changes,
        None => read_and_correct(workspace).await?,
    };
    Ok(workspace.files.changes.insert(changes))
}

/// It must be called before a gate or the set-up runs in the workspace, so that what they make is no work.
pub async fn before_command(workspace: &mut Workspace) -> Result<()> {
    if workspace.files.last_writer != LastWriter::Command {
        let new_files = reconcile(workspace).await?.work.iter().filter(|change| change.in_head.is_none());
        workspace.files.untracked_work = new_files.map(|change| change.path.clone()).collect();
    }
    workspace.forget_changes();
    workspace.files.last_writer = LastWriter::Command;
    Ok(())
}

/// Reconciles what a command did, if one has run, before someone else can be taken for its author.
pub async fn after_commands(workspace: &mut Workspace) -> Result<()> {
    if workspace.files.last_writer == LastWriter::Command {
        reconcile(workspace).await?;
    }
    Ok(())
}

async fn read_and_correct(workspace: &mut Workspace) -> Result<Changes> {
    let writer = std::mem::take(&mut workspace.files.last_writer);
    let status = match workspace.home {
        Home::Borrowed => in_place::corrected_status(workspace, writer).await?,
        _ => corrected_private_status(workspace, writer).await?,
    };
    if writer == LastWriter::Command {
        note_artifacts(workspace, &status)?;
    }
    let mut changes =
        Changes::sort(status, workspace.git()?, &workspace.checkout.ownership.borrow(), &workspace.files.artifacts);
    set_nested_repositories_apart(workspace, &mut changes).await?;
    set_outward_links_apart(workspace, &mut changes).await?;
    // A tree only names a submodule's commit. Gate checkouts, a parked ref and the branch need the commit itself.
    if workspace.is_private() && changes.work.iter().any(Change::is_submodule) {
        workspace.checkout.git().keep_submodule_commits(workspace.git()?).await?;
    }
    Ok(changes)
}

/// No commit that is made in a private repository stands. HEAD goes back to the base, and the files stay.
async fn corrected_private_status(workspace: &mut Workspace, writer: LastWriter) -> Result<Status> {
    if writer == LastWriter::Agent {
        in_place::quit_unfinished_operation(workspace).await?;
    }
    let git = workspace.git()?.clone();
    let base = workspace.assignment.base.clone();
    let status = git.status().await?;
    if status.branch.is_none() && status.head == base {
        return Ok(status);
    }
    let moves = git.head_moves().await?;
    git.point_head(None, &base).await?;
    // A commit that the user's repository has is not the agent's own.
    if status.branch.is_some()
        && let Switch::ByUs(Some(arrival)) = history::last_switch(&moves)
        && workspace.checkout.git().has_commit(arrival).await?
    {
        in_place::undo_other_branch(workspace, &base, arrival).await?;
    }
    git.status().await
}

fn note_artifacts(workspace: &mut Workspace, status: &Status) -> Result<()> {
    let mut artifacts = GateArtifacts::default();
    for change in status.changes.iter().filter(|change| change.is_untracked()) {
        let ownership = workspace.checkout.ownership.borrow();
        let owner = workspace.files.artifacts.owner(&ownership, workspace.git()?, &change.path, false);
        if matches!(owner, Owner::Work | Owner::Gate) && !workspace.files.untracked_work.contains(&change.path) {
            artifacts.insert(workspace.git()?, &change.path);
        }
    }
    if artifacts == workspace.files.artifacts {
        return Ok(());
    }
    let unseen = listed(artifacts.paths().filter(|path| !workspace.files.artifacts.names(path)));
    if !unseen.is_empty() && !workspace.is_private() {
        workspace.warn(format!(
            "a gate made {unseen}; what gates make is not committed, so add it to .gitignore or commit it"
        ));
    }
    workspace.files.artifacts = artifacts;
    save_artifacts(workspace)
}

fn save_artifacts(workspace: &Workspace) -> Result<()> {
    let private = workspace.is_private().then_some(workspace.git()?.directory.as_path());
    values::save(&GateArtifacts::file(workspace.session().store(), private), &workspace.files.artifacts)
}

/// A nested repository cannot be committed, so under verification it must not sway the gates either.
async fn set_nested_repositories_apart(workspace: &mut Workspace, changes: &mut Changes) -> Result<()> {
    let is_new_gitlink = |change: &Change| change.in_head.is_none() && change.is_submodule();
    if !changes.work.iter().any(|change| change.is_repository || is_new_gitlink(change)) {
        return Ok(());
    }
    let git = workspace.git()?.clone();
    let declared = git.submodules().await?;
    let is_nested = |change: &mut Change| {
        change.is_repository || (is_new_gitlink(change) && declared.iter().all(|(_, path)| *path != change.path))
    };
    let nested: Vec<Change> = changes.work.extract_if(.., is_nested).collect();
    git.unstage(nested.iter().filter(|change| change.is_staged())).await?;
    for Change { path, .. } in nested {
        if workspace.assignment.is_verified {
            let kept = workspace.session().repository.kept().join(os::path(&path));
            let note = format!("{path} is a git repository and not a submodule; it was moved to {}", kept.display());
            let folder = git.entry(&path);
            off_thread(move || files::copy(&folder, &kept).and_then(|()| files::remove(&folder))).await?;
            workspace.warn(note);
        } else {
            workspace.warn(format!("{path} is a git repository and not a submodule; it is not committed"));
            workspace.files.artifacts.insert(&git, &path);
        }
    }
    Ok(())
}

/// A new link out of the tree works on this machine alone. Agents make them to borrow the user's `node_modules`,
/// which the usual rule for that folder does not ignore.
async fn set_outward_links_apart(workspace: &mut Workspace, changes: &mut Changes) -> Result<()> {
    let git = workspace.git()?.clone();
    let is_outward = |change: &mut Change| {
        let target = change.in_head.is_none().then(|| git.entry(&change.path).read_link().ok()).flatten();
        target.is_some_and(|target| leads_out_of_the_tree(&change.path, &target))
    };
    let links: Vec<Change> = changes.work.extract_if(.., is_outward).collect();
    if links.is_empty() {
        return Ok(());
    }
    git.unstage(links.iter().filter(|link| link.is_staged())).await?;
    let names = listed(links.iter().map(|link| &link.path));
    workspace.warn(format!("left {names} out of the work: a link that leads out of the repository is never committed"));
    if workspace.is_private() {
        // Through it, the next set-up would write to the user's tree.
        return git.remove_files(links.iter().map(|link| &link.path)).await;
    }
    for link in &links {
        workspace.files.artifacts.insert(&git, &link.path);
    }
    save_artifacts(workspace)
}

fn leads_out_of_the_tree(link: &str, target: &Path) -> bool {
    let mut depth = link.matches('/').count();
    for part in target.components() {
        match part {
            Component::Prefix(_) | Component::RootDir => return true,
            Component::ParentDir if depth == 0 => return true,
            Component::ParentDir => depth -= 1,
            Component::Normal(_) => depth += 1,
            Component::CurDir => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::leads_out_of_the_tree;

    #[test]
    fn a_link_leads_out_when_it_is_absolute_or_climbs_past_the_root() {
        for (link, target, is_outward) in [
            ("node_modules", "/home/me/app/node_modules", true),
            ("node_modules", "../app/node_modules", true),
            ("docs/logo", "../assets/logo", false),
            ("docs/logo", "./../../logo", true),
            ("latest", "v1/../v2", false),
        ] {
            assert_eq!(leads_out_of_the_tree(link, target.as_ref()), is_outward, "{link} -> {target}");
        }
    }
}
