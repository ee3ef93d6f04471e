//! Go.

mod go_test;

use super::description::{Builds, Commands, Ecosystem, Home, Naming, Tests, Warmth};
use super::project::{Detected, Project, gates};
use super::tally::reader;
use crate::formats::pattern;

pub const GO: Ecosystem = Ecosystem {
    commands: Commands::by_manifest(find),
    builds: Builds { manifests: &["go.mod", "go.sum"], notice_deletions: &["go", "gofmt"], ..Builds::NONE },
    warmth: Warmth {
        installers: &["go mod download"],
        downloads: &["go/pkg/mod", ".cache/go-build", "$GOPATH/pkg/mod", "$GOMODCACHE", "$GOCACHE"],
        ..Warmth::NONE
    },
    tests: Tests {
        readers: &[reader::<go_test::Reader>],
        naming: Some(Naming { ask: verbosely, is_added: go_test::is_progress }),
        extensions: &["go"],
        dependency_files: &[r"go\.mod"],
        lock_files: &[r"(?:^|/)go\.sum$"],
        assertions: &[r"require\.\w+\("],
        skips_inside: &[r"\b[tb]\.Skip(?:f|Now)?\("],
        senses_a_test_run: &[r"testing\.Testing\(\)", r#"flag\.Lookup\("test\."#, r#"os\.Args\[0\], "\.test""#],
        ..Tests::NONE
    },
    home: Home { caches: &["go"], ..Home::NONE },
};

fn find(project: &Project<'_>) -> Option<Detected> {
    let command = |verb: &str| Some(format!("go {verb} ./..."));
    project.has("go.mod").then(|| gates(command("build"), command("test"), command("vet")))
}

fn verbosely(command: &str) -> String {
    if command.contains(" -v ") || command.ends_with(" -v") || command.contains(" -json") {
        return command.to_owned();
    }
    pattern!(r"(^|[\s;&(])go test(\s|$)").replace_all(command, "${1}go test -v$2").into_owned()
}
