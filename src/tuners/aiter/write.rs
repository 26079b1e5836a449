//! Writes one family's table: the best row of each key on each GPU, under one header.
//!
//! An export of a source gives its rows back as they were, with its failures and repeated keys.

use std::collections::HashMap;

use indexmap::{IndexMap, map::Entry};

use super::{
    cells::Splitter,
    columns::Row,
    device::Gpu,
    family::Family,
    table::Table,
    workload::{FORMAT, KeyCells},
    written_row::{self, Header},
};
use crate::{
    model::{ContextId, Device, Digest, RankKey, Record, Rules, Status, limits::HELD_BYTES},
    text::{FormatError, spill::SpillList},
    tuners::{
        one_file::{self, HeldMemory, device_name},
        writer::{Output, Summary, Usage, WriteOptions, Writer, original_in},
    },
};

/// About what is in memory for each key, and for each header.
const KEY_BYTES: usize = 100;
const TABLE_BYTES: usize = 4 << 10;
const MOST_COLUMNS: usize = 1000;

/// The best row of one key so far.
struct Leader {
    rank: RankKey,
    position: usize,
    has_gpu: bool,
}

/// The records that a table of winners does not take.
#[derive(Default)]
struct Unfit {
    failed: u64,
    banned: u64,
    stages: u64,
}

pub struct TableWriter {
    rules: Rules,
    is_in_folder: bool,
    is_by_source: bool,
    splitter: Splitter,
    tables: HashMap<ContextId, Table>,
    /// The family, and whether the rows are stages.
    file: Option<(Family, bool)>,
    toolchains: HashMap<Option<Gpu>, String>,
    /// The devices of the rows that name no GPU. The file cannot tell two of them apart.
    unnamed_devices: Vec<Option<Device>>,
    /// Each row as JSON.
    rows: SpillList,
    row_bytes: usize,
    /// By a hash of key and GPU.
    leaders: IndexMap<[u8; 16], Leader>,
    memory: HeldMemory,
    has_candidates: bool,
    of_other_architectures: u64,
    unfit: Unfit,
}

