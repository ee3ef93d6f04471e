//! Lists the commands in one line of a gate, a Makefile or a `package.json`.

use tree_sitter::Node;

use crate::formats::{pattern, shell};

#[derive(Debug, PartialEq)]
pub(super) struct Command<'a> {
    /// The program and its arguments, without the quotes around them.
    pub words: Vec<&'a str>,
    /// Whether the line looks at its output or its exit code. Such a program is the thing under test.
    pub is_examined: bool,
}

/// Leaves out the commands in `$(…)` and those that a pipe feeds, since neither kind runs the tests.
pub(super) fn commands_in(line: &str) -> Vec<Command<'_>> {
    let Some(tree) = shell::parse(line) else { return Vec::new() };
    let source = |node: Node<'_>| line.get(node.byte_range()).unwrap_or_default();
    let mut commands: Vec<Command<'_>> = Vec::new();
    let mut is_piped = false;
    let mut is_condition = false;
    // A chain of `&&` nests as deep as it is long, which rules out recursion.
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut examines_last = false;
        match node.kind() {
            "command" => {
                let name = node.child_by_field_name("name");
                let mut cursor = node.walk();
                let nodes = name.into_iter().chain(node.children_by_field_name("argument", &mut cursor));
                let words: Vec<&str> = nodes.map(|word| source(word).trim_matches(['"', '\''])).collect();
                if std::mem::take(&mut is_piped) {
                    examines_last = matches!(words.first(), Some(&("grep" | "diff" | "cmp")));
                } else {
                    let is_negated = node.parent().is_some_and(|parent| parent.kind() == "negated_command");
                    commands.push(Command { words, is_examined: is_condition || is_negated });
                }
            }
            "|" | "|&" => is_piped = true,
            "if" | "elif" | "while" | "until" => is_condition = true,
            "then" | "do" => is_condition = false,
            // Output goes to a file of the project's, and not to `/dev/null` or another descriptor.
            "file_redirect" => examines_last = pattern!(r"^1?>>? *[^&/> ]").is_match(source(node)),
            "command_substitution" | "process_substitution" => {}
            _ => {
                let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
                // Between the patterns of a `case`, `|` is no pipe.
                let is_code = |child: &Node<'_>| node.kind() != "case_item" || child.kind() != "|";
                pending.extend(children.into_iter().rev().filter(is_code));
            }
        }
        if examines_last && let Some(last) = commands.last_mut() {
            last.is_examined = true;
        }
    }
    commands
}

/// Turns a line of a make rule into the text that make gives to the shell.
pub(super) fn without_make_syntax(line: &str) -> String {
    let line = line.trim_start_matches(['@', '-', '+', ' ', '\t']);
    line.replace("$(MAKE)", "make").replace("${MAKE}", "make").replace("$$", "$")
}

#[cfg(test)]
mod tests {
    use super::{commands_in, without_make_syntax};

    /// Joins words by `,` and commands by a space. An examined command ends in `?`.
    fn read(line: &str) -> String {
        let commands = commands_in(line).into_iter();
        let shown = commands.map(|command| command.words.join(",") + if command.is_examined { "?" } else { "" });
        shown.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_line_is_split_as_the_shell_splits_it() {
        for (line, commands) in [
            ("(cd a && A='b c' ./t) || b; c", "cd,a ./t b c"),
            ("echo 'a; ./b' # ; ./c", "echo,a; ./b"),
            ("sh \"my tests/run.sh\"", "sh,my tests/run.sh"),
            ("for a in b c; do ./t; done", "./t"),
            ("case $a in b|c) ./t;; esac", "./t"),
            ("./t >/dev/null 2>log; ./u 2>&1 | tee log", "./t ./u"),
        ] {
            assert_eq!(read(line), commands, "{line}");
        }
    }

    #[test]
    fn a_program_whose_result_is_looked_at_is_examined() {
        for (line, commands) in [
            ("a && ./p | sort | diff - b", "a ./p?"),
            ("a && ./p > out && b", "a ./p? b"),
            ("if ./p; then a; fi; ! ./q", "./p? a ./q?"),
            ("a=$(./p); echo b | ./p", "echo,b"),
        ] {
            assert_eq!(read(line), commands, "{line}");
        }
    }

    #[test]
    fn the_marks_and_variables_of_make_do_not_hide_a_command() {
        assert_eq!(read(&without_make_syntax("@-$(MAKE) -C a $(FLAGS); ./t $$b")), "make,-C,a,$(FLAGS) ./t,$b");
    }
}
