//! The arguments of `bwrap` for one command.
//!
//! The whole file system is read-only. Over that come mounts, each folder's before those of what is in it, so the
//! nearest one decides. Writes to an overlay go to the repository's box, and so last as long as the repository.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::folders::box_of;
use super::network::entrance;
use super::network::tunnel::Tunnel;
use crate::formats::digest::hex_digest;
use crate::host::links::real_path;
use crate::host::os;
use crate::host::spec::{Kind, Needs, Spec};

const ISOLATION: [&str; 3] = ["--unshare-pid", "--unshare-ipc", "--die-with-parent"];
/// Root keeps its rights over files and users, and loses those by which it could undo a mount. A nested sandbox, such
/// as codex's, needs the last one.
const ROOT_CAPABILITIES: [&str; 7] =
    ["CAP_DAC_OVERRIDE", "CAP_CHOWN", "CAP_FOWNER", "CAP_SETUID", "CAP_SETGID", "CAP_KILL", "CAP_SETFCAP"];
/// Services that look names up for whoever asks, and so would carry data out of a closed network.
const RESOLVERS: [&str; 2] = ["/run/systemd/resolve", "/run/nscd"];
/// Where this program and the tunnel's socket are inside. Each command has a new `/dev`, which no other mount hides.
const OWN_PROGRAM_INSIDE: &str = "/dev/agentic-loop/program";
const SOCKET_INSIDE: &str = "/dev/agentic-loop/socket";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// The folder is seen as it is, and what is written to it goes elsewhere.
    Overlay,
    /// An empty folder, which is forgotten with the command.
    Empty,
    /// A folder in the box takes its place.
    OwnFolder,
    /// A folder in the box takes its place, and shows its entries read-only, but for those that have these names.
    StandIn(Vec<String>),
    /// A file with this text takes its place.
    Text(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bubblewrap {
    pub program: PathBuf,
    pub mounts: BTreeMap<PathBuf, Mount>,
    pub hidden: Vec<PathBuf>,
    /// The engines' folders, which agents see and other commands do not.
    pub for_agents: Vec<PathBuf>,
    /// The files in which engines renew their tokens.
    pub logins: Vec<PathBuf>,
    pub gates_have_network: bool,
    #[serde(default)]
    pub is_network_closed: bool,
}

/// How a command reaches other hosts. Unless that is open, it has a loopback of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WayOut {
    Open,
    Tunnel,
    None,
}

/// Where one command's writes are kept.
struct Layer {
    folder: PathBuf,
    /// Whether writes to overlays outlast the command. Only one command at a time can have such a layer.
    is_kept: bool,
}

impl Layer {
    fn of(repository: &Path, kind: Kind) -> Self {
        let name = if kind == Kind::Reader { "reader" } else { "commands" };
        Self { folder: box_of(repository).join(name), is_kept: kind != Kind::Plumbing }
    }

    fn place(&self, mounted_on: &Path, part: &str) -> PathBuf {
        self.folder.join(&hex_digest(mounted_on.as_os_str().as_encoded_bytes())[20..]).join(part)
    }

    fn made_folder(&self, mounted_on: &Path, part: &str) -> io::Result<PathBuf> {
        let folder = self.place(mounted_on, part);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    fn made_file(&self, text: &str) -> io::Result<PathBuf> {
        let file = self.folder.join(hex_digest(text.as_bytes()));
        if !fs::metadata(&file).is_ok_and(|it| it.len() == text.len() as u64) {
            fs::create_dir_all(&self.folder)?;
            fs::write(&file, text)?;
        }
        Ok(file)
    }
}

impl Bubblewrap {
    /// `bwrap` starts two processes of its own above the command.
    pub const OWN_PROCESSES: usize = 2;

    /// The nearest mount at or above `path`.
    fn mount_over(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.mounts.get_key_value(folder))
    }

    /// Whether `path` is shown in this way. What no mount covers is read-only.
    pub fn shows_as(&self, path: &Path, mount: &Mount) -> bool {
        self.mount_over(path).map_or(&Mount::ReadOnly, |(_, nearest)| nearest) == mount
    }

    pub(super) fn written_copy(&self, repository: &Path, kind: Kind, path: &Path) -> Option<PathBuf> {
        let path = real_path(path);
        let (folder, part) = match self.mount_over(&path)? {
            (folder, Mount::Overlay) => (folder, "upper"),
            (folder, Mount::StandIn(_)) => (folder, "own"),
            _ => return None,
        };
        Some(Layer::of(repository, kind).place(folder, part).join(path.strip_prefix(folder).ok()?))
    }

    pub(super) fn way_out(&self, kind: Kind) -> WayOut {
        match kind {
            Kind::Gate if !self.gates_have_network => WayOut::None,
            _ if !self.is_network_closed => WayOut::Open,
            Kind::Plumbing => WayOut::None,
            _ => WayOut::Tunnel,
        }
    }

    pub(super) fn words(
        &self,
        repository: &Path,
        program: &Path,
        spec: &Spec,
        tunnel: Option<&Tunnel>,
    ) -> io::Result<Vec<OsString>> {
        let mut mounts = self.mounts_for(&spec.needs);
        for own in [repository.to_owned(), super::folders::sidecar_of(repository)] {
            mounts.insert(own, Mount::Writable);
        }
        let layer = Layer::of(repository, spec.needs.kind);
        let mut words = self.assemble(mounts, &layer, spec)?;
        match tunnel {
            Some(tunnel) => words.extend(way_in(tunnel, &layer)?),
            None => words.push("--".into()),
        }
        words.push(program.into());
        Ok(words)
    }

