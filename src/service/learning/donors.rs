//! Chooses the machines and shapes that lend configs, and reads their records.
//!
//! It reads a bounded number of records, however many are stored: each donor's best ones.

use std::{
    cmp::{Ordering, Reverse},
    collections::HashSet,
};

use itertools::Itertools;

use super::asker::{Asker, MachineSeries};
use crate::{
    learning::{
        likeness::Likeness,
        shape::Nearness,
        suggest::{CONFIGS_PER_SHAPE, Donor, Evidence},
        timings::{MAX_CONFIGS, Timings},
    },
    model::{ConfigId, DeviceFilter, RecordRef, Revision, Workload},
    service::{
        Result,
        likeness::Distances,
        scan::{PAGE, fold_selection},
        winners::{Contenders, Rank, winners},
    },
    store::{ScanOrder, Series, SeriesCounts, Store},
    tuners,
};

const MAX_MACHINES: usize = 8;
const MAX_SHAPES: usize = 24;
/// With fewer shapes of its own than this, a machine also borrows other machines' shapes.
const ENOUGH_OWN_SHAPES: usize = 4;
/// Only this many of an operator's shapes are searched, those stored first.
const SEARCHED_SHAPES: usize = 20_000;

/// Every machine's series of one workload, and of the other shapes of its operator.
pub struct OperatorSeries {
    same_shape: Vec<SeriesCounts>,
    /// The nearest first. Of two that are equally near, the one stored first comes first.
    other_shapes: Vec<OtherShape>,
}

struct OtherShape {
    nearness: Nearness,
    is_same_variant: bool,
    series: Vec<SeriesCounts>,
}

impl OperatorSeries {
    pub async fn read(store: &Store, workload: &Workload, revision: Revision) -> Result<Self> {
        let same_shape = store
            .series_counts(&[workload.id], &DeviceFilter::Any, revision)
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
        })
    }

    /// Those of the workload itself come first.
    pub fn all(&self) -> Vec<&Series> {
        let of_other_shapes = self.other_shapes.iter().flat_map(|shape| &shape.series);
        let all = self.same_shape.iter().chain(of_other_shapes);
        all.map(|counts| &*counts.series).collect()
    }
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
    ids.retain(|id| *id != workload.id);

    let tuner = tuners::named(&workload.tuner);
    let asked_shape = tuner.shape(workload);
    let mut shapes = Vec::new();
    for page in ids.chunks(PAGE) {
        let mut by_workload = store
            .series_by_workload(page, &DeviceFilter::Any, revision)
            .await?;
        for series in page.iter().filter_map(|id| by_workload.remove(id)) {
            let other = &series[0].series.setup.workload;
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

/// Reads the evidence for one call.
pub struct EvidenceReader<'a> {
    pub store: &'a Store,
    pub distances: &'a Distances,
    pub asker: &'a Asker,
    pub revision: Revision,
}

impl EvidenceReader<'_> {
    pub async fn read(&self, operator: &OperatorSeries) -> Result<Evidence> {
        let machines = self.choose_machines(&operator.same_shape).await?;
        let shapes = self.choose_shapes(&operator.other_shapes).await?;
        let mut evidence = Evidence {
            machines: self.read_donors(machines, MAX_CONFIGS).await?,
            shapes: self.read_donors(shapes, CONFIGS_PER_SHAPE).await?,
            ..Evidence::default()
        };
        if let Some(own) = self.asker.own_series(&operator.same_shape) {
            evidence.own = self.fastest(&own, MAX_CONFIGS).await?;
            evidence.tried = self.tried_configs(&own).await?;
        }
        Ok(evidence)
    }

    /// The most alike of the other machines that have the workload.
    async fn choose_machines(&self, series: &[SeriesCounts]) -> Result<Vec<ChosenDonor>> {
        let machines = self.asker.other_machines(series);
        let mut chosen = self.most_alike_first(machines, 0.0).await?;
        chosen.truncate(MAX_MACHINES);
        Ok(chosen)
    }

    /// The asker's nearest shapes. If it has few, the nearest that only others have follow them.
    async fn choose_shapes(&self, shapes: &[OtherShape]) -> Result<Vec<ChosenDonor>> {
        let mut chosen = Vec::new();
        let mut not_own = Vec::new();
        for shape in shapes {
            match self.asker.own_series(&shape.series) {
                Some(own) if own.working > 0 => chosen.push(ChosenDonor {
                    series: own,
                    shape_distance: shape.nearness.doublings,
                    likeness: Likeness::SAME,
                    is_own: true,
                }),
                _ => not_own.push(shape),
            }
            if chosen.len() == MAX_SHAPES {
                break;
            }
        }
        if chosen.len() < ENOUGH_OWN_SHAPES {
            chosen.extend(self.borrow_shapes(&not_own).await?);
        }
        Ok(chosen)
    }

    /// The first of these shapes that can be borrowed, each from its most alike machine.
    async fn borrow_shapes(&self, shapes: &[&OtherShape]) -> Result<Vec<ChosenDonor>> {
        let mut chosen = Vec::new();
        for shape in shapes {
            let machines = self.asker.other_machines(&shape.series);
            let donors = self
                .most_alike_first(machines, shape.nearness.doublings)
                .await?;
            chosen.extend(donors.into_iter().next());
            if chosen.len() == MAX_SHAPES {
                break;
            }
        }
        Ok(chosen)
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
            donors.push(Donor {
                timings: self.fastest(&donor.series, limit).await?,
                shape_distance: donor.shape_distance,
                likeness: donor.likeness,
                is_own: donor.is_own,
            });
        }
        Ok(donors)
    }

    /// A machine's best `limit` records.
    async fn fastest(&self, series: &MachineSeries, limit: usize) -> Result<Timings> {
        // A machine lends as a whole, so all its target options compete.
        let contenders = Contenders::of_series(self.store, &series.series, self.revision).await?;
        let winner = winners(self.store, &contenders.pooled(), Rank::Lowest)
            .await?
            .pop();
        let empty = Timings::new(winner.and_then(|winner| winner.cost()));

        let selection = series.selection(self.revision);
        let add = |timings: &mut Timings, record| {
            timings.add(record);
            Ok(())
        };
        fold_selection(self.store, &selection, ScanOrder::RANKED, limit, empty, add).await
    }

    async fn tried_configs(&self, own: &MachineSeries) -> Result<HashSet<ConfigId>> {
        let mut tried = HashSet::new();
        let add = |record: RecordRef| {
            tried.insert(record.config);
        };
        let selection = own.selection(self.revision);
        self.store.for_each_ref(&selection, add).await?;
        Ok(tried)
    }
}
