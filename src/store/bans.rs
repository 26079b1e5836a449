//! Makes and lifts bans. Each is one revision, and earlier revisions stay as they were.

use sqlx::FromRow;

use super::{
    Commit, Result, StoreWriter,
    conditions::workload_conditions,
    revision::PendingRevision,
    signed_series::SignedSeries,
    sql::{Sql, SqlText, SqlValue, columns, sql},
    workloads::{WORKLOAD_COLUMNS, WorkloadRow},
    writer::WriteTransaction,
};
use crate::model::{Ban, BanScope, ConfigId, Filter, LookupHash, limits::BANS};

/// A config and the workloads for which it is to be banned, or no longer banned.
#[derive(Debug, Clone)]
pub struct BanSubject {
    pub scope: BanScope,
    /// Valid JSON.
    pub config_json: String,
}

impl BanSubject {
    fn of(ban: &Ban) -> Self {
        Self {
            scope: ban.scope.clone(),
            config_json: ban.config_json.clone(),
        }
    }
}

/// How much of what is stored a ban is about.
#[derive(Debug, Clone, Copy, Default)]
pub struct BanReach {
    pub workloads: u64,
    /// Their visible records that have the config.
    pub records: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BanOutcome {
    Added,
    AlreadyBanned,
    /// Nothing changed, because as many bans are in force as the limit allows.
    TooMany,
}

#[derive(Debug)]
pub struct Unbanned {
    pub lifted: u64,
    pub reach: BanReach,
    /// The config's other bans that are in force.
    pub remaining: Vec<Ban>,
}

/// What is stored of a ban's subject.
#[derive(Default)]
struct Covered {
    reach: BanReach,
    /// The tuners of its workloads, which decide when two configs are the same.
    tuners: Vec<String>,
    /// The series that have the config.
    series: Vec<CoveredSeries>,
}

#[derive(FromRow)]
struct CoveredSeries {
    seq: i64,
    lookup: LookupHash,
    records: i64,
}

impl StoreWriter {
    pub async fn ban(
        &mut self,
        subject: &BanSubject,
        reason: &str,
    ) -> Result<((BanOutcome, BanReach), Commit)> {
        let (mut write, mut pending) = self.begin_revision(1).await?;
        let rules = write.rules_before(&pending).await?;
        let covered = write.find_covered(subject).await?;

        let is_same =
            |ban: &Ban| ban.scope.includes(&subject.scope) && covered.is_config(ban, subject);
        let outcome = if rules.bans().any(is_same) {
            BanOutcome::AlreadyBanned
        } else if rules.bans().count() >= BANS {
            BanOutcome::TooMany
        } else {
            let seq = pending.first_seq;
            write.insert_ban(&pending, seq, subject, reason).await?;
            covered.note_change(&mut pending);
            BanOutcome::Added
        };
        let commit = write.commit_revision(pending).await?;
        Ok(((outcome, covered.reach), commit))
    }

    pub async fn unban(&mut self, subject: &BanSubject) -> Result<(Unbanned, Commit)> {
        let (mut write, mut pending) = self.begin_revision(0).await?;
        let rules = write.rules_before(&pending).await?;
        let covered = write.find_covered(subject).await?;

        let mut unbanned = Unbanned {
            lifted: 0,
            reach: covered.reach,
            remaining: Vec::new(),
        };
        for ban in rules.bans().filter(|ban| covered.is_config(ban, subject)) {
            if ban.scope.includes(&subject.scope) || subject.scope.includes(&ban.scope) {
                write.lift(&mut pending, ban).await?;
                unbanned.lifted += 1;
            } else {
                unbanned.remaining.push(ban.clone());
            }
        }
        Ok((unbanned, write.commit_revision(pending).await?))
    }
}

impl WriteTransaction<'_> {
    /// Makes a ban like one that has been lifted.
    pub async fn ban_again(&mut self, pending: &mut PendingRevision, ban: &Ban) -> Result<()> {
        let subject = BanSubject::of(ban);
        let seq = self.reserve_seqs(1).await?;
        self.insert_ban(pending, seq, &subject, &ban.reason).await?;
        self.find_covered(&subject).await?.note_change(pending);
        Ok(())
    }

    async fn insert_ban(
        &mut self,
        pending: &PendingRevision,
        seq: i64,
        subject: &BanSubject,
        reason: &str,
    ) -> Result<()> {
        let (workload, name) = match &subject.scope {
            BanScope::Workload(workload) => (Some(workload), ""),
            BanScope::Name(name) => (None, name.as_str()),
        };
        let variant = workload.and_then(|workload| workload.variant.as_ref());
        let row_of = |subject: &&BanSubject| {
            columns![
                seq = seq,
                key_json = workload.map_or("", |workload| workload.key.json()),
                tuner = workload.map_or("", |workload| workload.tuner.as_str()),
                variant = variant.map_or(SqlValue::Null, SqlValue::from),
                name = name,
                config_json = &subject.config_json,
                reason = reason,
                since = pending.revision,
            ]
        };
        self.insert_new("bans", &[subject], row_of).await?;
        Ok(())
    }

