//! The command line of one call, with the files that it refers to.

use std::ffi::OsString;
use std::path::PathBuf;

use super::acp::client::Client;
use super::own_edit::OwnEdit;
use super::request::Request;
use crate::formats::digest::hex_digest;
use crate::host::process::Spec;

/// An agent sets these variables for its tools. They are removed, so that an agent that we start does not take itself
/// for another's child. They are listed one by one, because others with the same prefixes hold credentials and settings.
const NESTING_MARKERS: [&str; 22] = [
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_EFFORT",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "OPENCODE",
    "OPENCODE_PID",
    "OPENCODE_SESSION_ID",
    "OPENCODE_TERMINAL",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_CI",
    "PI_CODING_AGENT",
];

/// A command line and the files that it refers to. Building one changes nothing.
pub struct Invocation {
    pub spec: Spec,
    pub files: Vec<(PathBuf, String)>,
    /// This text goes before the prompt, for an engine that has no other place for the role.
    pub preamble: Option<String>,
    /// Whether stdout is JSON events.
    pub is_structured: bool,
    /// What the CLI itself will write to the project's files, to be undone after the call.
    pub own_edits: Vec<OwnEdit>,
    /// It hands over the prompt and reads the output, if the agent speaks the Agent Client Protocol.
    pub client: Option<Client>,
}

impl Invocation {
    pub(super) fn new(program: &str, request: &Request<'_>) -> Self {
        let mut spec = Spec::new(program, request.directory);
        spec.env.extend(NESTING_MARKERS.map(|name| (name.to_owned(), None)));
        Self { spec, files: Vec::new(), preamble: None, is_structured: true, own_edits: Vec::new(), client: None }
    }

    /// Adds a support file and returns its path.
    ///
    /// Its folder is named after its content, so that calls running at once never rewrite each other's files.
    pub(super) fn file(&mut self, request: &Request<'_>, name: &str, content: &str) -> PathBuf {
        let folder = &hex_digest(content.as_bytes())[20..];
        let path = request.scratch.join(folder).join(name);
        self.files.push((path.clone(), content.to_owned()));
        path
    }

    /// Puts arguments after the first, which is a subcommand or a plain flag. The user's own come later, and so win.
    pub(super) fn insert_arguments(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.spec.args.splice(1..1, arguments.into_iter().map(Into::into));
    }

    pub(super) fn role_prompt_file(&mut self, request: &Request<'_>) -> Option<PathBuf> {
        Some(self.file(request, "role.md", request.role_prompt?))
    }
}
