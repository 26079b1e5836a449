//! What a database holds: the Triton kernels of one team, and the names by which to ask for them.
//!
//! A few **deep** workloads have been measured everywhere, and searched at length on the home
//! device. Many **shallow** ones have one trial on each of two devices under each of two
//! toolchains. Toolchains and codes are numbered by age, so 0 is the latest at every size.

use itertools::iproduct;
use serde_json::json;

use super::sizes::Sizes;
use crate::v1 as pb;

pub const TUNER: &str = "triton";
pub const DEEP_WORKLOADS: usize = 4;
/// The shallow workloads are shapes of this many kernels.
pub const SHALLOW_KERNELS: usize = 20;
pub const WORKERS: usize = 100;
/// The configs that a deep workload has in each of its series.
pub const COMMON_CONFIGS: usize = 5;
/// How often a long search times each config. Rank `stable` needs three.
const REPEATS: usize = 4;
const FIRST_TIMESTAMP: f64 = 1.7e9;

/// The device that has the most records.
pub const HOME: usize = 0;
/// The other device of the shallow workloads.
pub const SECOND: usize = 1;
/// It has measured every deep workload but the first, and so has to borrow that one.
pub const NEWCOMER: usize = 1000;
/// It has no records until an operation adds some.
pub const SPARE: usize = 1001;

/// It names the last revision before the latest toolchain came.
pub const SNAPSHOT: &str = "before-upgrade";
/// It has all the shallow workloads.
pub const SUITE: &str = "network";

/// Half of the misses and jobs are for a device that no worker has.
pub const UNSTAFFED_DEVICE: &str = "gfx942_304";
/// The other half are for the workers' device, but need more memory than they have.
pub const WORKERS_DEVICE: &str = "gfx950_256";

#[derive(Clone, Copy)]
pub enum Workload {
    Deep(usize),
    Shallow(usize),
}

impl Workload {
    pub fn name(self) -> String {
        match self {
            Self::Deep(number) => format!("attention_{number}"),
            Self::Shallow(number) => format!("matmul_{:02}", number % SHALLOW_KERNELS),
        }
    }

    fn key(self) -> String {
        let rows = match self {
            Self::Deep(_) => 4096,
            Self::Shallow(number) => 16 * (1 + number / SHALLOW_KERNELS),
        };
        format!(r#"["{}", {rows}, 1024, "torch.float16"]"#, self.name())
    }

    pub fn reference(self) -> Option<pb::WorkloadRef> {
        reference(TUNER, self.key())
    }

    pub fn filter(self) -> pb::RecordFilter {
        pb::RecordFilter {
            workload: self.reference(),
            ..Default::default()
        }
    }

    /// A lookup that names only the device.
    pub fn query(self, on: usize) -> pb::GetBestRequest {
        pb::GetBestRequest {
            workload: self.reference(),
            device: device(on),
            ..Default::default()
        }
    }

    /// It has the form of Triton's hash, which an exported folder needs for its paths.
    pub fn code(self, age: usize) -> String {
        match self {
            Self::Deep(_) => format!("{age:D>52}"),
            Self::Shallow(number) => format!("{number:S>52}"),
        }
    }
}

pub fn reference(tuner: &str, key: String) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(key)),
        tuner: tuner.into(),
        variant: None,
    })
}

/// A lookup of a shape that was never tuned. It is aiter's, whose misses can be exported.
pub fn untuned_query(shape: usize, device: &str) -> pb::GetBestRequest {
    let key = json!(["a8w8_blockscale_tuned_gemm", {"M": shape + 1, "N": 640, "K": 2048}]);
    pb::GetBestRequest {
        workload: reference("aiter", key.to_string()),
        device: device.into(),
        ..Default::default()
    }
}

pub fn device(number: usize) -> String {
    format!("NVIDIA_G{number}")
}

pub fn toolchain(age: usize) -> String {
    format!("triton 3.{}.0", 99 - age)
}

/// The folder of the sources that were measured under a toolchain.
pub fn folder(toolchain_age: usize) -> String {
    format!("/runs/release-{}", 99 - toolchain_age)
}

pub fn worker(number: usize) -> String {
    format!("worker-{number}")
}

pub fn config(number: usize) -> String {
    let (rows, columns, warps) = (16 << (number % 5), 16 + number / 20, 1 << (number / 5 % 4));
    format!(r#"{{"kwargs": {{"BLOCK_M": {rows}, "BLOCK_N": {columns}}}, "num_warps": {warps}}}"#)
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub workload: Workload,
    pub device: usize,
    pub toolchain_age: usize,
    pub code_age: usize,
    pub config: usize,
}

impl Trial {
    /// A trial of the latest code under the latest toolchain.
    pub fn latest(workload: Workload, device: usize, config: usize) -> Self {
        Self {
            workload,
            device,
            toolchain_age: 0,
            code_age: 0,
            config,
        }
    }

    /// Seconds from 1 to about 5 ms. They depend mostly on the config, with some noise.
    pub fn cost(&self, number: usize) -> f64 {
        let random = |seed: usize| fastrand::Rng::with_seed(seed as u64).f64();
        1e-3 * (1.0 + 3.0 * random(self.config)) * (1.0 + 0.2 * random(!number))
    }

    /// A line of the format `tunedb`. Trials with a higher `number` were measured later.
    pub fn line(&self, number: usize, cost: f64, source: usize) -> String {
        format!(
            concat!(
                r#"{{"tunedb": 1, "tuner": "{}", "key": {}, "label": "{}", "toolchain": "{}", "#,
                r#""code": "{}", "config": {}, "costs": [{:.12}], "timestamp": {}, "#,
                r#""source": "{}/{}.log", "worker": "{}"}}"#,
            ),
            TUNER,
            self.workload.key(),
            device(self.device),
            toolchain(self.toolchain_age),
            self.workload.code(self.code_age),
            config(self.config),
            cost,
            FIRST_TIMESTAMP + number as f64,
            folder(self.toolchain_age),
            source,
            worker(source % WORKERS),
        )
    }
}

/// All of a database's trials, from the oldest toolchain to the latest.
pub fn trials(sizes: &Sizes) -> Vec<Trial> {
    let mut all = Vec::new();
    for toolchain_age in (0..sizes.toolchains).rev() {
        let deep = iproduct!(
            (0..sizes.codes).rev(),
            0..DEEP_WORKLOADS,
            0..sizes.devices,
            0..COMMON_CONFIGS
        );
        all.extend(deep.map(|(code_age, number, device, config)| Trial {
            toolchain_age,
            code_age,
            ..Trial::latest(Workload::Deep(number), device, config)
        }));
        if toolchain_age < 2 {
            let shallow = iproduct!([HOME, SECOND], 0..sizes.workloads);
            all.extend(shallow.map(|(device, number)| Trial {
                toolchain_age,
                ..Trial::latest(Workload::Shallow(number), device, number % 50)
            }));
        }
    }
    for (number, config) in iproduct!(1..DEEP_WORKLOADS, 0..COMMON_CONFIGS) {
        all.push(Trial::latest(Workload::Deep(number), NEWCOMER, config));
    }
    for (number, step) in iproduct!(0..DEEP_WORKLOADS, 0..sizes.records) {
        all.push(Trial::latest(Workload::Deep(number), HOME, step / REPEATS));
    }
    all
}
