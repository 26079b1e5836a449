//! Notices what a tuner's file mixes without showing it, so that the tuner may pick wrongly.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::{
    model::{Device, Record, Rules, Status, WorkloadId, memory::table_bytes},
    tuners::{self, FormatRef, layout},
};

/// How many devices, codes or toolchains a warning names.
const NAMED: usize = 10;

pub struct Mixing {
    rules: Rules,
    /// Whether the format's writer picks among versions, or refuses them.
    writer_chooses: bool,
    writer_heeds_bans: bool,
    /// By the kind of target, since a tuner never takes one kind's record for another's.
    devices: IndexMap<String, Devices>,
    /// The code and the toolchain that each workload first had on each device. There is an entry
    /// for every workload, so it has only positions in `all_devices` and `versions`.
    first_versions: HashMap<(WorkloadId, u32), [u32; 2]>,
    all_devices: IndexSet<Option<Device>>,
    versions: IndexSet<String>,
    codes: IndexSet<String>,
    toolchains: IndexSet<String>,
    banned: u64,
}

#[derive(Default)]
struct Devices {
    all: IndexSet<Option<Device>>,
    /// Whether the tuner cannot see which device some record is from.
    has_hidden: bool,
}

impl Mixing {
    pub fn new(format: FormatRef, rules: Rules) -> Self {
        Self {
            rules,
            writer_chooses: layout::fills_folder(format),
            writer_heeds_bans: format.heeds_bans(),
            devices: IndexMap::new(),
            first_versions: HashMap::new(),
            all_devices: IndexSet::new(),
            versions: IndexSet::new(),
            codes: IndexSet::new(),
            toolchains: IndexSet::new(),
            banned: 0,
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        table_bytes::<((WorkloadId, u32), [u32; 2])>(self.first_versions.capacity())
    }

    pub fn note(&mut self, record: &Record) {
        // A tuner never picks a failure.
        if record.trial.status() == Status::Failed {
            return;
        }
        self.note_device(record);
        if !self.writer_chooses {
            self.note_versions(record);
        }
        if !self.writer_heeds_bans {
            self.banned += u64::from(
                self.rules
                    .is_banned(&record.setup.workload, record.config_id),
            );
        }
    }

    fn note_device(&mut self, record: &Record) {
        let setup = &record.setup;
        let sees_targets = tuners::named(&setup.workload.tuner).looks_up_by_target();
        let kind = if sees_targets {
            setup.target.kind()
        } else {
            ""
        };
        let shown = setup.own_device().filter(|_| sees_targets);

        let devices = self.devices.entry(kind.to_owned()).or_default();
        devices.has_hidden |= shown.map(|device| self.rules.device(device)) != record.device;
        devices.all.insert(record.device.clone());
    }

    fn note_versions(&mut self, record: &Record) {
        let setup = &record.setup;
        let (device, _) = self.all_devices.insert_full(record.device.clone());
        let own = [&setup.code, &setup.toolchain].map(|version| {
            let (position, _) = self.versions.insert_full(version.clone());
            position as u32
        });
        let key = (setup.workload.joined_id(), device as u32);
        let first = *self.first_versions.entry(key).or_insert(own);

        let [first_code, first_toolchain] = first.map(|at| &self.versions[at as usize]);
        if *first_code != setup.code {
            self.codes.extend([first_code.clone(), setup.code.clone()]);
        }
        if *first_toolchain != setup.toolchain {
            let both = [first_toolchain.clone(), setup.toolchain.clone()];
            self.toolchains.extend(both);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let is_mixed = |devices: &&Devices| devices.has_hidden && devices.all.len() > 1;
        let mixed = self.devices.values().filter(is_mixed);
        let devices = mixed.flat_map(|devices| &devices.all).unique();
        let names = devices.map(|device| device.as_ref().map_or("", Device::name));
        warnings.extend(mixed_warning("device", names.collect()));
        warnings.extend(mixed_warning(
            "code",
            self.codes.iter().map(String::as_str).collect(),
        ));
        let toolchains = self.toolchains.iter().map(String::as_str);
        warnings.extend(mixed_warning("toolchain", toolchains.collect()));
        warnings.extend(banned_warning(self.banned));
        warnings
    }
}

/// For an export that has this many records of banned configs.
pub fn banned_warning(records: u64) -> Option<String> {
    (records > 0).then(|| {
        format!(
            "{records} of the records have a banned config, which the tuner may pick; \
             --best leaves them out, unless its policy is tvm"
        )
    })
}

/// `what` is also the name of the flag that chooses one of them.
fn mixed_warning(what: &str, names: Vec<&str>) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    let shown = |name: &&str| match *name {
        "" => "none".to_owned(),
        name => format!("{name:?}"),
    };
    let mut listed = names.iter().take(NAMED).map(shown).join(", ");
    if names.len() > NAMED {
        listed += &format!(" and {} more", names.len() - NAMED);
    }
    Some(format!(
        "the tuner cannot tell this file's {what}s apart ({listed}), so it may take one's config \
         for another; choose one with --{what}"
    ))
}
