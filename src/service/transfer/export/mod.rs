//! Writes the records of one revision out as a tuner's own file, or as a folder of such files.
//!
//! Records are read a page at a time, as the caller asks for chunks. So a caller that stalls holds
//! one page of records, and no connection to the database.

mod adoption;
mod answers;
mod choice;
mod devices;
mod files;
mod folder;
mod loader;
mod mixing;
mod one_file;
mod pages;
mod scope;
mod unsent;
mod winners;

use tokio::sync::OwnedSemaphorePermit;

pub use self::{choice::BestOptions, files::entries_of, folder::FolderPart};
use self::{
    folder::FolderExport,
    one_file::FileExport,
    scope::{Scope, Writing},
};
use super::Transfer;
use crate::{
    model::Revision,
    service::{At, Policy, RecordQuery, Result, bulk, naming},
    tuners::{Exporter, FormatRef, Summary, WriteOptions},
};

pub struct ExportOptions {
    pub format: FormatRef,
    /// One of the format's, or `None` to write each record as it came.
    pub dialect: Option<&'static str>,
    /// Whether to write as many files as the records need.
    pub is_folder: bool,
    pub query: RecordQuery,
    /// `None` to write every chosen record, and not only the winners.
    pub best: Option<BestOptions>,
    pub drop_old_options: bool,
    pub at: At,
}

/// The next bytes of a file and of its companion.
#[derive(Default)]
pub struct ExportChunk {
    pub data: Vec<u8>,
    pub companion: Vec<u8>,
    /// In a folder: what the chunk is a part of.
    pub folder_part: Option<FolderPart>,
    /// In the last chunk: how many records were written, and what to know about them.
    pub end: Option<(u64, Summary)>,
}

pub struct Export {
    revision: Revision,
    kind: Kind,
    _slot: OwnedSemaphorePermit,
}

enum Kind {
    File(Box<FileExport>),
    Folder(Box<FolderExport>),
}

impl Transfer {
    pub async fn export(&self, options: ExportOptions) -> Result<Export> {
        let slot = self.outgoing_streams.take()?;
        let mut query = options.query;
        // Most formats can hold only their own tuner's records, so those are the default.
        if query.filter.tuner.is_empty() && query.workload.is_none() {
            query.filter.tuner = options.format.tuner().unwrap_or_default().into();
        }
        let revision = self.revisions.resolve(&options.at).await?;
        let rules = self.store.rules(revision).await?;
        let policy = options.best.map(|best| best.policy);
        let writing = Writing {
            format: options.format,
            options: WriteOptions {
                drop_old_options: options.drop_old_options,
                dialect: options.dialect,
                is_in_folder: options.is_folder,
                is_by_source: options.best.is_none() && !query.filter.source.is_empty(),
                is_for_one_machine: policy == Some(Policy::Closest),
                ..Exporter::usual_options(rules.clone())
            },
        };
        let scope = Scope {
            store: &self.store,
            best: &self.best,
            filter: &naming::filter_under(&self.store, query, &rules).await?,
            revision,
        };
        let kind = if options.is_folder {
            let export = FolderExport::start(&scope, writing, options.best);
            Kind::Folder(export.await?.into())
        } else {
            let export = FileExport::start(&scope, writing, options.best);
            Kind::File(export.await?.into())
        };
        Ok(Export {
            revision,
            kind,
            _slot: slot,
        })
    }
}

impl Export {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The next chunk and the rest of the export, or `None` after the last chunk.
    pub async fn next(mut self) -> Result<Option<(ExportChunk, Self)>> {
        bulk::run(async move { Ok(self.next_chunk().await?.map(|chunk| (chunk, self))) }).await?
    }

    async fn next_chunk(&mut self) -> Result<Option<ExportChunk>> {
        match &mut self.kind {
            Kind::File(export) => export.next_chunk().await,
            Kind::Folder(export) => export.next_chunk().await,
        }
    }
}
