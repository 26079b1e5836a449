//! Which records each file of a folder holds. Only numbers are kept, a few for each file.

use std::{
    cmp::Reverse,
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use crate::{
    model::{
        Context, ContextId, Digest, Record, RunList, Setup, SetupParts,
        memory::{KEPT, Share, table_bytes},
    },
    service::{Error, Result, transfer::export::scope::Writing},
    store::Store,
    tuners::Exporter,
};

/// The most context text that is kept for the records to come.
const CONTEXTS_BYTES: usize = 256 << 10;

pub struct Planner {
    writing: Writing,
    /// Each file's position in `files`, by a hash of its key.
    numbers: HashMap<[u8; 16], u32>,
    files: Vec<Contents>,
    runs: Vec<Run>,
    contexts: HashMap<ContextId, Option<Arc<str>>>,
    contexts_bytes: usize,
    memory: Share,
}

#[derive(Default)]
struct Contents {
    has_records: bool,
    latest_turn: i64,
}

/// Consecutive records of one file.
struct Run {
    file: u32,
    /// Whether they serve only to name a file that is withdrawn.
    is_barred: bool,
    seqs: Range<i64>,
}

/// The files in the order in which they are written. Those that are withdrawn come last.
pub struct Plan {
    pub files: VecDeque<PlannedFile>,
    /// The records of each file in turn.
    pub records: RunList,
}

#[derive(Clone, Copy)]
pub struct PlannedFile {
    pub records: u64,
    /// Whether each config that it would hold is banned or failing.
    pub is_withdrawn: bool,
}

impl Plan {
    pub fn add_withdrawn_of(&mut self, other: Self) {
        let mut numbers = other.records.numbers();
        for file in other.files {
            for number in numbers.by_ref().take(file.records as usize) {
                if file.is_withdrawn {
                    self.records.push(number);
                }
            }
            self.files.extend(file.is_withdrawn.then_some(file));
        }
    }
}

impl Planner {
    pub fn new(writing: Writing) -> Self {
        Self {
            writing,
            numbers: HashMap::new(),
            files: Vec::new(),
            runs: Vec::new(),
            contexts: HashMap::new(),
            contexts_bytes: 0,
            memory: KEPT.share(),
        }
    }

    /// The number of the file that the record belongs in.
    pub async fn file_of(&mut self, store: &Store, mut record: Record) -> Result<u32> {
        let Writing { format, .. } = self.writing;
        if format.file_key_reads_context() {
            self.fill_context(store, &mut record).await?;
        }
        let key = Exporter::file_key(format, &record, &self.writing.options);
        let key = Digest::new("file").field(key.map_err(Error::Precondition)?);
        let next_number = self.files.len() as u32;
        let number = *self.numbers.entry(key.finish()).or_insert(next_number);
        if number == next_number {
            self.files.push(Contents::default());
        }
        self.memory.resize(self.bytes())?;
        Ok(number)
    }

    pub fn add(&mut self, file: u32, seq: i64, turn: i64) {
        let contents = &mut self.files[file as usize];
        contents.has_records = true;
        contents.latest_turn = contents.latest_turn.max(turn);
        self.extend_runs(file, seq, false);
    }

    /// Notes a record that is kept out. If its file gets no other, the file is withdrawn.
    pub fn bar(&mut self, file: u32, seq: i64) {
        self.extend_runs(file, seq, true);
    }

    /// Puts each file's records in stored order. They are otherwise in the order of adding.
    pub fn sort(&mut self) {
        self.runs.sort_unstable_by_key(|run| run.seqs.start);
    }

    pub fn finish(self) -> Plan {
        let Self {
            files, mut runs, ..
        } = self;
        // Barred records only name a file that has no others.
        runs.retain(|run| !run.is_barred || !files[run.file as usize].has_records);

        // The first file to claim a path keeps it.
        let latest_first = self.writing.format.keeps_latest_of_one_path();
        runs.sort_by_key(|run| {
            let turn = latest_first.then_some(files[run.file as usize].latest_turn);
            (run.is_barred, Reverse(turn), run.file)
        });

        let mut plan = Plan {
            files: VecDeque::new(),
            records: RunList::default(),
        };
        for of_file in runs.chunk_by(|a, b| a.file == b.file) {
            let mut records = 0;
            for run in of_file {
                plan.records.push_run(run.seqs.clone());
                records += run.seqs.end.abs_diff(run.seqs.start);
            }
            plan.files.push_back(PlannedFile {
                records,
                is_withdrawn: of_file[0].is_barred,
            });
        }
        plan
    }

    fn extend_runs(&mut self, file: u32, seq: i64, is_barred: bool) {
        match self.runs.last_mut() {
            Some(last) if (last.file, last.is_barred, last.seqs.end) == (file, is_barred, seq) => {
                last.seqs.end += 1;
            }
            _ => self.runs.push(Run {
                file,
                is_barred,
                seqs: seq..seq + 1,
            }),
        }
    }

    fn bytes(&self) -> usize {
        table_bytes::<([u8; 16], u32)>(self.numbers.capacity())
            + self.files.capacity() * size_of::<Contents>()
            + self.runs.capacity() * size_of::<Run>()
            + self.contexts_bytes
    }

    async fn fill_context(&mut self, store: &Store, record: &mut Record) -> Result<()> {
        let Some(id) = record.setup.context.as_ref().map(|context| context.id) else {
            return Ok(());
        };
        if !self.contexts.contains_key(&id) {
            if self.contexts_bytes > CONTEXTS_BYTES {
                self.contexts.clear();
                self.contexts_bytes = 0;
            }
            let text = store.context(id).await?;
            self.contexts_bytes += size_of::<Context>() + text.as_ref().map_or(0, String::len);
            self.contexts.insert(id, text.map(Arc::from));
        }
        let text = self.contexts[&id].clone();
        record.setup = Setup::new(SetupParts {
            context: Some(Context { id, text }),
            ..SetupParts::clone(&record.setup)
        })?;
        Ok(())
    }
}
