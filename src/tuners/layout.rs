//! Which files a path stands for, to import from or to export to. Nothing here opens a file.

use itertools::iproduct;

use super::{
    format::{FilePair, FormatRef, Layout, without_gzip_ending},
    formats,
};
use crate::model::{Invalid, excerpt};

/// What the usual file systems allow for one name.
const PART_BYTES: usize = 255;
/// With a folder before it, a path must still fit the system's limit of 4096.
const PATH_BYTES: usize = 1024;

/// The names of a file and of its companion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChoice {
    /// Whether the files are inside the path, which is then a folder, or else beside it.
    pub inside: bool,
    /// `None` if only the export can tell, at its end.
    pub data: Option<String>,
    pub companion: Option<String>,
}

/// Whether an export is two files, and so cannot go to standard output.
pub fn has_companion(format: FormatRef) -> bool {
    format.layout().pair().is_some()
}

/// Whether an export can go to a folder, where it takes the names that the tuner looks for.
pub fn names_its_files(format: FormatRef) -> bool {
    !matches!(format.layout(), Layout::OneFile)
}

/// Whether an export to a folder writes as many files as its records need.
pub fn fills_folder(format: FormatRef) -> bool {
    matches!(format.layout(), Layout::NamedFile)
}

/// Refuses a path that is not that of a file inside a folder.
///
/// Paths are made of stored text, which anyone may have written.
pub fn check_inside(path: &str) -> Result<(), String> {
    let is_name = |part: &str| !matches!(part, "" | "." | "..");
    let is_too_long = |part: &str| part.len() > PART_BYTES;
    let fault = if !path.split('/').all(is_name) {
        "is not inside the folder"
    } else if path.contains(char::is_control) {
        "has a control character"
    } else if path.len() > PATH_BYTES || path.split('/').any(is_too_long) {
        "is too long"
    } else {
        return Ok(());
    };
    Err(format!("the path {} {fault}", excerpt(path)))
}

/// The pairs of files that an import of the path may mean, the likeliest first.
///
/// `name` is the last part of the path. With no pair whose files both exist, it means itself.
pub fn import_choices(name: &str, is_folder: bool) -> Vec<FileChoice> {
    let pairs = formats().filter_map(|format| format.layout().pair());
    pairs
        .flat_map(|pair| pair_choices(pair, name, is_folder))
        .collect()
}

fn pair_choices(pair: FilePair, name: &str, is_folder: bool) -> Vec<FileChoice> {
    let plain_name = without_gzip_ending(name);
    let start = if is_folder {
        Some(pair.usual_start)
    } else {
        pair.start_of(plain_name)
    };
    let Some(start) = start else {
        return Vec::new();
    };

    // The file that was named is taken as it is. Any other may be packed or not.
    let spellings = |wanted: String| {
        if !is_folder && wanted == plain_name {
            return vec![name.to_owned()];
        }
        let packed = format!("{wanted}.gz");
        vec![wanted, packed]
    };
    let data_names = spellings(pair.data_name(start));
    let companion_names = spellings(pair.companion_name(start));
    iproduct!(data_names, companion_names)
        .map(|(data, companion)| FileChoice {
            inside: is_folder,
            data: Some(data),
            companion: Some(companion),
        })
        .collect()
}

/// The files that an export to the path writes. `name` is the last part of the path.
pub fn export_choice(
    format: FormatRef,
    name: &str,
    is_folder: bool,
) -> Result<FileChoice, Invalid> {
    match format.layout() {
        Layout::Pair(pair) => {
            // A path that names neither file of the pair is a folder, even if it does not exist.
            let named_start = pair.start_of(name).filter(|_| !is_folder);
            let start = named_start.unwrap_or(pair.usual_start);
            Ok(FileChoice {
                inside: named_start.is_none(),
                data: Some(pair.data_name(start)),
                companion: Some(pair.companion_name(start)),
            })
        }
        Layout::NamedFile if is_folder => Ok(FileChoice {
            inside: true,
            data: None,
            companion: None,
        }),
        Layout::OneFile if is_folder => {
            let cause = format!("{} is a folder; name the file to write", excerpt(name));
            Err(Invalid::new("path", cause))
        }
        Layout::OneFile | Layout::NamedFile => Ok(FileChoice {
            inside: false,
            data: Some(name.into()),
            companion: None,
        }),
    }
}
