//! Takes the command out of a program that runs another, such as `sudo`, `env`, `xargs` or `sh -c`.

use super::arguments::Arguments;
use super::script::UNKNOWN;
use crate::formats::pattern;

pub enum Inner {
    /// A program and its arguments, which no shell reads again.
    Words(Vec<String>),
    /// Text that a shell will parse.
    Script(String),
}

pub struct Wrapped<'a> {
    pub inner: Inner,
    /// The wrapper changes to this directory first.
    pub directory: Option<&'a str>,
    pub is_remote: bool,
}

impl Wrapped<'_> {
    fn new(inner: Inner) -> Self {
        Self { inner, directory: None, is_remote: false }
    }

    /// Drops the assignments before the program, as in `env A=1 make`.
    fn words(words: &[String]) -> Self {
        let is_setting = |word: &&String| *word == "-" || pattern!("^[A-Za-z_][A-Za-z0-9_]*=").is_match(word);
        Self::new(Inner::Words(words.iter().skip_while(is_setting).cloned().collect()))
    }

    fn script(text: impl Into<String>) -> Self {
        Self::new(Inner::Script(text.into()))
    }

    fn remote(self) -> Self {
        Self { is_remote: true, ..self }
    }
}

/// Returns the commands that `program` runs. Only `find` can run more than one.
pub fn unwrap<'a>(program: &str, words: &'a [String], input: Option<&str>) -> Vec<Wrapped<'a>> {
    if program == "find" { find(words) } else { Vec::from_iter(unwrap_one(program, words, input)) }
}

fn unwrap_one<'a>(program: &str, words: &'a [String], input: Option<&str>) -> Option<Wrapped<'a>> {
    let read = |valued| Arguments::leading(words, valued);
    // This skips the wrapper's options, and then that many operands of its own.
    let after = |valued, operands: usize| read(valued).rest.get(operands..);
    Some(match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => shell(words, input)?,
        "eval" => Wrapped::script(words.join(" ")),
        "trap" => Wrapped::script(after("", 0)?.first()?),
        "watch" => Wrapped::script(after("-n --interval", 0)?.join(" ")),
        "su" | "runuser" | "script" => {
            Wrapped::script(Arguments::anywhere(words, "-c --command").value("-c --command")?)
        }
        "cmd" => Wrapped::script(after_any(words, &["/c", "//c", "/k"])?.join(" ")),
        "powershell" | "pwsh" => Wrapped::script(after_any(words, &["-c", "-command"])?.join(" ")),
        "sudo" | "doas" => {
            let arguments = read("-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U -r -t");
            Wrapped { directory: arguments.value("-D --chdir"), ..Wrapped::words(arguments.rest) }
        }
        "env" => {
            let arguments = read("-u --unset -C --chdir -S --split-string");
            let split = arguments.value("-S --split-string").and_then(shlex::split).unwrap_or_default();
            Wrapped { directory: arguments.value("-C --chdir"), ..Wrapped::words(&[&split, arguments.rest].concat()) }
        }
        "xargs" => xargs(words, input),
        "parallel" => Wrapped::script(after("-j --jobs -n", 0)?.join(" ")),
        "command" if read("").has("-v -V") => return None,
        "command" | "builtin" | "nohup" | "setsid" | "busybox" | "coproc" | "unbuffer" => Wrapped::words(after("", 0)?),
        "exec" => Wrapped::words(after("-a", 0)?),
        "time" => Wrapped::words(after("-f --format -o --output", 0)?),
        "nice" | "ionice" => Wrapped::words(after("-n --adjustment -c --class", 0)?),
        "stdbuf" => Wrapped::words(after("-i -o -e", 0)?),
        "npx" | "bunx" => Wrapped::words(after("-p --package", 0)?),
        "timeout" => Wrapped::words(after("-s --signal -k --kill-after", 1)?),
        "flock" => match after("-w --timeout -E", 1)? {
            [option, script] if option == "-c" => Wrapped::script(script),
            words => Wrapped::words(words),
        },
        "ssh" => match after("-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w", 1)? {
            [] => Wrapped::script(input?).remote(),
            words => Wrapped::script(words.join(" ")).remote(),
        },
        "kubectl" | "oc" => Wrapped::words(after_any(words, &["--"])?).remote(),
        "docker" | "podman" | "docker-compose" => container(words)?,
        _ => return None,
    })
}

/// Returns the words after the first that is one of `markers`, in any letter case.
fn after_any<'a>(words: &'a [String], markers: &[&str]) -> Option<&'a [String]> {
    let at = words.iter().position(|word| markers.contains(&word.to_lowercase().as_str()))?;
    Some(&words[at + 1..])
}

fn find(words: &[String]) -> Vec<Wrapped<'_>> {
    let mut commands = Vec::new();
    for clause in words.split(|word| word == ";" || word == "+") {
        let action = clause.iter().position(|word| matches!(word.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir"));
        if let Some(at) = action {
            commands.push(Wrapped::words(&clause[at + 1..]));
        }
    }
    commands
}

/// Returns `None` for a shell that runs a file, since the file's text is not known.
fn shell<'a>(words: &[String], input: Option<&str>) -> Option<Wrapped<'a>> {
    let arguments = Arguments::leading(words, "-o -O --rcfile --init-file");
    let operand = arguments.rest.first();
    if arguments.has("-c") {
        Some(Wrapped::script(operand?))
    } else if arguments.has("-s") || operand.is_none_or(|file| file == "-") {
        Some(Wrapped::script(input?))
    } else {
        None
    }
}

fn container(words: &[String]) -> Option<Wrapped<'_>> {
    let valued = "-e --env --env-file -u --user -w --workdir -v --volume -p --name --network";
    let arguments = Arguments::leading(after_any(words, &["exec", "run"])?, valued);
    let (_container, command) = arguments.rest.split_first()?;
    Some(Wrapped::words(command).remote())
}

fn xargs<'a>(words: &[String], input: Option<&str>) -> Wrapped<'a> {
    let arguments =
        Arguments::leading(words, "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s");
    let unknown = UNKNOWN.to_string();
    let mut items = input.unwrap_or(&unknown).split_whitespace();
    let mut command = arguments.rest.to_vec();
    if let Some(placeholder) = arguments.value("-I -J").filter(|placeholder| !placeholder.is_empty()) {
        // The first item stands for all. The two limits keep a nested `xargs` from multiplying the text.
        let item = items.next().filter(|item| item.len() < 256).unwrap_or(&unknown);
        for word in &mut command {
            *word = word.replacen(placeholder, item, 2);
        }
    } else if !command.is_empty() {
        command.extend(items.map(str::to_owned));
    }
    Wrapped::new(Inner::Words(command))
}
