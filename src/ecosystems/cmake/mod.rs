//! C and C++, with CMake, Meson and their package managers.

mod ctest;

use super::description::{Builds, Commands, Contents, Ecosystem, Sign, Tests, ToolFolder};
use super::project::{Detected, Project, both, gates};
use super::tally::reader;

pub const CMAKE: Ecosystem = Ecosystem {
    commands: Commands { at_the_root: find, ..Commands::NONE },
    builds: Builds {
        manifests: &["vcpkg.json", "conanfile.*"],
        folders: &[ToolFolder { sign: Sign::Marked("CMakeCache.txt"), contents: Contents::Configured }],
        products: &[r"\.(?:o|d|a|so)$"],
        ..Builds::NONE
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
