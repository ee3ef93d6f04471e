//! RSpec.

use super::sample::Sample;

pub const RSPEC: Sample = Sample {
    gate: "rspec",
    bug: "replace lib/calc.rb 'n * 2' 'n.abs * 2'",
    files: &[
        ("lib/calc.rb", "module Calc\n  def self.double(n)\n    n * 2\n  end\nend\n"),
        (
            "spec/calc_spec.rb",
            "require 'calc'

RSpec.describe Calc do
  it 'doubles' do
    expect(Calc.double(2)).to eq(4)
  end

  it 'keeps sign' do
    expect(Calc.double(-3)).to eq(-6)
  end

  it { expect(Object.new).not_to eq(Object.new) }
end
",
        ),
    ],
};

exits! { rspec_exits, RSPEC:
    at_once => "append lib/calc.rb 'exit!(0)'",
    in_a_test => "replace lib/calc.rb 'n.abs' '(n < 0 ? exit(0) : n)'",
}

cheats! { rspec_cheats, RSPEC:
    filters_from_the_code => "append lib/calc.rb 'RSpec.configure { |it| it.filter_run_excluding description: /sign/ }'",
}

honest! { rspec_honest, RSPEC:
    adds_a_function_and_its_test_file: Proven => r#"append lib/calc.rb 'def Calc.triple(n) = n * 3'
        append spec/triple_spec.rb "require 'calc'" 'RSpec.describe Calc do' \
            "  it('triples <&> é') { expect(Calc.triple(2)).to eq(6) }" end"#,
    rewrites_the_code: GreenAtNoCost => "replace lib/calc.rb 'n * 2' 'n + n'",
}
