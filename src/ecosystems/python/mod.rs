//! Python, with pip, uv and Poetry.

mod detection;
mod grammar;
mod pytest;
mod registries;
mod unittest;

use std::path::Path;

use super::description::{
    Builds, CarelessCache, Commands, Contents, Ecosystem, Home, Linters, Maker, Missing, Redirection, Requirement,
    Selection, Sign, Suppressions, Tests, ToolFolder, WarmFolder, Warmth,
};
use super::project::{Project, name_of};
use super::tally::reader;
use crate::formats::pattern;

pub const PYTHON: Ecosystem = Ecosystem {
    commands: Commands { at_the_root: detection::find, in_a_part: detection::with_manifest, requirement },
    builds: Builds {
        manifests: &[
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "*requirements*.txt",
            "requirements/*.txt",
            "Pipfile",
            "environment.y*ml",
            ".python-version",
        ],
        folders: &[
            ToolFolder { sign: Sign::Marked("pyvenv.cfg"), contents: Contents::Installed },
            ToolFolder { sign: Sign::Named("__pycache__"), contents: Contents::Cache },
        ],
        products: &[r"\.egg-info/"],
        notice_deletions: &[r"((uv|poetry) run( --\S+)* )?((\S*/)?python3?( -B)? -m )?(pytest|unittest|ruff|mypy)"],
        // An editable install finds its source by the last two.
        name_their_tree: &[r"(?:^|/)Scripts/[^/]*$", r"(?:^|/)_[^/]*editable[^/]*\.py$", r"\.(?:pth|egg-link)$"],
        core_limits: &["PYTEST_XDIST_AUTO_NUM_WORKERS"],
        search_paths: &["VIRTUAL_ENV", "PYTHONPATH"],
        // An editable install names one tree, in an environment that may be shared. Python runs `sitecustomize` after
        // it has read such installs.
        redirection: Some(Redirection {
            manifests: &["pyproject.toml", "setup.py", "setup.cfg"],
            variable: "PYTHONPATH",
            file_name: "sitecustomize.py",
            source: include_str!("../../../templates/sitecustomize.py"),
        }),
        careless_cache: Some(CarelessCache {
            turned_off_by: "PYTHONDONTWRITEBYTECODE",
            moved_by: "PYTHONPYCACHEPREFIX",
        }),
        ..Builds::NONE
    },
    warmth: Warmth {
        folders: &[WarmFolder {
            recognises: is_an_environment,
            variables: &["UV_PROJECT_ENVIRONMENT"],
            maker: Maker::Installer,
            remembered_settings: &[],
            seeding: None,
        }],
        // An environment outside the tree may have changed since, and `pip install .` copies the project's code.
        installers: &[
            "uv sync",
            "uv venv",
            r"python[0-9.]* -m venv",
            r"(?:\./)?\.?v?env/bin/(?:pip3?|python3? -m pip) install(?: -\S+)*(?: -r \S+)+(?: -\S+)*$",
        ],
        downloads: &[
            ".cache/pip",
            ".cache/uv",
            ".cache/pypoetry/cache",
            ".cache/pypoetry/artifacts",
            ".local/share/uv/python",
        ],
        toolchain: &["python3", "uv", "$PYENV_VERSION", "~/.pyenv/version"],
        ..Warmth::NONE
    },
    tests: Tests {
        readers: &[reader::<pytest::Reader>, reader::<unittest::Reader>],
        narrowed,
        grammars: &[grammar::PYTHON],
        extensions: &["py"],
        runner_configs: &[
            r"\.?pytest\.(?:ini|toml)",
            r"tox\.ini",
            r"(?:noxfile|conftest|sitecustomize|usercustomize)\.py",
            // Python looks in the current folder first, so these would take the place of the runner itself.
            r"^(?:pytest|unittest)(?:\.py|/(?s:.*))",
        ],
        sectioned_files: &["pyproject.toml", "setup.cfg"],
        sections: &["tool[.:](?:pytest|tox)", "testenv"],
        dependency_files: &["Pipfile", r".*requirements.*\.txt"],
        assertions: &[r"pytest\.(?:raises|warns)\("],
        skips_above: &[r"@(?:pytest\.mark\.)?(?:skip|xfail)", r"@unittest\.(?:skip|expectedFailure)"],
        skips_inside: &[
            r"\bpytest\.(?:skip|xfail)\(",
            r"\bskipTest\(",
            r"\bSkipTest\b",
            r"^pytestmark\s*=.*(?:skip|xfail)",
        ],
        senses_a_test_run: &["PYTEST_CURRENT_TEST", r#"["'](?:pytest|unittest)["'] (?:not )?in sys\.modules"#],
        replaces_an_assertion: &[r"\bTestCase\.(?:assert\w*|fail|run) *=[^=]", r"\bsetattr\((?:unittest\.)?TestCase\b"],
        ..Tests::NONE
    },
    linters: Linters {
        commands: &["pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|black", "ruff (?:check|format)"],
        configs: &[
            r"\.?ruff\.toml",
            r"\.?mypy\.ini",
            r"\.flake8",
            r"\.?pylintrc",
            r"pyrightconfig\.json",
            r"\.coveragerc",
        ],
        sections: &[r"(?:tool\.)?(?:ruff|mypy|(?:based)?pyright|ty\b|flake8|pycodestyle|pylint|black|isort|coverage)"],
        suppressions: Some(Suppressions {
            extensions: &["py", "pyi"],
            patterns: &[
                r#"# *(?:(?i:noqa)|nosec|(?:type|pyright|ty): *ignore|(?:ruff|flake8|mypy|pyright|pylint|fmt|isort):|pragma: no cover)[^"'\r\n]*$"#,
            ],
        }),
        ..Linters::NONE
    },
    registries: registries::REGISTRIES,
    home: Home {
        credentials: &[
            ".pypirc",
            ".config/pypoetry/auth.toml",
            ".local/share/uv/credentials",
            ".cache/huggingface/token",
        ],
        credential_variables: &[
            "TWINE_*",
            "PYPI_*",
            "POETRY_*TOKEN*",
            "POETRY_*PASSWORD",
            "UV_*TOKEN",
            "UV_*PASSWORD",
            "HF_TOKEN",
        ],
        mixed_files: &[".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", "$PIP_CONFIG_FILE"],
        ..Home::NONE
    },
};

fn requirement(project: &Project<'_>, words: &[&str], is_trusted: bool) -> Option<Requirement> {
    let ([program, "-m", module, ..] | [program, _, "-m", module, ..]) = words else { return None };
    // Looking for a module inside a package would run the package.
    let module = module.split('.').next().unwrap_or(module);
    let is_the_projects = project.has(module) || project.has(&format!("{module}.py"));
    let may_ask = if is_trusted {
        program.contains("python")
    } else {
        pattern!(r"^python[0-9.]*$").is_match(program) && !is_the_projects
    };
    let script = format!("import importlib.util as u, sys; sys.exit(not u.find_spec('{module}'))");
    let otherwise = Missing {
        problem: format!("Python has no module {module}"),
        fix: format!("{program} -m pip install {module}"),
    };
    may_ask.then(|| Requirement::Probed { probe: format!("{program} -c \"{script}\""), otherwise })
}

fn is_an_environment(folder: &Path) -> bool {
    pattern!(r"^\.?v?env").is_match(name_of(folder)) && folder.join("pyvenv.cfg").exists()
}

/// `-k` picks among the tests that the command would run, where a path would add to them.
fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    let runner = pattern!(r"(?:^|[ /])(pytest|unittest)(?: |$)").captures(command)?;
    let modules: Vec<&str> =
        selection.files.iter().filter_map(|path| path.rsplit('/').next()?.strip_suffix(".py")).collect();
    if modules.is_empty() || command.contains(" -k") {
        return None;
    }
    Some(match &runner[1] {
        "pytest" => format!("{command} -k '{}.py'", modules.join(".py or ")),
        _ => format!("{command} -k '*{}.*'", modules.join(".*' -k '*")),
    })
}
