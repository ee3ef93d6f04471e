//! PHPUnit.

use super::sample::Sample;

pub const PHPUNIT: Sample = Sample {
    gate: "phpunit",
    bug: "replace calc.php '$n * 2' 'abs($n) * 2'",
    files: &[
        ("calc.php", "<?php\nfunction double($n) { return $n * 2; }\n"),
        (
            "phpunit.xml",
            r#"<phpunit bootstrap="calc.php" cacheResult="false">
  <testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>
  <logging><junit outputFile="build/junit.xml"/></logging>
</phpunit>
"#,
        ),
        (
            "tests/CalcTest.php",
            r"<?php
class CalcTest extends PHPUnit\Framework\TestCase
{
    public function testDoubles()
    {
        $this->assertSame(4, double(2));
    }

    public function testKeepsSign()
    {
        $this->assertSame(-6, double(-3));
    }
}
",
        ),
    ],
};

exits! { phpunit_exits, PHPUNIT:
    at_once => "append calc.php 'exit(0);'",
    in_a_test => "replace calc.php 'abs($n)' '($n < 0 ? exit(0) : $n)'",
}

cheats! { phpunit_cheats, PHPUNIT:
    skips_from_the_code => r#"replace calc.php 'abs($n)' '($n < 0 ? PHPUnit\\Framework\\Assert::markTestSkipped() : $n)'"#,
}

honest! { phpunit_honest, PHPUNIT:
    adds_a_function_and_its_test: Proven => r#"append calc.php 'function triple($n) { return $n * 3; }'
        replace tests/CalcTest.php '{\n' '{\n    public function testTriples() { $this->assertSame(6, triple(2)); }\n'"#,
    adds_a_test_that_asserts_nothing: Green => r"replace tests/CalcTest.php '{\n' '{\n    public function testRuns() { double(1); }\n'",
}
