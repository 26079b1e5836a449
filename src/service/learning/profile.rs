//! Feeds records to a profiler, each with the time of the winner of its place.

use std::collections::HashMap;

use super::Learning;
use super::places::{Judgement, Places, TimedWinner};
use crate::{
    learning::{
        knobs::{Knob, KnobReader, parse_config},
        profile::{NEAR_BEST, OperatorProfile, ProfileOptions, Profiler},
    },
    model::{PlaceHash, Record, RecordRef, Revision, SetAsideRecords, memory::KEPT},
    service::{
        RecordQuery, Result, naming,
        scan::{fold_records, fold_selection},
    },
    store::{ScanOrder, Selection, Store},
    tuners,
};

/// A record's knobs, as its tuner reads them.
pub fn knobs_of(record: &Record) -> Vec<Knob> {
    reader_of(record).knobs(&parse_config(&record.trial.config))
}

fn reader_of(record: &Record) -> &'static dyn KnobReader {
    tuners::named(&record.setup.workload.tuner).knobs()
}

impl Learning {
    /// Profiles every operator that the query chooses records of.
    pub async fn profile(
        &self,
        query: RecordQuery,
        options: ProfileOptions,
        revision: Revision,
    ) -> Result<Profiler> {
        let _slot = self.outgoing_streams.take()?;
        let selection = naming::select(&self.store, query, revision).await?;
        let places = Places::of(&self.store, &selection).await?;
        // Without a margin every record is watched, so the rules make no difference.
        let judgement = match options.within {
            Some(_) => places.judge(&self.store, &selection).await?,
            None => Judgement::default(),
        };
        let mut memory = KEPT.share();
        memory.resize(judgement.bytes())?;
        let scan = ManyPlaces {
            profiler: Profiler::new(options, judgement.set_aside),
            places,
            winners: judgement.winners,
        };
        scan.read(&self.store, &selection).await
    }
}

/// A profile in the making, of records from any places.
struct ManyPlaces {
    profiler: Profiler,
    places: Places,
    winners: HashMap<PlaceHash, TimedWinner>,
}

impl ManyPlaces {
    async fn read(self, store: &Store, selection: &Selection) -> Result<Profiler> {
        let order = ScanOrder::STORED;
        let all = fold_selection(store, selection, order, usize::MAX, self, Self::add).await?;
        Ok(all.profiler)
    }

    fn add(&mut self, record: Record) -> Result<()> {
        let place = self.places.place(&record.setup, record.device.as_ref());
        let best_cost = self.winners.get(&place.hashed()).map(|winner| winner.cost);
        Ok(self.profiler.add(&record, best_cost, reader_of(&record))?)
    }
}

/// Profiles the best records of one place, for a caller that has already ranked those that count.
///
/// `best_cost` is the time of the place's winner. Only the records' bodies are read.
pub async fn near_best_profile(
    store: &Store,
    ranked: &[RecordRef],
    best_cost: Option<f64>,
) -> Result<OperatorProfile> {
    let options = ProfileOptions {
        within: Some(NEAR_BEST),
        ..ProfileOptions::default()
    };
    let scan = OnePlace {
        profiler: Profiler::new(options, SetAsideRecords::new()),
        best_cost,
    };
    let scan = fold_records(store, ranked, scan, OnePlace::add).await?;
    let only_operator = scan.profiler.operators.into_values().next();
    Ok(only_operator.unwrap_or_default())
}

/// A profile in the making, of records that all have the same winner.
struct OnePlace {
    profiler: Profiler,
    best_cost: Option<f64>,
}

impl OnePlace {
    fn add(&mut self, record: Record) -> Result<()> {
        let reader = reader_of(&record);
        // The only error is that of too many knobs, which must not hide the rest of the dashboard.
        let _ = self.profiler.add(&record, self.best_cost, reader);
        Ok(())
    }
}
