//! Puts a command into the sandbox.
//!
//! The folder decides: whatever starts in a private repository goes in, and so does every gate and agent. That
//! includes the loop's own git there, which would otherwise run the filters, hooks and programs that an agent has
//! named in the repository's config. The user's repository takes work only by a fetch, whose far end runs inside.

mod bubblewrap;
mod folders;
pub mod login;
pub mod network;
mod stand_in;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use self::bubblewrap::WayOut;
pub use self::bubblewrap::{Bubblewrap, Mount};
pub use self::folders::{box_of, sidecar_of, trial_folder};
use self::network::policy::Network;
use self::network::tunnel::Tunnel;
pub use super::spec::{Kind, Needs};
use super::spec::{Spec, quote};
use crate::guard::matches;
use crate::secrets::secret_in;

struct Variable {
    name: String,
    is_secret: bool,
}

/// The variables of this process, which every command inherits.
static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    named
        .map(|(name, value)| Variable { is_secret: secret_in(&name, &value.to_string_lossy()).is_some(), name })
        .collect()
});

/// It is stored while a run lasts, so that whoever tidies up after a crash keeps to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    /// What the folders of all private repositories begin with.
    pub prefix: PathBuf,
    pub tool: Tool,
    /// Names of variables, in which `*` stands for any text. One that holds a secret is hidden whatever its name.
    pub hidden_variables: Vec<String>,
    pub kept_variables: Vec<String>,
    /// Whether agents' code reaches the user's checkout, where a hook would run it outside the sandbox.
    pub lands_in_checkout: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tool {
    Bubblewrap(Bubblewrap),
    /// The words of `sandbox.wrapper`.
    Wrapper(Vec<String>),
}

/// How to start a command inside.
pub struct Wrapping {
    /// The program and the arguments that come before the command's own.
    pub words: Vec<OsString>,
    pub removed_variables: Vec<String>,
    pub added_variables: Vec<(String, String)>,
}

impl Sandbox {
    /// The private repository that holds this path.
    pub fn repository_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let prefix = self.prefix.as_os_str().as_encoded_bytes();
        path.ancestors().filter(|folder| folder.as_os_str().as_encoded_bytes().starts_with(prefix)).last()
    }

    pub fn covers(&self, spec: &Spec) -> bool {
        matches!(spec.needs.kind, Kind::Gate | Kind::Agent | Kind::Reader)
            || self.repository_of(&spec.directory).is_some()
    }

    pub fn bubblewrap(&self) -> Option<&Bubblewrap> {
        match &self.tool {
            Tool::Bubblewrap(bubblewrap) => Some(bubblewrap),
            Tool::Wrapper(_) => None,
        }
    }

    pub fn is_network_closed(&self) -> bool {
        self.bubblewrap().is_some_and(|bubblewrap| bubblewrap.is_network_closed)
    }

    /// The way out of a closed network, for a command that gets one.
    pub(super) fn tunnel_for(&self, spec: &Spec, network: &Arc<Network>) -> io::Result<Option<Tunnel>> {
        let has_one = self.bubblewrap().is_some_and(|it| it.way_out(spec.needs.kind) == WayOut::Tunnel);
        let Some(folder) = self.repository_of(&spec.directory).filter(|_| has_one).map(box_of) else { return Ok(None) };
        std::fs::create_dir_all(&folder)?;
        let socket = folder.join(format!("tunnel-{:016x}", fastrand::u64(..)));
        Tunnel::open(&socket, network, &spec.needs.traffic).map(Some)
    }

    /// `program` is where the command's program was found. Without a tunnel, a closed network has no way out.
    pub fn wrap(&self, program: &Path, spec: &Spec, tunnel: Option<&Tunnel>) -> io::Result<Wrapping> {
        let repository = self.repository_of(&spec.directory);
        let words = match (&self.tool, repository) {
            (Tool::Bubblewrap(bubblewrap), Some(repository)) => bubblewrap.words(repository, program, spec, tunnel)?,
            (Tool::Wrapper(wrapper), Some(repository)) => wrapper_words(wrapper, repository, program),
            (_, None) => return Err(io::Error::other("the sandbox never works in the user's tree")),
        };
        let mut removed_variables: Vec<String> =
            VARIABLES.iter().filter(|it| self.hides_variable(it, &spec.needs)).map(|it| it.name.clone()).collect();
        // Git refuses to start when it misses one of these.
        if removed_variables.iter().any(|name| name.starts_with("GIT_CONFIG_VALUE_")) {
            removed_variables.push("GIT_CONFIG_COUNT".into());
        }
        let added_variables = tunnel.map(|tunnel| tunnel.variables.clone()).unwrap_or_default();
        Ok(Wrapping { words, removed_variables, added_variables })
    }

    /// The wrapped command as text for a POSIX shell, which is how git takes one.
    pub fn shell_text(&self, program: &Path, spec: &Spec) -> io::Result<String> {
        let Wrapping { words, removed_variables, .. } = self.wrap(program, spec, None)?;
        let mut text = format!("cd {} && env", quote(&spec.directory.to_string_lossy()));
        for name in removed_variables {
            text += &format!(" -u {}", quote(&name));
        }
        for word in words.iter().chain(&spec.args) {
            text += &format!(" {}", quote(&word.to_string_lossy()));
        }
        Ok(text)
    }

    fn hides_variable(&self, Variable { name, is_secret }: &Variable, needs: &Needs) -> bool {
        let upper_case = name.to_uppercase();
        let is_in = |patterns: &[String]| patterns.iter().any(|it| matches(it, name) || matches(it, &upper_case));
        (*is_secret || is_in(&self.hidden_variables)) && !is_in(&self.kept_variables) && !is_in(&needs.variables)
    }

    /// Where the loop finds what commands like this one have written to `path`, if that is not the path itself.
    pub fn written_copy(&self, directory: &Path, kind: Kind, path: &Path) -> Option<PathBuf> {
        self.bubblewrap()?.written_copy(self.repository_of(directory)?, kind, path)
    }
}

