//! Imports and exports: the messages that carry a tuner's own file, and their settings.

use tonic::Status;

use super::{best, filter, pb};
use crate::{
    model::{
        Device, Invalid, Key, Revision, Source, checked_text,
        limits::{HELD_RENEWALS, NAME_BYTES},
    },
    service::{
        At, BestOptions, Error, ExportChunk, ExportOptions, FolderPart, ImportChunk, ImportOptions,
        ImportReport,
    },
    tuners::{self, Exporter, FormatRef, Hints, Versions, layout},
};

/// Leaves room to add a file's own lines and still fit the database's signed integers.
const MAX_LINE_OFFSET: u64 = i64::MAX as u64 / 2;

/// `None` if no format is named.
pub(super) fn optional_format(name: &str) -> Result<Option<FormatRef>, Invalid> {
    if name.is_empty() {
        return Ok(None);
    }
    tuners::format_named(name).map(Some)
}

pub(super) fn source(name: &str, default: &str, worker: &str) -> Result<Source, Invalid> {
    let name = if name.trim().is_empty() {
        default
    } else {
        name
    };
    Source::new(name, worker)
}

/// Reads the fields `toolchain` and `code`.
pub(super) fn versions(toolchain: &str, code: &str) -> Result<Versions, Invalid> {
    Ok(Versions {
        toolchain: filter::toolchain(toolchain)?,
        code: filter::code(code)?,
    })
}

/// Reads the settings of an import, which only its first message has.
pub fn import_options(first: &pb::ImportLogRequest) -> Result<ImportOptions, Invalid> {
    let source = source(&first.source, "imported", "")?;
    let held = first.held_renewals.len();
    // A file's last batches may come on top of the limit.
    Invalid::check_limit("held_renewals", held, 2 * HELD_RENEWALS, "numbers")?;
    let label = Device::parse(&first.device)?;
    let format = optional_format(&first.format)?;
    let target = filter::target(&first.target)?;
    let hints = Hints {
        file_name: source.name.clone(),
        format,
        has_label: label.is_some(),
        target: (!target.is_empty()).then_some(target),
        key: optional_key(&first.key_json)?,
        variant: checked_text("variant", &first.variant, NAME_BYTES)?.into(),
        versions: versions(&first.toolchain, &first.code)?,
        line_offset: first.line_offset.min(MAX_LINE_OFFSET),
        shared_header: None,
    };
    Ok(ImportOptions {
        source: source.into(),
        label,
        hints,
        dry_run: first.dry_run,
        more_files_follow: first.more_files_follow,
        held_renewals: first.held_renewals.clone(),
    })
}

fn optional_key(json: &str) -> Result<Option<Key>, Invalid> {
    if json.is_empty() {
        return Ok(None);
    }
    let key = Key::parse(json).map_err(|invalid| Invalid::new("key_json", invalid.cause))?;
    Ok(Some(key))
}

/// The bytes of one message of an import. A broken stream is an error, and not the file's end.
pub fn import_chunk(message: Result<pb::ImportLogRequest, Status>) -> Result<ImportChunk, Error> {
    match message {
        Ok(message) => Ok(ImportChunk {
            companion: message.companion,
            data: message.data,
        }),
        Err(status) => {
            let cause = format!("the file was cut off: {}", status.message());
            Err(Error::Precondition(cause))
        }
    }
}

impl From<ImportReport> for pb::ImportLogResponse {
    fn from(report: ImportReport) -> Self {
        let problem = |(line, reason)| pb::Problem { line, reason };
        Self {
            added: report.added,
            duplicates: report.duplicates,
            relabelled: report.relabelled,
            refused: report.refused,
            misses: report.misses,
            already_tuned: report.already_tuned,
            problems: report.problems.into_iter().map(problem).collect(),
            warnings: report.warnings,
            unrecognized: report.unrecognized,
            revision: Some(report.revision as u64),
            held_renewals: report.held_renewals,
        }
    }
}

pub fn export_options(request: &pb::ExportLogRequest) -> Result<ExportOptions, Invalid> {
    let format = tuners::format_named(&request.format)?;
    if request.folder && !layout::fills_folder(format) {
        let cause = format!("the files of {format} are not found by their names");
        return Err(Invalid::new("folder", cause));
    }
    Ok(ExportOptions {
        query: filter::record_query(request.filter.as_ref())?,
        at: At::parse(&request.at)?,
        format,
        dialect: Exporter::dialect_named(format, &request.dialect)?,
        is_folder: request.folder,
        best: best_options(request)?,
        drop_old_options: request.drop_old_options,
    })
}

fn best_options(request: &pb::ExportLogRequest) -> Result<Option<BestOptions>, Invalid> {
    if request.best {
        return Ok(Some(BestOptions {
            policy: best::policy(request.policy)?,
            rank: best::rank(request.rank)?,
        }));
    }
    for (field, value) in [("rank", request.rank), ("policy", request.policy)] {
        if value != 0 {
            return Err(Invalid::new(field, "needs `best`"));
        }
    }
    Ok(None)
}

pub fn export_response(chunk: ExportChunk, revision: Revision) -> pb::ExportLogResponse {
    let mut message = pb::ExportLogResponse {
        data: chunk.data,
        companion: chunk.companion,
        revision: Some(revision as u64),
        ..Default::default()
    };
    if let Some((records, summary)) = chunk.end {
        message.records = records;
        message.file_name = summary.file_name;
        message.warnings = summary.warnings;
    }
    if let Some(part) = chunk.folder_part {
        add_folder_part(part, &mut message);
    }
    message
}

fn add_folder_part(part: FolderPart, message: &mut pb::ExportLogResponse) {
    match part {
        FolderPart::Piece { path } => message.file_name = path,
        FolderPart::LastPiece(file) => {
            let lent = |(device, records)| pb::BorrowedConfigs { device, records };
            message.file_name = file.path;
            message.file = Some(pb::ExportedFile {
                records: file.records,
                borrowed: file.donors.into_iter().map(lent).collect(),
            });
        }
        FolderPart::Withdrawn { path } => message.withdrawn_file = path,
        FolderPart::End { variables, advice } => {
            let variables = variables.into_iter().map(|variable| pb::ExportVariable {
                name: variable.name,
                paths: variable.paths,
                value: variable.value,
            });
            message.variables = variables.collect();
            message.advice = advice;
        }
    }
}
