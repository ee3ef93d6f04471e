//! JavaScript and TypeScript, with npm, pnpm, Yarn, Bun and Deno.

mod bun_test;
mod detection;
mod grammar;
mod jest;
mod mocha;
mod node_test;
mod registries;
mod vitest;

use std::path::{Path, PathBuf};

use super::description::{
    Builds, Commands, Contents, Ecosystem, Home, Linters, Maker, Missing, Requirement, Seeding, Selection, Sign,
    Suppressions, Tests, ToolFolder, WarmFolder, Warmth,
};
use super::project::{Project, entries, is_one_command, name_of};
use super::tally::reader;
use crate::formats::pattern;

pub const NODE: Ecosystem = Ecosystem {
    commands: Commands { requirement, ..Commands::by_manifest(detection::find) },
    builds: Builds {
        manifests: &[
            "package.json",
            "*-lock.json",
            "*-lock.yaml",
            "*.lockb",
            "npm-shrinkwrap.json",
            "pnpm-workspace.yaml",
            "deno.json*",
            // These change what an install makes.
            ".npmrc",
            ".yarnrc.yml",
            ".nvmrc",
            ".node-version",
            "patches/*.patch",
            "*.prisma",
        ],
        folders: &[ToolFolder { sign: Sign::Named("node_modules"), contents: Contents::Installed }],
        products: &[r"\.(?:map|tsbuildinfo)$"],
        name_their_tree: &[r"(?:^|/)\.bin/[^/]*$"],
        search_paths: &["NODE_PATH"],
        ..Builds::NONE
    },
    warmth: Warmth {
        folders: &[WarmFolder {
            recognises: |folder| folder.ends_with("node_modules"),
            variables: &[],
            maker: Maker::Installer,
            remembered_settings: &[],
            seeding: Some(Seeding { manifest: "package.json", parts: packages }),
        }],
        installers: &["npm ci", "(?:npm|pnpm|yarn|bun) install"],
        by_products: &[".husky/_", ".yarn/install-state.gz"],
        downloads: &[
            ".npm/_cacache",
            ".local/share/pnpm/store",
            ".cache/pnpm",
            ".cache/yarn",
            ".yarn/berry/cache",
            ".bun/install/cache",
            ".cache/node/corepack",
            // The install scripts of these packages fetch more.
            ".cache/node-gyp",
            ".cache/ms-playwright",
            ".cache/puppeteer",
            ".cache/Cypress",
        ],
        toolchain: &["node", "npm", "pnpm", "yarn", "bun", "$NODE_ENV"],
    },
    tests: Tests {
        readers: &[
            reader::<node_test::Reader>,
            reader::<jest::Reader>,
            reader::<vitest::Reader>,
            reader::<mocha::Reader>,
            reader::<bun_test::Reader>,
        ],
        narrowed,
        grammars: &[grammar::JAVASCRIPT, grammar::TYPESCRIPT, grammar::TSX],
        extensions: &["[cm]?[jt]sx?"],
        folders: &["__(?:tests|mocks|snapshots|fixtures)__"],
        files: &[r"^setupTests\."],
        run_apart: &[r"[-_.](?:test|spec)\.[cm]?[jt]sx?$"],
        runner_configs: &[
            r"(?:jest|vitest|playwright|ava|cypress)\.(?:config|setup|workspace)\.\w+",
            r"\.mocharc(?:\.\w+)?",
            r"karma\.conf\.\w+",
            r"\.taprc",
            r"\.npmrc",
        ],
        build_files: &[r"vite\.config\.\w+"],
        sectioned_files: &["bunfig.toml"],
        sections: &[r"test *\]"],
        lock_files: &[r"\.lockb$", r"-lock\.(?:json|yaml)$"],
        assertions: &[r"expect\("],
        skips_on_its_line: &[
            r"\b(?:it|test|describe|suite)\.(?:skip|todo|only|failing|fails)\b",
            r"^\s*[xf](?:it|describe|test)\(",
            r"\{ *(?:skip|todo): ",
        ],
        skips_inside: &[r"\b(?:t|this|ctx|context)\.(?:skip|todo)\("],
        senses_a_test_run: &[r"env\.(?:NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST)\b"],
        replaces_an_assertion: &[
            r"\bglobal(?:This)?\.expect *=[^=]",
            r#"\bassert(?:/strict)?(?:["']\))?\.(?:ok|throws|rejects|match|\w*[eE]qual) *=[^=]"#,
        ],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &[
            "jest|vitest|mocha|eslint|tsc|prettier|biome",
            r"(?:npm|pnpm|yarn|bun)(?: run)? (?:test|lint|typecheck|check)[\w:-]*",
        ],
        configs: &[
            r"\.(?:eslint|prettier|oxlint|stylelint)(?:rc(?:\.\w+)?|ignore)",
            r"(?:eslint|prettier)\.config\.\w+",
            r"[jt]sconfig[\w.-]*\.json",
            r"biome\.jsonc?",
        ],
        package_keys: &["eslintConfig", "eslintIgnore", "prettier", "xo", "standard"],
        suppressions: Some(Suppressions {
            extensions: &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "vue", "svelte"],
            patterns: &[
                r#"// *(?:(?:es|ox)lint-disable|@ts-(?:ignore|expect-error|nocheck)|(?:biome|prettier)-ignore)[^"`\r\n]*$"#,
                r"/\* *(?:(?:es|ox)lint[- ]|@ts-(?:ignore|expect-error|nocheck)|(?:biome|prettier)-ignore)(?s:.*?)\*/",
            ],
        }),
        ..Linters::NONE
    },
    registries: registries::REGISTRIES,
    home: Home {
        caches: &[".npm", ".bun"],
        credential_variables: &["NPM_TOKEN", "NODE_AUTH_TOKEN", "NPM_CONFIG_*AUTH*", "YARN_NPM_AUTH_*"],
        mixed_files: &[".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", "$NPM_CONFIG_USERCONFIG"],
        mixed_files_in_tree: &[".npmrc", ".yarnrc.yml"],
        ..Home::NONE
    },
};

