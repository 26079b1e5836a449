//! Reads a table of winners, a file of all trials, or a list of untuned shapes.
//!
//! A GEMM's trials have the header of its winners, so only a repeated key tells the two apart.
//! That matters to a row that is somewhat over the tuner's limit on wrong elements. Such a row
//! and those after it are held back until a key repeats or the file ends.

use std::{
    collections::{HashSet, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    cells::Splitter,
    columns::{self, Role, Row, STAGE},
    device::Gpu,
    family::{BF16_GEMM, FHMOE, FMOE, Family},
    table::{Columns, Table},
    workload::{FORMAT, KeyCells},
};
use crate::{
    model::Measurement,
    text::FormatError,
    tuners::{
        format::Hints,
        reader::{Parsed, ReadDefaults, Reader},
    },
};

/// A file with this many keys and no repeat is a table of winners. No more are remembered.
const REMEMBERED_KEYS: usize = 20_000;
/// The most cells and text that are held back. It is about a thousand rows.
const HELD_BYTES: usize = 2 << 20;
/// About what a cell takes in memory, beside its text.
const CELL_BYTES: usize = 100;

const NO_FAMILY: &str = "the rows are not read, since the path does not say which of aiter's \
    families they are for; put the table's usual name, such as a8w8_blockscale_tuned_gemm, into \
    the name of the file or its folder, or give it as --workload '\"NAME\"'";
const NO_CONFIG: &str = "the rows are not read, since the header has results and names no kernel";

/// What one header says of the rows below it.
struct Section {
    /// As the file has them, which may be with unnamed ones.
    columns: Columns,
    as_winners: Table,
    as_trials: Table,
}

enum State {
    BeforeHeader,
    /// The header has been refused, and that speaks for its rows.
    Refused,
    Reading(Arc<Section>, Box<Splitter>),
}

pub struct FileReader {
    hints: Hints,
    defaults: ReadDefaults,
    state: State,
    is_trials: bool,
    hasher: RandomState,
    /// A hash of each row's key and device, until one repeats.
    keys: HashSet<u64>,
    held: VecDeque<(Arc<Section>, Row)>,
    held_bytes: usize,
    /// How many winners stand though they are over the tuner's limit.
    tolerated: u64,
    column_warning: Option<String>,
}

impl FileReader {
    pub fn new(hints: &Hints, defaults: &ReadDefaults) -> Self {
        Self {
            hints: hints.clone(),
            defaults: defaults.clone(),
            state: State::BeforeHeader,
            is_trials: hints.base_name().to_lowercase().contains("profile"),
            hasher: RandomState::new(),
            keys: HashSet::new(),
            held: VecDeque::new(),
            held_bytes: 0,
            tolerated: 0,
            column_warning: None,
        }
    }

    /// Files that were joined have a header each.
    fn read_header(&mut self, text: &str) -> Result<Parsed, FormatError> {
        // Many programs write a line with M, N and K.
        let name = self.hints.base_name().to_lowercase();
        let is_meant = match self.hints.format {
            Some(format) => format.name() == FORMAT,
            None => name.contains("tuned"),
        };
        let mut splitter = Splitter::for_header(text);
        let columns = Columns::parse(text, &mut splitter);
        if columns.is_err() && !is_meant && matches!(self.state, State::BeforeHeader) {
            return Ok(Parsed::OtherFormat);
        }

        self.state = State::Refused;
        let columns = columns?;
        let Some(family) = self.family(&columns)? else {
            if !is_meant && !columns.has_role(Role::Config) {
                self.state = State::BeforeHeader;
                return Ok(Parsed::OtherFormat);
            }
            return Err(NO_FAMILY.into());
        };
        if !columns.is_list() && !columns.names().any(columns::is_config) {
            return Err(NO_CONFIG.into());
        }

        self.column_warning = unknown_columns(&columns).or(self.column_warning.take());
        self.is_trials |= columns.has(STAGE);
        let section = Section {
            as_winners: Table::new(&family, &columns, true)?,
            as_trials: Table::new(&family, &columns, false)?,
            columns,
        };
        self.state = State::Reading(section.into(), splitter.into());
        Ok(Parsed::Header)
    }

    /// The one that the caller names, or else the path, or else a header that no other family has.
    fn family(&self, columns: &Columns) -> Result<Option<Family>, FormatError> {
        let given = self.hints.key.as_ref();
        if let Some(name) = given.and_then(|key| serde_json::from_str::<String>(key.json()).ok()) {
            return Family::named(&name).map(Some);
        }
        if let Some(family) = Family::of_path(&self.hints, columns.is_moe()) {
            return Ok(Some(family));
        }
        let implied = if columns.has("shared_expert_id") {
            FHMOE
        } else if columns.has("doweight_stage1") && !columns.has("gate_mode") {
            FMOE
        } else if columns.has("scaleAB") {
            BF16_GEMM
        } else {
            return Ok(None);
        };
        Family::named(implied).map(Some)
    }

    fn take_row(&mut self, section: Arc<Section>, row: Row) -> Result<Parsed, FormatError> {
        let table = &section.as_trials;
        if section.columns.is_list() {
            return Ok(Parsed::Untuned(table.setup(&row, &self.defaults)?));
        }
        self.note_key(&table.family, &row)?;
        let must_wait = !self.is_trials && table.outcome(&row)?.is_doubtful();
        if must_wait || !self.held.is_empty() {
            self.held_bytes += bytes_of(&row);
            self.held.push_back((section, row));
            return Ok(Parsed::Held);
        }
        Ok(self.record(&section, &row)?.into())
    }

    fn note_key(&mut self, family: &Family, row: &Row) -> Result<(), FormatError> {
        if !self.is_trials && self.keys.len() < REMEMBERED_KEYS {
            let key = KeyCells::of_row(family, row).cells;
            let hash = self.hasher.hash_one((key.as_slice(), Gpu::of_row(row)?));
            self.is_trials = !self.keys.insert(hash);
        }
        Ok(())
    }

    fn record(&mut self, section: &Section, row: &Row) -> Result<Measurement, FormatError> {
        if self.is_trials {
            return section.as_trials.record(row, &self.defaults);
        }
        let record = section.as_winners.record(row, &self.defaults)?;
        self.tolerated += u64::from(section.as_winners.outcome(row)?.is_doubtful());
        Ok(record)
    }
}

impl Reader for FileReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        if Columns::may_be_in(text) {
            return self.read_header(text);
        }
        match &mut self.state {
            State::BeforeHeader => Ok(Parsed::OtherFormat),
            State::Refused => Ok(Parsed::Blank),
            State::Reading(section, splitter) => {
                let row = section.columns.row(text, splitter)?;
                let section = section.clone();
                self.take_row(section, row)
            }
        }
    }

    fn release(&mut self, is_at_end: bool) -> Option<Result<Measurement, FormatError>> {
        if !is_at_end && !self.is_trials && self.held_bytes <= HELD_BYTES {
            return None;
        }
        let (section, row) = self.held.pop_front()?;
        self.held_bytes -= bytes_of(&row);
        Some(self.record(&section, &row))
    }

    fn warning(&self) -> Option<String> {
        let tolerated = (self.tolerated > 0).then(|| {
            format!(
                "{} of the winners have more wrong elements than aiter's tuner allows by default \
                 (5%, or 10% for MoE); they stand, since aiter uses them, unless you ban them",
                self.tolerated
            )
        });
        let warnings = tolerated
            .iter()
            .chain(&self.column_warning)
            .join(". Also, ");
        (!warnings.is_empty()).then_some(warnings)
    }
}

