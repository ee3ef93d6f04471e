//! The credentials that the sandbox hides, and those of them that an agent needs for its model.

use std::path::PathBuf;

use crate::engines::logins::{self, Cloud};
use crate::model::engine::EngineKind;

/// A relative path starts at the home folder, and `$NAME` is the path in that variable. In a variable's name, `*` is any text.
struct Group {
    paths: &'static [&'static str],
    variables: &'static [&'static str],
}

const AMAZON: Group = Group {
    paths: &[".aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE", "$AWS_WEB_IDENTITY_TOKEN_FILE"],
    variables: &["AWS_*KEY*", "AWS_*TOKEN*", "AWS_*CREDENTIALS*", "AWS_*PROFILE", "AWS_ROLE_*", "AWS_CONFIG_FILE"],
};
const GOOGLE: Group = Group {
    paths: &[".config/gcloud", ".boto", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"],
    variables: &["GOOGLE_*CREDENTIALS*", "GOOGLE_*TOKEN", "GOOGLE_GHA_CREDS_PATH", "CLOUDSDK_AUTH_*", "GCP_*KEY"],
};
const AZURE: Group = Group {
    paths: &[".azure", "$AZURE_CONFIG_DIR", "$AZURE_FEDERATED_TOKEN_FILE"],
    variables: &["AZURE_*SECRET", "AZURE_*KEY", "AZURE_*TOKEN*", "AZURE_*PASSWORD", "AZURE_*STRING", "ARM_*"],
};
const KEYS: Group = Group {
    paths: &[
        ".ssh",
        ".gnupg",
        ".password-store",
        ".local/share/keyrings",
        ".1password",
        // The key file of the systemd example.
        ".config/agentic-loop/environment",
        "$SSH_AUTH_SOCK",
        "$GNUPGHOME",
    ],
    variables: &[
        "SSH_AUTH_SOCK",
        "SSH_AGENT_PID",
        "SSH_ASKPASS",
        "SSH_*KEY",
        "GPG_*KEY",
        "GPG_PASSPHRASE",
        "OP_*TOKEN",
    ],
};
const OTHER_CLOUDS: Group = Group {
    paths: &[
        ".kube",
        ".vault-token",
        ".terraform.d/credentials.tfrc.json",
        ".oci",
        ".fly",
        ".config/doctl",
        "$KUBECONFIG",
    ],
    variables: &[
        "KUBECONFIG",
        "VAULT_TOKEN",
        "TF_TOKEN_*",
        "CLOUDFLARE_*",
        "DIGITALOCEAN_*",
        "FLY_*TOKEN",
        "NETLIFY_*TOKEN",
        "VERCEL_TOKEN",
    ],
};
const FORGES: Group = Group {
    paths: &[
        ".config/gh",
        ".config/hub",
        ".config/glab-cli",
        ".config/git/credentials",
        ".git-credentials",
        ".git-credential-cache",
        ".cache/git/credential",
        ".netrc",
        "$GH_CONFIG_DIR",
        "$NETRC",
    ],
    variables: &[
        "GH_*TOKEN",
        "GITHUB_*TOKEN",
        "GITHUB_PAT",
        "GITLAB_*TOKEN",
        "CI_*TOKEN",
        "CI_*PASSWORD",
        "CI_REPOSITORY_URL",
        "ACTIONS_*TOKEN*",
        "GIT_ASKPASS",
        "VSCODE_GIT_*",
    ],
};
const REGISTRIES: Group = Group {
    paths: &[
        ".cargo/credentials",
        ".cargo/credentials.toml",
        "$CARGO_HOME/credentials",
        "$CARGO_HOME/credentials.toml",
        ".pypirc",
        ".config/pypoetry/auth.toml",
        ".local/share/uv/credentials",
        ".gem/credentials",
        ".local/share/gem/credentials",
        ".m2/settings-security.xml",
        ".composer/auth.json",
        ".config/composer/auth.json",
        "$COMPOSER_HOME/auth.json",
        ".cache/huggingface/token",
    ],
    variables: &[
        "NPM_TOKEN",
        "NODE_AUTH_TOKEN",
        "NPM_CONFIG_*AUTH*",
        "YARN_NPM_AUTH_*",
        "CARGO_REGISTR*_TOKEN",
        "TWINE_*",
        "PYPI_*",
        "POETRY_*TOKEN*",
        "POETRY_*PASSWORD",
        "UV_*TOKEN",
        "UV_*PASSWORD",
        "HF_TOKEN",
    ],
};
/// Each of these is a way to start a process outside the sandbox.
const SOCKETS: Group = Group {
    paths: &[
        ".docker",
        ".config/containers/auth.json",
        ".colima",
        ".lima",
        "/var/lib/incus/unix.socket",
        "/var/snap/lxd/common/lxd/unix.socket",
        "$DOCKER_CONFIG",
        "$DOCKER_HOST",
        "$CONTAINER_HOST",
    ],
    variables: &[
        "DOCKER_HOST",
        "DOCKER_*PASSWORD",
        "DOCKER_*TOKEN",
        "DOCKER_AUTH*",
        "CONTAINER_HOST",
        "DBUS_*",
        "TMUX",
    ],
};
const ALL: [&Group; 8] = [&AMAZON, &GOOGLE, &AZURE, &KEYS, &OTHER_CLOUDS, &FORGES, &REGISTRIES, &SOCKETS];

/// Config files that the work needs, and that may hold credentials too.
const MIXED_FILES: [&str; 19] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".pip/pip.conf",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".cargo/config.toml",
    ".gradle/gradle.properties",
    ".m2/settings.xml",
    ".nuget/NuGet/NuGet.Config",
    ".config/NuGet/NuGet.Config",
    ".bundle/config",
    "$BUNDLE_USER_CONFIG",
    "$BUNDLE_USER_HOME/config",
    "$GRADLE_USER_HOME/gradle.properties",
    "$CARGO_HOME/config.toml",
    "$NPM_CONFIG_USERCONFIG",
    "$PIP_CONFIG_FILE",
];

