//! Where an engine keeps a cache. Its folders are named by hashes of settings that no file states.
//!
//! Two models or ranks may need different tactics under one key. So a location implies a code,
//! which keeps its entries apart from the others', also where they are equal.

use serde::{Deserialize, Serialize};

use crate::tuners::{format::Hints, writer::Usage};

const FILE_ENDING: &str = ".json";
const VLLM_FOLDER: &str = "flashinfer_autotune_cache";
const VLLM_FILE_START: &str = "autotune_configs";
const SGLANG_FOLDER: &str = "flashinfer/autotune";
const SGLANG_RANK_START: &str = "rank_tp";
const SGLANG_STORES: &str = "managed";
/// In a file's name, as in `kimi-k3,ep=8,tp=1,device_name=NVIDIA_GB300,flashinfer=0.6.16.json`.
const DEVICE_MARK: &str = ",device_name=";
/// The folders between a store's root and an entry's file: `v2/HASH/entries/`.
const STORE_DEPTH: usize = 3;
/// The most parts of a path that a location has.
const MOST_PARTS: usize = 8;

/// Each path is from the folder that the engine's variable names.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    /// The user gives FlashInfer the path.
    #[default]
    Anywhere,
    /// A file whose name states a model's settings and a device.
    Named(String),
    /// A file below vLLM's cache root.
    Vllm(String),
    /// A file below a folder that vLLM was given for this cache alone.
    VllmOwnFolder(String),
    /// A file, or the root of a store.
    Sglang(String),
}

impl Location {
    /// Of a file in layout v1.
    pub fn of_file(hints: &Hints) -> Self {
        let parts = last_parts(hints, 0);
        if !hints.base_name().ends_with(FILE_ENDING) {
            return Self::Anywhere;
        }
        let is_vllm = hints.base_name().starts_with(VLLM_FILE_START);
        let is_sglang = hints.base_name().starts_with(SGLANG_RANK_START);
        let last = |count: usize| parts[parts.len() - count..].join("/");
        match parts[..] {
            [.., VLLM_FOLDER, _, _, _, _] if is_vllm => Self::Vllm(last(5)),
            [.., version, _, hash, _] if is_vllm && is_version(version) && is_hash(hash) => {
                Self::Vllm(format!("{VLLM_FOLDER}/{}", last(4)))
            }
            [.., hash, _] if is_vllm && is_hash(hash) => Self::VllmOwnFolder(last(2)),
            [.., _, architecture, _, _] if is_sglang && architecture.starts_with("sm") => {
                Self::Sglang(format!("{SGLANG_FOLDER}/{}", last(4)))
            }
            [.., name] if name.contains(DEVICE_MARK) => Self::Named(name.into()),
            _ => Self::Anywhere,
        }
    }

    /// Of the store that an entry in layout v2 belongs to.
    pub fn of_entry(hints: &Hints) -> Self {
        let root = match last_parts(hints, STORE_DEPTH + 1)[..] {
            [.., SGLANG_STORES, hash, rank] if rank.starts_with(SGLANG_RANK_START) => {
                format!("{hash}/{rank}")
            }
            [.., SGLANG_STORES, hash] if is_hash(hash) => hash.into(),
            _ => return Self::Anywhere,
        };
        Self::Sglang(format!("{SGLANG_FOLDER}/{SGLANG_STORES}/{root}"))
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Anywhere => None,
            Self::Named(path)
            | Self::Vllm(path)
            | Self::VllmOwnFolder(path)
            | Self::Sglang(path) => Some(path),
        }
    }

    /// A context may come from any client, so its path is checked before an export uses it.
    pub fn is_safe(&self) -> bool {
        self.path().is_none_or(|path| path.split('/').all(is_plain))
    }

    /// Such as `3f9a/rank_tp1_pp0_dp0`, or `kimi-k3,ep=8,tp=1`.
    pub fn code(&self) -> String {
        let path = self.path().unwrap_or_default();
        if let Self::Named(_) = self {
            return path.split(DEVICE_MARK).next().unwrap_or_default().into();
        }
        let stem = path.strip_suffix(FILE_ENDING).unwrap_or(path);
        let start = stem.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1);
        stem[start..].into()
    }

    /// Whether the cache is one of several that an engine's processes need together.
    pub fn is_for_one_rank(&self) -> bool {
        !matches!(self, Self::Named(_)) && self.code().contains("rank")
    }

    /// The same location for another GPU. An engine's hashes for that one are not known.
    pub fn for_gpu(&self, gpu: &str) -> Self {
        let Self::Named(name) = self else {
            return Self::Anywhere;
        };
        let (start, rest) = name.split_once(DEVICE_MARK).unwrap_or((name, ""));
        let ending = rest.find(',').map_or(FILE_ENDING, |at| &rest[at..]);
        let gpu = gpu.replace([' ', '/', '\\'], "_");
        Self::Named(format!("{start}{DEVICE_MARK}{gpu}{ending}"))
    }

    /// How its engine is told of an exported folder.
    pub fn usage(&self) -> Option<Usage> {
        let name = match self {
            Self::Anywhere | Self::Named(_) => return None,
            Self::Vllm(_) => "VLLM_CACHE_ROOT",
            Self::VllmOwnFolder(_) => "VLLM_FLASHINFER_AUTOTUNE_CACHE_DIR",
            Self::Sglang(_) => "SGLANG_CACHE_DIR",
        };
        Some(Usage::Variable {
            name: name.into(),
            path: String::new(),
        })
    }
}

/// The end of the file's path, without its last `skipped` parts.
fn last_parts(hints: &Hints, skipped: usize) -> Vec<&str> {
    let upwards = hints.path_parts().skip(skipped).take(MOST_PARTS);
    let mut parts: Vec<&str> = upwards.take_while(|part| is_plain(part)).collect();
    parts.reverse();
    parts
}

fn is_plain(part: &str) -> bool {
    let is_forbidden = |letter: char| letter.is_control() || letter == '\\';
    !matches!(part, "" | "." | "..") && !part.contains(is_forbidden)
}

fn is_hash(part: &str) -> bool {
    part.len() >= 6 && part.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_version(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_digit()) && part.contains('.')
}
