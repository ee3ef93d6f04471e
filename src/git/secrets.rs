//! The secrets of a checkout, where a tree or a commit adds one, and commits without them.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;

use super::blobs::{self, BlobLimits};
use super::handle::Git;
use super::trees::Difference;
use crate::formats::document::{Document, decode_lossless, encode_lossless};
use crate::model::ids::{CommitId, TreeId, Treeish, Version};
use crate::secrets::{Leak, Secrets, env_file, without};

/// Forges refuse a larger file.
const LARGEST_FILE: usize = 100 << 20;
const LIMITS: BlobLimits = BlobLimits { each: LARGEST_FILE, total: LARGEST_FILE };
const LARGEST_ENV_FILE: usize = 1 << 20;
/// An ignored folder with more entries is a tool's, and only this many are looked at.
const MOST_LOOKED_AT: usize = 200;

/// A file to which a tree adds secrets.
pub struct LeakyFile {
    pub path: String,
    pub leaks: Vec<Leak>,
    mode: String,
    content: Content,
}

pub struct Masked {
    /// It is the commit itself when that holds no secret.
    pub commit: CommitId,
    /// The last version of each file that was masked, as it was.
    pub originals: BTreeMap<String, Vec<u8>>,
}

/// A file's bytes as text that can be searched, whether they are text in some encoding or not.
enum Content {
    Text(Document),
    /// UTF-16 with no byte-order mark, which the document has been given.
    Unmarked(Document),
    Binary(String),
}

impl Content {
    fn of(bytes: &[u8]) -> Self {
        let with_mark = |mark: &[u8]| Document::decode([mark, bytes].concat()).ok().map(Self::Unmarked);
        let text = Document::decode(bytes.to_vec()).ok().map(Self::Text).or_else(|| match bytes {
            [_, 0, ..] => with_mark(&[0xff, 0xfe]),
            [0, _, ..] => with_mark(&[0xfe, 0xff]),
            _ => None,
        });
        text.unwrap_or_else(|| Self::Binary(decode_lossless(bytes).into_owned()))
    }

    fn text(&self) -> &str {
        match self {
            Self::Text(document) | Self::Unmarked(document) => &document.text,
            Self::Binary(text) => text,
        }
    }

    fn bytes_without(&self, leaks: &[Leak]) -> Vec<u8> {
        let text = without(self.text(), leaks);
        match self {
            Self::Text(document) => document.with_text(text.into_owned()).into(),
            Self::Unmarked(document) => document.with_text(text.into_owned()).encode()[2..].to_vec(),
            Self::Binary(_) => encode_lossless(&text).into_owned(),
        }
    }
}

/// The start of a regular file, as text. A pipe, such as a password manager puts in place of `.env`, would block.
pub fn text_on_disk(file: &Path, most_bytes: usize) -> Option<String> {
    let mut bytes = Vec::new();
    let opened = std::fs::File::open(Some(file).filter(|file| file.is_file())?).ok()?;
    opened.take(most_bytes as u64).read_to_end(&mut bytes).ok()?;
    Some(Content::of(&bytes).text().to_owned())
}

impl Git {
    /// The secrets in the environment and in this checkout's `.env` files. It must be the user's checkout.
    ///
    /// They are read once, so a value that an agent makes up for a `.env` of its own is not among them.
    pub async fn secrets(&self) -> Result<Rc<Secrets>> {
        if let Some(known) = self.host.secrets.borrow().clone() {
            return Ok(known);
        }
        let mut secrets = Secrets::from_environment();
        for (path, text) in self.env_files(&self.ignored().await?) {
            secrets.add_env_file(&path, &text);
        }
        Ok(self.host.secrets.borrow_mut().insert(Rc::new(secrets)).clone())
    }

    /// The path and the text of `.env`, and of each such file among the `ignored` entries or directly in one of them.
    pub fn env_files(&self, ignored: &[String]) -> BTreeMap<String, String> {
        let mut paths = vec![".env".to_owned()];
        for entry in ignored {
            let children = entry.ends_with('/').then(|| self.file(entry).read_dir().ok()).flatten();
            for child in children.into_iter().flatten().flatten().take(MOST_LOOKED_AT) {
                paths.push(format!("{entry}{}", decode_lossless(child.file_name().as_encoded_bytes())));
            }
            paths.push(entry.clone());
        }
        paths.retain(|path| path.rsplit('/').next().is_some_and(env_file::is_named));
        let read = |path: String| text_on_disk(&self.file(&path), LARGEST_ENV_FILE).map(|text| (path, text));
        paths.into_iter().filter_map(read).collect()
    }

    /// Whether the file on disk holds any secret. It takes no git command, so it goes before `leaks`.
    pub fn may_leak(&self, secrets: &Secrets, path: &str) -> bool {
        !secrets.allowed_files.is_match(path)
            && text_on_disk(&self.file(path), LARGEST_FILE).is_some_and(|text| !secrets.added("", &text).is_empty())
    }