fn requirement(project: &Project<'_>, words: &[&str], _: bool) -> Option<Requirement> {
    let ["npm" | "pnpm" | "yarn" | "bun", arguments @ ..] = words else { return None };
    if project.has("node_modules") || project.has(".pnp.cjs") {
        return None;
    }
    let installs_them = matches!(arguments, ["ci" | "install", ..]);
    let install = detection::find(project).and_then(|found| found.setup).filter(|_| !installs_them);
    Some(Requirement::Packages(
        install.map(|fix| Missing { problem: "the dependencies are not installed".into(), fix }),
    ))
}

/// Leaves out the caches that tools keep among the packages, which hold the project's own code.
fn packages(node_modules: &Path, _: &Project<'_>) -> Vec<PathBuf> {
    let is_a_cache = |path: &PathBuf| matches!(name_of(path), ".cache" | ".tmp") || name_of(path).starts_with(".vite");
    entries(node_modules).into_iter().filter(|path| !is_a_cache(path)).collect()
}

fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let manager = pattern!(r"^(?:\w+=\S* )*(npm|pnpm|yarn|bun run)(?: run)? test$").captures(command);
    let (runner, separator) = match (&manager, selection.scripts) {
        (Some(manager), [script]) => (script.as_str(), if &manager[1] == "npm" { " --" } else { "" }),
        _ => (command, ""),
    };
    // Bun, Jest and Vitest pick among their own files. Node runs any that it is given, so it gets only those it would find.
    let is_test = match runner {
        "node --test" => pattern!(r"[-_.]test\.[cm]?js$"),
        _ if pattern!(r"^(?:\w+=\S* )*(?:(?:npx )?(?:jest|vitest)(?: |$)|bun test$)").is_match(runner) => {
            pattern!(r"\.[cm]?[jt]sx?$")
        }
        _ => return None,
    };
    let files: Vec<&str> = selection.files.iter().copied().filter(|path| is_test.is_match(path)).collect();
    (is_one_command(runner) && !files.is_empty()).then(|| format!("{command}{separator} {}", files.join(" ")))
}
