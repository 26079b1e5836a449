//! Takes a query through the policy and the rules, until it has a hit or a miss.

use itertools::Itertools;

use super::{
    Best, BestQuery, Hit, Miss, Policy,
    cache::CachedWorkload,
    hit, lenders,
    matching::Group,
    policy::{self, Offer, Question},
    statuses::Statuses,
};
use crate::{
    model::{Machine, Revision, SeriesBest, Status},
    service::{
        Result,
        freshness::Basis,
        likeness::Distances,
        winners::{KnownSeries, Ruling},
    },
};

impl Best {
    /// Tries what the policy offers, until the rules leave one of its offers a winner.
    ///
    /// It adds to `basis` what the outcome depends on beside the workload.
    pub(super) async fn outcome(
        &self,
        query: &BestQuery,
        cached: &CachedWorkload,
        all_series: &[&SeriesBest],
        revision: Revision,
        basis: &mut Basis,
    ) -> Result<Result<Hit, Miss>> {
        let rules = match query.policy {
            // An alias can tell the vendor of a device that this workload has no records on.
            Policy::Closest => Box::pin(self.store.rules(revision)).await?,
            Policy::Own | Policy::Tvm => cached.bests.rules.clone(),
        };
        let query = &*query.seen_by(&rules);
        let mut question = Question {
            query,
            is_release_1: rules.is_release_1(),
            statuses: Statuses::default(),
        };
        let mut ruling = Ruling::of(rules);
        if query.policy == Policy::Tvm {
            ruling = ruling.like_tvm();
        }

        loop {
            let decision = policy::decide(&question, all_series);
            let is_own = decision
                .as_ref()
                .is_ok_and(|offer| !offer.matched.is_borrowed());
            if query.policy == Policy::Closest && !is_own {
                // Vendors depend on the aliases.
                basis.add_devices([]);
            }
            let mut offer = match decision {
                Ok(offer) => offer,
                Err(miss) => return Ok(Err(miss)),
            };
            let group = self.take_group(query, &mut offer, revision, basis).await?;
            let witnesses = if ruling.follows_evidence {
                lenders::witnesses(offer.own_series, &group, &query.toolchain)
            } else {
                Group::new()
            };
            let known = KnownSeries {
                workload: &cached.bests,
                group: &group,
                witnesses: &witnesses,
                rank: query.rank,
            };
            let Some(winning) = hit::winning_record(&self.store, cached, &known, &ruling).await?
            else {
                question.statuses.lower(&group, Status::Failed);
                continue;
            };
            let status = winning.assessment.winner.record.status;
            if status > offer.status {
                question.statuses.lower(&group, status);
                continue;
            }
            let caveats = winning
                .assessment
                .caveats(all_series, query.wanted(), &ruling);
            return Ok(Ok(winning.into_hit(offer.matched, caveats)));
        }
    }

    async fn take_group<'a>(
        &self,
        query: &BestQuery,
        offer: &mut Offer<'a>,
        revision: Revision,
        basis: &mut Basis,
    ) -> Result<Group<'a>> {
        let position = match offer.groups.len() {
            1 => 0,
            _ => Box::pin(self.most_alike(query, &offer.groups, revision, basis)).await?,
        };
        Ok(offer.groups.swap_remove(position))
    }

    /// The position of the donor whose measurements are most like those of the query's device.
    async fn most_alike(
        &self,
        query: &BestQuery,
        donors: &[Group<'_>],
        revision: Revision,
        basis: &mut Basis,
    ) -> Result<usize> {
        let machines = donors
            .iter()
            .map(|donor| donor[0].record.machine())
            .collect_vec();
        let target = if query.target.is_empty() {
            &machines[0].target
        } else {
            &query.target
        };
        let own = Machine {
            target: target.clone(),
            device: query.device().cloned(),
        };
        basis.add_devices(Distances::devices_that_count(&own, &machines));
        self.distances.most_alike(&own, &machines, revision).await
    }
}
