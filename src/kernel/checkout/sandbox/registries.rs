//! Learns the hosts of a project's package registries, from its toolchains and from its files.

use anyhow::Result;
use futures_util::future::join_all;
use globset::{Glob, GlobSet};
use regex::Regex;

use super::trial::Trial;
use crate::ecosystems::project::name_of;
use crate::ecosystems::{self, each};
use crate::git::Git;
use crate::git::blobs::{self, BlobLimits};
use crate::host::sandbox::Sandbox;
use crate::host::sandbox::network::rules::{Destination, Origin, Rule};
use crate::host::sandbox::network::tunnel::{PROXY_HOST, PROXY_PORT};
use crate::model::ids::Entry;
use crate::secrets::secret_in;

/// The hosts of a larger file are still learned when the base reaches them.
const LIMITS: BlobLimits = BlobLimits { each: 32 << 20, total: 64 << 20 };

pub(super) fn rules_in(text: &str, origin: Origin) -> Vec<Rule> {
    Destination::all_in(text).iter().filter_map(|it| Rule::of(it, origin)).collect()
}

/// Asks the toolchains of the ecosystems that have a manifest among the files.
pub(super) async fn of_toolchains(trial: &Trial, sandbox: &Sandbox, files: &[Entry]) -> Result<Vec<Rule>> {
    let mut questions: Vec<&str> = Vec::new();
    for ecosystem in ecosystems::ALL.iter().filter(|it| !it.registries.questions.is_empty()) {
        let globs = ecosystem.builds.manifests.iter().filter_map(|manifest| Glob::new(name_of(manifest.as_ref())).ok());
        let manifests = GlobSet::new(globs)?;
        if files.iter().any(|(path, _)| manifests.is_match(name_of(path.as_ref()))) {
            questions.extend(ecosystem.registries.questions);
        }
    }
    let answers = join_all(questions.into_iter().map(|question| trial.ask(sandbox, question))).await;
    Ok(rules_in(&answers.join("\n"), Origin::User))
}

/// Reads lock files and the like.
pub(super) async fn in_files(git: &Git, files: &[Entry]) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (name, parts) in each(|it| it.registries.in_files) {
        let name = Regex::new(&format!("^(?:{name})$"))?;
        let named = files.iter().filter(|(path, _)| name.is_match(name_of(path.as_ref())));
        let ids = Vec::from_iter(named.filter_map(|(_, version)| Some(version.as_ref()?.id.as_str())));
        if !ids.is_empty() {
            let parts = Regex::new(parts)?;
            for text in blobs::read(git, &ids, &LIMITS).await?.values() {
                rules.extend(parts.find_iter(text).flat_map(|part| rules_in(part.as_str(), Origin::Elsewhere)));
            }
        }
    }
    Ok(rules)
}

/// The variables that lead to the proxy those tools which ignore the usual ones.
pub(super) fn proxy_variables() -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for variable in each(|it| it.registries.proxy_variables) {
        let value = variable.value.replace("{host}", PROXY_HOST).replace("{port}", &PROXY_PORT.to_string());
        // The sandbox hides one that holds a secret.
        let is_kept = |own: &String| variable.is_appended && secret_in(variable.name, own).is_none();
        let own = std::env::var(variable.name).ok().filter(is_kept);
        variables.push((variable.name.to_owned(), own.map_or(value.clone(), |own| format!("{own} {value}"))));
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(file: &str, text: &str) -> Vec<String> {
        let is_named = |name: &str| Regex::new(&format!("^(?:{name})$")).unwrap().is_match(file);
        let patterns = each(|it| it.registries.in_files).filter(|(name, _)| is_named(name));
        let in_parts =
            |parts: Regex| Vec::from_iter(parts.find_iter(text).flat_map(|it| Destination::all_in(it.as_str())));
        patterns.flat_map(|(_, parts)| in_parts(Regex::new(parts).unwrap())).map(|it| it.entry()).collect()
    }

    #[test]
    fn a_file_names_its_registry_and_not_its_home_page() {
        for (file, text) in [
            ("Cargo.lock", "source = \"registry+https://no.test/i\"\r\nsource = \"sparse+https://yes.test/\"\r\n"),
            ("config.toml", "# index = 'sparse+https://no.test'\nindex = 'sparse+https://yes.test/'"),
            ("package-lock.json", r#""resolved": "https://yes.test/a.tgz", "funding": {"url": "https://no.test"}"#),
            ("yarn.lock", "# https://no.test\na@1:\n  resolved \"https://yes.test/a.tgz#1\"\n"),
            ("pnpm-lock.yaml", "resolution: {tarball: https://yes.test/a.tgz}\ndeprecated: see https://no.test"),
            (".npmrc", "; registry=https://no.test\n@a:registry=https://yes.test/"),
            ("uv.lock", r#"source = { registry = "https://yes.test/simple" }"#),
            ("pyproject.toml", "Homepage = \"https://no.test\"\n[[tool.uv.index]]\nurl = \"https://yes.test\""),
            ("dev-requirements.txt", "a==1 # https://no.test\n--index-url https://yes.test/simple"),
            ("pom.xml", "<url>https://no.test</url><repositories>\n<url>https://yes.test</url></repositories>"),
            ("gradle-wrapper.properties", "distributionUrl=https\\://yes.test/gradle.zip"),
            ("build.gradle.kts", "maven { url = uri(\"https://yes.test\") }\npom { url = \"https://no.test\" }"),
            ("NuGet.Config", r#"<packageSources><add key="a" value="https://yes.test/index.json" /></packageSources>"#),
            ("Gemfile.lock", "GEM\n  remote: https://yes.test/\n"),
            ("composer.lock", r#""dist": {"url": "https://yes.test/a"}, "funding": [{"url": "https://no.test"}]"#),
        ] {
            assert_eq!(hosts(file, text), ["yes.test"], "{file}");
        }
    }
}
