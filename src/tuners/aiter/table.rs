//! A header and a family, which are the context of the rows below that header.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    cells::{self, LINE_BYTES, Splitter},
    columns::{self, ERRORS, GEMM_SIZES, MOE_SIZES, Role, Row, TIME},
    device::Gpu,
    family::Family,
    outcome::Outcome,
    workload::{FORMAT, KeyCells},
};
use crate::{
    model::{Context, Invalid, Measurement, Setup, Trial, excerpt},
    text::{FormatError, csv_row::SEPARATORS, lenient_json::parse, python_json},
    tuners::{reader::ReadDefaults, setups},
};

const MOST_COLUMNS: usize = 200;

/// The names of a line's columns, as aiter spells them. A column with no name has an empty one.
pub struct Columns(Vec<String>);

impl Columns {
    /// Whether the line names the sizes of a GEMM or an MoE. It does not allocate.
    pub fn may_be_in(line: &str) -> bool {
        let has = |name: &&str| {
            let mut cells = line.split(SEPARATORS);
            cells.any(|cell| columns::is_called(cell.trim_matches(cells::is_padding), name))
        };
        line.len() <= LINE_BYTES && (GEMM_SIZES.iter().all(has) || MOE_SIZES.iter().all(has))
    }

    pub fn parse(line: &str, splitter: &mut Splitter) -> Result<Self, FormatError> {
        let spelt = |name: &String| match name.as_str() {
            // This is what pandas calls a column that it read with no name.
            name if name.starts_with("Unnamed: ") => String::new(),
            name => columns::usual_spelling(name).to_owned(),
        };
        let columns = Self(splitter.split(line)?.iter().map(spelt).collect());
        Invalid::check_limit("header", columns.0.len(), MOST_COLUMNS, "columns")?;
        if let Some(name) = columns.names().duplicates().next() {
            return Err(format!("the header has the column {} twice", excerpt(name)).into());
        }
        Ok(columns)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.0.iter().map(String::as_str);
        names.filter(|name| !name.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.names().any(|name| columns::role(name) == role)
    }

    pub fn is_moe(&self) -> bool {
        MOE_SIZES.iter().all(|name| self.has(name))
    }

    /// Whether it lists shapes that await tuning.
    pub fn is_list(&self) -> bool {
        !self.has_role(Role::Config) && !self.has_role(Role::Result)
    }

    /// The line's clean cells. It may end early, as long as nothing is lost that decides a winner.
    pub fn row(&self, line: &str, splitter: &mut Splitter) -> Result<Row, FormatError> {
        let cells = splitter.split(line)?;
        let named = self.0.iter().rposition(|name| !name.is_empty());
        let width = named.map_or(0, |last| last + 1);
        if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let count = cells.len();
            return Err(FormatError(format!(
                "the row has {count} cells, and the header {width}; is there a decimal comma?"
            )));
        }
        let mut lacking = self.0.iter().skip(cells.len());
        if let Some(name) = lacking.find(|name| is_needed(name)) {
            return Err(format!("incomplete: the row ends before its {name}").into());
        }

        let mut row = Row::new();
        for (position, name) in self.0.iter().enumerate() {
            let cell = cells.get(position).map_or("", String::as_str);
            if !name.is_empty() {
                row.insert(name.clone(), cells::clean(name, cell, splitter.separator)?);
            }
        }
        Ok(row)
    }
}

fn is_needed(column: &str) -> bool {
    matches!(columns::role(column), Role::Key | Role::Device)
        || column == TIME
        || ERRORS.contains(&column)
        || columns::is_kernel_name(column)
}

/// A context's text is this as JSON.
#[derive(Serialize, Deserialize)]
struct ContextText {
    family: String,
    header: String,
    /// Whether the rows were chosen as winners. If not, they are a search's candidates.
    #[serde(default)]
    winners: bool,
}

pub struct Table {
    pub family: Family,
    pub columns: Columns,
    pub holds_winners: bool,
    context: Context,
}

impl Table {
    /// The table of clean rows, which leave out the columns that have no name.
    pub fn new(family: &Family, of: &Columns, holds_winners: bool) -> Result<Self, FormatError> {
        let text = ContextText {
            family: family.name().into(),
            header: cells::join(of.names())?,
            winners: holds_winners,
        };
        Ok(Self {
            family: family.clone(),
            columns: Columns(of.names().map(String::from).collect()),
            holds_winners,
            context: Context::new(&serde_json::to_string(&text)?)?,
        })
    }

    pub fn of_context(text: &str) -> Result<Self, FormatError> {
        let text: ContextText = parse("context", text)?;
        let columns = Columns::parse(&text.header, &mut Splitter::new(','))?;
        Self::new(&Family::named(&text.family)?, &columns, text.winners)
    }

    pub fn setup(&self, row: &Row, defaults: &ReadDefaults) -> Result<Arc<Setup>, FormatError> {
        let workload = KeyCells::of_row(&self.family, row).workload()?;
        let device = Gpu::of_row(row)?.map(|gpu| gpu.name());
        let parts = setups::parts(FORMAT, workload);
        setups::under_header(parts, device.as_deref(), Some(&self.context), defaults)
    }

    pub fn outcome(&self, row: &Row) -> Result<Outcome, FormatError> {
        Outcome::of(row, self.columns.is_moe())
    }

    pub fn record(&self, row: &Row, defaults: &ReadDefaults) -> Result<Measurement, FormatError> {
        let names = row.keys().filter(|name| columns::is_config(name));
        let members = names.filter_map(|name| {
            let value = cells::to_json(columns::cell(row, name)?);
            Some((name.as_str(), value.to_string()))
        });
        let members = members.collect_vec();
        if members.is_empty() {
            return Err("incomplete: the row names no kernel".into());
        }
        let trial = Trial {
            config: python_json::object(members),
            original: cells::join(row.values().map(String::as_str))?,
            ..self.outcome(row)?.trial(self.holds_winners)
        };
        Ok(Measurement::new(self.setup(row, defaults)?, trial)?)
    }
}