/// A misspelt `us` or `errRatio` would otherwise go unnoticed.
fn unknown_columns(columns: &Columns) -> Option<String> {
    let is_unknown = |name: &&str| columns::role(name) == Role::Unknown;
    let names = columns.names().filter(is_unknown).join(", ");
    let fate = if columns.is_list() {
        "are no part of a shape"
    } else {
        "count as part of the config"
    };
    (!names.is_empty()).then(|| format!("these columns are unknown, and {fate}: {names}"))
}

fn bytes_of(row: &Row) -> usize {
    let cells = row.iter();
    cells
        .map(|(name, cell)| CELL_BYTES + name.len() + cell.len())
        .sum()
}

/// Reads clean rows that come alone, each with its context.
pub struct RowReader {
    table: Option<(Table, Splitter)>,
    defaults: ReadDefaults,
}

impl RowReader {
    pub fn new(context: Option<&str>, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let table = context.map(Table::of_context).transpose()?;
        Ok(Self {
            table: table.map(|table| (table, Splitter::new(','))),
            defaults: defaults.clone(),
        })
    }
}

impl Reader for RowReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let Some((table, splitter)) = &mut self.table else {
            // With no header, only an architecture shows whose row it is.
            return if text.starts_with("gfx") {
                Err("an aiter record needs its family and header as its context".into())
            } else {
                Ok(Parsed::OtherFormat)
            };
        };
        let row = table.columns.row(text, splitter)?;
        Ok(table.record(&row, &self.defaults)?.into())
    }
}
