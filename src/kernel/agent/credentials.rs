//! The credentials that the sandbox hides, and those of them that an agent needs for its model.

use std::path::PathBuf;

use crate::ecosystems::{self, paths_at};
use crate::engines::logins::{self, Cloud};
use crate::model::engine::EngineKind;

/// The paths are locations, as `ecosystems::paths_at` reads them. In a variable's name, `*` is any text.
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
const ALL: [&Group; 7] = [&AMAZON, &GOOGLE, &AZURE, &KEYS, &OTHER_CLOUDS, &FORGES, &SOCKETS];

#[derive(Default)]
pub struct Credentials {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<String>,
}

impl Credentials {
    fn add(&mut self, group: &Group) {
        self.paths.extend(group.paths.iter().flat_map(|location| paths_at(location)));
        self.variables.extend(group.variables.iter().map(|name| (*name).to_owned()));
    }
}

pub fn all() -> Credentials {
    let mut all = Credentials::default();
    for group in ALL {
        all.add(group);
    }
    for home in ecosystems::ALL.iter().map(|it| &it.home) {
        all.add(&Group { paths: home.credentials, variables: home.credential_variables });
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
