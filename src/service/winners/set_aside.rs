//! Finds the records that the rules keep from winning, for readers that show or learn from more
//! than the winner. At a revision that release 1 wrote there are none.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;

use super::{
    place_of,
    standing::{FAILURES_IN_A_ROW, Field, is_failing, replaces_winners},
};
use crate::{
    model::{ConfigId, RecordRef, Rules, SetAside, SetAsideRecords, Status},
    service::Result,
    store::{Selection, Series, Store},
};

/// Those among `records`, which are in these series of one workload.
///
/// A config is judged by its history, so `records` must have all of each config's records or none.
pub fn set_aside_among(
    series: &[Arc<Series>],
    records: &[RecordRef],
    rules: &Rules,
) -> SetAsideRecords {
    let count = |status| records.iter().filter(|one| one.status == status).count() as u64;
    if !could_set_aside(series, count(Status::Failed), count(Status::Untimed), rules) {
        return SetAsideRecords::new();
    }
    let bans = rules.bans_of(&series[0].setup.workload);
    let mut judge = Judge {
        field: Field::new(series, &[], true),
        banned: bans.iter().map(|banned| banned.config).collect(),
        set_aside: SetAsideRecords::new(),
    };
    let mut by_series = records
        .iter()
        .copied()
        .into_group_map_by(|record| record.series);
    let places = series.iter().into_group_map_by(|series| place_of(series));
    for place in places.into_values() {
        let here = place.iter().flat_map(|one| by_series.remove(&one.seq));
        judge.judge_place(&here.flatten().collect_vec());
    }
    judge.set_aside
}

/// Every record that the selection has of the configs of `some`.
pub async fn histories(
    store: &Store,
    selection: &Selection,
    some: &[RecordRef],
) -> Result<Vec<RecordRef>> {
    let configs = some.iter().map(|record| record.config).unique();
    all_refs(store, &selection.clone().with_configs(configs)).await
}

/// The configs whose last trials in the selection failed, whichever places those are in.
pub async fn failing_configs(store: &Store, selection: &Selection) -> Result<Vec<ConfigId>> {
    let mut failures = Vec::new();
    let keep_failure = |record: RecordRef| {
        if record.status == Status::Failed {
            failures.push(record);
        }
    };
    store.for_each_ref(selection, keep_failure).await?;

    let records = histories(store, selection, &failures).await?.into_iter();
    let by_config = records
        .into_group_map_by(|record| record.config)
        .into_iter();
    let failing = by_config.filter(|(_, history)| is_failing(history));
    Ok(failing.map(|(config, _)| config).collect())
}

struct Judge {
    field: Field,
    banned: HashSet<ConfigId>,
    set_aside: SetAsideRecords,
}

impl Judge {
    fn judge_place(&mut self, records: &[RecordRef]) {
        let by_config = records
            .iter()
            .copied()
            .into_group_map_by(|record| record.config);
        for (config, history) in by_config {
            self.judge_config(config, &history);
        }
        self.judge_choices(records);
    }

    fn judge_config(&mut self, config: ConfigId, history: &[RecordRef]) {
        let current = self.field.under_last_toolchain(history.to_vec());
        let current_seqs: HashSet<i64> = current.iter().map(|record| record.seq).collect();
        let of_whole_config = if self.banned.contains(&config) {
            Some(SetAside::Banned)
        } else {
            is_failing(&current).then_some(SetAside::Failing)
        };
        for record in history {
            let is_outdated = !current_seqs.contains(&record.seq);
            // A failure agrees with a ban and with later failures, so it goes on counting as one.
            let cause = of_whole_config.filter(|_| record.status != Status::Failed);
            if let Some(cause) = cause.or(is_outdated.then_some(SetAside::Outdated)) {
                self.set_aside.insert(record.seq, cause);
            }
        }
    }

    /// Of the choices that are left, only the config of the one that would win counts.
    fn judge_choices(&mut self, records: &[RecordRef]) {
        let is_left = |record: &RecordRef| {
            self.field.is_choice(record) && !self.set_aside.contains_key(&record.seq)
        };
        let choices = records.iter().copied().filter(is_left).collect_vec();
        let Some(last) = self.field.last_choice(&choices) else {
            return;
        };
        for record in &choices {
            if record.config != last.config {
                self.set_aside.insert(record.seq, SetAside::Outdated);
            }
        }
    }
}

/// Whether any rule could apply to series that have so many failed and untimed records.
///
/// In most places none can, which saves reading and judging their records.
pub(super) fn could_set_aside(
    series: &[Arc<Series>],
    failed: u64,
    untimed: u64,
    rules: &Rules,
) -> bool {
    if series.is_empty() || rules.is_release_1() {
        return false;
    }
    let has_one_toolchain = series
        .iter()
        .map(|series| &series.setup.toolchain)
        .all_equal();
    let has_bans = !rules.bans_of(&series[0].setup.workload).is_empty();
    let may_be_replaced = untimed > 1 || replaces_winners(&series[0]);
    failed >= FAILURES_IN_A_ROW || may_be_replaced || !has_one_toolchain || has_bans
}

pub(super) async fn all_refs(store: &Store, selection: &Selection) -> Result<Vec<RecordRef>> {
    let mut records = Vec::new();
    store
        .for_each_ref(selection, |record| records.push(record))
        .await?;
    Ok(records)
}
