//! The first pass over a dataset's records, which finds its columns and groups.
//!
//! It keeps no rows, so its memory grows only with the number of columns, groups and records that
//! are set aside. Groups are numbered from 0 in the order of their first rows.

use std::{collections::HashSet, num::NonZeroU32};

use indexmap::IndexMap;

use super::{
    batch::{DatasetOptions, DatasetSchema},
    columns::FeatureColumns,
    labels::{GroupLabels, Labelling},
    row::{RowGroup, TrainingRow},
};
use crate::{
    learning::knobs::{KnobReader, parse_config},
    model::{
        Invalid, PlaceHash, Record, SetAside, SetAsideRecords, Status, Workload,
        memory::table_bytes,
    },
};

const MAX_COLUMNS: usize = 10_000;
/// A shuffle holds four bytes for each row.
const MAX_ROWS: usize = 100_000_000;

#[derive(Debug)]
pub struct DatasetBuilder {
    /// The `seq` of each place's winner.
    winners: HashSet<i64>,
    set_aside: SetAsideRecords,
    columns: FeatureColumns,
    groups: IndexMap<PlaceHash, GrowingGroup>,
    labels: GroupLabels,
    rows: usize,
    skipped: u64,
}

/// A group that may get more rows.
///
/// Its best row is its place's winner. If the winner gives no row, the fastest row stands in.
#[derive(Debug, Default)]
struct GrowingGroup {
    group: RowGroup,
    has_winner: bool,
}

impl DatasetBuilder {
    /// `winners` has the `seq` of the winner of each place that the records are from.
    pub fn new(
        winners: HashSet<i64>,
        set_aside: SetAsideRecords,
        labelling_of: fn(&Workload) -> Labelling,
    ) -> Self {
        Self {
            winners,
            set_aside,
            columns: FeatureColumns::default(),
            groups: IndexMap::new(),
            labels: GroupLabels::new(labelling_of),
            rows: 0,
            skipped: 0,
        }
    }

    /// The record's row, or `None` if it is untimed, outdated or has no features.
    ///
    /// A failure is a row, and a config that is banned or has failed since counts as one. So no row
    /// is faster than its place's winner.
    ///
    /// An error means that there are too many columns or rows.
    pub fn add(
        &mut self,
        record: &Record,
        place: PlaceHash,
        reader: &dyn KnobReader,
    ) -> Result<Option<TrainingRow>, Invalid> {
        let set_aside = self.set_aside.get(&record.seq).copied();
        let features = match record.trial.status() {
            _ if set_aside == Some(SetAside::Outdated) => None,
            Status::Timed | Status::Failed => reader.features(&parse_config(&record.trial.config)),
            Status::Untimed => None,
        };
        let Some(features) = features else {
            self.skipped += 1;
            return Ok(None);
        };
        let values = self.columns.arrange(features, reader.column_rule());
        self.rows += 1;
        let columns = self.columns.count();
        Invalid::check_limit("filter", columns, MAX_COLUMNS, "or more features")?;
        Invalid::check_limit("filter", self.rows, MAX_ROWS, "or more rows")?;

        let cost = record.trial.mean_cost().filter(|_| set_aside.is_none());
        let is_winner = self.winners.contains(&record.seq);
        let entry = self.groups.entry(place);
        let group = entry.index() as u32;
        let growing = entry.or_insert_with(|| {
            self.labels.add_group(&record.setup.workload);
            GrowingGroup::default()
        });
        growing.add(cost, is_winner);
        Ok(Some(TrainingRow {
            group,
            cost,
            values,
        }))
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        // A group also has a hash, a position and a count of operations.
        let group_bytes = size_of::<(PlaceHash, GrowingGroup, [u64; 3])>();
        group_bytes * self.groups.len()
            + table_bytes::<i64>(self.winners.capacity())
            + table_bytes::<(i64, SetAside)>(self.set_aside.capacity())
    }

    /// How many records gave no row.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// `None` if there are no rows. An error means that the wanted label cannot be worked out.
    pub fn finish(self, options: DatasetOptions) -> Result<Option<DatasetSchema>, Invalid> {
        let Some(rows) = NonZeroU32::new(self.rows as u32) else {
            return Ok(None);
        };
        let groups = self.groups.into_values().map(|growing| growing.group);
        let groups: Vec<RowGroup> = groups.collect();
        let labels = self.labels.scales(&groups, options.label)?;
        Ok(Some(DatasetSchema {
            names: self.columns.into_names(),
            groups,
            rows,
            skipped: self.skipped,
            label: labels.kind,
            scales: labels.scales,
            options,
        }))
    }
}

impl GrowingGroup {
    fn add(&mut self, cost: Option<f64>, is_winner: bool) {
        self.group.rows += 1;
        let Some(cost) = cost else {
            return;
        };
        let is_fastest = self.group.best_cost.is_none_or(|best| cost < best);
        if is_winner || (is_fastest && !self.has_winner) {
            self.group.best_cost = Some(cost);
        }
        self.has_winner |= is_winner;
    }
}
