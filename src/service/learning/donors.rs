//! Chooses the machines and shapes that lend configs, and reads their records.
//!
//! It reads a bounded number of records, however many are stored: each donor's best ones.

use std::{
    cmp::{Ordering, Reverse},
    collections::{HashMap, HashSet},
};

use itertools::Itertools;

use super::{
    asker::{Asker, MachineSeries},
    other_hashes::under_other_hashes,
};
use crate::{
    learning::{
        likeness::Likeness,
        shape::Nearness,
        suggest::{CONFIGS_PER_SHAPE, Donor, Evidence},
        timings::MAX_CONFIGS,
    },
    model::{ConfigId, DeviceFilter, Revision, Rules, Workload},
    service::{Result, likeness::Distances, scan::PAGE, winners::failing_configs},
    store::{Series, SeriesCounts, Store},
    tuners,
};

const MAX_MACHINES: usize = 8;
const MAX_SHAPES: usize = 24;
const MAX_HASHES: usize = 8;
/// With fewer shapes of its own than this, a machine also borrows other machines' shapes.
const ENOUGH_OWN_SHAPES: usize = 4;
/// Only this many of an operator's shapes are searched, those stored first.
const SEARCHED_SHAPES: usize = 20_000;

/// Every machine's series of one workload, and of the other shapes of its operator.
pub struct OperatorSeries {
    pub same_shape: Vec<SeriesCounts>,
    /// The nearest first. Of two that are equally near, the one stored first comes first.
    other_shapes: Vec<OtherShape>,
    /// The same shapes under each other hash, the one that was stored last first.
    other_hashes: Vec<Vec<SeriesCounts>>,
}

struct OtherShape {
    nearness: Nearness,
    is_same_variant: bool,
    series: Vec<SeriesCounts>,
}

impl OperatorSeries {
    pub async fn read(store: &Store, workload: &Workload, revision: Revision) -> Result<Self> {
        let same_shape = store
            .series_counts(
                &Vec::from_iter(workload.ids()),
                &DeviceFilter::Any,
                revision,
            )
            .await?;

        let mut other_shapes = other_shapes(store, workload, revision).await?;
        // Another variant's config may not load, so it is lent only for want of better.
        if other_shapes.iter().any(|shape| shape.is_same_variant) {
            other_shapes.retain(|shape| shape.is_same_variant);
        }
        other_shapes.sort_by(|a, b| {
            a.nearness
                .partial_cmp(&b.nearness)
                .unwrap_or(Ordering::Equal)
        });
        Ok(Self {
            same_shape,
            other_shapes,
            other_hashes: other_hashes(store, workload, revision).await?,
        })
    }

    /// Those of the workload itself come first. Other hashes count only if there is nothing else.
    pub fn all(&self) -> Vec<&Series> {
        let of_other_shapes = self.other_shapes.iter().flat_map(|shape| &shape.series);
        let mut all = self.same_shape.iter().chain(of_other_shapes).collect_vec();
        if all.is_empty() {
            all.extend(self.other_hashes.iter().flatten());
        }
        all.into_iter().map(|counts| &*counts.series).collect()
    }

    /// The latest turn of each series whose workload has several codes, by its number.
    pub async fn last_turns(&self, store: &Store, revision: Revision) -> Result<HashMap<i64, i64>> {
        let other_shapes = self.other_shapes.iter().map(|shape| &shape.series);
        let workloads = other_shapes
            .chain(&self.other_hashes)
            .chain([&self.same_shape]);
        let has_codes = |all: &&Vec<SeriesCounts>| {
            !all.iter()
                .map(|counts| &counts.series.setup.code)
                .all_equal()
        };
        let coded = workloads.filter(has_codes).flatten();
        let series = coded.map(|counts| counts.series.clone()).collect_vec();

        let mut last_turns = HashMap::new();
        for page in series.chunks(PAGE) {
            let recency = store.recency(page, revision).await?;
            last_turns.extend(recency.into_iter().map(|(seq, latest)| (seq, latest.turn)));
        }
        Ok(last_turns)
    }
}