fn wrapper_words(wrapper: &[String], repository: &Path, program: &Path) -> Vec<OsString> {
    let mut words: Vec<OsString> =
        wrapper.iter().map(|word| word.replace("{dir}", &repository.to_string_lossy()).into()).collect();
    // A container has its programs in places of its own.
    let name = program.file_name().filter(|name| which::which(name).is_ok_and(|found| found == program));
    words.push(name.unwrap_or(program.as_os_str()).to_owned());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sandbox() -> Sandbox {
        Sandbox {
            prefix: "/state/agentic-1-".into(),
            tool: Tool::Wrapper(vec!["jail".into(), "--in={dir}".into()]),
            hidden_variables: vec!["AWS_*".into(), "*_API_KEY".into(), "NPM_CONFIG_*AUTH*".into()],
            kept_variables: vec!["AWS_REGION".into()],
            lands_in_checkout: true,
        }
    }

    #[test]
    fn a_folder_inside_a_repository_cannot_pass_for_another_repository() {
        let nested = Path::new("/state/agentic-1-2/agentic-1-3/src");
        assert_eq!(sandbox().repository_of(nested), Some(Path::new("/state/agentic-1-2")));
        assert_eq!(sandbox().repository_of(Path::new("/state/agentic-12-1")), None);
    }

    #[test]
    fn a_variable_is_hidden_unless_it_is_kept_or_the_commands_own() {
        let needs = Needs { variables: vec!["ONE_API_KEY".into()], ..Needs::default() };
        for (name, is_hidden) in [
            ("AWS_SECRET_ACCESS_KEY", true),
            ("npm_config__authToken", true),
            ("OTHER_API_KEY", true),
            ("ONE_API_KEY", false),
            ("AWS_REGION", false),
            ("PATH", false),
        ] {
            assert_eq!(
                sandbox().hides_variable(&Variable { name: name.into(), is_secret: false }, &needs),
                is_hidden,
                "{name}"
            );
        }
    }

    #[test]
    fn a_wrapper_is_told_the_repository_and_never_runs_in_the_users_tree() {
        let words = |directory: &str| {
            sandbox().wrap(Path::new("/opt/agent"), &Spec::new("agent", directory.as_ref()), None).map(|it| it.words)
        };
        assert_eq!(words("/state/agentic-1-2/src").unwrap(), ["jail", "--in=/state/agentic-1-2", "/opt/agent"]);
        assert!(words("/home/project").is_err());
    }
}
