//! Where times compete. This is the only definition of which records are comparable.

use std::{
    hash::{BuildHasher, Hash, Hasher, RandomState},
    sync::{Arc, LazyLock},
};

use super::{Device, Setup, Target, WorkloadId};

/// One code of a workload, on one device, with one set of target options, however they were spelt.
///
/// Records of one place share one winner, and the times of two places are never compared.
#[derive(Debug, Clone)]
pub struct Place {
    workload: WorkloadId,
    device: Option<Device>,
    target: Arc<Target>,
    code: String,
    /// `None` if configs mean the same under every toolchain, so that all toolchains compete.
    toolchain: Option<String>,
}

/// Stands for a place where very many must be remembered. It means nothing to another process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlaceHash([u64; 2]);

impl Place {
    pub fn hashed(&self) -> PlaceHash {
        static HASHERS: LazyLock<[RandomState; 2]> = LazyLock::new(Default::default);
        PlaceHash(HASHERS.each_ref().map(|hasher| hasher.hash_one(self)))
    }

    /// The place of the records that have this setup and device, with all toolchains together.
    ///
    /// Only the tuner knows whether that is right, so use `tuners::place`, which asks it.
    pub fn across_toolchains(setup: &Setup, device: Option<&Device>) -> Self {
        Self {
            workload: setup.workload.joined_id(),
            device: device.cloned(),
            target: setup.target.clone(),
            code: setup.code.clone(),
            toolchain: None,
        }
    }

    /// The part of this place that was measured under one toolchain.
    pub fn under_toolchain(self, toolchain: &str) -> Self {
        Self {
            toolchain: Some(toolchain.to_owned()),
            ..self
        }
    }

    /// This place and those that differ from it only in their code, taken as one.
    pub fn across_codes(self) -> Self {
        Self {
            code: String::new(),
            ..self
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        // Every field is named, so that a new one cannot be left out of the comparison.
        let Self {
            workload,
            device,
            target,
            code,
            toolchain,
        } = self;
        *workload == other.workload
            && *device == other.device
            && *code == other.code
            && *toolchain == other.toolchain
            && target.same_options(&other.target)
    }
}

impl Eq for Place {}

impl Hash for Place {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self {
            workload,
            device,
            target,
            code,
            toolchain,
        } = self;
        workload.hash(state);
        device.hash(state);
        code.hash(state);
        toolchain.hash(state);
        target.hash_options(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Key, SetupParts, Workload};

    fn place(key: &str, target: &str, device: &str) -> Place {
        let workload = Workload::new("mine", Key::parse(key).unwrap(), "").unwrap();
        let parts = SetupParts {
            target: Target::parse(target).unwrap().into(),
            ..SetupParts::of(workload)
        };
        let device = Device::parse(device).unwrap();
        Place::across_toolchains(&Setup::new(parts).unwrap(), device.as_ref())
    }

    fn usual() -> Place {
        place("[8]", "cuda -arch=sm_75", "t4")
    }

    #[test]
    fn spelling_does_not_make_another_place() {
        let json_target = r#"{"kind": "cuda", "arch": "sm_75"}"#;
        let hasher = RandomState::new();
        for (key, target, device) in [
            ("[ 8.0 ]", "cuda -arch=sm_75", "t4"),
            ("[8]", "cuda -arch=sm_75", "T4"),
            ("[8]", json_target, "t4"),
            ("[8]", "cuda -arch=sm_75 -thread_warp_size=32", "t4"),
            ("[8]", "cuda -arch=sm_75 -keys=gpu -model=other", "t4"),
        ] {
            let respelt = place(key, target, device);
            assert_eq!(respelt, usual());
            assert_eq!(hasher.hash_one(&respelt), hasher.hash_one(usual()));
        }
    }

    #[test]
    fn another_workload_device_or_option_makes_another_place() {
        for (key, target, device) in [
            ("[9]", "cuda -arch=sm_75", "t4"),
            ("[8]", "cuda -arch=sm_75", "v100"),
            ("[8]", "cuda -arch=sm_75", ""),
            ("[8]", "cuda -arch=sm_80", "t4"),
            ("[8]", "cuda", "t4"),
            ("[8]", "nvptx -arch=sm_75", "t4"),
        ] {
            assert_ne!(place(key, target, device), usual());
        }
    }

    #[test]
    fn each_toolchain_is_a_place_of_its_own() {
        let under = |toolchain| usual().under_toolchain(toolchain);
        assert_eq!(under("blas 4.1"), under("blas 4.1"));
        assert_ne!(under("blas 4.1"), under("blas 4.2"));
        assert_ne!(under("blas 4.1"), usual());
        assert_ne!(under(""), usual());
    }
}