#[derive(Default)]
pub struct Credentials {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<String>,
}

impl Credentials {
    fn add(&mut self, group: &Group) {
        self.paths.extend(places(group.paths));
        self.variables.extend(group.variables.iter().map(|name| (*name).to_owned()));
    }
}

pub fn all() -> Credentials {
    let mut all = Credentials::default();
    for group in ALL {
        all.add(group);
    }
    all.variables.extend(logins::variables_for(EngineKind::Command, None));
    all.paths.extend(logins::every_file());
    all
}

pub(super) fn of_agent(engine: EngineKind, model: Option<&str>) -> Credentials {
    let mut own = Credentials { paths: logins::files_for(engine), variables: logins::variables_for(engine, model) };
    // A proxy's address may hold a password, and without it no model can be reached.
    own.variables.push("*_PROXY".into());
    match logins::cloud_of(engine, model) {
        Some(Cloud::Amazon) => own.add(&AMAZON),
        Some(Cloud::Google) => own.add(&GOOGLE),
        Some(Cloud::Azure) => own.add(&AZURE),
        None => {}
    }
    own
}

pub fn mixed_files() -> Vec<PathBuf> {
    places(&MIXED_FILES)
}

fn places(entries: &[&str]) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for entry in entries {
        if let Some(named) = entry.strip_prefix('$') {
            let (variable, rest) = named.split_once('/').unwrap_or((named, ""));
            let value = std::env::var(variable).unwrap_or_default();
            let paths = std::env::split_paths(value.trim_start_matches("unix://")).filter(|path| path.is_absolute());
            places.extend(paths.map(|path| path.join(rest).components().collect::<PathBuf>()));
            continue;
        }
        places.extend(std::env::home_dir().map(|home| home.join(entry)));
        if let Some((rest, folder)) = entry.strip_prefix(".config/").zip(std::env::var_os("XDG_CONFIG_HOME")) {
            places.push(PathBuf::from(folder).join(rest));
        }
    }
    // People point such variables at /dev/null to turn a file off.
    places.retain(|path| !path.starts_with("/dev"));
    places
}