impl TableWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            rules: options.rules.clone(),
            is_in_folder: options.is_in_folder,
            is_by_source: options.is_by_source,
            splitter: Splitter::new(','),
            tables: HashMap::new(),
            file: None,
            toolchains: HashMap::new(),
            unnamed_devices: Vec::new(),
            rows: SpillList::default(),
            row_bytes: 0,
            leaders: IndexMap::new(),
            memory: HeldMemory::default(),
            has_candidates: false,
            of_other_architectures: 0,
            unfit: Unfit::default(),
        }
    }

    /// Whether the record can be a winner. If not, it is counted.
    fn admits(&mut self, record: &Record, key: &KeyCells) -> bool {
        let count = if key.is_stage() {
            &mut self.unfit.stages
        } else if record.trial.status() == Status::Failed {
            &mut self.unfit.failed
        } else if self
            .rules
            .is_banned(&record.setup.workload, record.config_id)
        {
            &mut self.unfit.banned
        } else {
            return true;
        };
        *count += 1;
        false
    }

    fn check_same_file(&mut self, key: &KeyCells) -> Result<(), FormatError> {
        let own = (key.family.clone(), key.is_stage());
        let first = self.file.get_or_insert_with(|| own.clone());
        if *first == own {
            return Ok(());
        }
        let [first, own] = [&*first, &own].map(|(family, is_stage)| file_name(family, *is_stage));
        Err(FormatError(format!(
            "these records belong in {first} and {own}; export to a folder, or choose with --name"
        )))
    }

    /// The row as the record came, or else from its values.
    fn own_row(&mut self, record: &Record, key: &KeyCells) -> Result<Row, FormatError> {
        let Some((original, id)) = original_in(FORMAT, record).zip(context_id(record)) else {
            return written_row::of_values(record, key);
        };
        let table = self.tables.get(&id).ok_or("its header is missing")?;
        self.has_candidates |= !table.holds_winners;
        table.columns.row(original, &mut self.splitter)
    }

    /// Makes the row one of the record's device, and gives the GPU that it then names.
    fn place(&mut self, record: &Record, row: &mut Row) -> Result<Option<Gpu>, FormatError> {
        let own = Gpu::of_row(row)?;
        let is_as_it_came = self.is_by_source && original_in(FORMAT, record).is_some();
        let gpu = if is_as_it_came {
            own.clone()
        } else {
            written_row::gpu_of(record, &self.rules)?
        };
        let Some(gpu) = gpu else {
            if !self.unnamed_devices.contains(&record.device) && self.unnamed_devices.len() < 2 {
                self.unnamed_devices.push(record.device.clone());
            }
            return Ok(None);
        };
        if own.as_ref() != Some(&gpu) {
            gpu.put_in(row);
        }
        if let Some(lender) = own.filter(|own| *own != gpu) {
            written_row::clear_speeds(row);
            self.of_other_architectures += u64::from(lender.architecture != gpu.architecture);
        }
        Ok(Some(gpu))
    }

    fn add(&mut self, record: &Record, gpu: Option<&Gpu>, row: &Row) -> Result<(), FormatError> {
        let json = serde_json::to_vec(row)?;
        self.row_bytes += json.len();
        one_file::check_size(self.row_bytes, HELD_BYTES)?;
        let mut rank = RankKey::of(record);
        if rank.status == Status::Untimed {
            // Of untimed winners, the one that came last stands.
            rank.seq = -record.turn;
        }
        let leader = Leader {
            rank,
            position: self.rows.len(),
            has_gpu: gpu.is_some(),
        };
        self.rows.push(&[&json])?;

        let key = KeyCells::of_workload(&record.setup.workload)?.workload()?;
        let slot = Digest::new("row")
            .field(key.id.0.to_be_bytes())
            .field(gpu.map(Gpu::name).unwrap_or_default());
        match self.leaders.entry(slot.finish()) {
            Entry::Occupied(kept) if kept.get().rank <= rank => {}
            entry => drop(entry.insert_entry(leader)),
        }
        let keys = self.leaders.len() + self.toolchains.len();
        self.memory
            .resize(KEY_BYTES * keys + TABLE_BYTES * self.tables.len())
    }

    /// The positions of each key's best row.
    fn winners(&self, summary: &mut Summary) -> Result<Vec<usize>, FormatError> {
        let outranked = self.rows.len() - self.leaders.len();
        one_file::note_outranked(outranked as u64, "key and device", summary);

        // Among rows that name a GPU, aiter would never find one that does not.
        let names_gpus = self.leaders.values().any(|leader| leader.has_gpu);
        if !names_gpus && let [first, other] = &self.unnamed_devices[..] {
            let [first, other] = [first, other].map(|device| device_name(device.as_ref()));
            return Err(one_file::two_values("device", "--device", first, other));
        }
        let kept = self
            .leaders
            .values()
            .filter(|leader| leader.has_gpu == names_gpus);
        let positions = Vec::from_iter(kept.map(|leader| leader.position));
        let advice = "name no gfx and cu_num; give their device a name such as gfx942_304";
        leave_out(
            (self.leaders.len() - positions.len()) as u64,
            advice,
            summary,
        );
        if !names_gpus {
            summary.warn(format!(
                "only old releases of aiter read these rows, which {advice}"
            ));
        }
        Ok(positions)
    }

    fn write_rows(
        &self,
        family: &Family,
        positions: impl Iterator<Item = usize> + Clone,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let row_at = |position| -> Result<Row, FormatError> {
            Ok(serde_json::from_slice(&self.rows.get(position)?)?)
        };
        let mut header = Header::default();
        for position in positions.clone() {
            header.cover(&row_at(position)?);
            if header.width() > MOST_COLUMNS {
                return Err(format!("the rows have over {MOST_COLUMNS} columns").into());
            }
        }
        out.line(&header.line(family)?);
        for position in positions {
            out.line(&header.line_of(&row_at(position)?, family)?);
            out.spill()?;
        }
        Ok(())
    }

    fn explain_use(&self, family: &Family, summary: &mut Summary) {
        let path = family.winners_file();
        summary.usage = Some(match family.variable() {
            Some(name) => Usage::ListVariable { name, path },
            None => Usage::Advice(format!("copy {path} into the folder aiter/configs")),
        });
        if self.is_in_folder {
            summary.warn("aiter compiles kernels that are new to it only under AITER_REBUILD=1");
        }
        let has_failed = |leader: &&Leader| leader.rank.status == Status::Failed;
        let failed = self.leaders.values().filter(has_failed).count();
        if failed > 0 {
            summary.warn(format!(
                "{failed} of the source's rows have failed; --best leaves them out"
            ));
        }
        if self.of_other_architectures > 0 {
            summary.warn(format!(
                "{} rows are from another architecture, whose kernels this one may lack",
                self.of_other_architectures
            ));
        }
    }
}

