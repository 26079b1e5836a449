//! Finds or makes the rows that records refer to, many at a time, and remembers their numbers.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use sqlx::{Row, any::AnyRow};

use super::{
    Error, Result, body,
    sql::{Sql, chunks},
    writer::WriteTransaction,
};
use crate::model::{Device, Digest, LookupHash, Measurement, Source};

/// The memory is dropped whole when it holds more rows than this; reading them back is a few statements.
const REMEMBERED_ROWS: usize = 20_000;

pub(super) struct SetupRow {
    pub seq: i64,
    pub workload: i64,
    pub lookup: LookupHash,
    pub basis: Vec<u8>,
}

/// A setup on a device, and the number to give the series if it is new.
pub(super) struct WantedSeries<'a> {
    pub seq: i64,
    pub setup: i64,
    pub workload: i64,
    pub device: Option<&'a Device>,
}

#[derive(Default)]
pub(super) struct Interned {
    setups: HashMap<[u8; 16], Arc<SetupRow>>,
    series: HashMap<(i64, Option<Device>), i64>,
    sources: HashMap<Source, i64>,
    /// Whether some of these rows exist only in the open transaction.
    uncommitted: bool,
}

impl Interned {
    pub fn forget_uncommitted(&mut self) {
        if self.uncommitted
            || self.setups.len() + self.series.len() + self.sources.len() > REMEMBERED_ROWS
        {
            *self = Self::default();
        }
    }

    pub fn committed(&mut self) {
        self.uncommitted = false;
    }
}

/// The first item with each key.
fn distinct<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .filter(|item| seen.insert(key(item)))
        .collect()
}

fn stored<T>(row: Option<T>) -> Result<T> {
    row.ok_or_else(|| Error::damaged("a row that was just stored is missing"))
}

