//! What a walk was asked to do.

pub struct Options {
    /// The plan's path as git spells it. It is absolute for a plan outside the repository.
    pub plan: String,
    pub is_plan_in_tree: bool,
    /// The loop's own branch, which may not be there yet.
    pub branch: Option<String>,
    pub from: Option<String>,
    pub cleared_gates: Vec<String>,
    pub needs_foundation: bool,
    pub until: Option<String>,
}
