//! An export of as many files as the records need.
//!
//! A first pass sorts the records into files. Then one file at a time is written and sent. A writer
//! names its file only at the end, so each file is whole before its first byte leaves.

mod contents;
mod notes;
mod paths;
mod plan;

use std::collections::VecDeque;

use indexmap::IndexMap;

use self::{
    notes::{Notes, Variable},
    paths::{Owner, Paths},
    plan::PlannedFile,
};
use super::{
    ExportChunk,
    adoption::Adoption,
    choice::BestOptions,
    loader::Loader,
    pages::Pages,
    scope::{Scope, Writing},
    unsent::Unsent,
};
use crate::{
    model::{
        Device, Record, Rules, RunSet,
        memory::{KEPT, Share},
    },
    service::{Error, Result},
    store::{Selection, Store},
    tuners::{Exporter, SideFile, Summary, layout},
};

/// What one chunk of a folder is.
pub enum FolderPart {
    Piece {
        path: String,
    },
    LastPiece(WrittenFile),
    /// A file that must not be in the folder, since each of its configs is banned or failing.
    Withdrawn {
        path: String,
    },
    End {
        variables: Vec<Variable>,
        advice: Vec<String>,
    },
}

pub struct WrittenFile {
    pub path: String,
    pub records: u64,
    pub donors: Donors,
}

/// How many configs each other device has lent, by its name.
type Donors = IndexMap<String, u64>;

pub struct FolderExport {
    store: Store,
    writing: Writing,
    /// The files that have yet to be written.
    planned: VecDeque<PlannedFile>,
    /// Their records.
    records: Loader,
    borrowing: Option<Borrowing>,
    /// The files that are written, and wait to be sent.
    ready: VecDeque<(WrittenFile, Unsent)>,
    paths: Paths,
    notes: Notes,
    written_records: u64,
    has_withdrawn_file: bool,
    /// About the choice of records. They leave with the last chunk, and are `None` after it.
    warnings: Option<Vec<String>>,
    memory: Share,
}

/// Makes the records of several devices into one device's files.
struct Borrowing {
    adoption: Adoption,
    borrowed: RunSet,
    /// It reads each file's records once before they are written, to see what they share.
    ahead: Loader,
}

/// A file that has yet to be given its path.
struct Draft {
    bytes: Unsent,
    summary: Summary,
    owner: Owner,
}

impl FolderExport {
    pub async fn start(
        scope: &Scope<'_>,
        writing: Writing,
        best: Option<BestOptions>,
    ) -> Result<Self> {
        let contents = contents::choose(scope, &writing, best).await?;
        let plan = contents.plan;
        if plan.files.is_empty() {
            // A device that borrows may well be new. The warnings then say why nothing was lent.
            if !writing.options.is_for_one_machine {
                scope.check_device().await?;
            }
            let mut causes = vec!["no record was chosen, so there is no file to write".into()];
            causes.extend(contents.warnings);
            return Err(Error::Precondition(causes.join("; ")));
        }

        let everything = Selection::everything(scope.revision);
        let loader = || Loader::new(Pages::listed(everything.clone(), &plan.records));
        Ok(Self {
            store: scope.store.clone(),
            writing,
            records: loader(),
            borrowing: contents.adoption.map(|adoption| Borrowing {
                adoption,
                borrowed: contents.borrowed,
                ahead: loader(),
            }),
            planned: plan.files,
            ready: VecDeque::new(),
            paths: Paths::default(),
            notes: Notes::default(),
            written_records: 0,
            has_withdrawn_file: false,
            warnings: Some(contents.warnings),
            memory: KEPT.share(),
        })
    }

    pub async fn next_chunk(&mut self) -> Result<Option<ExportChunk>> {
        loop {
            if let Some((file, bytes)) = self.ready.pop_front() {
                return self.piece_of(file, bytes).map(Some);
            }
            let Some(file) = self.planned.pop_front() else {
                self.check_not_empty()?;
                return Ok(self.last_chunk());
            };
            if !file.is_withdrawn {
                self.write(file).await?;
            } else if let Some(path) = self.withdrawn_path(file).await? {
                self.has_withdrawn_file = true;
                return Ok(Some(ExportChunk {
                    folder_part: Some(FolderPart::Withdrawn { path }),
                    ..ExportChunk::default()
                }));
            }
        }
    }

    /// Writers may decline every file, and that must not pass for a node that is provisioned.
    fn check_not_empty(&self) -> Result<()> {
        if self.written_records > 0 || self.has_withdrawn_file {
            return Ok(());
        }
        let causes = self.notes.warnings().join("; ");
        Err(Error::Precondition(format!(
            "there is no file to write; {causes}"
        )))
    }

    fn piece_of(&mut self, file: WrittenFile, mut bytes: Unsent) -> Result<ExportChunk> {
        let (data, _) = bytes.take_chunk()?;
        let part = if bytes.is_empty() {
            FolderPart::LastPiece(file)
        } else {
            let path = file.path.clone();
            self.ready.push_front((file, bytes));
            FolderPart::Piece { path }
        };
        Ok(ExportChunk {
            data,
            folder_part: Some(part),
            ..ExportChunk::default()
        })
    }