    pub async fn lift(&mut self, pending: &mut PendingRevision, ban: &Ban) -> Result<()> {
        let update = sql!(
            "UPDATE bans SET until = {revision} WHERE seq = {seq}",
            revision = pending.revision,
            seq = ban.seq,
        );
        update.execute(&mut self.transaction).await?;

        // A ban for any tuner may reach further than the request that lifts it.
        let lifted = BanSubject::of(ban);
        self.find_covered(&lifted).await?.note_change(pending);
        Ok(())
    }

    async fn find_covered(&mut self, subject: &BanSubject) -> Result<Covered> {
        #[derive(FromRow)]
        struct TunerRow {
            tuner: String,
            workloads: i64,
        }

        let is_covered = self.scope_condition(&subject.scope).await?;
        let query = sql!(
            "SELECT w.tuner, count(*) AS workloads FROM workloads w
             WHERE {is_covered} GROUP BY w.tuner",
            is_covered = is_covered.clone(),
        );
        let mut covered = Covered::default();
        for row in query.fetch_all::<TunerRow>(&mut self.transaction).await? {
            covered.reach.workloads += row.workloads.cast_unsigned();
            if let Ok(config) = ConfigId::of(&row.tuner, &subject.config_json) {
                let query = select_series(is_covered.clone(), &row.tuner, config);
                let series = query.fetch_all(&mut self.transaction).await?;
                covered.add_series(series);
            }
            covered.tuners.push(row.tuner);
        }
        Ok(covered)
    }

    /// Holds if the scope covers the workload `w`.
    async fn scope_condition(&mut self, scope: &BanScope) -> Result<Sql> {
        let mut filter = Filter::default();
        match scope {
            BanScope::Name(name) => filter.name.clone_from(name),
            BanScope::Workload(workload) => {
                let query = sql!(
                    "SELECT {WORKLOAD_COLUMNS} FROM workloads w WHERE w.lookup = {lookup}",
                    WORKLOAD_COLUMNS,
                    lookup = workload.lookup_hash(),
                );
                let mut ids = Vec::new();
                for row in query
                    .fetch_all::<WorkloadRow>(&mut self.transaction)
                    .await?
                {
                    let candidate = row.into_workload()?;
                    if scope.covers(&candidate) {
                        ids.push(candidate.id);
                    }
                }
                filter.workloads = Some(ids);
            }
        }
        Ok(workload_conditions(filter.parts().workload))
    }
}

/// The series in which the covered workloads of one tuner have visible records of a config.
fn select_series(is_covered: Sql, tuner: &str, config: ConfigId) -> Sql {
    // CROSS JOIN makes SQLite start from `workloads`.
    let query = sql!(
        "SELECT r.series AS seq, w.lookup, count(*) AS records
         FROM workloads w CROSS JOIN records r
         WHERE {is_covered} AND w.tuner = {tuner}
           AND r.workload = w.seq AND r.config = {config} AND {is_visible}
         GROUP BY r.series, w.lookup",
        is_covered,
        tuner,
        config,
        is_visible = SignedSeries::is_visible_in(SqlText("r.series")),
    );
    query.plan_afresh()
}

impl Covered {
    fn add_series(&mut self, found: Vec<CoveredSeries>) {
        for series in found {
            self.reach.records += series.records.cast_unsigned();
            self.series.push(series);
        }
    }

    /// Whether the ban has the subject's config, for each tuner that the subject is about.
    fn is_config(&self, ban: &Ban, subject: &BanSubject) -> bool {
        let is_same_for = |tuner: &str| {
            ConfigId::of(tuner, &ban.config_json) == ConfigId::of(tuner, &subject.config_json)
        };
        match &subject.scope {
            _ if !self.tuners.is_empty() => self.tuners.iter().all(|tuner| is_same_for(tuner)),
            BanScope::Workload(workload) => is_same_for(&workload.tuner),
            BanScope::Name(_) => is_same_for(""),
        }
    }

    /// Lets caches and watches see that the winners of these series may have changed.
    fn note_change(&self, pending: &mut PendingRevision) {
        pending.note_ruled();
        for series in &self.series {
            pending.note_touched(series.seq);
            pending.note_lookup(series.lookup);
        }
    }
}
