//! Finds the records that the rules keep from winning, for readers that show or learn from more
//! than the winner. At a revision that release 1 wrote there are none.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;

use super::{
    place_of,
    standing::{FAILURES_IN_A_ROW, Field, is_failing, replaces_winners},
    tally::Tally,
};
use crate::{
    model::{ConfigId, RecordRef, Rules, SetAside, SetAsideRecords, Status},
    service::Result,
    store::{Selection, Series, Store},
};

/// Those of a selection in one place, given the tally of each of its series there.
pub(super) async fn set_aside_in_place(
    store: &Store,
    selection: &Selection,
    series: &[Arc<Series>],
    tallies: &[&Tally],
    rules: &Rules,
) -> Result<SetAsideRecords> {
    if rules.is_release_1() || !could_set_aside(series, tallies, rules) {
        return Ok(SetAsideRecords::new());
    }
    let within = selection.within_series(series.iter().map(Arc::as_ref));
    let records = all_refs(store, &within).await?;
    Ok(set_aside_among(series, &records, rules))
}

/// Those among `records`, which are in these series of one workload.
///
/// A config is judged by its history, so `records` must have all of each config's records or none.
pub fn set_aside_among(
    series: &[Arc<Series>],
    records: &[RecordRef],
    rules: &Rules,
) -> SetAsideRecords {
    let Some(first) = series.first().filter(|_| !rules.is_release_1()) else {
        return SetAsideRecords::new();
    };
    let bans = rules.bans_of(&first.setup.workload);
    let mut judge = Judge {
        field: Field::new(series, &[], true),
        banned: bans.iter().map(|banned| banned.config).collect(),
        set_aside: SetAsideRecords::new(),
    };
    for place in series
        .iter()
        .into_group_map_by(|series| place_of(series))
        .into_values()
    {
        let seqs: HashSet<i64> = place.iter().map(|series| series.seq).collect();
        let here = records
            .iter()
            .filter(|record| seqs.contains(&record.series));
        judge.judge_place(&here.copied().collect_vec());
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

/// Whether any rule could apply in a place. In most none can, which saves reading them again.
fn could_set_aside(series: &[Arc<Series>], tallies: &[&Tally], rules: &Rules) -> bool {
    let failed: u64 = tallies
        .iter()
        .flat_map(|tally| tally.failures.values())
        .sum();
    let untimed: u64 = tallies.iter().map(|tally| tally.untimed).sum();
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
