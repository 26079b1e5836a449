//! Finds the one winner among some series, and how well it is supported.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    Assessment, Rank, Ruling, Winner, is_banned_at, margin,
    shortlist::Shortlist,
    stable,
    standing::{Field, Standing, replaces_winners},
    table::{Row, Table},
};
use crate::{
    model::{ConfigId, RecordRef, Span, Status, Stay},
    service::{Result, scan},
    store::{Selection, Series, Store},
    tuners,
};

/// How many of each series' best records are tried in turn, before all of them are read.
const SHORTLIST_DEPTHS: [usize; 2] = [16, 256];

/// The winner and its runner-up.
const LEADERS: usize = 2;
/// Of more configs than this, only the leading ones are put in a table, which saves memory.
const TABLED_CONFIGS: usize = 1024;

type ByConfig = HashMap<ConfigId, Vec<RecordRef>>;

/// Series of one workload whose records all compete with each other.
pub struct Contest<'a> {
    store: &'a Store,
    ruling: &'a Ruling,
    /// At least one.
    series: &'a [Arc<Series>],
    witnesses: &'a [Arc<Series>],
    field: Field,
    /// The records of those series and of the witnesses.
    selection: Selection,
    /// When each of the workload's banned configs was banned.
    bans: Vec<(ConfigId, Span)>,
    /// `None` if the contest reads what it needs itself.
    history: Option<&'a History>,
}

/// All the records of a contest, for a caller that has read them already.
#[derive(Default)]
pub struct History {
    /// In stored order.
    pub records: Vec<RecordRef>,
    /// Only rank `Stable` needs them.
    pub ended_stays: Vec<Stay>,
}

/// The configs in order, and the records that they were judged by.
struct Judged {
    table: Table,
    records: ByConfig,
    /// `None` if no timed config can win.
    winner: Option<Row>,
}

impl<'a> Contest<'a> {
    /// Only the records of `within` count. A config that is failing in a witness does not win.
    pub fn new(
        store: &'a Store,
        ruling: &'a Ruling,
        series: &'a [Arc<Series>],
        witnesses: &'a [Arc<Series>],
        within: &Selection,
    ) -> Self {
        let all_series = series.iter().chain(witnesses).map(Arc::as_ref);
        Self {
            store,
            ruling,
            series,
            witnesses,
            field: Field::new(series, witnesses, ruling.follows_evidence),
            selection: within.within_series(all_series),
            bans: ruling.ban_history(&series[0].setup.workload),
            history: None,
        }
    }

    /// Judges by these records, and reads none.
    pub fn over(self, history: &'a History) -> Self {
        Self {
            history: Some(history),
            ..self
        }
    }

    /// `None` if no config can win. A shortlist that is at hand saves reading one.
    pub async fn assess(&self, rank: Rank, known: Option<Shortlist>) -> Result<Option<Assessment>> {
        if self.ruling.follows_evidence && replaces_winners(&self.series[0]) {
            return self.assess_last_choice().await;
        }
        let judged = match rank {
            Rank::Lowest if self.history.is_none() => self.judge_leaders(known).await?,
            Rank::Lowest | Rank::Median => self.judge_all(rank, LEADERS).await?,
            Rank::Stable => self.judge_history().await?,
        };
        let Some(winner) = judged.winner else {
            let record = self.untimed_winner(&judged.table);
            return Ok(record.map(|record| self.assessment(record, &judged)));
        };

        let mut rows = judged.table.rows();
        let runner_up = rows.find(|row| row.record.config != winner.record.config);
        // Rank `Stable` has its own way with a tie, which is to keep the winner.
        let winner = if rank == Rank::Stable && winner.is_median {
            winner
        } else {
            self.break_tie(winner, &judged.table).await?
        };
        let mut assessment = self.assessment(winner.record, &judged);
        assessment.winner.median_cost = winner.is_median.then_some(winner.cost);
        assessment.margin = runner_up.map(|row| margin(winner.cost, row.cost));
        Ok(Some(assessment))
    }

    /// One record of each of the `limit` configs that can win and have the lowest medians.
    pub async fn lowest_medians(&self, limit: usize) -> Result<Vec<RecordRef>> {
        let judged = self.judge_all(Rank::Median, limit).await?;
        let rows = judged.table.rows().take(limit);
        Ok(rows.map(|row| row.record).collect())
    }

    async fn assess_last_choice(&self) -> Result<Option<Assessment>> {
        let judged = self.judge_all(Rank::Lowest, usize::MAX).await?;
        let can_win = |record: &RecordRef| {
            judged.table.has(record.config)
                && self.field.is_choice(record)
                && !self.field.is_witness(record)
        };
        let records = judged.records.values().flatten().copied();
        let last = self
            .field
            .last_choice(&records.filter(can_win).collect_vec());
        Ok(last.map(|record| self.assessment(record, &judged)))
    }

    /// Reads no more configs than it takes to be sure of the two lowest.
    async fn judge_leaders(&self, known: Option<Shortlist>) -> Result<Judged> {
        if let Some(shortlist) = known
            && let Some(judged) = self.judge_shortlist(&shortlist).await?
        {
            return Ok(judged);
        }
        for depth in SHORTLIST_DEPTHS {
            let shortlist =
                Shortlist::read(self.store, &self.selection, self.series, depth).await?;
            if let Some(judged) = self.judge_shortlist(&shortlist).await? {
                return Ok(judged);
            }
        }
        self.judge_all(Rank::Lowest, LEADERS).await
    }

