//! Programs that run another command: `sudo`, `env`, `xargs`, `sh -c` and their like.

use super::arguments::Arguments;
use super::script::UNKNOWN;
use crate::formats::pattern;

pub enum Inner {
    Words(Vec<String>),
    Script(String),
}

pub struct Wrapped<'a> {
    pub inner: Inner,
    pub directory: Option<&'a str>,
    pub is_remote: bool,
}

impl Wrapped<'_> {
    fn new(inner: Inner) -> Self {
        Self { inner, directory: None, is_remote: false }
    }

    /// Without the assignments before the program.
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

pub fn unwrap<'a>(program: &str, words: &'a [String], input: Option<&str>) -> Vec<Wrapped<'a>> {
    if program == "find" {
        let clauses = words.split(|word| word == ";" || word == "+");
        let starts = |word: &String| matches!(word.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir");
        return clauses.filter_map(|it| Some(Wrapped::words(&it[it.iter().position(starts)? + 1..]))).collect();
    }
    unwrap_one(program, words, input).into_iter().collect()
}

fn unwrap_one<'a>(program: &str, words: &'a [String], input: Option<&str>) -> Option<Wrapped<'a>> {
    let read = |valued| Arguments::leading(words, valued);
    let after = |valued, operands: usize| read(valued).rest.get(operands..);
    let after_word =
        |is_it: fn(&str) -> bool| Some(&words[words.iter().position(|it| is_it(&it.to_lowercase()))? + 1..]);
    Some(match program {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => {
            let arguments = read("-o -O --rcfile --init-file");
            let reads_input = arguments.rest.first().is_none_or(|file| file == "-") || arguments.has("-s");
            Wrapped::script(if arguments.has("-c") {
                arguments.rest.first()?.as_str()
            } else {
                input.filter(|_| reads_input)?
            })
        }
        "eval" => Wrapped::script(words.join(" ")),
        "trap" => Wrapped::script(after("", 0)?.first()?),
        "watch" => Wrapped::script(after("-n --interval", 0)?.join(" ")),
        "su" | "runuser" | "script" => {
            Wrapped::script(Arguments::anywhere(words, "-c --command").value("-c --command")?)
        }
        "cmd" => Wrapped::script(after_word(|word| matches!(word, "/c" | "//c" | "/k"))?.join(" ")),
        "powershell" | "pwsh" => Wrapped::script(after_word(|word| matches!(word, "-c" | "-command"))?.join(" ")),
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
        "kubectl" | "oc" => Wrapped::words(after_word(|word| word == "--")?).remote(),
        "docker" | "podman" | "docker-compose" => {
            let valued = "-e --env --env-file -u --user -w --workdir -v --volume -p --name --network";
            Wrapped::words(
                Arguments::leading(after_word(|word| matches!(word, "exec" | "run"))?, valued).rest.get(1..)?,
            )
            .remote()
        }
        _ => return None,
    })
}

fn xargs<'a>(words: &[String], input: Option<&str>) -> Wrapped<'a> {
    let arguments =
        Arguments::leading(words, "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s");
    let unknown = UNKNOWN.to_string();
    let items = input.unwrap_or(&unknown).split_whitespace();
    let command = arguments.rest.iter();
    Wrapped::new(Inner::Words(match arguments.value("-I -J").filter(|mark| !mark.is_empty()) {
        Some(mark) => {
            let first = items.take(1).find(|item| item.len() < 256).unwrap_or(&unknown);
            command.map(|word| word.replacen(mark, first, 2)).collect()
        }
        None if arguments.rest.is_empty() => Vec::new(),
        None => command.cloned().chain(items.map(str::to_owned)).collect(),
    }))
}
