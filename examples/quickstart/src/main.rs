use std::process::ExitCode;

fn convert(argument: &str) -> Option<String> {
    argument.parse().ok().and_then(roman::format)
}

fn main() -> ExitCode {
    for argument in std::env::args().skip(1) {
        let Some(converted) = convert(&argument) else {
            eprintln!("roman: {argument} is not a number from 1 to 3999");
            return ExitCode::FAILURE;
        };
        println!("{converted}");
    }
    ExitCode::SUCCESS
}
