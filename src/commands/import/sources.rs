//! Reads the file, the folder or the standard input that is to be imported.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::formats::document::{Document, readable_lines};
use crate::formats::imported::task_files::{self, TaskFile};
use crate::formats::imported::{self, Reading, State};
use crate::formats::plan::Mistake;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::store::files::{self, TASK_FILE_LIMIT};
use crate::store::task_master;

const STANDARD_INPUT: &str = "standard input";
const FOLDER_LIMIT: u64 = 64 << 20;

pub fn read(source: &Path, repository: &Repository) -> Result<Reading> {
    if source.is_dir() {
        return read_folder(source);
    }
    let (name, document) = if source == Path::new("-") {
        (STANDARD_INPUT.to_owned(), read_standard_input()?)
    } else {
        let missing = || Halt::bad_input(format!("{}: there is no such file", source.display())).hint("check the path");
        let document = files::read_document(source, TASK_FILE_LIMIT)?.ok_or_else(missing)?;
        // The name is committed, so it says nothing of the folders outside the project.
        let whole = dunce::canonicalize(source)?;
        let name =
            whole.strip_prefix(&repository.layout.root).unwrap_or(Path::new(source.file_name().unwrap_or_default()));
        (name.to_string_lossy().replace('\\', "/"), document)
    };
    let text = readable_lines(&document.text);
    if text.trim().is_empty() && name == STANDARD_INPUT {
        return Err(Halt::bad_input("standard input is empty").hint("check the command that writes it").into());
    }
    let tag = task_master::current_tag(source);
    let context = imported::Context { name: &name, now: repository.host.now(), tag: tag.as_deref() };
    let mut reading = imported::read(&text, context).map_err(|mistake| refusal(&name, mistake))?;
    if reading.items.is_empty() {
        reading.warnings.push(format!("{name} holds no issue; if the tracker has some, export them again"));
    }
    Ok(reading)
}

fn refusal(name: &str, mistake: Mistake) -> Halt {
    Halt::bad_input(format!("{name}:{}: {}", mistake.line, mistake.problem)).hint(mistake.fix)
}

fn read_standard_input() -> Result<Document> {
    let refuse = |problem: &str, fix: &str| Halt::bad_input(format!("{STANDARD_INPUT}: {problem}")).hint(fix);
    if std::io::stdin().is_terminal() {
        return Err(refuse("is a terminal", "pipe the tasks in, or name a file").into());
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(TASK_FILE_LIMIT + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() as u64 > TASK_FILE_LIMIT {
        return Err(refuse(&format!("holds more than {} MiB", TASK_FILE_LIMIT >> 20), "import it in parts").into());
    }
    Ok(Document::decode(bytes).map_err(|problem| refuse(&problem, "send it as UTF-8"))?)
}

/// `folder` is that of a Backlog.md project, its `tasks`, or any other that holds such files.
fn read_folder(folder: &Path) -> Result<Reading> {
    let tasks = Some(folder.join("tasks")).filter(|tasks| tasks.is_dir()).unwrap_or(folder.to_owned());
    let mut folders = vec![(tasks.clone(), None)];
    let mut statuses = Vec::new();
    if let Some(project) = dunce::canonicalize(&tasks)?.parent().filter(|_| tasks.ends_with("tasks")) {
        folders.push((project.join("completed"), Some(State::Closed)));
        folders.push((project.join("archive/tasks"), Some(State::Cancelled)));
        for config in ["config.yml", "config.yaml", "../backlog.config.yml"] {
            statuses.extend(task_files::statuses(&text_of(&project.join(config))?));
        }
    }
    let (mut found, mut warnings, mut size) = (Vec::new(), Vec::new(), 0);
    for (file, closed) in folders.iter().flat_map(|(folder, closed)| markdown_in(folder).map(move |it| (it, closed))) {
        let (name, text) = (file.display().to_string(), text_of(&file)?);
        size += text.len() as u64;
        if size > FOLDER_LIMIT {
            let problem = format!("{} holds more than {} MiB of tasks", folder.display(), FOLDER_LIMIT >> 20);
            return Err(Halt::bad_input(problem).hint("move the oldest finished ones elsewhere").into());
        }
        match (TaskFile::read(&text, &name, &statuses), closed) {
            (Ok(task), None) => found.push(task),
            (Ok(task), Some(state)) => found.push(task.closed(state.clone())),
            (Err(mistake), None) if task_files::has_front_matter(&text) => return Err(refusal(&name, mistake).into()),
            (Err(_), None) => warnings.push(format!("{name} has no front matter, so it is no task")),
            // A fault in a task that is over keeps nobody from working.
            (Err(_), Some(_)) => {}
        }
    }
    for inner in files::children(&tasks).into_iter().filter(|inner| inner.is_dir()) {
        warnings.push(format!("{} is not read; to import its tasks, name it", inner.display()));
    }
    if found.is_empty() {
        warnings
            .push(format!("{} holds no task of Backlog.md; for a plan or an export, name the file", folder.display()));
    }
    let mut reading = task_files::link(found).map_err(|mistake| refusal(&folder.display().to_string(), mistake))?;
    reading.warnings.extend(warnings);
    Ok(reading)
}

/// The tool writes a `readme.md` into each folder, and macOS writes `._` files.
fn markdown_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    files::children(folder).into_iter().filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".md") && name != "readme.md" && !name.starts_with('.') && file.is_file()
    })
}

fn text_of(file: &Path) -> Result<String, Halt> {
    Ok(readable_lines(&files::read_document(file, TASK_FILE_LIMIT)?.unwrap_or_default().text))
}
