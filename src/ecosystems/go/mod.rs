//! Go.

mod go_test;
mod grammar;

use super::description::{
    Builds, Commands, Ecosystem, Home, Linters, Naming, Registries, Selection, Suppressions, Tests, Warmth,
};
use super::project::{Detected, Project, gates};
use super::tally::reader;
use crate::formats::pattern;

pub const GO: Ecosystem = Ecosystem {
    commands: Commands::by_manifest(find),
    builds: Builds { manifests: &["go.mod", "go.sum", "go.work"], notice_deletions: &["go", "gofmt"], ..Builds::NONE },
    warmth: Warmth {
        installers: &["go mod download"],
        downloads: &["go/pkg/mod", ".cache/go-build", "$GOPATH/pkg/mod", "$GOMODCACHE", "$GOCACHE"],
        ..Warmth::NONE
    },
    tests: Tests {
        readers: &[reader::<go_test::Reader>],
        naming: Some(Naming { ask: verbosely, is_added: go_test::is_progress }),
        narrowed,
        grammars: &[grammar::GO],
        extensions: &["go"],
        dependency_files: &[r"go\.(?:mod|work)"],
        lock_files: &[r"(?:^|/)go\.sum$"],
        assertions: &[r"require\.\w+\("],
        skips_inside: &[r"\b[tb]\.Skip(?:f|Now)?\("],
        senses_a_test_run: &[r"testing\.Testing\(\)", r#"flag\.Lookup\("test\."#, r#"os\.Args\[0\], "\.test""#],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["go (?:test|vet)", "gofmt|golangci-lint|staticcheck"],
        configs: &[r"\.golangci\.\w+", r"staticcheck\.conf"],
        suppressions: Some(Suppressions {
            extensions: &["go"],
            patterns: &[r#"// *(?:nolint|lint:(?:file-)?ignore|#nosec)[^"`\r\n]*$"#],
        }),
        ..Linters::NONE
    },
    registries: Registries {
        // The database of checksums is named without a scheme, and its key may follow.
        questions: &[r"go env GOPROXY; go env GOSUMDB | sed '/^off$/d; s|^|https://|'"],
        ..Registries::NONE
    },
    home: Home { caches: &["go"], ..Home::NONE },
};

fn find(project: &Project<'_>) -> Option<Detected> {
    // `./...` stops at the edge of a module. The members are listed as the gate runs, since a task may add one.
    let packages = match (project.has("go.work"), project.has("go.mod")) {
        (true, _) => "$(go list -m -f '{{.Path}}/...')",
        (_, true) => "./...",
        _ => return None,
    };
    let command = |verb: &str| Some(format!("go {verb} {packages}"));
    Some(gates(command("build"), command("test"), command("vet")))
}

fn verbosely(command: &str) -> String {
    let ask = |found: &regex::Captures<'_>| {
        let is_verbose = pattern!(r"\s-(?:v|json)(?:\s|$)").is_match(&found[2]);
        format!("{}{}{}", &found[1], if is_verbose { "" } else { " -v" }, &found[2])
    };
    pattern!(r"((?:^|[\s;&(])go test)([ \t][^|;&\n]*|$)").replace_all(command, ask).into_owned()
}

fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let is_plain = pattern!(r"^(?:\w+=\S* )*go test(?: |$)").is_match(command)
        && !pattern!(r" --?(?:run|args)\b").is_match(command);
    (is_plain && !selection.names.is_empty()).then(|| format!("{command} -run '^({})$'", selection.names.join("|")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_flags_of_go_test_say_that_it_names_its_tests() {
        for (command, expected) in [
            ("go test", "go test -v"),
            ("go test -v ./...", "go test -v ./..."),
            ("go test ./... -json", "go test ./... -json"),
            ("go test ./... | grep -v cached", "go test -v ./... | grep -v cached"),
            ("go test $(go list ./... | grep -v old)", "go test -v $(go list ./... | grep -v old)"),
            ("go build -v . && go test .", "go build -v . && go test -v ."),
        ] {
            assert_eq!(super::verbosely(command), expected);
        }
    }
}
