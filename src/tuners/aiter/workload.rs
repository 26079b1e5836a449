//! aiter's workloads, and what their keys say.
//!
//! A key is the family and then the key columns, as in
//! `["a8w8_blockscale_tuned_gemm", {"M": 16, "N": 512, "K": 7168}]`. One stage of an MoE kernel
//! has its `stage` there too, and a fallback its `_tag`. So neither competes with a whole winner.

use serde_json::{Map, Value};

use super::{
    cells,
    columns::{self, BATCH, FALLBACK_TAG, GEMM_SIZES, KEYS, MOE_SIZES, Row, STAGE, TAG},
    family::Family,
};
use crate::{
    model::{Invalid, Tensor, Workload, excerpt},
    text::{FormatError, lenient_json::quoted, python_json},
    tuners::setups,
};

pub const TUNER: &str = "aiter";
pub const FORMAT: &str = TUNER;

/// A key, with its members as cells and in aiter's order.
pub struct KeyCells {
    pub family: Family,
    pub cells: Row,
}

impl KeyCells {
    pub fn of_row(family: &Family, row: &Row) -> Self {
        let implied = |name: &str| {
            let found = family.implied_keys().iter().find(|(own, _)| *own == name);
            found.map(|(_, value)| *value)
        };
        let mut cells = Row::new();
        for name in KEYS {
            if let Some(cell) = columns::cell(row, name).or_else(|| implied(name)) {
                cells.insert(name.into(), cell.into());
            }
        }
        if columns::cell(row, TAG) == Some(FALLBACK_TAG) {
            cells.insert(TAG.into(), FALLBACK_TAG.into());
        }
        Self {
            family: family.clone(),
            cells,
        }
    }

    /// Anyone can submit or ask for a key, so it need not be one that a file could have.
    pub fn of_workload(workload: &Workload) -> Result<Self, FormatError> {
        let (family, members): (String, Map<String, Value>) =
            serde_json::from_str(workload.key.json())
                .map_err(|_| "the key is not a family and then an object of key columns")?;
        let mut row = Row::new();
        for (name, value) in &members {
            if !KEYS.contains(&name.as_str()) && (name != TAG || value != FALLBACK_TAG) {
                return Err(format!("{} is not one of aiter's key columns", excerpt(name)).into());
            }
            row.insert(name.clone(), cells::of_json(name, value)?);
        }
        let key = Self::of_row(&Family::named(&family)?, &row);
        key.check_sizes()?;
        Ok(key)
    }

    pub fn is_moe(&self) -> bool {
        MOE_SIZES.iter().any(|name| self.cells.contains_key(*name))
    }

    pub fn is_stage(&self) -> bool {
        self.cells.contains_key(STAGE)
    }

    fn check_sizes(&self) -> Result<(), FormatError> {
        let sizes: &[&str] = if self.is_moe() {
            &MOE_SIZES
        } else {
            &GEMM_SIZES
        };
        match sizes.iter().find(|name| !self.cells.contains_key(**name)) {
            Some(name) => Err(format!("{name} has no value").into()),
            None => Ok(()),
        }
    }

    pub fn workload(&self) -> Result<Workload, FormatError> {
        self.check_sizes()?;
        let members = self.cells.iter();
        let members = members.map(|(name, cell)| (name.as_str(), cells::to_json(cell).to_string()));
        let key = python_json::list([quoted(self.family.name()), python_json::object(members)]);
        Ok(self.describe(setups::workload(TUNER, &key)?)?)
    }

    /// A stage has a name of its own, so that it is never suggested the other stage's kernels.
    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        let mut name = self.family.name().to_owned();
        for part in [STAGE, TAG].iter().filter_map(|name| self.cells.get(*name)) {
            name = format!("{name} {part}");
        }
        let tensors = if self.is_moe() {
            self.moe_tensors()
        } else {
            self.gemm_tensors()
        };
        workload
            .named(&name)
            .with_tensors(tensors.unwrap_or_default())
    }

    /// The input times the transposed weights gives the output.
    fn gemm_tensors(&self) -> Option<Vec<Tensor>> {
        let [m, n, k] = GEMM_SIZES.map(|name| self.size(name));
        let (m, n, k) = (m?, n?, k?);
        let implied = match self.family.name() {
            "a8w8_tuned_batched_gemm" => "int8",
            name if name.starts_with("a4w4") => "float4_e2m1fn",
            name if name.starts_with("bf16") => "bfloat16",
            _ => "",
        };
        let operands = self.dtype("q_dtype_w").or(self.dtype("dtype"));
        let operands = operands.unwrap_or(implied);
        let shape = |sizes: [i64; 2]| self.size(BATCH).into_iter().chain(sizes).collect();
        Some(vec![
            tensor("input", shape([m, k]), Some(operands)),
            tensor("weight", shape([n, k]), Some(operands)),
            tensor("output", shape([m, n]), self.dtype("outdtype")),
        ])
    }

    fn moe_tensors(&self) -> Option<Vec<Tensor>> {
        let [tokens, width, inner, experts, _] = MOE_SIZES.map(|name| self.size(name));
        let (tokens, width, inner, experts) = (tokens?, width?, inner?, experts?);
        // The first weights then hold both the gate and the up projection.
        let is_gated = matches!(columns::cell(&self.cells, "use_g1u1"), Some("1" | "True"));
        let first_rows = inner.checked_mul(if is_gated { 2 } else { 1 })?;
        let weights = self.dtype("q_dtype_w");
        Some(vec![
            tensor("hidden_states", vec![tokens, width], self.dtype("dtype")),
            tensor("w1", vec![experts, first_rows, width], weights),
            tensor("w2", vec![experts, width, inner], weights),
        ])
    }

    fn size(&self, name: &str) -> Option<i64> {
        self.cells.get(name)?.parse().ok()
    }

    /// `_x2` says that a byte holds two numbers, but the sizes count single ones.
    fn dtype(&self, name: &str) -> Option<&str> {
        let cell = self.cells.get(name)?;
        Some(cell.trim_start_matches("torch.").trim_end_matches("_x2"))
    }
}

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    match KeyCells::of_workload(&workload) {
        Ok(key) => key.describe(workload),
        Err(_) => Ok(workload),
    }
}

fn tensor(name: &str, shape: Vec<i64>, dtype: Option<&str>) -> Tensor {
    Tensor {
        name: name.into(),
        shape,
        dtype: dtype.unwrap_or_default().into(),
        layout: String::new(),
    }
}
