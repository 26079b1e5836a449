//! Reads a tar archive as if it were a folder. Its files are held in memory, and never written.
//!
//! They have to be held, since a folder's files are sent in an order that an archive need not have.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;

use super::{
    find::{InputFile, Listing, is_hidden},
    pairs::{header_among, pair_among},
    skipped::SkipKind,
};
use crate::cli::args::resolved;

const ENDINGS: [&str; 3] = [".tar", ".tar.gz", ".tgz"];
const GZIP_START: [u8; 2] = [0x1f, 0x8b];
/// Of the whole archive without its compression. Each file takes at least 512 bytes of it.
const MOST_MIB: u64 = 256;

/// A file of an archive.
#[derive(Clone)]
pub struct Member {
    /// The archive's full path, and then the file's path inside it.
    pub source: String,
    pub data: Bytes,
    /// Empty if it has none.
    pub companion: Bytes,
    pub modified: Option<SystemTime>,
}

pub fn is_archive(path: &Path) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// What a search of the unpacked archive would find. It fails unless the whole archive is sound.
pub fn read(archive: &Path) -> Result<Listing> {
    let mut file = BufReader::new(File::open(archive)?);
    let unpacked: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP_START) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut limited = unpacked.take((MOST_MIB << 20) + 1);
    let mut listing = Listing::default();
    let members = read_members(archive, &mut limited, &mut listing);
    ensure!(
        limited.limit() > 0,
        "it holds more than the limit of {MOST_MIB} MiB; unpack it, and import the folder"
    );
    listing.files = with_companions(archive, &members?);
    listing.order_by_time();
    Ok(listing)
}

/// The files to read, by their paths inside the archive. The others are skipped in `listing`.
fn read_members(
    archive: &Path,
    mut input: impl Read,
    listing: &mut Listing,
) -> Result<BTreeMap<PathBuf, Member>> {
    let full_path = resolved(archive);
    let mut members = BTreeMap::new();
    for entry in tar::Archive::new(&mut input).entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let path = inner_path(&entry.path()?);
        let skip_kind = if path.iter().any(is_hidden) {
            Some(SkipKind::Hidden)
        } else if !kind.is_file() {
            Some(SkipKind::NotAFile)
        } else {
            SkipKind::of_path(&path)
        };
        if let Some(kind) = skip_kind {
            listing.skip(&archive.join(&path), kind);
            continue;
        }

        let mut data = Vec::new();
        let length = entry.read_to_end(&mut data)? as u64;
        ensure!(length == entry.size(), "it ends inside {}", path.display());
        let age = entry.header().mtime().map(Duration::from_secs).ok();
        let member = Member {
            source: full_path.join(&path).to_string_lossy().into_owned(),
            data: data.into(),
            companion: Bytes::new(),
            modified: age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age)),
        };
        // Of two files with one path the later counts, as when they are unpacked.
        members.insert(path, member);
    }
    // Only at its very end does gzip check what it gave.
    io::copy(&mut input, &mut io::sink())?;
    Ok(members)
}

/// The path without `/`, `.` and `..`, so that each source lies below the archive's own path.
fn inner_path(path: &Path) -> PathBuf {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    path.components().filter(is_name).collect()
}

/// Each file, with the companion or the header that its path points to.
fn with_companions(archive: &Path, members: &BTreeMap<PathBuf, Member>) -> Vec<InputFile> {
    let exists = |path: &Path| members.contains_key(path);
    let headers = members.keys().filter_map(|path| header_among(path, exists));
    let headers: HashSet<PathBuf> = headers.collect();
    let mut files = Vec::new();
    for (path, member) in members {
        let companion = match pair_among(path, exists) {
            Some((data, _)) if data != *path => continue,
            Some((_, companion)) => Some(companion),
            None if headers.contains(path) => continue,
            None => header_among(path, exists),
        };
        let mut member = member.clone();
        if let Some(companion) = &companion {
            member.companion = members[companion].data.clone();
        }
        files.push(InputFile {
            path: archive.join(path),
            companion: companion.map(|companion| archive.join(companion)),
            bytes: Some((member.data.len() + member.companion.len()) as u64),
            in_folder: true,
            member: Some(member),
        });
    }
    files
}
