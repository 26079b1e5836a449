//! What the paths of an import's files say about which to read, and in which order.

use super::{
    format::Hints, formats, header_file, leftovers::has_leftover_ending, unread::UnreadKind,
};

/// Whether the file is a backup or a temporary copy, which a search of a folder passes over.
pub fn is_leftover(path: &str) -> bool {
    let hints = hints_of(path);
    has_leftover_ending(hints.base_name()) || formats().any(|format| format.is_leftover(&hints))
}

/// Whether only its time of writing tells this file's place among others of its kind.
pub fn is_ordered_by_time(path: &str) -> bool {
    let hints = hints_of(path);
    formats().any(|format| format.is_ordered_by_time(hints.base_name()))
}

/// What the file is, if its path alone shows that it is not read.
pub fn unread_kind(path: &str) -> Option<UnreadKind> {
    UnreadKind::of_path(&hints_of(path))
}

/// The name of the file that holds this file's header. It lies beside this file's folder.
pub fn header_file(path: &str) -> Option<&'static str> {
    header_file::name_for(&hints_of(path))
}

fn hints_of(path: &str) -> Hints {
    Hints {
        file_name: path.into(),
        ..Hints::default()
    }
}
