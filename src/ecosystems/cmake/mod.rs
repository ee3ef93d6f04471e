//! C and C++, with CMake, Meson and their package managers.

mod ctest;

use std::path::Path;

use super::description::{Builds, Commands, Contents, Ecosystem, Maker, Sign, Tests, ToolFolder, WarmFolder, Warmth};
use super::project::{Detected, Project, both, gates, name_of};
use super::tally::reader;
use crate::formats::pattern;

pub const CMAKE: Ecosystem = Ecosystem {
    commands: Commands { at_the_root: find, ..Commands::NONE },
    builds: Builds {
        manifests: &["vcpkg.json", "conanfile.*"],
        folders: &[ToolFolder { sign: Sign::Marked("CMakeCache.txt"), contents: Contents::Configured }],
        products: &[r"\.(?:o|d|a|so)$"],
        ..Builds::NONE
    },
    warmth: Warmth {
        // A build folder names its tree all over, so it cannot be copied.
        folders: &[WarmFolder {
            recognises: is_a_build_folder,
            variables: &[],
            maker: Maker::Build,
            remembered_settings: &["CMakeCache.txt"],
            seeding: None,
        }],
        toolchain: &["cmake", "cc", "c++", "$CC", "$CXX", "$CFLAGS", "$CXXFLAGS", "$CPPFLAGS", "$LDFLAGS"],
        ..Warmth::NONE
    },
    tests: Tests {
        readers: &[reader::<ctest::Reader>],
        extensions: &["c|cc|cpp|h|hpp"],
        files: &[r"[a-z0-9]Tests?\.cpp$"],
        runner_configs: &[r"CTest\w+\.cmake"],
        build_files: &[r"CMakeLists\.txt", r"meson\.build"],
        assertions: &[r"(?:ASSERT|EXPECT)_\w+\(", r"(?:CHECK|REQUIRE)\w*\("],
        skips_inside: &[r"\bGTEST_SKIP\b"],
        ..Tests::NONE
    },
    ..Ecosystem::NONE
};

fn find(project: &Project<'_>) -> Option<Detected> {
    let build = both("cmake -S . -B build", "cmake --build build");
    let test = "ctest --test-dir build --output-on-failure -C Debug";
    project.has("CMakeLists.txt").then(|| gates(Some(build), Some(test.into()), None))
}

/// Presets put theirs further down, as in `out/build/debug`.
fn is_a_build_folder(folder: &Path) -> bool {
    let is_usual = |folder: &Path| pattern!(r"^(?:_?build|out$|cmake-build)").is_match(name_of(folder));
    folder.ancestors().take(3).any(is_usual) && folder.join("CMakeCache.txt").exists()
}
