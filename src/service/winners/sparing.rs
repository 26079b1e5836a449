//! Which records of one workload a purge leaves, so that it spoils no answer. These are pure
//! functions.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    place_of, set_aside_among,
    standing::{Field, is_failing},
};
use crate::{
    model::{ConfigId, RecordRef, Rules, SetAsideRecords, Status},
    store::Series,
};

/// A config in a place, which is given by its position.
type Entry = (usize, ConfigId);

/// All the visible records of one workload.
pub struct Sparing<'a> {
    series: &'a [Arc<Series>],
    records: &'a [RecordRef],
    rules: &'a Rules,
    field: Field,
    /// By the number of the series.
    places: HashMap<i64, usize>,
    set_aside: SetAsideRecords,
}

impl<'a> Sparing<'a> {
    pub fn new(series: &'a [Arc<Series>], records: &'a [RecordRef], rules: &'a Rules) -> Self {
        let mut known = IndexSet::new();
        let place = |series: &Arc<Series>| (series.seq, known.insert_full(place_of(series)).0);
        Self {
            series,
            records,
            rules,
            field: Field::new(series, &[], true),
            places: series.iter().map(place).collect(),
            set_aside: set_aside_among(series, records, rules),
        }
    }

    /// Whether some config has several records in one place, so that the ranks can disagree.
    pub fn has_repeats(&self) -> bool {
        let mut entries = self.records.iter().map(|record| self.entry_of(record));
        !entries.all_unique()
    }

    /// Every record of the `count` best configs of each place, and of `other_winners`.
    ///
    /// `winners` come first, since the tuner may have its own way with a tie.
    pub fn best(
        &self,
        count: usize,
        winners: &[RecordRef],
        other_winners: &[RecordRef],
    ) -> HashSet<i64> {
        let counting = self.records.iter().filter(|record| self.counts(record));
        let best_first = winners
            .iter()
            .chain(counting.sorted_by_key(|record| record.rank_key()));

        let mut kept = HashSet::new();
        let mut kept_in_place: HashMap<usize, usize> = HashMap::new();
        for entry @ (place, _) in best_first.map(|record| self.entry_of(record)) {
            let so_far = kept_in_place.entry(place).or_default();
            if *so_far < count && kept.insert(entry) {
                *so_far += 1;
            }
        }
        kept.extend(other_winners.iter().map(|record| self.entry_of(record)));
        self.records_of(&kept).collect()
    }

    /// Takes out of `doomed` the newer evidence without which a record that stays would win again.
    pub fn spare_evidence(&self, doomed: &mut HashSet<i64>) {
        // What is spared stays too, and may need evidence of its own.
        loop {
            let stays = |record: &&RecordRef| !doomed.contains(&record.seq);
            let staying = self.records.iter().filter(stays).copied().collect_vec();
            let mut needed = self.against_revived(&staying);
            needed.extend(self.against_lenders(&staying));
            needed.extend(self.against_old_code(doomed));

            let count_before = doomed.len();
            for seq in self.records_of(&needed) {
                doomed.remove(&seq);
            }
            if doomed.len() == count_before {
                return;
            }
        }
    }

    /// What sets aside a staying record: later trials of its config, or a later choice.
    fn against_revived(&self, staying: &[RecordRef]) -> HashSet<Entry> {
        let still_set_aside = set_aside_among(self.series, staying, self.rules);
        let revived = staying.iter().filter(|record| {
            self.set_aside.contains_key(&record.seq) && !still_set_aside.contains_key(&record.seq)
        });

        let mut needed = HashSet::new();
        let mut replaced_places = HashSet::new();
        for record in revived {
            needed.insert(self.entry_of(record));
            if self.field.is_choice(record) {
                replaced_places.insert(self.places[&record.series]);
            }
        }
        let is_last_choice =
            |record: &&RecordRef| self.field.is_choice(record) && self.counts(record);
        let last_choices = self.records.iter().filter(is_last_choice);
        let entries = last_choices.map(|record| self.entry_of(record));
        needed.extend(entries.filter(|(place, _)| replaced_places.contains(place)));
        needed
    }

    /// The failures that keep a device from borrowing a config that works elsewhere.
    fn against_lenders(&self, staying: &[RecordRef]) -> Vec<Entry> {
        let with_status = |records: &[RecordRef], has_failed: bool| -> HashSet<ConfigId> {
            let is_wanted = |record: &&RecordRef| (record.status == Status::Failed) == has_failed;
            let wanted = records.iter().filter(is_wanted);
            wanted.map(|record| record.config).collect()
        };
        let doubtful = &with_status(staying, false) & &with_status(self.records, true);
        let is_doubtful = |record: &RecordRef| doubtful.contains(&record.config);
        let trials = self.records.iter().copied().filter(is_doubtful);

        let mut failing = Vec::new();
        for (entry, history) in trials.into_group_map_by(|record| self.entry_of(record)) {
            if is_failing(&self.field.under_last_toolchain(history)) {
                failing.push(entry);
            }
        }
        failing
    }

    /// The record that came last on a machine, if the last one that stays there has other code.
    fn against_old_code(&self, doomed: &HashSet<i64>) -> Vec<Entry> {
        let setup_of = |record: &RecordRef| &self.field.series_of(record).setup;
        let mut machines = IndexSet::new();
        let number = |series: &Arc<Series>| (series.seq, machines.insert_full(series.machine()).0);
        let machine_of: HashMap<i64, usize> = self.series.iter().map(number).collect();

        // A query may name a toolchain or not, so each has a last code, and so have all together.
        let mut last = HashMap::new();
        let mut last_staying = HashMap::new();
        for record in self
            .records
            .iter()
            .sorted_by_key(|record| Reverse(record.turn))
        {
            for toolchain in [None, Some(&setup_of(record).toolchain)] {
                let scope = (machine_of[&record.series], toolchain);
                last.entry(scope).or_insert(record);
                if !doomed.contains(&record.seq) {
                    last_staying.entry(scope).or_insert(record);
                }
            }
        }
        last_staying.retain(|scope, staying| setup_of(staying).code != setup_of(last[scope]).code);
        let scopes = last_staying.keys();
        scopes.map(|scope| self.entry_of(last[scope])).collect()
    }

    /// Whether the record could win.
    fn counts(&self, record: &RecordRef) -> bool {
        record.status != Status::Failed && !self.set_aside.contains_key(&record.seq)
    }

    fn entry_of(&self, record: &RecordRef) -> Entry {
        (self.places[&record.series], record.config)
    }

    fn records_of(&self, entries: &HashSet<Entry>) -> impl Iterator<Item = i64> {
        let is_wanted = |record: &&RecordRef| entries.contains(&self.entry_of(record));
        let wanted = self.records.iter().filter(is_wanted);
        wanted.map(|record| record.seq)
    }
}