    fn last_chunk(&mut self) -> Option<ExportChunk> {
        let mut warnings = self.warnings.take()?;
        warnings.extend(self.paths.warning());
        warnings.extend(self.notes.warnings());
        let (variables, advice) = self.notes.instructions();
        let summary = Summary {
            warnings,
            ..Summary::default()
        };
        Some(ExportChunk {
            folder_part: Some(FolderPart::End { variables, advice }),
            end: Some((self.written_records, summary)),
            ..ExportChunk::default()
        })
    }

    /// Writes the next file and its side files, ready to be sent.
    async fn write(&mut self, file: PlannedFile) -> Result<()> {
        let (adoption, donors) = match &mut self.borrowing {
            Some(borrowing) => Some(borrowing.read_ahead(&self.store, file).await?).unzip(),
            None => (None, None),
        };
        let exporter = self.writing.exporter();
        let mut draft = self.draft(file, exporter, adoption.as_ref()).await??;

        let path = draft.summary.file_name.clone();
        if path.is_empty() && draft.summary.left_out == file.records {
            return self.notes.add(draft.summary);
        }
        let may_give_way = self.writing.format.keeps_latest_of_one_path();
        if !self.paths.claim(&path, draft.owner, may_give_way)? {
            let warning = "several workloads or codes have this one file, and it holds the latest; \
                           --workload or --code chooses another";
            self.notes.warn(&path, warning.into());
            return Ok(());
        }
        for side_file in draft.summary.side_files.drain(..) {
            self.add_side_file(side_file)?;
        }
        let written = WrittenFile {
            path,
            records: file.records - draft.summary.left_out,
            donors: donors.unwrap_or_default(),
        };
        self.written_records += written.records;
        self.ready.push_back((written, draft.bytes));
        self.notes.add(draft.summary)
    }

    fn add_side_file(&mut self, file: SideFile) -> Result<()> {
        if self.paths.claim_side_file(&file)? {
            let mut bytes = Unsent::default();
            bytes.add(|out| out.text(&file.text))?;
            let written = WrittenFile {
                path: file.path,
                records: 0,
                donors: Donors::new(),
            };
            self.ready.push_back((written, bytes));
        }
        Ok(())
    }

    /// The path that the file would have if nothing were banned, unless another file has it.
    async fn withdrawn_path(&mut self, file: PlannedFile) -> Result<Option<String>> {
        let mut writing = self.writing.clone();
        writing.options.rules = Rules::default();
        writing.options.is_for_one_machine = false;
        let path = match self.draft(file, writing.exporter(), None).await? {
            Ok(draft) => draft.summary.file_name,
            // Records that cannot be written were in no earlier export either.
            Err(Error::Precondition(_)) => return Ok(None),
            Err(error) => return Err(error),
        };
        let is_free = layout::check_inside(&path).is_ok() && !self.paths.is_taken(&path);
        Ok(is_free.then_some(path))
    }

    /// Takes all of the next file's records. The inner error is that of writing them.
    async fn draft(
        &mut self,
        file: PlannedFile,
        mut exporter: Exporter,
        adoption: Option<&Adoption>,
    ) -> Result<Result<Draft>> {
        let mut bytes = Unsent::default();
        let mut owner = None;
        let mut pushed = Ok(());
        for _ in 0..file.records {
            self.memory.resize(self.bytes() + exporter.held_bytes())?;
            let mut record = planned_record(&mut self.records, &self.store).await?;
            if let Some(adoption) = adoption {
                adoption.adopt(&mut record, self.writing.format)?;
            }
            owner.get_or_insert_with(|| Owner::of(&record));
            if pushed.is_ok() {
                pushed = bytes.push(&self.store, &mut exporter, &record).await;
            }
        }
        let summary = pushed.and_then(|()| bytes.finish(exporter));
        Ok(summary.map(|summary| Draft {
            bytes,
            summary,
            owner: owner.expect("a planned file has a record"),
        }))
    }

    /// About how much memory it holds beside the file that it is writing.
    fn bytes(&self) -> usize {
        let borrowing = self.borrowing.as_ref().map_or(0, |borrowing| {
            borrowing.ahead.bytes() + size_of_val(borrowing.borrowed.as_list().runs())
        });
        let planned = self.planned.capacity() * size_of::<PlannedFile>();
        self.records.bytes() + self.paths.bytes() + planned + borrowing
    }
}

impl Borrowing {
    /// How to adopt the records of the next file, and who has lent them.
    async fn read_ahead(&mut self, store: &Store, file: PlannedFile) -> Result<(Adoption, Donors)> {
        let mut adoption = self.adoption.for_one_file();
        let mut donors = Donors::new();
        for _ in 0..file.records {
            let record = planned_record(&mut self.ahead, store).await?;
            let is_borrowed = self.borrowed.contains(record.seq);
            adoption.note(&record, is_borrowed);
            if is_borrowed {
                let donor = record.device.as_ref().map_or("", Device::name);
                *donors.entry(donor.to_owned()).or_default() += 1;
            }
        }
        Ok((adoption, donors))
    }
}

async fn planned_record(records: &mut Loader, store: &Store) -> Result<Record> {
    let record = records.next(store).await?;
    record.ok_or_else(|| Error::Internal("a record of the export has vanished".into()))
}
