//! Stores measurements once each, and decides what a label means for one that is already there.

use std::{collections::HashMap, sync::Arc};

use sqlx::Row;

use super::{
    Commit, Error, Result, StoreWriter, body,
    intern::{SetupRow, WantedSeries},
    sql::chunks,
    writer::{Move, PendingRevision, WriteTransaction},
};
use crate::model::{Device, Measurement, RecordId, Source};

/// Equal measurements with no timestamp from several devices are twins, and take the hashes that follow the first's.
const TWINS: i64 = 1 << 16;

/// A measurement on its way in.
#[derive(Debug)]
pub struct NewRecord {
    pub measurement: Measurement,
    pub label: Option<Device>,
    pub source: Arc<Source>,
    pub line: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum IngestOutcome {
    Added(RecordId),
    Duplicate(RecordId),
    Relabelled(RecordId),
    /// It is stored under this other label.
    Conflict(RecordId, Option<Device>),
}

/// An arrival with the numbers of its rows.
struct Numbered<'a> {
    arrival: &'a NewRecord,
    seq: i64,
    hash: i64,
    setup: Arc<SetupRow>,
    series: i64,
    source: i64,
}

/// A stored record with an arrival's values.
#[derive(Clone)]
struct Twin {
    seq: i64,
    hash: i64,
    /// Negative if it is retracted.
    series: i64,
    setup: i64,
    device: Option<Device>,
}

impl StoreWriter {
    /// Stores `arrivals` in one revision, and gives an outcome for each. `now` stands in for missing timestamps.
    pub async fn ingest(
        &mut self,
        arrivals: &[&NewRecord],
        now: f64,
        dry_run: bool,
    ) -> Result<(Vec<IngestOutcome>, Commit)> {
        let mut write = self.begin().await?;
        let mut draft = write.draft(arrivals.len()).await?;
        let mut rows = write.number(arrivals, draft.first_seq).await?;

        // Nearly always every row of a statement is new, and then nothing has to be read.
        let mut doubtful = Vec::new();
        for chunk in chunks(&rows) {
            if write.insert(chunk, &draft, now).await? < chunk.len() as u64 {
                doubtful.extend(chunk.iter().map(|row| (row.seq - draft.first_seq) as usize));
            }
        }
        let mut outcomes: Vec<_> = arrivals
            .iter()
            .map(|arrival| IngestOutcome::Added(arrival.measurement.id))
            .collect();
        let mut twins = write
            .twins(doubtful.iter().map(|&index| &rows[index]))
            .await?;
        let (mut late, mut relabelled) = (Vec::new(), Vec::new());
        for index in doubtful {
            let row = &mut rows[index];
            let twins = twins.get_mut(&row.arrival.measurement.id);
            let twins =
                twins.ok_or_else(|| Error::damaged("a record was neither stored nor found"))?;
            if twins.iter().all(|twin| twin.seq != row.seq) {
                outcomes[index] = settle(row, twins, |twin| relabelled.push((index, twin)));
                late.extend(matches!(outcomes[index], IngestOutcome::Added(_)).then_some(index));
            }
        }
        let late: Vec<&Numbered> = late.into_iter().map(|index| &rows[index]).collect();
        if write.insert(&late, &draft, now).await? < late.len() as u64 {
            return Err(Error::damaged(
                "another device's twin of a record has no free hash",
            ));
        }
        write
            .label(
                &mut draft,
                relabelled
                    .into_iter()
                    .map(|(index, twin)| (&rows[index], twin))
                    .collect(),
            )
            .await?;

        for (row, outcome) in rows.iter().zip(&outcomes) {
            if let IngestOutcome::Added(_) = outcome {
                draft.count(row.series, row.arrival.measurement.trial.status(), 1);
            }
            if let IngestOutcome::Added(_) | IngestOutcome::Relabelled(_) = outcome {
                draft.changed_lookups.insert(row.setup.lookup);
            }
        }
        Ok((outcomes, write.finish(draft, dry_run).await?))
    }
}

/// Decides about an arrival that is already stored as `twins`, and notes the decision in them for later arrivals.
fn settle(
    row: &mut Numbered,
    twins: &mut Vec<Twin>,
    mut relabel: impl FnMut(Twin),
) -> IngestOutcome {
    let NewRecord {
        measurement, label, ..
    } = row.arrival;
    let id = |twin: &Twin| RecordId {
        hash: twin.hash as u64,
        ..measurement.id
    };
    if label.is_none() {
        return IngestOutcome::Duplicate(id(&twins[0]));
    }
    if let Some(same) = twins.iter().find(|twin| twin.device == *label) {
        return IngestOutcome::Duplicate(id(same));
    }
    if let Some(unlabelled) = twins
        .iter_mut()
        .find(|twin| twin.device.as_ref() == measurement.setup.own_device())
    {
        if unlabelled.series < 0 {
            return IngestOutcome::Duplicate(id(unlabelled));
        }
        relabel(unlabelled.clone());
        unlabelled.device = label.clone();
        return IngestOutcome::Relabelled(id(unlabelled));
    }
    if measurement.trial.timestamp.is_some() || twins.len() as i64 >= TWINS {
        return IngestOutcome::Conflict(id(&twins[0]), twins[0].device.clone());
    }
    row.hash = row.hash.saturating_add(twins.len() as i64);
    let twin = Twin {
        seq: row.seq,
        hash: row.hash,
        series: row.series,
        setup: row.setup.seq,
        device: label.clone(),
    };
    let outcome = IngestOutcome::Added(id(&twin));
    twins.push(twin);
    outcome
}

