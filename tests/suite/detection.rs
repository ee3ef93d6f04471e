//! The commands that are found in a project with no config.

use crate::setup::{on_a_bare_machine, unconfigured};
use crate::support::{CONFIG, Value, json};

fn written_config(files: &[(&str, &str)], programs: &[&str]) -> Value {
    let project = on_a_bare_machine(files, programs);
    project.run(&["init", "--engine", "claude"]).exits(0);
    let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
    let advises = config["gates"].as_object_mut().unwrap().remove("qualityAdvisesIfRed");
    assert_eq!(advises.is_some(), config["gates"]["quality"].is_string());
    config
}

#[track_caller]
fn detects(files: &[(&str, &str)], programs: &[&str], gates: Value) {
    assert_eq!(written_config(files, programs)["gates"], gates);
}

#[test]
fn finds_the_commands_of_compiled_projects() {
    detects(&[("Cargo.toml", "[package]")], &[], json!({"build": "cargo build", "test": "cargo test"}));
    let quality = "cargo clippy --workspace --all-targets -- -D warnings";
    let workspace = json!({"build": "cargo build --workspace", "test": "cargo test --workspace", "quality": quality});
    detects(&[("Cargo.toml", "[workspace]")], &["cargo-clippy"], workspace);
    let go = json!({"build": "go build ./...", "test": "go test ./...", "quality": "go vet ./..."});
    detects(&[("go.mod", ""), ("requirements.txt", "mkdocs")], &[], go);
    let test = "ctest --test-dir build --output-on-failure -C Debug";
    let cmake = json!({"build": "cmake -S . -B build && cmake --build build", "test": test});
    detects(&[("CMakeLists.txt", ""), ("requirements.txt", "sphinx")], &[], cmake);
}

#[test]
fn finds_the_package_manager_and_the_scripts() {
    let package = (
        "package.json",
        "\u{feff}{\"scripts\": {\"test\": \"vitest run\", \"lint\": \"eslint\"}, \"devDependencies\": {\"a\": \"1\"}}",
    );
    for (lock, tool, setup) in [
        ("package-lock.json", "npm", "npm ci"),
        ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
        (".yarnrc.yml", "yarn", "yarn install --immutable"),
    ] {
        let config = written_config(&[package, (lock, "")], &[]);
        assert_eq!(config["gates"], json!({"test": format!("{tool} test"), "quality": format!("{tool} run lint")}));
        assert_eq!(config["parallel"], json!({"setup": setup}));
    }
    let fresh = r#"{"scripts": {"build": "tsc", "test": "echo \"Error: no test specified\" && exit 1"}}"#;
    detects(&[("package.json", fresh)], &[], json!({"build": "npm run build"}));
    detects(&[("package.json", "{ not JSON")], &[], json!({}));
}

#[test]
fn chooses_unittest_only_when_it_would_find_every_test() {
    let (case, function) = ("import unittest\nclass T(unittest.TestCase): ...\n", "def test_it(): ...\n");
    let pytest = json!({"test": "python3 -B -m pytest"});
    detects(&[("tests/test_a.py", case)], &["pytest"], json!({"test": "python3 -B -m unittest discover -s tests"}));
    detects(&[("tests/test_a.py", case), ("tests/test_b.py", function)], &[], pytest.clone());
    detects(&[("tests/unit/test_a.py", case)], &[], pytest);
    let uv = json!({"test": "uv run python -B -m pytest", "quality": "uv run python -m ruff check ."});
    detects(&[("pyproject.toml", "[tool.ruff]"), ("uv.lock", ""), ("test_a.py", function)], &[], uv);
    let local = written_config(&[(".venv/bin/python", ""), ("test_a.py", function)], &[]);
    assert_eq!(local["gates"]["test"], ".venv/bin/python -B -m pytest");
    assert_eq!(local["parallel"], json!({"copy": [".venv"]}));
}

#[test]
fn finds_the_recipes_of_make_and_just() {
    let makefile = "# lint: none yet\ntest := 1\nall:\nunit check: all\n";
    detects(&[("Makefile", makefile)], &[], json!({"build": "make", "test": "make check"}));
    let justfile = "@test *args:\nlint:\nrelease build:\n";
    detects(&[("justfile", justfile)], &[], json!({"test": "just test", "quality": "just lint"}));
}

#[test]
fn finds_maven_gradle_and_dotnet() {
    detects(&[("pom.xml", "")], &[], json!({"build": "mvn -B compile", "test": "mvn -B test"}));
    let gradle = |task| format!("sh gradlew --no-daemon --console=plain {task}");
    detects(
        &[("build.gradle.kts", ""), ("gradlew", "")],
        &[],
        json!({"build": gradle("assemble"), "test": gradle("test")}),
    );
    detects(&[("My App.csproj", "")], &[], json!({"build": "dotnet build 'My App.csproj'"}));
    let solution = [("App.sln", ""), ("App.csproj", ""), ("test/Checks/Checks.csproj", "xunit")];
    detects(&solution, &[], json!({"build": "dotnet build App.sln", "test": "dotnet test App.sln"}));
}

