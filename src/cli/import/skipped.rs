//! The files of a folder or an archive that an import passes over, counted by kind.

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::archive;
use crate::{
    cli::output,
    tuners::{folder, unread::UnreadKind},
};

/// How many files of one kind are named to people. `--json` has them all.
const MOST_NAMED: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipKind {
    Unread(UnreadKind),
    /// In no format that is read. It holds the ending of the file's name, which may be empty.
    Unknown(String),
    Archive,
    Backup,
    NotAFile,
    Hidden,
}

impl SkipKind {
    /// The kind of a file whose path shows that it is not to be read.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy();
        if folder::is_leftover(&name) {
            Some(Self::Backup)
        } else if archive::is_archive(path) {
            Some(Self::Archive)
        } else {
            folder::unread_kind(&name).map(Self::Unread)
        }
    }

    /// The kind of a file that the server did not recognize, for this reason.
    pub fn of_refusal(path: &Path, reason: &str) -> Self {
        if let Some(kind) = UnreadKind::with_reason(reason) {
            return Self::Unread(kind);
        }
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        // A number or a hash after the last dot would make a kind of each file.
        let is_word = ending.bytes().all(|byte| byte.is_ascii_alphabetic());
        Self::Unknown(if is_word {
            ending.to_lowercase()
        } else {
            String::new()
        })
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Unread(kind) => kind.name(),
            Self::Unknown(_) => "unknown",
            Self::Archive => "archive",
            Self::Backup => "backup",
            Self::NotAFile => "not_a_file",
            Self::Hidden => "hidden",
        }
    }

    fn explanation(&self) -> String {
        match self {
            Self::Unread(kind) => kind.explanation().into(),
            Self::Unknown(ending) if ending.is_empty() => {
                "empty or in no supported format; name one to learn why".into()
            }
            Self::Unknown(ending) => {
                format!("*.{ending} that is empty or in no supported format; name one to learn why")
            }
            Self::Archive => "a tar archive; name one to import it".into(),
            Self::Backup => "a backup or temporary copy; name one to import it".into(),
            Self::NotAFile => "a link that is not followed, a pipe or a device".into(),
            Self::Hidden => "a hidden file or folder; name one to import it".into(),
        }
    }
}

#[derive(Default)]
pub struct Skipped {
    by_kind: BTreeMap<SkipKind, Vec<String>>,
}

impl Skipped {
    pub fn add(&mut self, file: String, kind: SkipKind) {
        self.by_kind.entry(kind).or_default().push(file);
    }

    /// Explains the files, with one line for each kind.
    pub fn show(&self) {
        for (kind, files) in &self.by_kind {
            let count = output::count(files.len() as u64, "file");
            let mut line = format!("skipped {count}: {}", kind.explanation());
            // The explanation of a known kind says more than a cache's hashes would.
            if !matches!(kind, SkipKind::Unread(_)) {
                let more = if files.len() > MOST_NAMED {
                    ", ..."
                } else {
                    ""
                };
                line += &format!(" ({}{more})", files.iter().take(MOST_NAMED).join(", "));
            }
            output::note(line);
        }
    }

    /// What to add to the line that sums up an import.
    pub fn summary(&self) -> String {
        let count_of = |kind| self.by_kind.get(&kind).map_or(0, Vec::len) as u64;
        let (backups, hidden) = (count_of(SkipKind::Backup), count_of(SkipKind::Hidden));
        let all = self.by_kind.values().map(Vec::len).sum::<usize>() as u64;
        let parts = [
            (all - backups - hidden, "file", " of other kinds"),
            (backups, "backup", " (name one to import it)"),
            (hidden, "hidden name", ""),
        ];
        let present = parts.iter().filter(|(count, ..)| *count > 0);
        present
            .map(|(count, noun, rest)| format!("; skipped {}{rest}", output::count(*count, noun)))
            .join("")
    }
}

#[derive(Serialize)]
struct SkippedJson<'a> {
    /// Without hidden names, which it has never had.
    skipped: Vec<&'a String>,
    skipped_kinds: Vec<KindJson<'a>>,
}

#[derive(Serialize)]
struct KindJson<'a> {
    kind: &'static str,
    explanation: String,
    count: usize,
    files: &'a [String],
}

impl Serialize for Skipped {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = SkippedJson {
            skipped: Vec::new(),
            skipped_kinds: Vec::new(),
        };
        for (kind, files) in &self.by_kind {
            if *kind != SkipKind::Hidden {
                json.skipped.extend(files);
            }
            json.skipped_kinds.push(KindJson {
                kind: kind.name(),
                explanation: kind.explanation(),
                count: files.len(),
                files,
            });
        }
        json.skipped.sort();
        json.serialize(serializer)
    }
}
