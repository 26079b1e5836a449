//! Knows the names that editors and other tools give to their copies of a file.
//!
//! Such a copy is stale or half written, so it must not count as a tuner's latest word.

use super::format::without_gzip_ending;

/// What is put after a file's name and a dot. A number or a date may follow it.
const ENDINGS: &[&str] = &[
    "back",
    "backup",
    "bak",
    "bck",
    "bk",
    "bkp",
    "copy",
    "crdownload",
    "dpkg-dist",
    "dpkg-old",
    "old",
    "orig",
    "original",
    "part",
    "partial",
    "prev",
    "rej",
    "rpmnew",
    "rpmorig",
    "rpmsave",
    "sav",
    "save",
    "swn",
    "swo",
    "swp",
    "temp",
    "tmp",
];
/// TVM's tutorials keep every trial in `NAME.log.tmp`, and only the best in `NAME.log`.
const WHOLE_LOG_ENDING: &str = ".log.tmp";
/// What people and file managers put between a name and its ending, after a separator.
const COPY_WORDS: &[&str] = &["backup", "bak", "copy", "orig"];
/// What `git mergetool` puts there, before a number.
const MERGE_MARKS: &[&str] = &["_BASE", "_LOCAL", "_REMOTE"];
/// What Syncthing puts there, before a time and a device's id.
const CONFLICT_MARK: &str = ".sync-conflict-";

/// Whether the name is that of a backup or a temporary copy, whatever kind of file was copied.
pub fn has_leftover_ending(name: &str) -> bool {
    let name = without_gzip_ending(name);
    let is_autosave = name.starts_with('#') && name.ends_with('#');
    let is_whole_log = name.ends_with(WHOLE_LOG_ENDING);
    is_autosave || name.ends_with('~') || (before_ending(name).is_some() && !is_whole_log)
}

/// The name without the marks of a copy, such as ` (1)`, ` - Copy`, `_backup`, `.old` or `~`.
///
/// It is for the part before a file's proper ending.
pub fn without_copy_marks(mut stem: &str) -> &str {
    while let Some(shorter) = before_mark(stem) {
        stem = shorter;
    }
    stem
}

fn before_mark(stem: &str) -> Option<&str> {
    stem.strip_suffix('~')
        .or_else(|| before_brackets(stem))
        .or_else(|| before_conflict_mark(stem))
        .or_else(|| before_ending(stem))
        .or_else(|| before_copy_word(stem))
}

/// Brackets mark a copy if they hold its number, or say that it is one.
fn before_brackets(stem: &str) -> Option<&str> {
    let (before, inside) = stem.strip_suffix(')')?.rsplit_once('(')?;
    let is_copy = without_number(inside).is_empty() || inside.to_lowercase().contains("copy");
    is_copy.then(|| before.trim_end())
}

fn before_conflict_mark(stem: &str) -> Option<&str> {
    if let Some((before, _)) = stem.split_once(CONFLICT_MARK) {
        return Some(before);
    }
    let unnumbered = without_number(stem);
    let before_merge_mark = |mark| unnumbered.strip_suffix(mark);
    let before = MERGE_MARKS.iter().copied().find_map(before_merge_mark)?;
    (unnumbered != stem).then_some(before)
}

fn before_ending(name: &str) -> Option<&str> {
    let unnumbered = without_number(name);
    let (before, ending) = unnumbered.rsplit_once('.')?;
    let ending = ending.to_ascii_lowercase();
    // `split` and download tools number the pieces of a file, and a piece is no copy.
    let is_piece = ending == "part" && unnumbered != name;
    (ENDINGS.contains(&ending.as_str()) && !is_piece).then_some(before)
}

fn before_copy_word(stem: &str) -> Option<&str> {
    const SEPARATORS: [char; 3] = [' ', '_', '-'];
    let (before, word) = without_number(stem).rsplit_once(SEPARATORS)?;
    let is_copy = COPY_WORDS.contains(&word.to_ascii_lowercase().as_str());
    is_copy.then(|| before.trim_end_matches(SEPARATORS))
}

/// The name without a number or a date at its end.
fn without_number(name: &str) -> &str {
    name.trim_end_matches(|letter: char| letter.is_ascii_digit() || " .-_:".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endings_of_copies_are_known() {
        for name in [
            "a.json.bak",
            "a.json.BAK",
            "a.json.bak2",
            "a.json.bak.1",
            "a.json.bak-2026-01-31",
            "a.json.bak.gz",
            "a.json~",
            "a.json.~3~",
            "#a.json#",
            "a.csv.orig",
            "a.json.tmp",
            "a.log.old",
            "a.json.part",
        ] {
            assert!(has_leftover_ending(name), "{name}");
        }
    }

    #[test]
    fn rotated_logs_pieces_and_whole_logs_are_no_copies() {
        for name in [
            "a.log",
            "a.log.1",
            "a.log.2.gz",
            "a.log.part1",
            "a.log.tmp",
            "a (1).log",
            "old.json",
            "backup",
        ] {
            assert!(!has_leftover_ending(name), "{name}");
        }
    }

    #[test]
    fn the_marks_of_a_copy_come_off_a_name() {
        for mark in [
            "",
            " (1)",
            " copy",
            " copy 2",
            " - Copy (3)",
            " (Ada's conflicted copy 2026-01-31)",
            ".sync-conflict-20260131-120000-ABCDEFG",
            "_LOCAL_4242",
            "_backup",
            ".old",
            ".bak~",
        ] {
            for name in ["H200", "Intel(R)_Arc(TM)", "gpu-old", "[128, 128]"] {
                assert_eq!(without_copy_marks(&format!("{name}{mark}")), name);
            }
        }
    }
}
