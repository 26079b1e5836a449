//! Decides which records a folder holds, and sorts them into its files.

use std::collections::HashMap;

use super::plan::{Plan, Planner};
use crate::{
    model::{RecordRef, RunSet, Status},
    service::{
        Policy, Rank, Result,
        scan::PAGE_BYTES,
        transfer::export::{
            adoption::Adoption,
            answers::DoubtfulWinners,
            choice::BestOptions,
            loader::Loader,
            mixing::banned_warning,
            scope::{Scope, Writing},
            winners,
        },
        winners::{ContenderPages, Shipment},
    },
    store::Store,
};

pub struct Contents {
    pub plan: Plan,
    /// How to make the records into one device's, if they are answers about it.
    pub adoption: Option<Adoption>,
    /// The numbers of the records that are another device's.
    pub borrowed: RunSet,
    pub warnings: Vec<String>,
}

pub async fn choose(
    scope: &Scope<'_>,
    writing: &Writing,
    best: Option<BestOptions>,
) -> Result<Contents> {
    let policy = best.map_or(Policy::Own, |best| best.policy);
    if policy == Policy::Own && !writing.options.is_by_source {
        return competing(scope, writing, best.map(|best| best.rank)).await;
    }
    let mut contents = as_for_one_file(scope, writing, best).await?;
    if policy == Policy::Closest && may_have_barred(scope).await? {
        // Answers do not show which of the device's own files have lost every config.
        let mut as_own = writing.clone();
        as_own.options.is_for_one_machine = false;
        let own = competing(scope, &as_own, None).await?;
        contents.plan.add_withdrawn_of(own.plan);
    }
    Ok(contents)
}

/// It is false only if no chosen config is banned or failing, which is usual for a tuner's tables.
async fn may_have_barred(scope: &Scope<'_>) -> Result<bool> {
    let store = scope.store;
    if store.rules(scope.revision).await?.bans().next().is_some() {
        return Ok(true);
    }
    let selection = store.select(scope.filter.clone(), scope.revision).await?;
    Ok(store.may_have_failures(&selection).await?)
}

/// The records that compete, by the rules of [`crate::service::winners::Contenders::ship`].
async fn competing(scope: &Scope<'_>, writing: &Writing, rank: Option<Rank>) -> Result<Contents> {
    let store = scope.store;
    let entries = scope.chosen_entries().await?;
    let mut planner = Planner::new(writing.clone());
    let mut doubts = Doubts::default();
    let mut pages = ContenderPages::new(store, &entries.selection);
    while let Some(mut contenders) = pages.next().await? {
        let of_any_code = contenders.records();
        if !writing.format.ships_every_code() {
            contenders = contenders.latest_code_only();
        }
        doubts.of_earlier_code += of_any_code - contenders.records();

        for batch in contenders.batches() {
            let records = contenders.records_of(store, &batch).await?;
            let files = files_of(store, &records, &mut planner).await?;
            let shipment = contenders.ship(store, &batch, records, &files, rank);
            let mut shipment = shipment.await?;
            doubts.count(scope, &shipment, rank).await?;

            // Consecutive records take no more memory than one.
            shipment.records.sort_unstable_by_key(|record| record.seq);
            for record in &shipment.records {
                planner.add(files[&record.seq], record.seq, record.turn);
            }
            for record in &shipment.barred {
                planner.bar(files[&record.seq], record.seq);
            }
        }
    }
    planner.sort();

    let mut warnings = entries.warnings;
    warnings.extend(doubts.warnings());
    Ok(Contents {
        plan: planner.finish(),
        adoption: None,
        borrowed: RunSet::default(),
        warnings,
    })
}

/// The number of each record's file, by its `seq`.
async fn files_of(
    store: &Store,
    mut unread: &[RecordRef],
    planner: &mut Planner,
) -> Result<HashMap<i64, u32>> {
    let mut files = HashMap::new();
    while !unread.is_empty() {
        let records = store.records_within(unread, PAGE_BYTES).await?;
        unread = &unread[records.len()..];
        for record in records {
            files.insert(record.seq, planner.file_of(store, record).await?);
        }
    }
    Ok(files)
}

/// A source's entries, or the answers about one machine: the records that one file would get.
async fn as_for_one_file(
    scope: &Scope<'_>,
    writing: &Writing,
    best: Option<BestOptions>,
) -> Result<Contents> {
    let choice = scope.choose(writing.format, best).await?;
    let for_keys = choice.adoption.as_ref().map(Adoption::without_versions);
    let rules = &writing.options.rules;
    let mut planner = Planner::new(writing.clone());
    let mut banned = 0;
    let mut records = Loader::new(choice.pages);
    while let Some(mut record) = records.next(scope.store).await? {
        if let Some(adoption) = &for_keys {
            adoption.adopt(&mut record, writing.format)?;
        }
        let seq = record.seq;
        // If two files have one path, the device's own comes before any that is borrowed.
        let is_borrowed = choice.borrowed.contains(seq);
        let turn = if is_borrowed { 0 } else { record.turn };
        let has_worked = record.trial.status() != Status::Failed;
        banned +=
            u64::from(has_worked && rules.is_banned(&record.setup.workload, record.config_id));
        let file = planner.file_of(scope.store, record).await?;
        planner.add(file, seq, turn);
    }

    let plan = planner.finish();
    let mut warnings = choice.warnings;
    warnings.extend(banned_warning(banned));
    Ok(Contents {
        plan,
        adoption: choice.adoption,
        borrowed: choice.borrowed,
        warnings,
    })
}

/// What the user should know about the records that compete.
#[derive(Default)]
struct Doubts {
    of_earlier_code: u64,
    barred: usize,
    overruled: usize,
    caveats: DoubtfulWinners,
}

impl Doubts {
    async fn count(
        &mut self,
        scope: &Scope<'_>,
        shipment: &Shipment,
        rank: Option<Rank>,
    ) -> Result<()> {
        self.barred += shipment.barred.len();
        self.overruled += winners::overruled_outside_filter(scope, &shipment.current).await?;
        if let Some(rank) = rank {
            winners::count_doubtful(scope, &shipment.current, rank, &mut self.caveats).await?;
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.caveats.warning());
        if self.of_earlier_code > 0 {
            warnings.push(format!(
                "{} records of earlier code are left out; --code chooses another code",
                self.of_earlier_code
            ));
        }
        if self.barred > 0 {
            warnings.push(format!(
                "{} records are left out, since their configs are banned or have failed since",
                self.barred
            ));
        }
        warnings.extend(winners::overruled_warning(self.overruled));
        warnings
    }
}