impl WriteTransaction<'_> {
    async fn number<'a>(
        &mut self,
        arrivals: &[&'a NewRecord],
        first_seq: i64,
    ) -> Result<Vec<Numbered<'a>>> {
        let numbered = || (first_seq..).zip(arrivals.iter().copied());
        let setups = self
            .setups(
                &numbered()
                    .map(|(seq, new)| (seq, &new.measurement))
                    .collect::<Vec<_>>(),
            )
            .await?;
        let sources = self
            .sources(
                &numbered()
                    .map(|(seq, new)| (seq, &*new.source))
                    .collect::<Vec<_>>(),
            )
            .await?;
        let wanted = numbered()
            .zip(&setups)
            .map(|((seq, new), setup)| WantedSeries {
                seq,
                setup: setup.seq,
                workload: setup.workload,
                device: new.label.as_ref().or(new.measurement.setup.own_device()),
            });
        let series = self.series(&wanted.collect::<Vec<_>>()).await?;
        let rows = numbered().zip(setups).zip(series).zip(sources).map(
            |((((seq, arrival), setup), series), source)| Numbered {
                arrival,
                seq,
                hash: arrival.measurement.id.hash as i64,
                setup,
                series,
                source,
            },
        );
        Ok(rows.collect())
    }

    async fn insert<'a>(
        &mut self,
        rows: &[impl std::borrow::Borrow<Numbered<'a>>],
        draft: &PendingRevision,
        now: f64,
    ) -> Result<u64> {
        let table = "records (seq, workload, config, hash, series, since, status, cost, time, source, line, body)";
        self.insert_new(table, rows, |sql, row| {
            let row: &Numbered = row.borrow();
            let Measurement {
                trial, config_id, ..
            } = &row.arrival.measurement;
            sql.value(row.seq)
                .value(row.setup.workload)
                .value(config_id.0 as i64)
                .value(row.hash);
            sql.value(row.series)
                .value(draft.revision)
                .value(trial.status() as i64);
            sql.value(trial.mean_cost().unwrap_or(0.0));
            sql.value(
                trial
                    .timestamp
                    .filter(|time| time.is_finite())
                    .unwrap_or(now),
            );
            sql.value(row.source)
                .value(row.arrival.line as i64)
                .value(body::encode(trial, &row.setup.basis));
        })
        .await
    }

    /// The stored records with each row's values, first stored first.
    async fn twins<'a>(
        &mut self,
        rows: impl Iterator<Item = &'a Numbered<'a>>,
    ) -> Result<HashMap<RecordId, Vec<Twin>>> {
        let by_id: HashMap<_, _> = rows.map(|row| (row.arrival.measurement.id, row)).collect();
        let rows: Vec<_> = by_id.into_values().enumerate().collect();
        let mut twins: HashMap<RecordId, Vec<Twin>> = HashMap::new();
        for chunk in chunks(&rows) {
            let mut sql = self
                .sql("SELECT v.column1, r.seq, r.hash, r.series, s.setup, s.device FROM (VALUES ");
            sql.rows(chunk, |sql, (index, row)| {
                sql.value(*index as i64)
                    .value(row.setup.workload)
                    .value(row.arrival.measurement.config_id.0 as i64);
                sql.value(row.hash).value(row.hash.saturating_add(TWINS));
            });
            sql.push(
                ") v CROSS JOIN records r CROSS JOIN series s WHERE r.workload = v.column2 AND r.config = v.column3
                 AND r.hash BETWEEN v.column4 AND v.column5 AND s.seq = abs(r.series)",
            );
            sql.plan_afresh();
            for found in sql.fetch(&mut self.transaction).await? {
                let number = |column: usize| found.try_get::<i64, _>(column);
                let device =
                    Device::parse(&found.try_get::<String, _>(5)?).map_err(Error::damaged)?;
                let twin = Twin {
                    seq: number(1)?,
                    hash: number(2)?,
                    series: number(3)?,
                    setup: number(4)?,
                    device,
                };
                twins
                    .entry(rows[number(0)? as usize].1.arrival.measurement.id)
                    .or_default()
                    .push(twin);
            }
        }
        twins
            .values_mut()
            .for_each(|twins| twins.sort_by_key(|twin| twin.hash));
        Ok(twins)
    }

    /// Gives stored records the labels of the arrivals that met them.
    async fn label(
        &mut self,
        draft: &mut PendingRevision,
        met: Vec<(&Numbered<'_>, Twin)>,
    ) -> Result<()> {
        // A record stays with its own setup, which its body is stored against. If that is not the arrival's, the
        // arrival's number may already name a series, so new series get numbers of their own.
        let first_seq = self.reserve(met.len()).await?;
        let wanted = (first_seq..)
            .zip(&met)
            .map(|(seq, (row, twin))| WantedSeries {
                seq,
                setup: twin.setup,
                workload: row.setup.workload,
                device: row.arrival.label.as_ref(),
            });
        let series = self.series(&wanted.collect::<Vec<_>>()).await?;
        let moves = met.iter().zip(series).map(|((row, twin), to)| Move {
            seq: twin.seq,
            status: row.arrival.measurement.trial.status(),
            from: twin.series,
            to,
        });
        self.move_records(draft, &moves.collect::<Vec<_>>()).await
    }
}
