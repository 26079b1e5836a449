//! Numbers the places within which times can be compared: one workload, on one device, with one set of target options.

use std::{collections::HashMap, sync::Arc};

use crate::model::{Device, Setup, Target, WorkloadId};

type Targets = Vec<(Arc<Target>, usize)>;

#[derive(Debug, Default)]
pub struct Places {
    known: HashMap<(WorkloadId, Option<Device>), Targets>,
    count: usize,
}

impl Places {
    /// From 0, in the order in which places are first asked for.
    pub fn number(&mut self, setup: &Setup, device: &Option<Device>) -> usize {
        let targets = self
            .known
            .entry((setup.workload.id, device.clone()))
            .or_default();
        if let Some((_, number)) = targets
            .iter()
            .find(|(target, _)| target.same_options(&setup.target))
        {
            return *number;
        }
        targets.push((setup.target.clone(), self.count));
        self.count += 1;
        self.count - 1
    }
}
