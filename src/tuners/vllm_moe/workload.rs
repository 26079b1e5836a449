//! What a key says about its workload.
//!
//! A key is the file's name without the device, and then the integer of one entry, as in
//! `["E=8,N=3584,dtype=fp8_w8a8", 64]`. That integer is called the size. Mostly it is the token
//! count M.

use itertools::Itertools;

use super::table::{Operator, Table, as_size};
use crate::{
    model::{Invalid, Tensor, Workload},
    text::{FormatError, lenient_json::parse},
    tuners::setups,
};

pub const TUNER: &str = "vllm_moe";
/// An extent that the key does not give.
const UNKNOWN: i64 = -1;

pub fn shape_and_size(workload: &Workload) -> Result<(String, u64), FormatError> {
    parse(
        "key, which must be [\"E=...,N=...\", M]",
        workload.key.json(),
    )
}

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let Ok((shape, size)) = shape_and_size(&workload) else {
        let name = format!("fused_moe {}", workload.name);
        return Ok(workload.named(&name));
    };
    let table = Table::of(&shape);
    let fields = shape.strip_prefix(table.word.unwrap_or_default());
    let fields = fields.unwrap_or_default().trim_start_matches(',');
    let name = format!("{} {fields}", table.operator_name());
    let tensors = i64::try_from(size).ok();
    let tensors = tensors.and_then(|size| tensors_of(&table, size));
    setups::with_names(workload, &name, &family_of(&table))
        .with_tensors(tensors.unwrap_or_default())
}

/// The operator and the fields that are no sizes, so that tables of other sizes lend configs.
///
/// It is empty, which stands for the table's own name, where sizes must not be compared. Released
/// databases have that as the family of each MoE table.
fn family_of(table: &Table) -> String {
    if let Operator::Moe | Operator::PortedMoe | Operator::Unknown = table.operator() {
        return String::new();
    }
    let fields = table.fields.iter();
    let words = fields.filter(|(_, value)| as_size(value).is_none());
    let mut words = words.map(|(name, value)| format!("{name}={value}"));
    format!("{} {}", table.operator_name(), words.join(","))
}

/// How many floating-point operations one run takes, where the key has every size.
pub fn flop(workload: &Workload) -> Option<f64> {
    let (shape, size) = shape_and_size(workload).ok()?;
    let table = Table::of(&shape);
    let names: &[&str] = match table.operator() {
        operator if operator.is_gemm() => &["N", "K"],
        Operator::LoraShrink => &["K", "R", "S"],
        _ => return None,
    };
    let sizes = names.iter().map(|name| Some(table.size(name)? as f64));
    Some(2.0 * size as f64 * sizes.product::<Option<f64>>()?)
}

fn tensors_of(table: &Table, size: i64) -> Option<Vec<Tensor>> {
    let (input_type, weight_type) = input_and_weight_types(table.get("dtype").unwrap_or_default());
    Some(match table.operator() {
        Operator::Moe | Operator::PortedMoe => {
            let hidden = table.size("H").or(table.size("K")).unwrap_or(UNKNOWN);
            let (experts, width) = (table.size("E")?, table.size("N")?);
            vec![
                tensor("hidden_states", &[size, hidden], input_type),
                // It is twice as wide as `w2` if the activation is gated, which no name says.
                tensor("w1", &[experts, UNKNOWN, hidden], weight_type),
                tensor("w2", &[experts, hidden, width], weight_type),
            ]
        }
        Operator::BlockGemm
        | Operator::ChannelwiseGemm
        | Operator::RouterGemm
        | Operator::OtherGemm => {
            let (n, k) = (table.size("N")?, table.size("K")?);
            vec![
                tensor("A", &[size, k], input_type),
                tensor("B", &[k, n], weight_type),
                tensor("C", &[size, n], ""),
            ]
        }
        Operator::StateUpdate => {
            let shape = [size, table.size("headdim")?, table.size("dstate")?];
            let cache_type = table.get("cache_dtype").unwrap_or_default();
            vec![tensor("state", &shape, cache_type)]
        }
        operator @ (Operator::LoraShrink | Operator::LoraExpand) => {
            let full = table.size("K")?;
            let reduced = table.size("S")?.checked_mul(table.size("R")?)?;
            let (input, output) = match operator {
                Operator::LoraShrink => (full, reduced),
                _ => (reduced, full),
            };
            vec![
                tensor("x", &[size, input], ""),
                tensor("output", &[size, output], ""),
            ]
        }
        Operator::Unknown => return None,
    })
}

/// A type is empty where the name leaves it open. Which kind of `fp8` it is depends on the card.
fn input_and_weight_types(dtype: &str) -> (&'static str, &'static str) {
    match dtype {
        "fp8_w8a8" | "fp8_w8a8_channelwise" => ("fp8", "fp8"),
        "int8_w8a8" => ("int8", "int8"),
        "int8_w8a16" => ("", "int8"),
        "int4_w4a16" => ("", "int4"),
        "bf16_fp32" => ("bfloat16", "float32"),
        "float32" => ("float32", "float32"),
        _ => ("", ""),
    }
}

fn tensor(name: &str, shape: &[i64], dtype: &str) -> Tensor {
    Tensor {
        name: name.into(),
        shape: shape.into(),
        dtype: dtype.into(),
        layout: String::new(),
    }
}