#[test]
fn finds_rspec_rake_and_rails() {
    let gemfile = ("Gemfile", "gem 'rspec-rails'\r\ngem \"rubocop\", require: false\r\n");
    let config = written_config(&[gemfile, ("spec/models/a_spec.rb", ""), (".rubocop.yml", "")], &[]);
    assert_eq!(config["gates"], json!({"test": "bundle exec rspec", "quality": "bundle exec rubocop"}));
    assert_eq!(config["parallel"], json!({"setup": "bundle install"}));
    let gemspec = ("a.gemspec", "spec.add_development_dependency 'rspec'");
    let in_the_project = (".bundle/config", "---\nBUNDLE_PATH: \"vendor/bundle\"\n");
    let config = written_config(&[("Gemfile", "gemspec"), gemspec, ("spec/a_spec.rb", ""), in_the_project], &[]);
    assert_eq!(config["gates"], json!({"test": "bundle exec rspec"}));
    assert_eq!(config["parallel"]["setup"], "bundle config set --local path vendor/bundle && bundle install");
    detects(&[(".rspec", ""), ("spec/a_spec.rb", "")], &[], json!({"test": "rspec"}));
    let minitest = [("Gemfile", "# gem 'rspec'"), ("spec/a_spec.rb", ""), ("Rakefile", "Rake::TestTask.new do |t|")];
    detects(&minitest, &[], json!({"test": "bundle exec rake test"}));
    let rails = [("Gemfile", ""), ("bin/rails", ""), ("test/models/a_test.rb", "")];
    detects(&rails, &[], json!({"test": "bundle exec rails test"}));
    detects(&[("Gemfile", "gem 'jekyll'"), ("Rakefile", "Rake::TestTask.new(:bench)")], &[], json!({}));
}

#[test]
fn finds_phpunit_pest_and_composers_script() {
    let found =
        |manifest: Value, file: &str| written_config(&[("composer.json", &manifest.to_string()), (file, "")], &[]);
    let config = found(json!({"require-dev": {"phpunit/phpunit": "^11"}}), "phpunit.xml.dist");
    assert_eq!(config["gates"], json!({"test": "php vendor/bin/phpunit"}));
    assert_eq!(config["parallel"], json!({"setup": "composer install --no-interaction"}));
    let phpunit = json!({"phpunit/phpunit": "*"});
    for (manifest, file, gates) in [
        (json!({"require-dev": phpunit}), "tests/ATest.php", json!({"test": "php vendor/bin/phpunit tests"})),
        (json!({"require": phpunit, "config": {"bin-dir": "bin/"}}), "phpunit.xml", json!({"test": "php bin/phpunit"})),
        (
            json!({"require": phpunit, "config": {"vendor-dir": "$(oops)"}, "autoload": {"classmap": ["src"]}}),
            "phpunit.xml",
            json!({"build": "composer dump-autoload --no-interaction", "test": "php vendor/bin/phpunit"}),
        ),
        (
            json!({"require-dev": {"pestphp/pest": "*", "phpstan/phpstan": "*"}}),
            "phpstan.neon",
            json!({"test": "php vendor/bin/pest", "quality": "php vendor/bin/phpstan analyse --no-progress"}),
        ),
        (json!({"scripts": {"test": ["behat"]}}), "a.php", json!({"test": "composer run-script --timeout=0 test"})),
        (json!([]), "a.php", json!({})),
    ] {
        assert_eq!(found(manifest, file)["gates"], gates);
    }
}

