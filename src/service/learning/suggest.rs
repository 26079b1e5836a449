//! Finds the devices and shapes that can lend configs, and loads their records.

use super::Learning;
use std::{cmp::Ordering, collections::HashSet, sync::Arc};

use super::{PAGE, Subject, sites::Site};
use crate::model::Machine;
use crate::{
    learning::{
        likeness::weight,
        nearness::{Nearness, Shape},
        suggest::{self, CONFIGS_PER_SHAPE, Donor, Evidence, Suggestion},
        timings::{MAX_CONFIGS, Timings},
    },
    model::{Device, Invalid, Revision, Target, Workload, excerpt},
    service::{At, Error, Result},
    store::{ScanOrder, Series, SeriesCounts},
    tuners,
};

const DEVICES: usize = 8;
const SHAPES: usize = 24;
/// With fewer shapes of its own than this, a device also borrows other devices' shapes.
const ENOUGH_OWN_SHAPES: usize = 4;
/// An operator's first so many shapes are searched.
const SEARCHED_SHAPES: usize = 20_000;

pub struct SuggestQuery {
    pub subject: Subject,
    /// Empty if it was left out.
    pub target: Arc<Target>,
    pub label: Option<Device>,
    /// Empty for any.
    pub toolchain: String,
    pub count: usize,
}

#[derive(Default)]
pub struct Suggestions {
    pub workload: Option<Workload>,
    pub list: Vec<Suggestion>,
    /// Why the list is empty.
    pub reason: String,
    pub tried: usize,
    pub revision: Revision,
}

/// Who asks, with what the query left out filled in.
struct Asker {
    machine: Machine,
    toolchain: String,
    /// Whether configs mean nothing under another toolchain.
    is_bound: bool,
}

impl Asker {
    /// `known` holds the series of every shape of the operator, the workload's own first.
    fn new(query: &SuggestQuery, workload: &Workload, known: &[&Series]) -> Result<Self> {
        let device = query.target.device_for(query.label.as_ref()).cloned();
        let own: Vec<&Series> = known
            .iter()
            .copied()
            .filter(|series| series.device == device)
            .collect();
        let hints = if own.is_empty() { known } else { &own };
        let several = |field: &str, a: &str, b: &str| {
            Invalid::new(
                field,
                format!(
                    "is required, since there are several, such as {} and {}",
                    excerpt(a),
                    excerpt(b)
                ),
            )
        };
        let (mut target, mut toolchain) = (query.target.clone(), query.toolchain.clone());
        let is_bound = tuners::named(&workload.tuner).needs().same_toolchain;
        if let Some(first) = hints.first().map(|series| &series.setup) {
            if target.is_empty() {
                target = first.target.clone();
                if let Some(other) = hints
                    .iter()
                    .find(|series| !series.setup.target.same_family(&target))
                {
                    return Err(several("target", target.text(), other.setup.target.text()).into());
                }
            }
            if is_bound && toolchain.is_empty() {
                toolchain.clone_from(&first.toolchain);
                if let Some(other) = hints
                    .iter()
                    .find(|series| series.setup.toolchain != toolchain)
                {
                    return Err(several("toolchain", &toolchain, &other.setup.toolchain).into());
                }
            }
        }
        Ok(Self {
            machine: Machine { target, device },
            toolchain,
            is_bound,
        })
    }

    fn has_toolchain(&self, series: &Series) -> bool {
        series.setup.toolchain == self.toolchain || (self.toolchain.is_empty() && !self.is_bound)
    }

    /// One workload's site on this machine, and those of the others that may lend to it.
    fn sites(&self, tallies: &[SeriesCounts]) -> (Option<Site>, Vec<Site>) {
        let (own, mut others): (Vec<&SeriesCounts>, Vec<&SeriesCounts>) =
            tallies.iter().partition(|tally| {
                self.machine.eq(&tally.series.machine()) && self.has_toolchain(&tally.series)
            });
        others.retain(|SeriesCounts { series, .. }| {
            self.machine.target.same_family(&series.setup.target)
                && (!self.is_bound || self.has_toolchain(series))
        });
        (
            Site::all(own).pop(),
            Site::all(others)
                .into_iter()
                .filter(|site| site.working > 0)
                .collect(),
        )
    }
}

impl Learning {
    pub async fn suggest(&self, query: SuggestQuery, at: &At) -> Result<Suggestions> {
        let turn = self
            .suggesting
            .clone()
            .acquire_owned()
            .await
            .map_err(|_| Error::Stopping)?;
        let revision = self.revisions.resolve(at).await?;
        let nothing = |reason: &str| {
            Ok(Suggestions {
                reason: reason.into(),
                revision,
                ..Suggestions::default()
            })
        };
        let Some(workload) = self.subject(&query.subject).await? else {
            return nothing("no records of this operator are stored");
        };
        let exact = self
            .distances
            .tallies_by_workload(&[workload.id], revision)
            .await?
            .into_values()
            .next()
            .unwrap_or_default();
        let shapes = self.other_shapes(&workload, revision).await?;
        let known: Vec<&Series> = exact
            .iter()
            .chain(shapes.iter().flat_map(|shape| &shape.1))
            .map(|tally| &*tally.series)
            .collect();
        if known.is_empty() {
            return nothing(&format!(
                "no records of {} are stored, at any shape",
                excerpt(&workload.family)
            ));
        }
        let asker = Asker::new(&query, &workload, &known)?;

        let (own, others) = asker.sites(&exact);
        let mut evidence = Evidence {
            own: Timings::default(),
            tried: HashSet::new(),
            devices: self.device_donors(&asker, others, revision).await?,
            shapes: self.shape_donors(&asker, &shapes, revision).await?,
        };
        if let Some(own) = own {
            evidence.own = self.timings(&own, MAX_CONFIGS, revision).await?;
            self.store
                .for_each_ref(&own.selection(revision), |placed| {
                    _ = evidence.tried.insert(placed.config)
                })
                .await?;
        }
        let rank = move || {
            let (_turn, list) = (turn, suggest::suggest(&workload, &evidence, query.count));
            let reason = match (
                list.is_empty(),
                evidence.devices.len() + evidence.shapes.len(),
            ) {
                (false, _) => "",
                (true, 0) if asker.is_bound => {
                    "no other device or shape has a working config under this toolchain"
                }
                (true, 0) => {
                    "no other device or shape has a working config for a target of this kind and family"
                }
                (true, _) => "every config that could be lent has been tried here, or is empty",
            };
            Suggestions {
                workload: Some(workload),
                list,
                reason: reason.into(),
                tried: evidence.tried.len(),
                revision,
            }
        };
        Ok(tokio::task::spawn_blocking(rank).await?)
    }

