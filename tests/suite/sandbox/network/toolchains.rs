//! Real toolchains fetch through the tunnel, from a registry that only their own settings name.
//!
//! It has a private address and the base needs nothing of it, so only asking the toolchain can have admitted it.

use super::{closed, run};
use crate::sandbox::RUN;
use crate::support::json;

/// `prepare` writes the user's settings and the project. The agent then runs `fetch`, which must ask for `file`.
fn fetches(prepare: &str, fetch: &str, file: &str) {
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or(format!("{}/.rustup", std::env::var("HOME").unwrap()));
    let agent = format!("({fetch}) >&2 && git clean -fdxq && git checkout -q . && finish");
    let project = closed(&agent, json!({})).with_env("RUSTUP_HOME", &rustup);
    project.sh(concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/suite/sandbox/network/registry.py"));
    project.prepare(prepare);

    run(&project, &RUN).exits(0).never_says("refused");

    assert_eq!(project.subjects().len(), 1);
    assert!(project.out("served").contains(&format!("GET registry.test {file}")), "{}", project.out("served"));
}

#[test]
#[ignore = "needs bubblewrap and ip"]
fn cargo() {
    let prepare = r#"mkdir ~/.cargo src; touch src/lib.rs
        printf '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+http://registry.test/cargo/"' \
            >~/.cargo/config.toml
        printf '[package]\nname = "small"\nversion = "0.1.0"\n[dependencies]\n' >Cargo.toml"#;
    fetches(prepare, r#"echo 'tiny = "1"' >>Cargo.toml && cargo fetch"#, "/cargo/tiny/1.0.0/download");
}

#[test]
#[ignore = "needs bubblewrap, ip and Node"]
fn npm() {
    let prepare = "echo registry=http://registry.test/npm/ >~/.npmrc; echo {} >package.json";
    fetches(prepare, "npm install --no-audit --no-update-notifier tiny", "/npm/tiny.tgz");
}

#[test]
#[ignore = "needs bubblewrap, ip and uv"]
fn uv() {
    let prepare = r#"mkdir -p ~/.config/uv; touch requirements.txt
        printf '[[index]]\nurl = "http://registry.test/python"\ndefault = true\n' >~/.config/uv/uv.toml"#;
    fetches(prepare, "uv pip install --target installed tiny", "/python/tiny-1.0-py3-none-any.whl");
}

#[test]
#[ignore = "needs bubblewrap, ip and Go"]
fn go() {
    let prepare = "go env -w GOPROXY=http://registry.test/go GOSUMDB=off; echo 'module small' >go.mod";
    fetches(prepare, "go mod download -modcacherw example.test/tiny@v1.0.0", "/go/example.test/tiny/@v/v1.0.0.zip");
}

#[test]
#[ignore = "needs bubblewrap, ip and Maven"]
fn maven() {
    // The JVM takes its home folder from the system's list of users.
    let prepare = r#"mkdir ~/.m2; echo "MAVEN_OPTS=-Duser.home=$HOME" >~/.mavenrc
        echo '<settings><mirrors><mirror><id>own</id><mirrorOf>central</mirrorOf>
            <url>http://registry.test/maven</url></mirror></mirrors></settings>' >~/.m2/settings.xml
        echo '<project><modelVersion>4.0.0</modelVersion><artifactId>small</artifactId>
            PARENT</project>' >pom.xml"#;
    let parent = "<parent><groupId>test</groupId><artifactId>tiny</artifactId><version>1</version></parent>";
    fetches(
        prepare,
        &format!("sed -i 's|PARENT|{parent}|' pom.xml && mvn -B validate"),
        "/maven/test/tiny/1/tiny-1.pom",
    );
}
