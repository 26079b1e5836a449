//! How vLLM and SGLang differ: which tables each reads, where it looks, and what it fails on.
//!
//! These facts are those of vLLM 0.36 and SGLang 1.0.

use super::table::{Operator, Table};
use crate::model::id_rules;

/// The names that `--dialect` takes.
pub const DIALECTS: &[&str] = &["vllm", "sglang"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Vllm,
    Sglang,
}

/// Where an engine looks for a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// In the folder that this variable names. A table may state its Triton version as a member.
    Folder { variable: &'static str },
    /// In `$variable/tree/triton_X_Y_Z/`.
    Tree {
        variable: &'static str,
        tree: &'static str,
    },
    /// Only in this folder of the installed package.
    Package(&'static str),
}

impl Engine {
    pub fn of_dialect(dialect: &str) -> Self {
        if dialect == "sglang" {
            Self::Sglang
        } else {
            Self::Vllm
        }
    }

    /// The engine that a shape points to. Where both would spell it so, that is vLLM.
    pub fn of_shape(shape: &str) -> Self {
        let table = Table::of(shape);
        let only_sglang_reads =
            Self::Vllm.home(&table).is_none() && Self::Sglang.home(&table).is_some();
        if only_sglang_reads || shape.contains(", ") {
            Self::Sglang
        } else {
            Self::Vllm
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Vllm => "vLLM",
            Self::Sglang => "SGLang",
        }
    }

    /// The shape as this engine spells it.
    pub fn spelling(self, shape: &str) -> String {
        let spellings = id_rules::joined_spellings(super::workload::TUNER, shape);
        match (self, spellings) {
            (Self::Vllm, Some([plain, _])) => plain,
            (Self::Sglang, Some([_, spaced])) => spaced,
            (_, None) => shape.into(),
        }
    }

    /// A device's name as this engine puts it into a file's.
    pub fn device_spelling(self, device: &str) -> String {
        let is_separator = |letter: char| letter.is_whitespace() || matches!(letter, '/' | '\\');
        let mut words: Vec<&str> = device.split(is_separator).collect();
        if self == Self::Vllm {
            words.retain(|word| !word.is_empty());
        }
        words.join("_")
    }

    /// `None` if the engine has no reader for such a table.
    pub fn home(self, table: &Table) -> Option<Home> {
        match self {
            Self::Vllm => home_in_vllm(table),
            Self::Sglang => home_in_sglang(table),
        }
    }

    /// The other engine's knobs that this one's kernel has no parameter for, and would fail on.
    pub fn foreign_knobs(self, operator: Operator) -> &'static [&'static str] {
        match (self, operator) {
            // Recent versions of vLLM know it, but only on one of their paths.
            (Self::Vllm, Operator::Moe) => &["USE_TMA"],
            (Self::Vllm, Operator::BlockGemm) => &["SPLIT_K", "SWAP_AB"],
            (Self::Sglang, Operator::Moe) => &["SPLIT_K"],
            _ => &[],
        }
    }

    /// The knobs that this engine's kernel has no default for, though the other's tables lack them.
    pub fn needed_knobs(self, operator: Operator) -> &'static [&'static str] {
        match (self, operator) {
            (Self::Sglang, Operator::Moe) => &["BLOCK_SIZE_M", "GROUP_SIZE_M"],
            _ => &[],
        }
    }
}

fn home_in_vllm(table: &Table) -> Option<Home> {
    match table.operator() {
        Operator::Moe if table.has("per_channel_quant") => None,
        Operator::Moe if table.has("backend") => Some(Home::Package(
            "vllm/model_executor/layers/fused_moe/configs/",
        )),
        Operator::Moe | Operator::StateUpdate => Some(Home::Folder {
            variable: "VLLM_TUNED_CONFIG_FOLDER",
        }),
        Operator::BlockGemm => Some(Home::Package(
            "vllm/model_executor/layers/quantization/utils/configs/",
        )),
        _ => None,
    }
}

fn home_in_sglang(table: &Table) -> Option<Home> {
    match table.operator() {
        Operator::Moe if table.has("backend") => None,
        Operator::Moe => Some(Home::Tree {
            variable: "SGLANG_MOE_CONFIG_DIR",
            tree: "configs",
        }),
        Operator::LoraShrink | Operator::LoraExpand => Some(Home::Tree {
            variable: "SGLANG_LORA_CONFIG_DIR",
            tree: "csgmv_configs",
        }),
        Operator::BlockGemm | Operator::ChannelwiseGemm | Operator::RouterGemm => {
            Some(Home::Package("sglang/kernels/ops/gemm/configs/"))
        }
        _ => None,
    }
}
