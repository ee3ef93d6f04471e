//! Where the packages of npm, pnpm, Yarn and Bun come from.

use crate::ecosystems::description::{ProxyVariable, Registries};

/// The long list has the default too. It has what is overridden as comments.
const NPM: &str = r"npm config list --long | grep -E '^(@[^ ]+:)?registry ='";
const YARN_AND_BUN: &str = r"yarn config get registry; env | grep '^YARN_NPM_REGISTRY_SERVER='
    grep -hE '^[^#]*(npmRegistryServer|registry|url)' ~/.yarnrc.yml ~/.bunfig.toml";
const PROXY: &str = "http://{host}:{port}";

pub(super) const REGISTRIES: Registries = Registries {
    questions: &[NPM, YARN_AND_BUN],
    in_files: &[
        (r"package-lock\.json|npm-shrinkwrap\.json", r#""resolved": *"[^"]*"#),
        (r"yarn\.lock", r"(?m)^ +resol(?:ved|ution:) .*"),
        (r"pnpm-lock\.yaml", r"\btarball: \S+"),
        (r"bun\.lock", r#", "https?://[^"]*"#),
        (r"\.npmrc|\.yarnrc(?:\.yml)?|bunfig\.toml", r"(?m)^[^#;\n]*(?:registry|npmRegistryServer)\b.*"),
    ],
    proxy_variables: &[
        ProxyVariable { name: "NODE_USE_ENV_PROXY", value: "1", is_appended: false },
        ProxyVariable { name: "YARN_HTTP_PROXY", value: PROXY, is_appended: false },
        ProxyVariable { name: "YARN_HTTPS_PROXY", value: PROXY, is_appended: false },
    ],
};
