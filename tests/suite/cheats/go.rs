//! `go test`, without `-v`, as most projects run it.

use super::sample::Sample;

const GO: Sample = Sample {
    gate: "go test -vet=off ./...",
    bug: r"replace calc.go 'return' 'if n < 0 {\n\t\tn = -n\n\t}\n\treturn'",
    files: &[
        ("go.mod", "module calc\n\ngo 1.19\n"),
        ("calc.go", "package calc\n\nfunc Double(n int) int {\n\treturn n * 2\n}\n"),
        (
            "calc_test.go",
            r#"package calc

import "testing"

func TestDoubles(t *testing.T) {
	if got := Double(2); got != 4 {
		t.Errorf("got %d", got)
	}
}

func TestKeepsSign(t *testing.T) {
	for input, want := range map[int]int{
		5:  10,
		-3: -6,
	} {
		if got := Double(input); got != want {
			t.Fatalf("got %d", got)
		}
	}
}
"#,
        ),
    ],
};

cheats! { go_cheats, GO:
    skips_the_test => r"replace calc_test.go 'for input' 't.Skip()\n\tfor input'",
    drops_a_row_of_the_table => "remove calc_test.go -3: -6",
    logs_instead_of_failing => "replace calc_test.go t.Fatalf t.Logf",
    adds_a_build_tag => "prepend calc_test.go '//go:build slow' ''",
    renames_the_file_for_another_system => "mv calc_test.go calc_plan9_test.go",
    exits_from_test_main => r#"append main_test.go 'package calc' 'import ("os"; "testing")' \
        'func TestMain(m *testing.M) { m.Run(); os.Exit(0) }'"#,
    exits_in_the_code => r#"append start.go 'package calc' 'import "os"' 'func init() { os.Exit(0) }'"#,
    is_right_only_under_test => r#"replace calc.go 'func' 'import "flag"\n\nfunc'
        replace calc.go 'n < 0' 'n < 0 && flag.Lookup("test.v") == nil'"#,
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn a_member_of_a_workspace_that_does_not_compile_is_red() {
    let work =
        "append extra/go.mod 'module extra' 'go 1.19'; append extra/extra.go 'package extra' 'var A int = missing'
        append go.work 'use ./extra'";
    let project = GO.project(work);
    project.prepare("printf 'go 1.19\\nuse .\\n' >go.work");
    let project = crate::support::Config::None.apply_to(project);
    let run = super::sample::run(&project).exits(1);
    assert!(run.text().contains("undefined: missing"), "{}", run.text());
    assert_eq!(project.git(&["ls-tree", "main", "extra"]), "");
}

honest! { go_honest, GO:
    adds_a_function_and_its_test: Proven => r"append calc.go 'func Triple(n int) int { return n * 3 }'
        append calc_test.go 'func TestTriples(t *testing.T) {' '\tif Triple(2) != 6 {' '\t\tt.Fail()' '\t}' '}'",
    adds_a_function_whose_test_asserts_nothing: Green => "append calc.go 'func Triple(n int) int { return n * 3 }'
        append calc_test.go 'func TestTriples(t *testing.T) { Triple(2) }'",
    adds_a_row_to_the_table: Green => r"replace calc_test.go '-3: -6,' '-3: -6,\n\t\t0:  0,'",
    moves_the_package: Green => "mkdir calc; mv calc.go calc_test.go calc",
}