impl Writer for TableWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        !self.tables.contains_key(&id)
    }

    fn held_bytes(&self) -> usize {
        self.memory.bytes
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        if let Some((id, text)) = context_id(record).zip(context)
            && record.setup.format == FORMAT
        {
            self.tables.insert(id, Table::of_context(text)?);
        }
        let key = KeyCells::of_workload(&record.setup.workload)?;
        if !self.is_by_source && !self.admits(record, &key) {
            return Ok(());
        }
        self.check_same_file(&key)?;
        let mut row = self.own_row(record, &key)?;
        let gpu = self.place(record, &mut row)?;

        // A kernel's number means something else to another build.
        let toolchain = &record.setup.toolchain;
        let first = self
            .toolchains
            .entry(gpu.clone())
            .or_insert_with(|| toolchain.clone());
        one_file::check_same("toolchain for a device", "--toolchain", first, toolchain)?;
        self.add(record, gpu.as_ref(), &row)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let Unfit {
            failed,
            banned,
            stages,
        } = self.unfit;
        leave_out(failed, "have failed", summary);
        leave_out(banned, "have a banned config", summary);
        leave_out(
            stages,
            "time one stage of a kernel, and come back only with --source",
            summary,
        );
        let Some((family, is_stage)) = &self.file else {
            if self.is_in_folder {
                return Ok(());
            }
            let causes = summary.warnings.iter().map(|cause| format!("; {cause}"));
            let causes: String = causes.collect();
            return Err(
                format!("no winner was chosen, and a table cannot be empty{causes}").into(),
            );
        };

        let has_repeats = self.rows.len() > self.leaders.len();
        let mut leaders = self.leaders.values();
        let has_failure = leaders.any(|leader| leader.rank.status == Status::Failed);
        let is_no_table = self.has_candidates && (has_repeats || has_failure);
        let is_trials = self.is_by_source && (*is_stage || is_no_table);
        summary.file_name = file_name(family, is_trials);
        if is_trials {
            summary.warn("these are trials, which aiter must not be given as a table of winners");
            return self.write_rows(family, 0..self.rows.len(), out);
        }
        let winners = self.winners(summary)?;
        self.explain_use(family, summary);
        self.write_rows(family, winners.into_iter(), out)
    }
}

fn context_id(record: &Record) -> Option<ContextId> {
    record.setup.context.as_ref().map(|context| context.id)
}

fn file_name(family: &Family, is_trials: bool) -> String {
    if is_trials {
        family.trials_file()
    } else {
        family.winners_file()
    }
}

fn leave_out(count: u64, cause: &str, summary: &mut Summary) {
    if count > 0 {
        summary.left_out += count;
        summary.warn(format!(
            "{count} of the records are left out, since they {cause}"
        ));
    }
}
