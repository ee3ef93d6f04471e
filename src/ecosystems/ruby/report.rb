# Makes RSpec write its results as JUnit XML beside this file. The file stays empty if the run is cut short.

# A run that a test starts is not one of the project's.
ENV["SPEC_OPTS"] = ENV["SPEC_OPTS"].to_s.sub(/ --require '[^']*'\z/, "")
ENV.delete("SPEC_OPTS") if ENV["SPEC_OPTS"].empty?

# Tests replace `File.write`, the clock and even the file system, so the file is opened before any of them runs.
listener = Struct.new(:file, :earlier_error) do
  def dump_summary(summary)
    # RSpec sums up even while `exit` is ending the process.
    return unless $!.equal?(earlier_error)

    file.syswrite("<testsuite>\n#{summary.examples.map { |example| test_case(example) }.join}</testsuite>\n")
  rescue StandardError
    nil
  end

  def test_case(example)
    # RSpec makes up a description from the values that were compared, and those may differ in each run.
    is_named = !example.metadata[:description_args].to_a.empty?
    name = (is_named ? example : example.example_group).description.to_s.b
    name = name.gsub(/[&<"\x00-\x1f]/n) { |character| character < " " ? " " : "&##{character.ord};" }
    outcome = { passed: "", pending: "<skipped/>" }.fetch(example.execution_result.status, "<failure/>")
    "<testcase name=\"#{name}\">#{outcome}</testcase>\n"
  end
end

begin
  file = File.open(File.join(File.dirname(__FILE__), "TEST-#{Process.pid}-#{Random.new_seed}.xml"), "wb")
  RSpec.configure do |config|
    config.prepend_before(:suite) { config.reporter.register_listener(listener.new(file, $!), :dump_summary) }
  end
rescue StandardError
  # The tests run without a report.
end