    /// The series of each other shape that has records, nearest first. Of two equally near, the first stored leads.
    async fn other_shapes(
        &self,
        workload: &Workload,
        revision: Revision,
    ) -> Result<Vec<(Nearness, Vec<SeriesCounts>)>> {
        let mut ids = self
            .store
            .family(&workload.tuner, &workload.family, SEARCHED_SHAPES)
            .await?;
        ids.retain(|id| *id != workload.id);
        let (shape, mut shapes) = (Shape::of(workload), Vec::new());
        for page in ids.chunks(PAGE) {
            let mut tallies = self.distances.tallies_by_workload(page, revision).await?;
            let with_nearness = |all: Vec<SeriesCounts>| {
                (
                    shape.nearness(&Shape::of(&all[0].series.setup.workload)),
                    all,
                )
            };
            shapes.extend(
                page.iter()
                    .filter_map(|id| tallies.remove(id))
                    .map(with_nearness),
            );
        }
        // A trace from another TVM version may not replay, so it is lent only for want of better.
        let is_same_variant = |shape: &(_, Vec<SeriesCounts>)| {
            shape.1[0].series.setup.workload.variant == workload.variant
        };
        if shapes.iter().any(is_same_variant) {
            shapes.retain(is_same_variant);
        }
        shapes.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        Ok(shapes)
    }

    /// Donors with no records yet, and their sites: the most alike first, then those with more records.
    async fn by_likeness(
        &self,
        asker: &Asker,
        mut sites: Vec<Site>,
        revision: Revision,
    ) -> Result<Vec<(Donor, Site)>> {
        sites.sort_by_key(|site| std::cmp::Reverse(site.working));
        let machines: Vec<Machine> = sites.iter().map(|site| site.machine.clone()).collect();
        let distances = self
            .distances
            .distances(&asker.machine, &machines, revision)
            .await?;
        let donor = |(site, device_distance): (Site, _)| {
            let same_arch = asker.machine.target.same_arch(&site.machine.target);
            (
                Donor {
                    device_distance,
                    same_arch,
                    ..Donor::default()
                },
                site,
            )
        };
        let mut donors: Vec<(Donor, Site)> = sites.into_iter().zip(distances).map(donor).collect();
        let weigh = |donor: &Donor| weight(donor.device_distance, donor.same_arch);
        donors.sort_by(|a, b| weigh(&b.0).total_cmp(&weigh(&a.0)));
        Ok(donors)
    }

    async fn device_donors(
        &self,
        asker: &Asker,
        sites: Vec<Site>,
        revision: Revision,
    ) -> Result<Vec<Donor>> {
        let mut donors = Vec::new();
        for (donor, site) in self
            .by_likeness(asker, sites, revision)
            .await?
            .into_iter()
            .take(DEVICES)
        {
            donors.push(Donor {
                timings: self.timings(&site, MAX_CONFIGS, revision).await?,
                ..donor
            });
        }
        Ok(donors)
    }

    async fn shape_donors(
        &self,
        asker: &Asker,
        shapes: &[(Nearness, Vec<SeriesCounts>)],
        revision: Revision,
    ) -> Result<Vec<Donor>> {
        let (mut chosen, mut foreign) = (Vec::new(), Vec::new());
        for (nearness, tallies) in shapes {
            match asker.sites(tallies) {
                (Some(own), _) if own.working > 0 => {
                    chosen.push((
                        nearness,
                        Donor {
                            device_distance: Some(0.0),
                            is_own: true,
                            ..Donor::default()
                        },
                        own,
                    ));
                }
                (_, others) if !others.is_empty() && foreign.len() < SHAPES => {
                    foreign.push((nearness, others))
                }
                _ => {}
            }
            if chosen.len() == SHAPES {
                break;
            }
        }
        if chosen.len() < ENOUGH_OWN_SHAPES {
            for (nearness, sites) in foreign {
                let most_alike = self
                    .by_likeness(asker, sites, revision)
                    .await?
                    .into_iter()
                    .next();
                chosen.extend(most_alike.map(|(donor, site)| (nearness, donor, site)));
            }
        }
        let mut donors = Vec::new();
        for (nearness, donor, site) in chosen {
            let timings = self.timings(&site, CONFIGS_PER_SHAPE, revision).await?;
            donors.push(Donor {
                timings,
                shape_distance: nearness.doublings,
                ..donor
            });
        }
        Ok(donors)
    }

    /// A site's fastest `limit` records.
    async fn timings(&self, site: &Site, limit: usize, revision: Revision) -> Result<Timings> {
        let add = |timings: &mut Timings, record| {
            timings.add(record);
            Ok(())
        };
        crate::service::scan::fold_selection(
            &self.store,
            &site.selection(revision),
            ScanOrder::RANKED,
            limit,
            Timings::default(),
            add,
        )
        .await
    }
}
