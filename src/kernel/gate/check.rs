//! Judges the work where it is: what no task may change, and then the gates on exactly the tree to be committed.

use crate::formats::plain_text::listed;
use crate::git::Change;
use crate::kernel::gate::{CachePolicy, Gate};
use crate::kernel::landing::rejection::Rejection;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use anyhow::Result;

impl Workspace {
    /// Returns the key of the tree that passed.
    pub async fn check(&mut self, gates: &[Gate]) -> Result<Result<String, Rejection>> {
        let mut adopted = false;
        loop {
            if let Some(setback) = self.objection().await? {
                return Ok(Err(setback));
            }
            let (tree, base) = (self.stage_tree().await?, self.assignment.base.clone());
            let key = self.site.key_of(&tree).await?;
            if let Err(failure) = self.run_gates(gates, CachePolicy::Any(&key)).await? {
                return Ok(Err(Rejection::Red(failure)));
            }
            let is_changed = self.reconcile().await?.work.iter().any(|change| change.is_unstaged);
            if self.assignment.base != base {
                continue;
            }
            if is_changed && !std::mem::replace(&mut adopted, true) {
                self.emit(Event::Info { text: "a gate changed files; taking its changes and gating again".into() });
                continue;
            }
            if is_changed {
                // It changes them every time. What passed is the tree that it was given.
                self.revert_to(&tree, "changed again by a gate").await?;
                self.stage_tree().await?;
            }
            return Ok(Ok(key));
        }
    }

    pub(crate) async fn objection(&mut self) -> Result<Option<Rejection>> {
        let site = self.site.clone();
        let settings = &site.session.settings;
        let config = settings.config_in_tree();
        let work = &self.reconcile().await?.work;
        let is_protected =
            |change: &&Change| settings.verify.protect.is_match(&change.path) || Some(&change.path) == config.as_ref();
        let protected: Vec<&str> = work.iter().filter(is_protected).map(|change| change.path.as_str()).collect();
        let setback = match work.iter().find(|change| change.is_dirty_submodule) {
            _ if !protected.is_empty() => Some(format!("it changes {}, which no task may change", listed(protected))),
            Some(change) => Some(format!("it leaves uncommitted changes inside the submodule {}", change.path)),
            None => None,
        };
        Ok(self.needed_user_files().or(setback.map(Rejection::Forbidden)))
    }

    pub fn needed_user_files(&self) -> Option<Rejection> {
        let paths: Vec<String> = self.assignment.user_files.iter().map(|(path, _)| path.clone()).collect();
        (!paths.is_empty()).then_some(Rejection::UserFiles(paths))
    }

    /// Stages the work and nothing else of ours, and returns the tree.
    pub(crate) async fn stage_tree(&mut self) -> Result<String> {
        let (git, site, is_private) = (self.git.clone(), self.site.clone(), self.is_private());
        let survey = self.reconcile().await?;
        git.stage(&survey.work).await?;
        let is_the_users = |change: &Change| !is_private && site.custody.borrow().user.contains_key(&change.path);
        let (theirs, strays): (Vec<&Change>, Vec<&Change>) =
            survey.rest.iter().filter(|it| it.is_staged()).partition(|it| is_the_users(it));
        git.set_entries(strays.iter().map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        let unstaged: Vec<_> = theirs.iter().map(|change| (change.path.clone(), change.in_head.clone())).collect();
        let tree = git.write_tree().await?;
        if let Some(survey) = &mut self.surveyed {
            survey.work.iter_mut().for_each(|change| change.is_unstaged = false);
        }
        if unstaged.is_empty() { Ok(tree) } else { git.tree_with_entries(&tree, &unstaged).await }
    }
}