    async fn judge_shortlist(&self, shortlist: &Shortlist) -> Result<Option<Judged>> {
        let all_series = [self.series, self.witnesses].concat();
        let records = shortlist.records(self.store, &self.selection, &all_series);
        let mut by_config = ByConfig::new();
        for record in records.await? {
            add_by_config(&mut by_config, record);
        }
        let judged = self.judge(by_config, Rank::Lowest, LEADERS);
        Ok(shortlist.settles(&judged.table).then_some(judged))
    }

    async fn judge_all(&self, rank: Rank, leading: usize) -> Result<Judged> {
        Ok(self.judge(self.read_by_config().await?, rank, leading))
    }

    /// The table has at least the `leading` timed configs, and those that tie with them.
    fn judge(&self, records: ByConfig, rank: Rank, leading: usize) -> Judged {
        let revision = self.selection.revision;
        let standings = || {
            let allowed = records
                .iter()
                .filter(|&(&config, _)| !is_banned_at(&self.bans, config, revision));
            allowed.filter_map(|(&config, own)| Some((config, self.field.standing(own)?)))
        };
        let cost = |standing: &Standing| match rank {
            Rank::Lowest => Some(standing.fastest?.cost),
            Rank::Median | Rank::Stable => Some(standing.median?.rank.cost),
        };
        let mut slowest = None;
        if records.len() > TABLED_CONFIGS.max(leading) {
            let costs = standings().filter_map(|(_, standing)| cost(&standing));
            slowest = costs.k_smallest_by(leading, f64::total_cmp).next_back();
        }

        let mut table = Table::new(rank);
        for (config, standing) in standings() {
            if slowest.is_none_or(|slowest| cost(&standing).is_some_and(|cost| cost <= slowest)) {
                table.set(config, Some(standing));
            }
        }
        let winner = table.rows().next();
        Judged {
            table,
            records,
            winner,
        }
    }

    async fn judge_history(&self) -> Result<Judged> {
        let records = self.read_by_config().await?;
        let mut stays = match self.history {
            Some(history) => history.ended_stays.clone(),
            None => self.store.ended_stays(&self.selection).await?,
        };
        // Callers differ in whether they list a series that is empty by now, so none counts.
        let current = records.values().flatten();
        let in_use: HashSet<i64> = current.map(|record| record.series).collect();
        stays.retain(|stay| {
            in_use.contains(&stay.record.series) && !self.field.is_witness(&stay.record)
        });
        let lasting = |&record| Stay {
            record,
            until: None,
        };
        stays.extend(records.values().flatten().map(lasting));

        let revision = self.selection.revision;
        let (table, winner) = stable::replay(&self.field, stays, &self.bans, revision);
        Ok(Judged {
            table,
            records,
            winner,
        })
    }

    async fn read_by_config(&self) -> Result<ByConfig> {
        let mut records = ByConfig::new();
        let add = |record| add_by_config(&mut records, record);
        match self.history {
            Some(history) => history.records.iter().copied().for_each(add),
            None => self.store.for_each_ref(&self.selection, add).await?,
        }
        Ok(records)
    }

    fn untimed_winner(&self, table: &Table) -> Option<RecordRef> {
        if !self.ruling.follows_evidence {
            return table.untimed().min_by_key(|record| record.seq);
        }
        self.field.last_choice(&table.untimed().collect_vec())
    }

    /// Of the configs that are as fast as the leader, the one that the tuner itself would take.
    async fn break_tie(&self, leader: Row, table: &Table) -> Result<Row> {
        let tuner = tuners::named(&self.series[0].setup.workload.tuner);
        if !(self.ruling.follows_evidence && tuner.breaks_ties_by_costs()) {
            return Ok(leader);
        }
        let is_tied = |row: &Row| row.cost == leader.cost;
        let tied = table.rows().take_while(is_tied).collect_vec();
        if tied.len() < 2 {
            return Ok(leader);
        }

        let records = tied.iter().map(|row| row.record).collect_vec();
        let all_costs = scan::fold_records(self.store, &records, Vec::new(), |all, record| {
            all.push(record.trial.costs);
            Ok(())
        });
        let all_costs = all_costs.await?;
        let mut best = 0;
        for (position, costs) in all_costs.iter().enumerate() {
            if *costs < all_costs[best] {
                best = position;
            }
        }
        Ok(tied[best])
    }

    /// All but the median and the margin.
    fn assessment(&self, record: RecordRef, judged: &Judged) -> Assessment {
        let toolchain = self.field.toolchain_of(&record);
        let own_records = judged.records[&record.config].iter();
        let timed = own_records.filter(|own| own.status == Status::Timed);
        let toolchains = timed.map(|own| self.field.toolchain_of(own)).unique();
        let others = toolchains.filter(|&other| other != toolchain);
        Assessment {
            winner: Winner {
                record,
                series: self.field.series_of(&record).clone(),
                median_cost: None,
            },
            repeats: judged.table.standing(record.config).repeats,
            margin: None,
            also_timed_under: others.map(str::to_owned).collect(),
        }
    }
}

fn add_by_config(records: &mut ByConfig, record: RecordRef) {
    // Most configs have one record, and a list would make room for four.
    let own = records.entry(record.config);
    own.or_insert_with(|| Vec::with_capacity(1)).push(record);
}
