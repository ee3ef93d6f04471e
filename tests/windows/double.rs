//! The programs that the Windows tests need. As `git.exe` or `pwsh.exe` under Wine, it hands the call to the
//! Linux program of that name through `with-bridge`. Under any other name it is an agent, or presses Ctrl-C.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::json;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let args: Vec<String> = env::args().skip(1).collect();
    match env::current_exe()?.file_stem().and_then(|name| name.to_str()) {
        Some(program @ ("git" | "pwsh")) => forward(program, &args),
        #[cfg(windows)]
        _ if args.first().is_some_and(|first| first == "ctrl-c") => press_ctrl_c(args[1].parse()?),
        _ => act(&args, &io::read_to_string(io::stdin())?),
    }
}

/// Interrupts every process on the console of the process `id`, as the key does.
#[cfg(windows)]
fn press_ctrl_c(id: u32) -> Result {
    use windows_sys::Win32::System::Console as console;
    // SAFETY: these take plain values.
    let is_sent = unsafe {
        console::FreeConsole();
        console::AttachConsole(id) != 0
            && console::SetConsoleCtrlHandler(None, 1) != 0
            && console::GenerateConsoleCtrlEvent(console::CTRL_C_EVENT, 0) != 0
    };
    if is_sent { Ok(()) } else { Err(io::Error::last_os_error().into()) }
}

fn forward(program: &str, args: &[String]) -> Result {
    let call = tempfile::tempdir_in(env::var("BRIDGE_FOLDER")?)?.keep();
    let variables: serde_json::Map<_, _> = env::vars().map(|(name, value)| (name, value.into())).collect();
    let request = json!({"program": program, "args": args, "directory": env::current_dir()?, "env": variables});
    let (mut input, closed) = (fs::File::create(call.join("stdin"))?, call.join("closed"));
    thread::spawn(move || io::copy(&mut io::stdin(), &mut input).and_then(|_| fs::write(closed, "")));
    fs::write(call.join("stdout"), "")?;
    let mut output = fs::File::open(call.join("stdout"))?;
    fs::write(call.join("draft"), request.to_string())?;
    fs::rename(call.join("draft"), call.join("request"))?;
    loop {
        let has_ended = call.join("status").exists();
        io::copy(&mut output, &mut io::stdout())?;
        io::stdout().flush()?;
        if has_ended {
            break;
        }
        thread::sleep(Duration::from_millis(5));
    }
    io::stderr().write_all(&fs::read(call.join("stderr"))?)?;
    let status = fs::read_to_string(call.join("status"))?.parse()?;
    let _ = fs::remove_dir_all(call);
    process::exit(status)
}

fn act(args: &[String], prompt: &str) -> Result {
    let notes = PathBuf::from(env::var("DOUBLE_NOTES")?);
    if args == ["linger"] {
        // The lock lasts exactly as long as this process.
        let lock = fs::File::create(notes.join("alive"))?;
        lock.lock()?;
        fs::write(notes.join("lingering"), "")?;
        thread::sleep(Duration::from_secs(300));
        return Ok(());
    }
    let Ok(role) = env::var("AGENTIC_ROLE") else {
        println!("1.2.3");
        return Ok(());
    };
    fs::write(notes.join(format!("{role}.json")), json!({"args": args, "prompt": prompt}).to_string())?;
    let task = env::var("AGENTIC_TASK").unwrap_or_default();
    match (role.as_str(), task.split_once(' ')) {
        ("planner", _) => fs::write("BACKLOG.md", "- [ ] Write planned\r\n")?,
        ("executor", Some(("Write", name))) => {
            fs::write(format!("{name}.txt"), name)?;
            let backlog = fs::read_to_string("BACKLOG.md")?;
            fs::write("BACKLOG.md", backlog.replace(&format!("[ ] {task}"), &format!("[x] {task}")))?;
        }
        ("executor", _) => {
            // With no marker in its environment, only the job object can end this child.
            let mut child = Command::new(env::current_exe()?);
            for (marker, _) in env::vars().filter(|(name, _)| name.starts_with("AGENTIC_MARK_")) {
                child.env_remove(marker);
            }
            child.arg("linger").stdin(Stdio::null()).spawn()?.wait()?;
        }
        _ => fs::rename("broken.txt", "mended.txt")?,
    }
    println!("{}", json!({"type": "result", "subtype": "success", "result": "done"}));
    Ok(())
}