/// The series of each workload that has the same shapes under another hash, if it has records.
async fn other_hashes(
    store: &Store,
    workload: &Workload,
    revision: Revision,
) -> Result<Vec<Vec<SeriesCounts>>> {
    let mut found = Vec::new();
    if store.rules(revision).await?.is_release_1() {
        return Ok(found);
    }
    for page in under_other_hashes(store, workload).await?.chunks(PAGE) {
        let mut by_workload = store
            .series_by_workload(page, &DeviceFilter::Any, revision)
            .await?;
        found.extend(page.iter().filter_map(|id| by_workload.remove(id)));
    }
    Ok(found)
}

/// The operator's other shapes that have records, in stored order.
async fn other_shapes(
    store: &Store,
    workload: &Workload,
    revision: Revision,
) -> Result<Vec<OtherShape>> {
    let mut ids = store
        .family(&workload.tuner, &workload.family, SEARCHED_SHAPES)
        .await?;
    ids.retain(|id| workload.ids().all(|own| own != *id));

    let tuner = tuners::named(&workload.tuner);
    let asked_shape = tuner.shape(workload);
    let mut shapes = Vec::new();
    for page in ids.chunks(PAGE) {
        let mut by_workload = store
            .series_by_workload(page, &DeviceFilter::Any, revision)
            .await?;
        for series in page.iter().filter_map(|id| by_workload.remove(id)) {
            let other = &series[0].series.setup.workload;
            // The store finds every spelling of a family, but release 1 joined none.
            if other.family != workload.family && !other.has_other_spellings() {
                continue;
            }
            shapes.push(OtherShape {
                nearness: asked_shape.nearness(&tuner.shape(other)),
                is_same_variant: other.variant == workload.variant,
                series,
            });
        }
    }
    Ok(shapes)
}

/// A donor whose records have not been read yet.
struct ChosenDonor {
    series: MachineSeries,
    shape_distance: f64,
    likeness: Likeness,
    is_own: bool,
}

impl ChosenDonor {
    fn own(series: MachineSeries, shape_distance: f64) -> Self {
        Self {
            series,
            shape_distance,
            likeness: Likeness::SAME,
            is_own: true,
        }
    }
}

/// Reads the evidence for one call.
pub struct EvidenceReader<'a> {
    pub store: &'a Store,
    pub distances: &'a Distances,
    pub asker: &'a Asker,
    pub rules: &'a Rules,
    pub revision: Revision,
}