    /// Credentials are looked for at each command, since the user may log in to something during the night.
    fn mounts_for(&self, needs: &Needs) -> BTreeMap<PathBuf, Mount> {
        let mut mounts = self.mounts.clone();
        let is_agent = matches!(needs.kind, Kind::Agent | Kind::Reader);
        let of_engines = self.for_agents.iter().filter(|_| !is_agent);
        let foreign = self.hidden.iter().chain(of_engines).filter(|path| !needs.paths.contains(path));
        let mut hidden: Vec<PathBuf> = foreign.filter_map(|path| dunce::canonicalize(path).ok()).collect();
        // What is inside a folder comes first, so that it is dropped again when the folder is hidden.
        hidden.sort_by(|one, other| other.cmp(one));
        for path in hidden {
            mounts.retain(|inside, mount| {
                !inside.starts_with(&path) || matches!(mount, Mount::ReadOnly | Mount::Writable)
            });
            let mount = if path.is_dir() { Mount::Empty } else { Mount::Text(String::new()) };
            mounts.insert(path, mount);
        }
        for folder in &needs.writable {
            mounts.insert(real_path(folder), Mount::Writable);
        }
        mounts
    }

    fn assemble(&self, mut mounts: BTreeMap<PathBuf, Mount>, layer: &Layer, spec: &Spec) -> io::Result<Vec<OsString>> {
        let mut words: Vec<OsString> = vec![self.program.clone().into()];
        words.extend(ISOLATION.map(Into::into));
        if self.way_out(spec.needs.kind) != WayOut::Open {
            words.push("--unshare-net".into());
            mounts.retain(|path, _| !RESOLVERS.iter().any(|resolver| path == Path::new(resolver)));
        }
        if os::is_root() {
            words.extend(["--cap-drop", "ALL"].map(Into::into));
            words.extend(ROOT_CAPABILITIES.iter().flat_map(|name| ["--cap-add", name]).map(Into::into));
        }
        words.extend(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"].map(Into::into));
        for (path, mount) in &mounts {
            add_mount(&mut words, path, mount, layer)?;
        }
        words.extend(["--chdir".into(), spec.directory.clone().into()]);
        Ok(words)
    }
}

/// The last options, and the command that opens the tunnel's ports before it becomes the real one.
fn way_in(tunnel: &Tunnel, layer: &Layer) -> io::Result<Vec<OsString>> {
    let mut own_program = os::own_program()?;
    // Once an upgrade has replaced it, it has no file that could be mounted.
    if own_program.starts_with("/proc") {
        let copy = layer.folder.join("agentic-loop");
        if !copy.exists() {
            fs::create_dir_all(&layer.folder)?;
            fs::copy(&own_program, &copy)?;
        }
        own_program = copy;
    }
    let ports = Vec::from_iter(tunnel.ports.iter().map(u16::to_string)).join(",");
    let mut words: Vec<OsString> = vec!["--ro-bind".into(), own_program.into(), OWN_PROGRAM_INSIDE.into()];
    words.extend(["--ro-bind".into(), tunnel.socket.clone().into(), SOCKET_INSIDE.into()]);
    words.extend(["--", OWN_PROGRAM_INSIDE, entrance::COMMAND, SOCKET_INSIDE, &ports].map(Into::into));
    Ok(words)
}

fn add_mount(words: &mut Vec<OsString>, path: &Path, mount: &Mount, layer: &Layer) -> io::Result<()> {
    let mut add = |option: &str, paths: &[&Path]| {
        words.push(option.into());
        words.extend(paths.iter().map(|path| OsStr::new(path).to_owned()));
    };
    match mount {
        Mount::ReadOnly => add("--ro-bind-try", &[path, path]),
        Mount::Writable if path.starts_with("/dev") => add("--dev-bind-try", &[path, path]),
        Mount::Writable => add("--bind-try", &[path, path]),
        Mount::Empty => add("--tmpfs", &[path]),
        Mount::OwnFolder => add("--bind", &[&layer.made_folder(path, "own")?, path]),
        // What has been deleted since the run began needs no cover.
        Mount::Text(_) | Mount::Overlay | Mount::StandIn(_) if !path.exists() => {}
        Mount::StandIn(own) => {
            let folder = layer.made_folder(path, "own")?;
            add("--bind", &[&folder, path]);
            for entry in super::stand_in::entries_to_show(path, own, &folder)? {
                add("--ro-bind-try", &[&entry, &entry]);
            }
        }
        Mount::Text(text) => add("--ro-bind", &[&layer.made_file(text)?, path]),
        Mount::Overlay if layer.is_kept => {
            add("--overlay-src", &[path]);
            add("--overlay", &[&layer.made_folder(path, "upper")?, &layer.made_folder(path, "work")?, path]);
        }
        Mount::Overlay => {
            add("--overlay-src", &[path]);
            add("--tmp-overlay", &[path]);
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_folder_takes_its_overlays_along_and_an_engine_keeps_its_own_login() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().canonicalize().unwrap().join(path);
        for folder in ["cloud/cache", "engine"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        fs::write(at("engine/login"), "{}").unwrap();
        let bubblewrap = Bubblewrap {
            mounts: [(at("cloud/cache"), Mount::Overlay)].into(),
            hidden: vec![at("cloud"), at("missing"), at("engine/login")],
            for_agents: vec![at("engine")],
            ..Bubblewrap::default()
        };
        let mounts = |kind, paths| Vec::from_iter(bubblewrap.mounts_for(&Needs { kind, paths, ..Needs::default() }));

        assert_eq!(mounts(Kind::Gate, vec![]), [(at("cloud"), Mount::Empty), (at("engine"), Mount::Empty)]);
        assert_eq!(mounts(Kind::Agent, vec![at("engine/login")]), [(at("cloud"), Mount::Empty)]);
        assert_eq!(mounts(Kind::Agent, vec![])[1], (at("engine/login"), Mount::Text(String::new())));
    }
}
