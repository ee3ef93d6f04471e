//! .NET.

use super::description::{
    Builds, Commands, Ecosystem, Home, Linters, Registries, Report, ReportSource, Request, Suppressions, Tests, Warmth,
};
use super::project::{Detected, Project, gates, name_of};
use crate::host::process::quote;

pub const DOTNET: Ecosystem = Ecosystem {
    commands: Commands::by_manifest(find),
    builds: Builds { manifests: &["*.*proj", "*.lock.json"], products: &["(?:^|/)obj/"], ..Builds::NONE },
    warmth: Warmth { downloads: &[".nuget/packages", "$NUGET_PACKAGES"], ..Warmth::NONE },
    tests: Tests {
        report: Some(Report { sign: r"\bdotnet\b|\.(?:slnx?|[cf]sproj|vbproj)\b", source: ReportSource::Request(ask) }),
        extensions: &["cs"],
        folders: &[r"[\w.]+\.Tests?"],
        files: &[r"[a-z0-9]Tests?\.cs$"],
        build_files: &[r".+\.csproj"],
        assertions: &[r"Assert\.\w+\("],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["dotnet (?:test|format)"],
        configs: &[r"\.editorconfig", r"\.globalconfig"],
        suppressions: Some(Suppressions { extensions: &["cs"], patterns: &[r"^[ \t]*#pragma warning disable.*$"] }),
        ..Linters::NONE
    },
    registries: Registries {
        questions: &["dotnet nuget list source"],
        in_files: &[(r"(?i)nuget\.config", r"(?s)<packageSources>.*?</packageSources>")],
        ..Registries::NONE
    },
    home: Home {
        caches: &[".nuget"],
        mixed_files: &[".nuget/NuGet/NuGet.Config", ".config/NuGet/NuGet.Config"],
        mixed_files_in_tree: &["nuget.config"],
        ..Home::NONE
    },
};

/// The file is named, because `dotnet` refuses to choose in a folder that has several.
fn find(project: &Project<'_>) -> Option<Detected> {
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

/// MSBuild takes a variable for a property, and imports the files that this one lists into every project.
fn ask(folder: &str) -> Option<Request> {
    const VARIABLE: &str = "CustomAfterDirectoryBuildTargets";
    let mut value = std::env::var_os(VARIABLE).unwrap_or_default();
    value.push(format!("{}{folder}/report.targets", if value.is_empty() { "" } else { ";" }));
    Some(Request { variable: VARIABLE, value, files: vec![("report.targets", include_str!("report.targets").into())] })
}
