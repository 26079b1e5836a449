//! The requests that the Python client's Triton adapter sends for one launch of a kernel.
//!
//! They follow `python/tunedb/triton/_server.py`, field for field.

use bytes::Bytes;
use itertools::iproduct;
use prost::Message;
use serde_json::{Value, json};

use crate::v1 as pb;

const DEVICE: &str = "NVIDIA H100 80GB HBM3";
const TOOLCHAIN: &str = "triton 3.6.0 cuda 90 ptxas 12.8.93";
/// The Python client's.
const PAGE_SIZE: i32 = 1000;

/// A kernel, called with inputs of one length.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: usize,
    pub tokens: usize,
}

fn encoded(request: impl Message) -> Bytes {
    request.encode_to_vec().into()
}

pub fn list_bans() -> Bytes {
    encoded(pb::ListBansRequest {
        page_size: PAGE_SIZE,
        ..Default::default()
    })
}

/// Each kernel has eight.
fn configs() -> impl Iterator<Item = Value> {
    iproduct!([32, 64], [4, 8], [2, 3]).map(|(block, warps, stages)| {
        json!({
            "ir_override": null, "kwargs": {"BK": block, "BV": 64}, "maxnreg": null, "num_ctas": 1,
            "num_stages": stages, "num_warps": warps, "pre_hook": null,
        })
    })
}

fn workload(key: &Value) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(key.to_string())),
        tuner: "triton".into(),
        variant: None,
    })
}

fn find_measured(key: &Value, toolchain: &str, code: String) -> Bytes {
    encoded(pb::FindMeasuredRequest {
        workload: workload(key),
        device: DEVICE.into(),
        toolchain: toolchain.into(),
        code,
        configs_json: configs().map(|config| config.to_string()).collect(),
        ..Default::default()
    })
}

impl Launch {
    pub fn find_measured(self) -> Bytes {
        find_measured(&self.key().into(), TOOLCHAIN, self.code())
    }

    /// Asks for the trials of an imported cache file.
    pub fn find_imported(self) -> Bytes {
        find_measured(&self.tritons_key().into(), "", self.tritons_hash())
    }

    pub fn get_best(self) -> Bytes {
        encoded(pb::GetBestRequest {
            workload: workload(&self.key().into()),
            device: DEVICE.into(),
            toolchain: TOOLCHAIN.into(),
            code: self.code(),
            policy: pb::Policy::Own.into(),
            rank: pb::Rank::Lowest.into(),
            ..Default::default()
        })
    }

    /// A trial of each config.
    pub fn submit(self, pod: usize) -> Bytes {
        let mut random = fastrand::Rng::with_seed(self.kernel as u64);
        let item = |config| {
            let millis = 0.1 + random.f64();
            let line = json!([config, [millis, 0.99 * millis, 1.01 * millis]]);
            pb::SubmitItem {
                record: Some(pb::submit_item::Record::Line(line.to_string())),
                context: Some(0),
                ..Default::default()
            }
        };
        let context = json!({"workload": self.key(), "hash": self.tritons_hash()});
        encoded(pb::SubmitRecordsRequest {
            items: configs().map(item).collect(),
            source: format!("pod-{pod}"),
            device: DEVICE.into(),
            format: "triton".into(),
            contexts: vec![context.to_string()],
            toolchain: TOOLCHAIN.into(),
            code: self.code(),
            replace_toolchain: true,
            ..Default::default()
        })
    }

    fn tritons_key(self) -> Vec<Value> {
        let name = format!("chunk_fwd_kernel_{}", self.kernel);
        let mut key = vec![json!(name), json!(32), json!(128), json!(64)];
        key.extend(vec![json!("torch.bfloat16"); 4]);
        key
    }

    /// The real inputs follow Triton's key.
    fn key(self) -> Vec<Value> {
        let tensor = json!({"dtype": "torch.bfloat16", "shape": [1, self.tokens, 32, 128]});
        let inputs = json!({"T": self.tokens, "k": tensor, "o": tensor, "q": tensor, "v": tensor});
        let mut key = self.tritons_key();
        key.push(inputs);
        key
    }

    fn code(self) -> String {
        format!(
            "{:016x}",
            fastrand::Rng::with_seed(self.kernel as u64).u64(..)
        )
    }

    fn tritons_hash(self) -> String {
        let mut random = fastrand::Rng::with_seed(self.kernel as u64);
        (0..52).map(|_| random.uppercase()).collect()
    }
}
