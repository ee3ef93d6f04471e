//! Commands as agents write them. Nothing here is run.

use serde_json::{Value, json};

use super::allow::matches;
use super::effect::Effect;
use super::inspection::inspect;

fn effects(tool: &str, input: Value) -> Vec<Effect> {
    let environment = [("HOME".to_owned(), "/home/me".to_owned())];
    inspect(tool, &input, environment.into()).into_iter().map(|finding| finding.effect).collect()
}

fn destroys(command: &str) -> bool {
    effects("Bash", json!({"command": command})).iter().any(|effect| matches!(effect, Effect::Destroys(_)))
}

fn written(command: &str) -> String {
    let paths = effects("Bash", json!({"command": command})).into_iter().filter_map(|effect| match effect {
        Effect::Writes(path) | Effect::Unlinks(path) => Some(path),
        Effect::Destroys(_) => None,
    });
    paths.collect::<Vec<_>>().join(" ")
}

const DESTRUCTIVE: &[&str] = &[
    "rm -rf build",
    "rm build -R",
    "rm -f -r build",
    "rm --recursive build",
    "/bin/rm -fr build",
    "\\rm -r build",
    "r''m \"-rf\" build",
    "rm >/dev/null -rf build",
    "rm \\\n  -rf build",
    "find . -name '*.o' -delete",
    "find . -type f -exec rm {} +",
    "find . -exec sh -c 'rm -r \"$1\"' _ {} \\;",
    "dd if=/dev/zero of=image",
    "shred notes",
    "mkfs.ext4 image",
    "git push --force",
    "git push -uf origin main",
    "git -C sub -c a=b push --force-with-lease=main origin",
    "git push origin +main",
    "git push origin :old",
    "git push origin --delete old",
    "git push --mirror",
    "git reset --hard HEAD~1",
    "git reset HEAD --hard",
    "git clean -xfd",
    "psql -c 'DROP TABLE users'",
    "psql --command='select 1; drop schema a cascade'",
    "mysql -e\"TRUNCATE users\"",
    "sqlite3 app.db 'alter table a drop column b'",
    "echo 'DROP DATABASE app;' | psql",
    "psql <<SQL\n-- it's old\nTRUNCATE TABLE a;\nSQL",
    "cat <<'SQL' | mysql app\ndrop table a;\nSQL",
    "psql <<< 'drop table a'",
    "docker compose exec -T db psql -c 'drop table a'",
    "kubectl -n prod delete pod web",
    "terraform -chdir=infra destroy",
    "terraform apply -destroy",
    "Remove-Item build -Recurse -Force",
    "cmd /c rd /s /q build",
];

