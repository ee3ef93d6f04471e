//! Java, Kotlin and Scala, with Maven and Gradle. The description of Maven has what the two share.

mod registries;

use super::description::{
    Builds, Commands, Ecosystem, Home, Linters, Report, ReportSource, Suppressions, Tests, Warmth,
};
use super::project::{Detected, Project, gates};

pub const MAVEN: Ecosystem = Ecosystem {
    commands: Commands::by_manifest(maven),
    builds: Builds { manifests: &["pom.xml"], search_paths: &["CLASSPATH"], ..Builds::NONE },
    warmth: Warmth { downloads: &[".m2/repository", ".m2/wrapper"], ..Warmth::NONE },
    tests: Tests {
        report: Some(Report {
            sign: r"\b(?:mvn[wd]?|pom\.xml)\b",
            source: ReportSource::Build {
                build_folder: "target",
                folders: &["surefire-reports", "failsafe-reports"],
                memory: None,
            },
        }),
        extensions: &["java|kt"],
        files: &[r"[a-z0-9]Tests?\.(?:java|kt|scala)$"],
        runner_configs: &[r"\.mvn/(?:maven|jvm)\.config"],
        build_files: &[r"pom\.xml"],
        skips_above: &[r"@(?:Disabled|Ignore)\b"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["mvnw?"],
        configs: &[r"(?:checkstyle|spotbugs|pmd|detekt)[\w-]*\.(?:xml|yml)"],
        suppressions: Some(Suppressions {
            extensions: &["java", "kt"],
            patterns: &[r"^[ \t]*@Suppress(?:Warnings)?\([^)]*\)"],
        }),
        ..Linters::NONE
    },
    registries: registries::MAVEN,
    home: Home {
        caches: &[".m2"],
        credentials: &[".m2/settings-security.xml"],
        mixed_files: &[".m2/settings.xml"],
        mixed_files_in_tree: &["settings.xml"],
        ..Home::NONE
    },
};

pub const GRADLE: Ecosystem = Ecosystem {
    commands: Commands::by_manifest(gradle),
    builds: Builds { manifests: &["*.gradle*", "*.lockfile"], ..Builds::NONE },
    warmth: Warmth {
        downloads: &[".gradle/caches", ".gradle/wrapper", "$GRADLE_USER_HOME/caches", "$GRADLE_USER_HOME/wrapper"],
        ..Warmth::NONE
    },
    tests: Tests {
        report: Some(Report {
            sign: r"\bgradlew?\b",
            source: ReportSource::Build { build_folder: "build", folders: &["test-results"], memory: Some("binary") },
        }),
        build_files: &[r"build\.gradle(?:\.kts)?"],
        ..Tests::NONE
    },
    linters: Linters { commands: &["gradlew?"], ..Linters::NONE },
    registries: registries::GRADLE,
    home: Home {
        caches: &[".gradle"],
        mixed_files: &[".gradle/gradle.properties", "$GRADLE_USER_HOME/gradle.properties"],
        mixed_files_in_tree: &["gradle.properties"],
        ..Home::NONE
    },
};

fn maven(project: &Project<'_>) -> Option<Detected> {
    let maven = wrapper(project, "mvnw", "cmd").unwrap_or("mvn".into());
    let command = |phase: &str| Some(format!("{maven} -B {phase}"));
    project.has("pom.xml").then(|| gates(command("compile"), command("test"), None))
}

fn gradle(project: &Project<'_>) -> Option<Detected> {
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
