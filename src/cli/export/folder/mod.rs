//! An export of as many files as the records need, into a folder.

mod changes;
mod report;
mod staging;
mod swap;

use std::{fs::File, io::Write, path::Path};

use anyhow::{Context, Result, bail};
use tonic::Streaming;

use self::{
    report::{Report, WrittenFile},
    staging::Staging,
};
use crate::{
    cli::{atomic::cannot_write, output},
    server::stop_on_signal,
    wire::pb,
};

pub async fn write(
    mut pieces: Streaming<pb::ExportLogResponse>,
    folder: &Path,
    json: bool,
) -> Result<()> {
    // From here on a signal ends the download, or else waits until the files are in place.
    let stop = stop_on_signal()?;
    let mut staging = Staging::open(folder)?;
    let (files, last_piece) = tokio::select! {
        received = receive(&mut pieces, &mut staging, folder) => received?,
        () = stop.cancelled() => bail!("interrupted; {} is as it was", folder.display()),
    };
    // The variables come from the server, so they are checked before anything changes.
    let mut report = Report::new(folder, files, last_piece)?;
    report.add(staging.commit()?);
    report.print(json)
}

/// Writes every file, and gives their list and the last piece, which sums up the export.
async fn receive(
    pieces: &mut Streaming<pb::ExportLogResponse>,
    staging: &mut Staging,
    folder: &Path,
) -> Result<(Vec<WrittenFile>, pb::ExportLogResponse)> {
    let bar = output::progress(None);
    let mut files = Vec::new();
    let mut unfinished: Option<File> = None;
    while let Some(piece) = pieces.message().await? {
        if !piece.withdrawn_file.is_empty() {
            staging.withdraw(&piece.withdrawn_file)?;
            continue;
        }
        if piece.file_name.is_empty() {
            return Ok((files, piece));
        }

        let mut file = match unfinished.take() {
            Some(file) => file,
            None => staging.create_file(&piece.file_name)?,
        };
        file.write_all(&piece.data)
            .with_context(|| cannot_write(&folder.join(&piece.file_name)))?;
        bar.inc(piece.data.len() as u64);
        match piece.file {
            Some(end) => files.push(WrittenFile::new(piece.file_name, end)),
            None => unfinished = Some(file),
        }
    }
    bail!("the server ended the export before its last file")
}
