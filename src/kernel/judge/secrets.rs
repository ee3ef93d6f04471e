//! No commit adds a secret, in any mode: work that does is sent back, and the bookkeeping is masked.

use anyhow::Result;

use super::rejection::Rejection;
use crate::formats::document::Document;
use crate::host::os;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::model::ids::{CommitId, Treeish};
use crate::model::proof::Finding;
use crate::secrets::Leak;
use crate::store::files;

const MOST_SHOWN: usize = 20;
const ADVICE: &str = "Read it from the environment. A test can make a key when it runs, or use a token with `xxxxxxxx` \
                      in it. Only the user can allow a file to hold one, with `verify.allowSecrets`.";

/// Says where the work adds a secret, and never what its value is.
pub(super) async fn rejection(session: &Session, parent: &Treeish, tree: &Treeish) -> Result<Option<Rejection>> {
    let secrets = &session.secrets;
    // What counts is what git stores, which a filter may have encrypted.
    let files = session.repository.git.leaks(secrets, parent, tree).await?;
    let findings = files.iter().flat_map(|file| file.leaks.iter().map(|it| Finding::at(&file.path, it.line, &it.what)));
    let lines: Vec<String> = findings.take(MOST_SHOWN).map(|it| secrets.mask(&it.to_string()).into_owned()).collect();
    Ok(lines.first().map(|first| Rejection::Unproven {
        summary: format!("it adds a secret ({first})"),
        details: format!("{}\n\n{ADVICE}", lines.join("\n")),
    }))
}

/// The secrets that these edits would commit, which the caller masks. The user may have written one, so a copy is kept.
pub async fn in_bookkeeping(workspace: &Workspace, base: &CommitId, edits: &[Edit]) -> Result<Vec<Leak>> {
    let session = workspace.session();
    let is_committed =
        |edit: &&Edit| session.settings.commits.enabled && workspace.checkout.bookkeeping.is_committed(&edit.path);
    let base = base.tree();
    let mut all = Vec::new();
    for Edit { path, after, .. } in edits.iter().filter(is_committed) {
        let document = Document::or_empty(after.clone());
        let leaks = workspace.checkout.git().new_secrets(&session.secrets, &base, path, &document.text).await?;
        if !leaks.is_empty() {
            let kept = session.repository.kept().join(os::path(path));
            files::write_private(&kept, &document.encode())?;
            workspace.warn(format!("a secret in {path} has been masked; the file as it was is {}", kept.display()));
            all.extend(leaks);
        }
    }
    Ok(all)
}