#[test]
fn every_listed_action_is_found_behind_every_wrapper() {
    let mut missed = Vec::new();
    for command in DESTRUCTIVE {
        let quoted = shlex::try_quote(command).unwrap();
        let before = ["", "true && ", "false || ", "ls; ", "ls\n", "A=1 ", "! ", "time ", "sleep 1 & "];
        let around =
            [("(", "\n)"), ("{ ", "\n}"), ("echo \"$(", "\n)\""), ("if true; then ", "\nfi"), ("f() { ", "\n}; f")];
        let shells = [
            "sh -c",
            "bash -euo pipefail -lc",
            "eval",
            "sudo -u root env A=1 sh -c",
            "ls | xargs -n1 sh -c",
            "ssh box",
        ];
        let mut forms = Vec::new();
        forms.extend(before.map(|before| format!("{before}{command}")));
        forms.extend(around.map(|(before, after)| format!("{before}{command}{after}")));
        forms.extend(shells.map(|shell| format!("{shell} {quoted}")));
        missed.extend(forms.into_iter().filter(|form| !destroys(form)));
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn wrappers_and_variables_are_seen_through() {
    let commands = [
        "sudo -E -u root -- rm -r a",
        "env -i -u B A=1 rm -r a",
        "env -S 'rm -r a'",
        "ls | xargs -0 -I {} rm -rf {}",
        "echo -rf a | xargs rm",
        "timeout -s KILL 5 nice -n 5 nohup command rm -r a",
        "echo 'rm -rf a' | sh",
        "bash <<'END'\ncd a\nrm -rf b\nEND",
        "cat <<END\n$(rm -rf a)\nEND",
        "cat <<END > a && rm -rf b\nx\nEND",
        "echo `rm -rf a`",
        "diff <(rm -rf a) b",
        "c='rm -rf'; $c a",
        "f=-rf; sh -c \"rm $f a\"",
        "$(which rm) -rf a",
        "trap 'rm -rf a' EXIT",
        "for d in a b; do rm -rf \"$d\"; done",
        "rm -rf a; echo 'never closed",
        "rm -rf a\n\\'\x1a((psql -- a>&-",
        "rm -rf a\n\\\n\\l:((\\[u2",
        "rm -rf a\n\\:((x(x",
        "a='eval $a; eval $a'; eval $a",
    ];
    for command in commands {
        assert!(destroys(command), "{command}");
    }
}

#[test]
fn mentions_and_harmless_relatives_pass() {
    let commands = [
        "echo \"rm -rf\"",
        "echo rm -rf /",
        "echo '\nrm -rf a\n\\'",
        "ls # rm -rf a",
        "git commit -m 'Stop using rm -rf; git push --force && DROP TABLE a'",
        "git commit -m \"$(cat <<'END'\nDon't run\nrm -rf a\nEND\n)\"",
        "cat > clean.sh <<'END'\nrm -rf $(pwd)/a\nEND",
        "grep -r 'DROP TABLE' . | xargs echo rm -rf",
        "echo 'rm -rf a' | bash lint.sh",
        "rm -f a-r b",
        "rm -- -r",
        "git rm -r --cached a",
        "git push -u origin main:main --follow-tags",
        "git push -o ci.skip -n --force",
        "git reset --soft HEAD~1",
        "git clean -nfd",
        "git log -- push --force",
        "command -v dd",
        "dd --version",
        "psql -c \"select 'drop table a', truncate(1.5, 0), drop_count from b -- drop table c\"",
        "psql -c 'alter table a alter b drop not null'",
        "truncate -s 0 log",
        "echo {\u{10ffff}}",
        "kubectl get pod delete",
        "kubectl delete --dry-run=client -f a.yaml",
        "terraform plan -destroy",
        "docker run --rm image ls -r",
    ];
    for command in commands {
        assert!(!destroys(command), "{command}");
    }
}

#[test]
fn written_paths_follow_cd_and_variables() {
    let cases = [
        ("echo a > b 2>&1 >> ~/c 2>/dev/null < /in", "b /home/me/c"),
        ("cd /etc && echo a > b", "/etc/b"),
        ("(cd ..; touch a); touch b", "../a b"),
        ("cd; tee -a .profile", "/home/me/.profile"),
        ("cat <<END > \"$HOME/a b\"\nx\nEND", "/home/me/a b"),
        ("out=/opt; cp -r /usr/a \"${out}\"/b", "/opt/b"),
        ("mv -t /opt /usr/a", "/usr/a /opt"),
        ("sed -i.bak -e s/a/b/ /etc/a; sed -n /x/p /etc/b; sed -i '' /x/d c", "/etc/a c"),
        ("sudo tee /etc/a; env -C /opt touch b", "/etc/a /opt/b"),
        ("echo /etc/a | xargs -I{} cp b {}", "/etc/a"),
        ("curl -sSLo /opt/a example; tar xzf /in.tgz -C /opt/b; chmod +x /opt/c", "/opt/a /opt/b /opt/c"),
        ("cd \"$(mktemp -d)\" && touch a $unset/b /opt/$unset", "/opt/…"),
        ("ssh box 'touch /a'; cat /etc/b; ln -s /etc/c", ""),
        ("apply_patch <<'END'\n*** Begin Patch\n*** Add File: ../a\n+x\n*** End Patch\nEND", "../a"),
    ];
    for (command, paths) in cases {
        assert_eq!(written(command), paths, "{command}");
    }
}

#[test]
fn each_engines_spelling_of_a_tool_is_read() {
    let patch = "*** Begin Patch\n*** Delete File: /a\n+rm -rf b\n*** End Patch";
    for (tool, input) in [
        ("Write", json!({"file_path": "/a", "content": "rm -rf b"})),
        ("NotebookEdit", json!({"notebook_path": "/a"})),
        ("edit", json!({"filePath": "/a"})),
        ("write", json!({"path": "/a"})),
        ("apply_patch", json!({"command": patch})),
        ("patch", json!({"patchText": patch})),
        ("shell", json!({"command": ["bash", "-lc", "touch /a"]})),
    ] {
        assert_eq!(effects(tool, input), [Effect::Writes("/a".into())], "{tool}");
    }
    assert_eq!(effects("bash", json!({"command": "touch a", "workdir": "/b"})), [Effect::Writes("/b/a".into())]);
    assert_eq!(effects("mcp__postgres__run", json!({"query": "drop table a"})), [Effect::Destroys("an SQL DROP")]);
    assert_eq!(effects("WebSearch", json!({"query": "drop table syntax"})), []);
    assert_eq!(effects("Read", json!({"file_path": "/a"})), []);
}

#[test]
fn a_star_stands_for_any_text_that_stays_in_its_folder() {
    assert!(matches("rm -rf target", "rm -rf target"));
    assert!(matches("git push * origin wip/*", "git push --force origin wip/a"));
    assert!(!matches("rm -rf target", "rm -rf target src"));
    assert!(!matches("rm -rf target/*", "rm -rf target/../src"));
    assert!(!matches("ab*bc", "abc"));
}
