//! Finds the package manager and the scripts of a Node or Bun project, and keeps its tests out of watch mode.

use serde_json::Value;

use crate::ecosystems::project::{Detected, Project, gates, name_of};
use crate::formats::pattern;

struct Package {
    manifest: Value,
    tool: &'static str,
    /// The manifests of the workspace's members.
    members: Vec<Value>,
}

pub(super) fn find(project: &Project<'_>) -> Option<Detected> {
    let is_pnpm_workspace = project.has("pnpm-workspace.yaml");
    let manifest: Value = match project.text("package.json") {
        None if is_pnpm_workspace => Value::Null,
        text => serde_json::from_str(&text?).ok()?,
    };
    let (tool, install) = package_manager(project, &manifest);
    let is_workspace = is_pnpm_workspace || !manifest["workspaces"].is_null();
    let package = Package { manifest, tool, members: if is_workspace { members(project) } else { Vec::new() } };
    let has_dependencies = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| package.manifest[key].as_object().is_some_and(|it| !it.is_empty()));
    let test = package.test().or_else(|| (tool == "bun" && has_test_files(project)).then(|| "bun test".into()));
    let found = gates(package.run("build").or(package.run("typecheck")), test, package.run("lint"));
    Some(Detected { setup: (has_dependencies || is_workspace).then(|| install.to_owned()), ..found })
}

/// Returns the tool, and its command that installs the dependencies without changing a lock file.
fn package_manager(project: &Project<'_>, manifest: &Value) -> (&'static str, &'static str) {
    let is_named = |tool: &str| manifest["packageManager"].as_str().is_some_and(|it| it.starts_with(tool));
    if project.has("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if is_named("pnpm") || project.has("pnpm-workspace.yaml") {
        ("pnpm", "pnpm install --no-lockfile")
    } else if project.has("bun.lock") || project.has("bun.lockb") {
        ("bun", "bun install --frozen-lockfile")
    } else if project.has(".yarnrc.yml") {
        ("yarn", "yarn install --immutable")
    } else if is_named("yarn") || project.has("yarn.lock") {
        ("yarn", "yarn install --frozen-lockfile")
    } else if project.has("package-lock.json") {
        ("npm", "npm ci")
    } else if is_named("bun") || project.has("bunfig.toml") {
        ("bun", "bun install --no-save")
    } else {
        ("npm", "npm install --no-package-lock")
    }
}

/// The package manager reads the workspace's patterns itself. This only shows whether a script is worth asking for.
fn members(project: &Project<'_>) -> Vec<Value> {
    let manifests =
        project.below(".", 3).into_iter().filter(|path| path.is_dir()).map(|path| path.join("package.json"));
    manifests.filter_map(|path| serde_json::from_str(&project.text(path)?).ok()).collect()
}

fn has_test_files(project: &Project<'_>) -> bool {
    project.below(".", 4).iter().any(|path| pattern!(r"[._](?:test|spec)\.[cm]?[jt]sx?$").is_match(name_of(path)))
}

/// `npm init` writes a test script that only fails.
fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest["scripts"][name].as_str().filter(|text| !text.contains("no test specified"))
}

impl Package {
    /// Runs the package's own script, or else that of each member of the workspace that has one.
    fn run(&self, name: &str) -> Option<String> {
        if script(&self.manifest, name).is_some() {
            return Some(format!("{} run {name}", self.tool));
        }
        self.members.iter().find_map(|member| script(member, name))?;
        match self.tool {
            "pnpm" => Some(format!("pnpm -r --if-present run {name}")),
            "npm" => Some(format!("npm run {name} --workspaces --if-present")),
            "bun" => Some(format!("bun run --filter '*' {name}")),
            _ => None,
        }
    }

    fn test(&self) -> Option<String> {
        let Some(text) = script(&self.manifest, "test") else {
            let mut scripts = self.members.iter().filter_map(|member| script(member, "test"));
            // No argument would suit every member's runner.
            return if scripts.any(asks_to_watch) { None } else { self.run("test").map(as_in_ci) };
        };
        // `bun test` is Bun's own runner, not the script.
        let command = if self.tool == "bun" { "bun run test".to_owned() } else { format!("{} test", self.tool) };
        if !asks_to_watch(text) {
            return Some(if watches_outside_ci(text) { as_in_ci(command) } else { command });
        }
        if let Some(name) =
            ["test:ci", "test:run", "test:once"].iter().find(|name| script(&self.manifest, name).is_some())
        {
            return self.run(name);
        }
        if text.starts_with("node ") {
            // Node has no flag that cancels `--watch`, and needs nothing of the package manager.
            return Some(pattern!(r" --watch\S*").replace_all(text, "").into_owned());
        }
        let separator = if self.tool == "npm" { " --" } else { "" };
        Some(as_in_ci(format!("{command}{separator} {}", arguments_against_watching(text)?)))
    }
}

fn asks_to_watch(script: &str) -> bool {
    let watching =
        pattern!(r"--watch(?:All)?(?:=true)?(?:\s|$)|\b(?:vitest|mocha|ava) (?:.* )?-w\b|\bvitest (?:watch|dev)\b");
    let is_told_not_to = pattern!(r"--watch[= ]false|--no-watch|--single-run").is_match(script);
    let watches_by_default = pattern!(r"\bng test\b|\bkarma start\b").is_match(script);
    !is_told_not_to && (watches_by_default || watching.is_match(script))
}

fn watches_outside_ci(script: &str) -> bool {
    pattern!(r"\b(?:react-scripts|craco|react-app-rewired) test\b|\bvitest\b").is_match(script)
        && !pattern!(r"\bvitest (?:--)?run\b").is_match(script)
}

/// Arguments reach only the last command of a script.
fn arguments_against_watching(script: &str) -> Option<&'static str> {
    let last = script.rsplit(['&', ';']).next()?;
    let runners = [
        ("vitest", "--run"),
        ("jest", "--watch=false --watchAll=false"),
        ("react-scripts", "--watch=false --watchAll=false"),
        ("ng", "--watch=false"),
        ("karma", "--single-run"),
        ("mocha", "--no-watch"),
    ];
    runners.into_iter().find(|(runner, _)| last.split_whitespace().any(|word| word == *runner)).map(|(_, words)| words)
}

fn as_in_ci(command: String) -> String {
    if cfg!(windows) { format!("$env:CI = 'true'; {command}") } else { format!("CI=true {command}") }
}
