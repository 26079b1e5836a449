//! The last revision at which each workload and device may have changed. It is never too early.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::atomic::{AtomicI64, Ordering::SeqCst},
};

use crate::model::{Device, LookupHash, Revision};

/// How many marks there are of each kind. Two that share one only cost each other a reload.
pub const MARKS: usize = 1 << 14;

/// What something was worked out from.
#[derive(Debug, Clone, Default)]
pub struct Basis {
    workload: Option<LookupHash>,
    /// The marks of the devices whose records of any workload count. With none, it is still
    /// outdated by each write that does more than add records, such as an alias or a purge.
    devices: Option<Vec<usize>>,
}

impl Basis {
    pub fn of_workload(lookup: LookupHash) -> Self {
        Self {
            workload: Some(lookup),
            devices: None,
        }
    }

    /// The aliases, the bans and the purges, and all records of these devices.
    pub fn of_devices<'a>(devices: impl IntoIterator<Item = Option<&'a Device>>) -> Self {
        let mut basis = Self::default();
        basis.add_devices(devices);
        basis
    }

    /// Adds what [`Self::of_devices`] stands for.
    pub fn add_devices<'a>(&mut self, more: impl IntoIterator<Item = Option<&'a Device>>) {
        let marks = self.devices.get_or_insert_default();
        for device in more {
            match device {
                Some(device) => marks.extend(device.names().iter().map(Some).map(device_mark)),
                None => marks.push(device_mark(None)),
            }
        }
    }

    /// About how much memory it holds beside itself.
    pub fn bytes(&self) -> usize {
        self.devices.as_deref().map_or(0, size_of_val)
    }
}

fn device_mark(device: Option<&Device>) -> usize {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    hasher.hash_one(device.map(Device::underscored)) as usize
}

pub struct ChangeMarks {
    workloads: Marks,
    devices: Marks,
}

impl ChangeMarks {
    /// Nothing is known of the changes up to `head`.
    pub fn new(head: Revision) -> Self {
        Self {
            workloads: Marks::new(head),
            devices: Marks::new(head),
        }
    }

    pub fn mark(&self, lookup: LookupHash, revision: Revision) {
        let mark = self.workloads.own(lookup.0 as usize);
        mark.fetch_max(revision, SeqCst);
    }

    pub fn mark_all(&self, revision: Revision) {
        self.workloads.of_all.fetch_max(revision, SeqCst);
    }

    pub fn mark_device(&self, device: Option<&Device>, revision: Revision) {
        let mark = self.devices.own(device_mark(device));
        mark.fetch_max(revision, SeqCst);
    }

    pub fn mark_all_devices(&self, revision: Revision) {
        self.devices.of_all.fetch_max(revision, SeqCst);
    }

    pub fn last_change(&self, basis: &Basis) -> Revision {
        let Basis { workload, devices } = basis;
        let of_workload = workload.map(|lookup| self.workloads.last_change(&[lookup.0 as usize]));
        let of_devices = devices.as_ref().map(|all| self.devices.last_change(all));
        of_workload.max(of_devices).unwrap_or(0)
    }
}

struct Marks {
    by_hash: Box<[AtomicI64]>,
    /// The mark that counts for every hash.
    of_all: AtomicI64,
}

impl Marks {
    fn new(head: Revision) -> Self {
        Self {
            by_hash: (0..MARKS).map(|_| AtomicI64::new(0)).collect(),
            of_all: AtomicI64::new(head),
        }
    }

    fn own(&self, hash: usize) -> &AtomicI64 {
        &self.by_hash[hash % MARKS]
    }

    fn last_change(&self, hashes: &[usize]) -> Revision {
        let own = hashes.iter().map(|&hash| self.own(hash).load(SeqCst));
        own.fold(self.of_all.load(SeqCst), Revision::max)
    }
}