#[test]
fn finds_bun_and_workspaces() {
    let tested = r#"{"scripts": {"test": "node --test"}}"#;
    detects(&[("package.json", tested), ("bun.lock", "")], &[], json!({"test": "bun run test"}));
    detects(&[("package.json", "{}"), ("bun.lockb", ""), ("src/a.test.ts", "")], &[], json!({"test": "bun test"}));
    let pnpm = [("pnpm-workspace.yaml", ""), ("pnpm-lock.yaml", ""), ("packages/a/package.json", tested)];
    let config = written_config(&pnpm, &[]);
    assert_eq!(config["gates"], json!({"test": "CI=true pnpm -r --if-present run test"}));
    assert_eq!(config["parallel"]["setup"], "pnpm install --frozen-lockfile");
    let npm = [("package.json", r#"{"workspaces": ["a"]}"#), ("a/package.json", tested)];
    detects(&npm, &[], json!({"test": "CI=true npm run test --workspaces --if-present"}));
}

#[test]
fn no_test_runner_starts_in_watch_mode() {
    for (scripts, test) in [
        (json!({"test": "vitest"}), json!("CI=true npm test")),
        (json!({"test": "react-scripts test"}), json!("CI=true npm test")),
        (json!({"test": "vitest watch"}), json!("CI=true npm test -- --run")),
        (json!({"test": "tsc && jest --watchAll"}), json!("CI=true npm test -- --watch=false --watchAll=false")),
        (json!({"test": "ng test"}), json!("CI=true npm test -- --watch=false")),
        (json!({"test": "ng test --watch=false"}), json!("npm test")),
        (json!({"test": "node --test --watch"}), json!("node --test")),
        (json!({"test": "ava --watch", "test:ci": "ava"}), json!("npm run test:ci")),
        (json!({"test": "ava --watch"}), Value::Null),
    ] {
        let package = json!({"scripts": scripts}).to_string();
        assert_eq!(written_config(&[("package.json", &package)], &[])["gates"]["test"], test, "{scripts}");
    }
}

#[test]
fn a_linter_that_the_tests_run_is_no_gate_of_its_own() {
    for (scripts, is_a_gate) in [
        (json!({"test": "npm run lint && jest"}), false),
        (json!({"test": "eslint . && jest"}), false),
        (json!({"test": "jest", "pretest": "npm run lint"}), false),
        (json!({"test": "eslint src && jest"}), true),
        (json!({"test": "npm run lint; jest"}), true),
        (json!({"test": "npm run lint || true && jest"}), true),
    ] {
        let mut package = json!({"scripts": scripts});
        package["scripts"]["lint"] = json!("eslint .");
        let config = written_config(&[("package.json", &package.to_string())], &[]);
        assert_eq!(config["gates"]["quality"].is_string(), is_a_gate, "{scripts}");
    }
    let makefile = "test: lint\n\t./check\nlint:\n\t@shellcheck check\n";
    detects(&[("Makefile", makefile)], &[], json!({"build": "make", "test": "make test"}));
}

#[test]
fn finds_django_other_environments_and_the_extras_of_uv() {
    let django = [("manage.py", "import django"), ("venv/bin/python", ""), ("shop/tests.py", "")];
    let config = written_config(&django, &[]);
    assert_eq!(config["gates"], json!({"test": "venv/bin/python -B manage.py test --noinput"}));
    assert_eq!(config["parallel"], json!({"copy": ["venv"]}));
    detects(&[django[0], ("requirements.txt", "pytest-django")], &[], json!({"test": "python3 -B -m pytest"}));
    for (manifest, options) in [
        ("[project.optional-dependencies]\ndocs = ['sphinx']\ntest = ['pytest>=8']", " --extra test"),
        ("[dependency-groups]\nchecks = ['pytest-cov']", " --group checks"),
        ("[dependency-groups]\nci = ['pytest']\ndev = ['pytest']", ""),
    ] {
        let files = [("pyproject.toml", manifest), ("uv.lock", ""), ("test_a.py", "")];
        detects(&files, &[], json!({"test": format!("uv run{options} python -B -m pytest")}));
    }
}

#[test]
fn finds_the_parts_one_folder_down() {
    let package = r#"{"scripts": {"test": "jest", "build": "tsc"}, "dependencies": {"a": "1"}}"#;
    let files = [
        ("backend/manage.py", "import django"),
        ("backend/.venv/bin/python", ""),
        ("frontend/package.json", package),
        ("examples/go.mod", ""),
        ("$(oops)/go.mod", ""),
    ];
    let config = written_config(&files, &[]);
    let test = "(cd backend && .venv/bin/python -B manage.py test --noinput) && (cd frontend && npm test)";
    assert_eq!(config["gates"], json!({"build": "(cd frontend && npm run build)", "test": test}));
    let setup = "(cd frontend && npm install --no-package-lock)";
    assert_eq!(config["parallel"], json!({"setup": setup, "copy": ["backend/.venv"]}));
    detects(&[("Makefile", "test:\n"), files[2]], &[], json!({"build": "make", "test": "make test"}));
}

#[test]
fn with_no_gate_nothing_is_called_verified_or_ready() {
    let project = on_a_bare_machine(&[("BACKLOG.md", "- [ ] Greet\n")], &[]);
    project.agent("claude", r#"[ "$1" = auth ] && exit; finish; claude_result"#);
    let project = project.with_env("IS_SANDBOX", "1");
    project.run(&["doctor"]).exits(0).says("nothing has checked").never_says("Ready");
    project.run(&["run", "--yes"]).exits(0).says("no gates").never_says("verified");
    project.run(&["report", "--output=report.md"]).exits(0);
    assert!(project.read("report.md").contains("not verified"));
}

#[test]
fn a_linter_that_init_writes_only_advises_if_it_starts_red() {
    let project = unconfigured("all:\ntest:\nlint:\n\texit 1\n");
    project.run(&["init"]).exits(0);
    project.commit("Set up");
    project.run(&["run"]).exits(0).says("only advises");
    assert_eq!(project.calls(), ["executor Greet"]);
}