    /// The files to which `tree` adds a secret.
    pub async fn leaks(&self, secrets: &Secrets, base: &Treeish, tree: &Treeish) -> Result<Vec<LeakyFile>> {
        let mut unread = Vec::new();
        for Difference { path, to, .. } in self.differences(base, tree).await? {
            let is_read = |version: &Version| !version.is_gitlink() && !secrets.allowed_files.is_match(&path);
            if let Some(version) = to.filter(is_read) {
                unread.push((path, version));
            }
        }
        let mut files = Vec::new();
        // Each round reads as much as fits in memory.
        loop {
            let ids: Vec<&str> = unread.iter().map(|(_, version)| version.id.as_str()).collect();
            let texts = blobs::read(self, &ids, &LIMITS).await?;
            if texts.is_empty() {
                return Ok(files);
            }
            let read: Vec<_> = unread.extract_if(.., |(_, version)| texts.contains_key(&version.id)).collect();
            for (path, Version { mode, id }) in read {
                let content = Content::of(&encode_lossless(&texts[&id]));
                let leaks = self.new_secrets(secrets, base, &path, content.text()).await?;
                if !leaks.is_empty() {
                    files.push(LeakyFile { path, leaks, mode, content });
                }
            }
        }
    }

    /// The secrets in a new `text` of the file at `path`. One that `base` has anywhere is out already.
    pub async fn new_secrets(&self, secrets: &Secrets, base: &Treeish, path: &str, text: &str) -> Result<Vec<Leak>> {
        if secrets.allowed_files.is_match(path) || secrets.added("", text).is_empty() {
            return Ok(Vec::new());
        }
        let name = format!("{base}:{path}");

        let before = blobs::read(self, &[&name], &LIMITS).await?.into_values().next().unwrap_or_default();
        let mut leaks = Vec::new();
        for leak in secrets.added(Content::of(&encode_lossless(&before)).text(), text) {
            // Keys of one kind begin with the same line, so every line must be there.
            for line in leak.value.lines().filter(|line| !line.is_empty()) {
                if !blobs::is_anywhere_in(self, base, line).await? {
                    leaks.push(leak);
                    break;
                }
            }
        }
        Ok(leaks)
    }

    /// Whether any commit after `base`, up to `tip`, has a secret in its files or its message.
    pub async fn commits_leak(&self, secrets: &Secrets, base: &CommitId, tip: &CommitId) -> Result<bool> {
        Ok(self.masked(secrets, base, tip).await?.commit != *tip)
    }

    /// Writes the commits after `base`, up to `tip`, again with their secrets masked. No ref moves.
    pub async fn masked(&self, secrets: &Secrets, base: &CommitId, tip: &CommitId) -> Result<Masked> {
        let range = format!("{base}..{tip}");
        let oldest_first = self.read(&["rev-list", "--reverse", "--topo-order", &range, "--"]).await?;
        let mut originals = BTreeMap::new();
        let mut rewritten: HashMap<&str, String> = HashMap::new();
        for commit in oldest_first.lines() {
            let object = self.feed(&["cat-file", "commit", commit], None).await?;
            let (header, message) = object.split_once("\n\n").unwrap_or((&object, ""));
            let mut masked = String::new();
            for line in header.split('\n') {
                masked += &match line.split_once(' ') {
                    Some(("tree", tree)) => {
                        format!(
                            "tree {}\n",
                            self.masked_tree(secrets, base, TreeId::from_git(tree), &mut originals).await?
                        )
                    }
                    Some(("parent", id)) => format!("parent {}\n", rewritten.get(id).map_or(id, String::as_str)),
                    _ => format!("{line}\n"),
                };
            }
            masked += &format!("\n{}", without(message, &secrets.added("", message)));
            if masked.trim_end() != object.trim_end() {
                let id = self.feed(&["hash-object", "-t", "commit", "-w", "--stdin"], Some(&masked)).await?;
                rewritten.insert(commit, id.trim_end().to_owned());
            }
        }
        Ok(Masked { commit: rewritten.get(&**tip).map_or_else(|| tip.clone(), CommitId::new), originals })
    }

    async fn masked_tree(
        &self,
        secrets: &Secrets,
        base: &CommitId,
        tree: TreeId,
        originals: &mut BTreeMap<String, Vec<u8>>,
    ) -> Result<TreeId> {
        let mut entries = Vec::new();
        for LeakyFile { path, leaks, mode, content } in self.leaks(secrets, &base.tree(), &tree).await? {
            let id = blobs::write(self, &decode_lossless(&content.bytes_without(&leaks))).await?;
            originals.insert(path.clone(), content.bytes_without(&[]));
            entries.push((path, Version::new(&mode, &id)));
        }
        if entries.is_empty() { Ok(tree) } else { self.tree_with_entries(&tree, &entries).await }
    }

    /// Masks the secrets on a ref that is at `commit`. The ref's log, which no push takes along, holds that commit.
    pub async fn mask_reference(&self, reference: &str, base: &CommitId, commit: &CommitId) -> Result<()> {
        let masked = self.masked(&*self.secrets().await?, base, commit).await?.commit;
        if masked == *commit {
            return Ok(());
        }
        self.with_own_identity().run(&["update-ref", "--create-reflog", reference, &masked, commit]).await
    }
}

#[cfg(test)]
mod tests {
    use super::Content;

    #[test]
    fn utf_16_without_a_mark_is_searched_as_text_and_keeps_its_bytes() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = "key = 1".encode_utf16().flat_map(order).collect();
            let content = Content::of(&bytes);
            assert_eq!((content.text(), content.bytes_without(&[])), ("key = 1", bytes));
        }
    }
}
