//! Finds the commands of Cargo, Go, CMake, Maven, Gradle and .NET projects.

use super::project::{Detected, Project, both, gates, is_installed, name_of};
use crate::host::process::quote;

pub(super) fn cargo(project: &Project<'_>) -> Option<Detected> {
    let scope = if project.text("Cargo.toml")?.contains("[workspace") { " --workspace" } else { "" };
    let lint = is_installed("cargo-clippy").then(|| format!("cargo clippy{scope} --all-targets -- -D warnings"));
    Some(gates(Some(format!("cargo build{scope}")), Some(format!("cargo test{scope}")), lint))
}

pub(super) fn go(project: &Project<'_>) -> Option<Detected> {
    let command = |verb: &str| Some(format!("go {verb} ./..."));
    project.has("go.mod").then(|| gates(command("build"), command("test"), command("vet")))
}

pub(super) fn cmake(project: &Project<'_>) -> Option<Detected> {
    let build = both("cmake -S . -B build", "cmake --build build");
    let test = "ctest --test-dir build --output-on-failure -C Debug";
    project.has("CMakeLists.txt").then(|| gates(Some(build), Some(test.into()), None))
}

pub(super) fn maven(project: &Project<'_>) -> Option<Detected> {
    let maven = wrapper(project, "mvnw", "cmd").unwrap_or("mvn".into());
    let command = |phase: &str| Some(format!("{maven} -B {phase}"));
    project.has("pom.xml").then(|| gates(command("compile"), command("test"), None))
}

pub(super) fn gradle(project: &Project<'_>) -> Option<Detected> {
    let manifests = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let gradle = wrapper(project, "gradlew", "bat").unwrap_or("gradle".into());
    // A daemon would be shared between checkouts, and ended with the gate that started it.
    let command = |task: &str| Some(format!("{gradle} --no-daemon --console=plain {task}"));
    manifests.iter().any(|name| project.has(name)).then(|| gates(command("assemble"), command("test"), None))
}

/// Returns how to start the project's own script for its build tool, which pins the tool's version.
fn wrapper(project: &Project<'_>, name: &str, windows_extension: &str) -> Option<String> {
    if cfg!(windows) {
        let script = format!("{name}.{windows_extension}");
        return project.has(&script).then(|| format!(".\\{script}"));
    }
    // A script that was committed on Windows is not executable.
    let is_executable = which::which(project.0.join(name)).is_ok();
    project.has(name).then(|| if is_executable { format!("./{name}") } else { format!("sh {name}") })
}

/// The file is named, because `dotnet` refuses to choose in a folder that has several.
pub(super) fn dotnet(project: &Project<'_>) -> Option<Detected> {
    let entries = project.below(".", 1);
    let with_extension =
        |extension: &&str| entries.iter().find(|path| path.extension().is_some_and(|it| it == *extension));
    let file = quote(name_of(["sln", "slnx", "csproj", "fsproj", "vbproj"].iter().find_map(with_extension)?));
    let command = |verb: &str| Some(format!("dotnet {verb} {file}"));
    // Without a test project, `dotnet test` succeeds and has run nothing.
    let mut manifests = project.below(".", 3).into_iter().filter(|path| name_of(path).ends_with("proj"));
    let names_tests =
        |text: String| ["Test.Sdk", "MSTest", "xunit", "NUnit", "TUnit"].iter().any(|it| text.contains(it));
    let has_tests =
        manifests.any(|path| name_of(&path).contains("Test") || project.text(&path).is_some_and(names_tests));
    Some(gates(command("build"), command("test").filter(|_| has_tests), None))
}
