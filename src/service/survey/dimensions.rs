//! The workloads of a family that differ from one of them in only one dimension.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;

use super::{Survey, Tried, workloads::WORKLOADS_AT_ONCE};
use crate::{
    learning::dimension::WrittenShape,
    model::{DeviceFilter, Revision, Workload},
    service::Result,
    store::StoredWorkload,
    tuners,
};

/// How many of a family's workloads are compared, and how many of them are read at a time.
const FAMILY_WORKLOADS: usize = 20_000;
const PAGE: usize = 250;
/// The most dimensions that are offered.
const DIMENSIONS: usize = 12;
/// The most other workloads along one dimension. Those with the nearest sizes are kept.
const NEIGHBOURS: usize = 200;

pub struct Dimension {
    /// Which of the sizes in the workload's arguments it is, counted from 0.
    pub positions: Vec<usize>,
    /// The text of the arguments before, between and after those sizes.
    pub around: Vec<String>,
    pub own_size: u64,
    /// The size and the number of each other workload.
    neighbours: Vec<(u64, i64)>,
}

impl Dimension {
    /// How many workloads lie along it, the workload itself included.
    pub fn workloads(&self) -> usize {
        self.neighbours.len() + 1
    }
}

impl Survey {
    /// The dimensions with the most workloads first, and whether some of the family went unread.
    pub async fn dimensions(&self, workload: &Workload) -> Result<(Vec<Dimension>, bool)> {
        let own = shape_of(workload);
        let mut by_positions: BTreeMap<Vec<usize>, Dimension> = BTreeMap::new();
        let mut after = 0;
        let mut is_incomplete = true;
        for _ in 0..FAMILY_WORKLOADS / PAGE {
            let page = self.store.family_members(workload, after, PAGE).await?;
            for StoredWorkload { seq, workload } in &page {
                after = *seq;
                let Some(change) = own.change_to(&shape_of(workload)) else {
                    continue;
                };
                let entry = by_positions.entry(change.positions);
                let dimension = entry.or_insert_with_key(|positions| Dimension {
                    positions: positions.clone(),
                    around: Vec::new(),
                    own_size: change.from,
                    neighbours: Vec::new(),
                });
                dimension.neighbours.push((change.to, *seq));
            }
            if page.len() < PAGE {
                is_incomplete = false;
                break;
            }
        }

        let mut dimensions = by_positions.into_values().collect_vec();
        dimensions.sort_by_key(|dimension| Reverse(dimension.workloads()));
        dimensions.truncate(DIMENSIONS);
        for dimension in &mut dimensions {
            let around = own.around(&dimension.positions);
            dimension.around = around.into_iter().map_into().collect();
        }
        Ok((dimensions, is_incomplete))
    }

    /// The workload and its nearest neighbours along a dimension, by size.
    pub async fn along(
        &self,
        workload: &Workload,
        dimension: &Dimension,
        device: &DeviceFilter,
        revision: Revision,
    ) -> Result<Vec<(u64, Tried)>> {
        let mut neighbours = dimension.neighbours.clone();
        neighbours.sort_by_key(|(size, _)| size.abs_diff(dimension.own_size));
        neighbours.truncate(NEIGHBOURS);

        let own = self.with_places(vec![workload.clone()], device, revision);
        let mut along = vec![(dimension.own_size, own.await?.remove(0))];
        for some in neighbours.chunks(WORKLOADS_AT_ONCE) {
            let (sizes, seqs): (Vec<u64>, Vec<i64>) = some.iter().copied().unzip();
            let workloads = self.store.workloads_numbered(&seqs).await?;
            let tried = self.with_places(workloads, device, revision).await?;
            along.extend(sizes.into_iter().zip(tried));
        }
        along.sort_by_key(|(size, _)| *size);
        Ok(along)
    }
}

fn shape_of(workload: &Workload) -> WrittenShape {
    let tuner = tuners::named(&workload.tuner);
    WrittenShape::new(tuners::arguments_of(tuner, workload))
}
