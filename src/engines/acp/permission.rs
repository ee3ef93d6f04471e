//! Decides what a role may do, and words a tool call for the guard.

use std::path::{Path, PathBuf};

use agent_client_protocol::RawJsonRpcId;
use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as OptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolCall, ToolCallContent, ToolKind,
};
use serde_json::{Value, json};

use crate::engines::request::Request;
use crate::host::links::real_path;
use crate::model::role::Access;

/// The fields of a tool's input that name a file which it changes.
const PATH_FIELDS: [&str; 6] = ["file_path", "filePath", "filepath", "notebook_path", "path", "destination"];

pub(super) struct Rules {
    access: Access,
    directory: PathBuf,
    backlog: String,
    pub is_guarded: bool,
}

/// A tool call for the guard to judge.
pub struct GuardQuestion {
    /// The call, in one or more descriptions of the form that the guard's hook reads.
    pub descriptions: Vec<Value>,
    pub(super) request: Option<OpenRequest>,
}

impl GuardQuestion {
    /// If the agent is not waiting, it has run the tool without asking.
    pub fn is_awaited(&self) -> bool {
        self.request.is_some()
    }
}

/// A request for permission that has not been answered.
pub(super) struct OpenRequest {
    pub id: RawJsonRpcId,
    pub options: Vec<PermissionOption>,
}

impl Rules {
    pub fn of(request: &Request<'_>) -> Self {
        Self {
            access: request.access,
            directory: request.directory.to_owned(),
            backlog: request.backlog.to_owned(),
            is_guarded: request.guard.is_some(),
        }
    }

    /// Says why the role may not make this call, in words for the agent.
    pub fn refusal(&self, call: &ToolCall) -> Option<String> {
        let is_reading = matches!(call.kind, ToolKind::Read | ToolKind::Search);
        let (is_allowed, limit) = match self.access {
            Access::Full => return None,
            Access::Backlog => (self.edits_only_the_backlog(call), format!("read files and edit {}", self.backlog)),
            Access::Inspect => (call.kind == ToolKind::Execute, "read files and run commands".to_owned()),
            Access::ReadOnly => (false, "read files".to_owned()),
        };
        (!is_reading && !is_allowed).then(|| format!("Your tool call was refused: in this role you may only {limit}."))
    }

    fn edits_only_the_backlog(&self, call: &ToolCall) -> bool {
        let resolve = |path: &Path| real_path(&self.directory.join(path));
        let backlog = resolve(self.backlog.as_ref());
        let paths = paths(call);
        call.kind == ToolKind::Edit && !paths.is_empty() && paths.iter().all(|path| resolve(path) == backlog)
    }

    /// Returns the answer that allows one call. After "always" the agent would not ask again, so that is chosen only
    /// where nothing would be refused.
    pub fn consent(&self, options: &[PermissionOption]) -> Option<RequestPermissionOutcome> {
        let is_unlimited = self.access == Access::Full && !self.is_guarded;
        select(options, OptionKind::AllowOnce).or(select(options, OptionKind::AllowAlways).filter(|_| is_unlimited))
    }
}

/// Returns the answer that refuses one call. An agent might keep "never" in the user's settings.
pub(super) fn rejection(options: &[PermissionOption]) -> RequestPermissionOutcome {
    select(options, OptionKind::RejectOnce).unwrap_or(RequestPermissionOutcome::Cancelled)
}

fn select(options: &[PermissionOption], kind: OptionKind) -> Option<RequestPermissionOutcome> {
    let option = options.iter().find(|option| option.kind == kind)?;
    Some(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone())))
}

/// Lists the files that a call names, in any of the places where agents put them.
fn paths(call: &ToolCall) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = call.locations.iter().map(|location| location.path.clone()).collect();
    for content in &call.content {
        if let ToolCallContent::Diff(diff) = content {
            paths.push(diff.path.clone());
        }
    }
    if let Some(input) = &call.raw_input {
        paths.extend(PATH_FIELDS.iter().filter_map(|field| input[field].as_str()).map(PathBuf::from));
    }
    paths.dedup();
    paths
}

/// Returns the protocol's word for the kind of tool, such as `edit`.
pub(super) fn kind_name(call: &ToolCall) -> String {
    json!(call.kind).as_str().unwrap_or_default().to_owned()
}

pub(super) fn tool_name(call: &ToolCall) -> String {
    let in_meta = || call.meta.as_ref()?.get("toolName")?.as_str().map(str::to_owned);
    call.name.clone().or_else(in_meta).unwrap_or_else(|| kind_name(call))
}

/// Returns the tool's input. Where the agent leaves that out, as gemini does, the title of a command is the command.
pub(super) fn tool_input(call: &ToolCall) -> Value {
    let mut input = call.raw_input.clone().filter(Value::is_object).unwrap_or(json!({}));
    if call.kind == ToolKind::Execute && input["command"].is_null() && input["cmd"].is_null() {
        input["command"] = call.title.as_str().into();
    } else if input == json!({}) {
        input = match paths(call).first() {
            Some(path) => json!({"path": path.to_string_lossy()}),
            None => json!({"description": call.title}),
        };
    }
    input
}

/// The guard knows tools by name, and the protocol by kind. So each file that is changed is described once more.
pub(super) fn describe(call: &ToolCall) -> Vec<Value> {
    let input = tool_input(call);
    let mut descriptions = vec![json!({"tool_name": tool_name(call), "cwd": input["directory"], "tool_input": input})];
    if matches!(call.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move) {
        let describe_path =
            |path: &PathBuf| json!({"tool_name": kind_name(call), "tool_input": {"path": path.to_string_lossy()}});
        descriptions.extend(paths(call).iter().map(describe_path));
    }
    descriptions
}