impl WriteTransaction<'_> {
    /// The setup of each measurement. A new row takes the number that stands beside its first measurement.
    pub(super) async fn setups(
        &mut self,
        numbered: &[(i64, &Measurement)],
    ) -> Result<Vec<Arc<SetupRow>>> {
        let unknown = numbered
            .iter()
            .filter(|(_, new)| !self.interned.setups.contains_key(&new.setup.digest()));
        let unknown = distinct(unknown.copied(), |(_, new)| new.setup.digest());
        let workloads = self.workloads(&unknown).await?;
        self.contexts(&unknown).await?;

        let table = "setups (seq, digest, workload, target, file_device, toolchain, format, format_version, context, basis)";
        self.make(table, &unknown, |row, &(seq, new)| {
            let setup = &new.setup;
            row.value(seq)
                .value(setup.digest().to_vec())
                .value(workloads[&(setup.workload.id.0 as i64)]);
            row.value(setup.target.text())
                .value(setup.file_device.as_ref().map_or("", Device::name));
            row.value(&setup.toolchain)
                .value(&setup.format)
                .value(&setup.format_version);
            row.value(
                setup
                    .context
                    .as_ref()
                    .map_or(Vec::new(), |context| context.id.0.to_vec()),
            );
            row.value(body::basis(&new.trial));
        })
        .await?;
        let select = "SELECT u.digest, u.seq, u.workload, w.lookup, u.basis
                      FROM setups u JOIN workloads w ON w.seq = u.workload WHERE u.digest";
        let digests: Vec<_> = unknown
            .iter()
            .map(|(_, new)| new.setup.digest().to_vec())
            .collect();
        for row in self.find(select, &digests).await? {
            let digest = stored(row.try_get::<&[u8], _>(0)?.try_into().ok())?;
            let lookup = LookupHash(row.try_get::<i64, _>(3)? as u64);
            let setup = SetupRow {
                seq: row.try_get(1)?,
                workload: row.try_get(2)?,
                lookup,
                basis: row.try_get(4)?,
            };
            self.interned.setups.insert(digest, setup.into());
        }
        numbered
            .iter()
            .map(|(_, new)| stored(self.interned.setups.get(&new.setup.digest()).cloned()))
            .collect()
    }

    pub(super) async fn series(&mut self, wanted: &[WantedSeries<'_>]) -> Result<Vec<i64>> {
        let key = |series: &WantedSeries| (series.setup, series.device.cloned());
        let unknown = wanted
            .iter()
            .filter(|series| !self.interned.series.contains_key(&key(series)));
        let unknown = distinct(unknown, |series| key(series));
        let table =
            "series (seq, workload, setup, device, device_folded, records, failures, changed)";
        self.make(table, &unknown, |row, series| {
            row.value(series.seq)
                .value(series.workload)
                .value(series.setup);
            row.value(series.device.map_or("", Device::name))
                .value(series.device.map_or("", Device::folded));
            row.push("0,0,0,");
        })
        .await?;
        let setups: Vec<i64> = unknown.iter().map(|series| series.setup).collect();
        for row in self
            .find("SELECT setup, device, seq FROM series WHERE setup", &setups)
            .await?
        {
            let device = Device::parse(&row.try_get::<String, _>(1)?).map_err(Error::damaged)?;
            self.interned
                .series
                .insert((row.try_get(0)?, device), row.try_get(2)?);
        }
        wanted
            .iter()
            .map(|series| stored(self.interned.series.get(&key(series)).copied()))
            .collect()
    }

    pub(super) async fn sources(&mut self, numbered: &[(i64, &Source)]) -> Result<Vec<i64>> {
        // Records come in runs from one source, so only the first of each run is looked up.
        let runs = || numbered.chunk_by(|a, b| std::ptr::eq(a.1, b.1));
        let unknown = runs()
            .map(|run| run[0])
            .filter(|(_, source)| !self.interned.sources.contains_key(source));
        let unknown = distinct(unknown, |(_, source)| *source);
        let digest = |source: &Source| {
            Digest::new("source/1")
                .field(&source.name)
                .field(&source.worker)
                .field(&source.token_id)
                .finish::<16>()
        };
        self.make(
            "sources (seq, digest, name, worker, token_id)",
            &unknown,
            |row, &(seq, source)| {
                row.value(seq)
                    .value(digest(source).to_vec())
                    .value(&source.name)
                    .value(&source.worker)
                    .value(&source.token_id);
            },
        )
        .await?;
        let digests: Vec<_> = unknown
            .iter()
            .map(|(_, source)| digest(source).to_vec())
            .collect();
        for row in self
            .find(
                "SELECT seq, name, worker, token_id FROM sources WHERE digest",
                &digests,
            )
            .await?
        {
            self.interned
                .sources
                .insert(super::series::source(&row)?, row.try_get(0)?);
        }
        let mut seqs = Vec::with_capacity(numbered.len());
        for run in runs() {
            seqs.resize(
                seqs.len() + run.len(),
                *stored(self.interned.sources.get(run[0].1))?,
            );
        }
        Ok(seqs)
    }

    /// Each workload's number, by id.
    async fn workloads(&mut self, numbered: &[(i64, &Measurement)]) -> Result<HashMap<i64, i64>> {
        let workloads = distinct(
            numbered
                .iter()
                .map(|(seq, new)| (*seq, &new.setup.workload)),
            |(_, workload)| workload.id,
        );
        let table = "workloads (seq, id, lookup, tuner, key_json, variant, name, name_folded, family, tensors_json)";
        self.make(table, &workloads, |row, &(seq, workload)| {
            row.value(seq)
                .value(workload.id.0 as i64)
                .value(workload.key.lookup_hash().0 as i64);
            row.value(&workload.tuner)
                .value(workload.key.json())
                .value(&workload.variant);
            row.value(&workload.name)
                .value(workload.name.to_lowercase())
                .value(&workload.family);
            row.value(serde_json::to_string(&workload.tensors).expect("tensors are plain data"));
        })
        .await?;
        let ids: Vec<i64> = workloads
            .iter()
            .map(|(_, workload)| workload.id.0 as i64)
            .collect();
        let rows = self
            .find("SELECT id, seq FROM workloads WHERE id", &ids)
            .await?;
        stored((rows.len() == ids.len()).then_some(()))?;
        rows.iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect()
    }

    async fn contexts(&mut self, numbered: &[(i64, &Measurement)]) -> Result<()> {
        let contexts = numbered
            .iter()
            .filter_map(|(_, new)| new.setup.context.as_ref());
        let with_text = contexts.filter_map(|context| Some((context.id, context.text.as_deref()?)));
        // One at a time, since each can be megabytes.
        for context in distinct(with_text, |(id, _)| *id) {
            self.make("contexts (id, body)", &[context], |row, (id, text)| {
                _ = row.value(id.0.to_vec()).value(text.as_bytes())
            })
            .await?;
        }
        Ok(())
    }

    async fn make<T>(
        &mut self,
        table: &str,
        items: &[T],
        row: impl FnMut(&mut Sql, &T),
    ) -> Result<()> {
        // Set first, in case the statement fails half way.
        let before = std::mem::replace(&mut self.interned.uncommitted, true);
        let made = self.insert_new(table, items, row).await?;
        self.interned.uncommitted = before || made > 0;
        Ok(())
    }

    /// The rows of `select`, which ends in a column, where that column is one of `keys`.
    async fn find<T>(&mut self, select: &str, keys: &[T]) -> Result<Vec<AnyRow>>
    where
        T: for<'a> sqlx::Encode<'a, sqlx::Any> + sqlx::Type<sqlx::Any> + Clone,
    {
        let mut rows = Vec::new();
        for chunk in chunks(keys) {
            let mut sql = self.sql(select);
            sql.is_in(chunk);
            rows.extend(sql.fetch(&mut self.transaction).await?);
        }
        Ok(rows)
    }
}