impl EvidenceReader<'_> {
    pub async fn read(&self, workload: &Workload, operator: &OperatorSeries) -> Result<Evidence> {
        let machines = self.choose_machines(&operator.same_shape).await?;
        let shapes = self.choose_shapes(&operator.other_shapes).await?;
        let hashes = self.choose_hashes(&operator.other_hashes).await?;
        let mut evidence = Evidence {
            barred: self.barred_configs(workload, &operator.same_shape).await?,
            machines: self.read_donors(machines, MAX_CONFIGS).await?,
            shapes: self.read_donors(shapes, CONFIGS_PER_SHAPE).await?,
            other_hashes: self.read_donors(hashes, CONFIGS_PER_SHAPE).await?,
            ..Evidence::default()
        };
        if let Some(own) = self.asker.own_series(&operator.same_shape) {
            evidence.own = own.fastest(self.store, self.revision, MAX_CONFIGS).await?;
            evidence.tried = own.tried_configs(self.store, self.revision).await?;
        }
        Ok(evidence)
    }

    /// The workload's banned configs, and those that are failing on the asking machine.
    async fn barred_configs(
        &self,
        workload: &Workload,
        series: &[SeriesCounts],
    ) -> Result<HashSet<ConfigId>> {
        let bans = self.rules.bans_of(workload);
        let mut barred: HashSet<_> = bans.iter().map(|banned| banned.config).collect();
        if !self.rules.is_release_1()
            && let Some(own) = self.asker.records_with_failures(series, self.revision)
        {
            barred.extend(failing_configs(self.store, &own).await?);
        }
        Ok(barred)
    }

    /// The asker's other codes, and then the most alike of the other machines with the workload.
    async fn choose_machines(&self, series: &[SeriesCounts]) -> Result<Vec<ChosenDonor>> {
        let other_codes = self.asker.other_codes(series).into_iter();
        let mut chosen = other_codes
            .map(|own| ChosenDonor::own(own, 0.0))
            .collect_vec();
        let machines = self.asker.other_machines(series);
        chosen.extend(self.most_alike_first(machines, 0.0).await?);
        chosen.truncate(MAX_MACHINES);
        Ok(chosen)
    }

    /// Each hash lends from the asker's own records, or else from its most alike machine's.
    async fn choose_hashes(&self, hashes: &[Vec<SeriesCounts>]) -> Result<Vec<ChosenDonor>> {
        let mut chosen = Vec::new();
        for series in hashes {
            match self.asker.own_shape(series) {
                Some(own) => chosen.push(ChosenDonor::own(own, 0.0)),
                None => chosen.extend(self.most_alike(series, 0.0).await?),
            }
            if chosen.len() == MAX_HASHES {
                break;
            }
        }
        Ok(chosen)
    }

    /// The asker's nearest shapes. If it has few, the nearest that only others have follow them.
    ///
    /// If it has enough, only nearer shapes that its machine has under another toolchain do.
    async fn choose_shapes(&self, shapes: &[OtherShape]) -> Result<Vec<ChosenDonor>> {
        let mut chosen = Vec::new();
        let mut not_own = Vec::new();
        for shape in shapes {
            match self.asker.own_shape(&shape.series) {
                Some(own) => chosen.push(ChosenDonor::own(own, shape.nearness.doublings)),
                None => not_own.push(shape),
            }
            if chosen.len() == MAX_SHAPES {
                break;
            }
        }
        if chosen.len() >= ENOUGH_OWN_SHAPES {
            let nearest_own = chosen[0].shape_distance;
            not_own.retain(|shape| {
                shape.nearness.doublings < nearest_own && self.asker.machine_has_any(&shape.series)
            });
        }
        chosen.extend(self.borrow_shapes(&not_own).await?);
        Ok(chosen)
    }

    /// The first of these shapes that can be borrowed, each from its most alike machine.
    async fn borrow_shapes(&self, shapes: &[&OtherShape]) -> Result<Vec<ChosenDonor>> {
        let mut chosen = Vec::new();
        for shape in shapes {
            chosen.extend(
                self.most_alike(&shape.series, shape.nearness.doublings)
                    .await?,
            );
            if chosen.len() == MAX_SHAPES {
                break;
            }
        }
        Ok(chosen)
    }

    /// The most alike of the other machines that have one workload.
    async fn most_alike(
        &self,
        series: &[SeriesCounts],
        shape_distance: f64,
    ) -> Result<Option<ChosenDonor>> {
        let machines = self.asker.other_machines(series);
        let donors = self.most_alike_first(machines, shape_distance).await?;
        Ok(donors.into_iter().next())
    }

    /// Of machines that are equally alike, the one with more working records comes first.
    async fn most_alike_first(
        &self,
        mut others: Vec<MachineSeries>,
        shape_distance: f64,
    ) -> Result<Vec<ChosenDonor>> {
        others.sort_by_key(|other| Reverse(other.working));
        let machines = others
            .iter()
            .map(|other| other.machine.clone())
            .collect_vec();
        let own = &self.asker.machine;
        let likenesses = self
            .distances
            .likenesses(own, &machines, self.revision)
            .await?;

        let donor = |(series, likeness)| ChosenDonor {
            series,
            shape_distance,
            likeness,
            is_own: false,
        };
        let mut donors = others.into_iter().zip(likenesses).map(donor).collect_vec();
        donors.sort_by(|a, b| a.likeness.most_alike_first(&b.likeness));
        Ok(donors)
    }

    async fn read_donors(&self, chosen: Vec<ChosenDonor>, limit: usize) -> Result<Vec<Donor>> {
        let mut donors = Vec::new();
        for donor in chosen {
            let timings = donor
                .series
                .fastest(self.store, self.revision, limit)
                .await?;
            // Bans and later failures may have left it nothing to lend.
            if timings.working().next().is_none() {
                continue;
            }
            donors.push(Donor {
                timings,
                shape_distance: donor.shape_distance,
                likeness: donor.likeness,
                is_own: donor.is_own,
            });
        }
        Ok(donors)
    }
}
