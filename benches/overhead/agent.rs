//! The scripted agent: this same program, so that it costs the floor and the loop the same little.

use std::io::{Read, Write};
use std::{env, fs};

pub const FLAG: &str = "--be-the-agent";

pub fn act(args: &[String]) {
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sleep", seconds] => std::thread::sleep(std::time::Duration::from_secs(seconds.parse().unwrap())),
        ["night", trouble] => {
            std::thread::sleep(std::time::Duration::from_secs(crate::nights::CALL_SECONDS));
            if env::var("AGENTIC_ROLE").unwrap() == "fixer" {
                return mend();
            }
            make_trouble(trouble);
        }
        ["files", count] => crate::fixture::write_files("new".as_ref(), count.parse().unwrap()),
        ["flood", shape] => flood(shape),
        ["limit"] => {
            eprintln!("Usage limit reached, resets in 3h");
            std::process::exit(1);
        }
        _ => {}
    }
    let title = env::var("AGENTIC_TASK").unwrap();
    fs::create_dir_all("done").unwrap();
    fs::write(format!("done/{title}"), &title).unwrap();
    let backlog = fs::read_to_string("BACKLOG.md").unwrap();
    fs::write("BACKLOG.md", backlog.replacen(&format!("- [ ] {title}\n"), &format!("- [x] {title}\n"), 1)).unwrap();
}

fn make_trouble(trouble: &str) {
    let title = env::var("AGENTIC_TASK").unwrap();
    let number: usize = title.trim_start_matches("Task ").parse().unwrap();
    match trouble {
        "append" => writeln!(fs::File::options().append(true).open("CHANGELOG").unwrap(), "{title}").unwrap(),
        "fail" if number.is_multiple_of(4) => fs::write(format!("broken-{number}"), "").unwrap(),
        "code" => fs::write(format!("code/task{number}.h"), format!("#define TASK_{number}\n")).unwrap(),
        _ => {}
    }
}

fn mend() {
    for entry in fs::read_dir(".").unwrap().flatten() {
        if entry.file_name().to_string_lossy().starts_with("broken-") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
}

fn flood(shape: &str) {
    let block: Vec<u8> = match shape {
        "one line" => vec![b'x'; 1_000_000],
        "short lines" => [&[b'x'; 99][..], b"\n"].concat().repeat(10_000),
        "long lines" => [vec![b'x'; 999_999], vec![b'\n']].concat(),
        _ => [vec![0xff; 499_999], vec![b'\n']].concat().repeat(2),
    };
    let mut out = std::io::stdout().lock();
    (0..1000).for_each(|_| out.write_all(&block).unwrap());
    let own = fs::read_to_string("/proc/self/status").unwrap();
    let field = |status: &str, name: &str| {
        status.lines().find_map(|line| line.strip_prefix(name)).unwrap().replace("kB", "").trim().to_owned()
    };
    let parent = fs::read_to_string(format!("/proc/{}/status", field(&own, "PPid:"))).unwrap();
    fs::write("peak", field(&parent, "VmHWM:")).unwrap();
}
