//! Which files a path stands for, to import from or to export to. Nothing here opens a file.

use super::{
    Format, FormatRef,
    meta_schedule::read::{RECORD_FILE, WORKLOAD_FILE, pair_of},
};
use crate::model::{Invalid, excerpt};

/// The names of a file and of its companion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChoice {
    /// Whether the files are inside the path, which is then a folder, or else beside it.
    pub inside: bool,
    /// `None` if only the export can tell, at its end.
    pub data: Option<String>,
    pub companion: Option<String>,
}

/// The pairs of files that an import of the path may mean, the likeliest first.
///
/// `name` is the last part of the path. With no pair whose files both exist, it means itself.
pub fn import_choices(name: &str, is_folder: bool) -> Vec<FileChoice> {
    let plain = name.strip_suffix(".gz").unwrap_or(name);
    let pair = if is_folder {
        pair_of(RECORD_FILE)
    } else {
        pair_of(plain)
    };
    let Some((data, companion)) = pair else {
        return Vec::new();
    };

    let spellings = |wanted: &str| {
        if !is_folder && wanted == plain {
            vec![name.to_owned()]
        } else {
            vec![wanted.to_owned(), format!("{wanted}.gz")]
        }
    };
    itertools::iproduct!(spellings(&data), spellings(&companion))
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
    match format {
        Format::MetaSchedule => {
            let named = pair_of(name).filter(|_| !is_folder);
            let inside = named.is_none();
            let (data, companion) = named.unwrap_or((RECORD_FILE.into(), WORKLOAD_FILE.into()));
            Ok(FileChoice {
                inside,
                data: Some(data),
                companion: Some(companion),
            })
        }
        Format::Triton | Format::VllmMoe if is_folder => Ok(FileChoice {
            inside: true,
            data: None,
            companion: None,
        }),
        _ if is_folder => Err(Invalid::new(
            "path",
            format!("{} is a folder; name the file to write", excerpt(name)),
        )),
        _ => Ok(FileChoice {
            inside: false,
            data: Some(name.into()),
            companion: None,
        }),
    }
}
