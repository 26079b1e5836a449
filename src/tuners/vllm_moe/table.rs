//! What a table's shape says: its fields, and the operator that they are the sizes of.
//!
//! A shape is a file's name without the device, such as `N=512,K=64,dtype=fp8_w8a8` or
//! `lora_shrink,K=1024,R=64,S=2`.

/// Ends the shape of the table for an MoE layer's second projection.
pub const DOWN_ENDING: &str = "_down";
/// The fields that vLLM or SGLang puts in the name of an MoE table.
const MOE_FIELDS: &[&str] = &[
    "E",
    "N",
    "dtype",
    "block_shape",
    "per_channel_quant",
    "backend",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Moe,
    /// A vendor's MoE kernel, whose tables have fields that neither engine writes.
    PortedMoe,
    BlockGemm,
    ChannelwiseGemm,
    RouterGemm,
    OtherGemm,
    StateUpdate,
    LoraShrink,
    LoraExpand,
    Unknown,
}

impl Operator {
    pub fn is_gemm(self) -> bool {
        matches!(
            self,
            Self::BlockGemm | Self::ChannelwiseGemm | Self::RouterGemm | Self::OtherGemm
        )
    }
}

pub struct Table<'a> {
    /// A word that comes before the fields.
    pub word: Option<&'a str>,
    /// Each field's name and value.
    pub fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Table<'a> {
    pub fn of(shape: &'a str) -> Self {
        let parts = parts_of(shape.strip_suffix(DOWN_ENDING).unwrap_or(shape));
        let fields = parts.iter().filter_map(|part| part.split_once('='));
        Self {
            word: parts.first().copied().filter(|part| !part.contains('=')),
            fields: fields.collect(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        let found = self.fields.iter().find(|(own, _)| *own == name);
        found.map(|(_, value)| *value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn size(&self, name: &str) -> Option<i64> {
        as_size(self.get(name)?)
    }

    pub fn operator(&self) -> Operator {
        match self.word {
            Some("lora_shrink") => Operator::LoraShrink,
            Some("lora_expand") => Operator::LoraExpand,
            Some(_) => Operator::Unknown,
            None if self.has("E") && self.has("N") => self.kind_of_moe(),
            None if self.has("N") && self.has("K") => self.kind_of_gemm(),
            None if self.has("headdim") && self.has("dstate") => Operator::StateUpdate,
            None => Operator::Unknown,
        }
    }

    fn kind_of_moe(&self) -> Operator {
        let is_usual = |(name, _): &(&str, &str)| MOE_FIELDS.contains(name);
        if self.fields.iter().all(is_usual) {
            Operator::Moe
        } else {
            Operator::PortedMoe
        }
    }

    fn kind_of_gemm(&self) -> Operator {
        match self.get("dtype") {
            _ if self.has("block_shape") => Operator::BlockGemm,
            Some("fp8_w8a8_channelwise") => Operator::ChannelwiseGemm,
            Some("bf16_fp32") => Operator::RouterGemm,
            _ => Operator::OtherGemm,
        }
    }

    /// What its workloads' names start with.
    pub fn operator_name(&self) -> &'a str {
        match self.operator() {
            Operator::Moe | Operator::PortedMoe => "fused_moe",
            Operator::BlockGemm => "block_gemm",
            Operator::ChannelwiseGemm => "channelwise_gemm",
            Operator::RouterGemm => "router_gemm",
            Operator::OtherGemm => "gemm",
            Operator::StateUpdate => "selective_state_update",
            Operator::LoraShrink | Operator::LoraExpand | Operator::Unknown => {
                self.word.unwrap_or("table")
            }
        }
    }
}

/// The value as a number, if it is a size and not a word such as a data type.
pub fn as_size(value: &str) -> Option<i64> {
    value.parse::<u32>().ok().map(i64::from)
}

/// The leading word and the fields. A value may have commas, so only an equals sign shows where a
/// field starts.
pub fn parts_of(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut searched = 0;
    for (equals, _) in text.match_indices('=') {
        if let Some(comma) = text[searched..equals].rfind(',') {
            parts.push(&text[start..searched + comma]);
            start = searched + comma + 1;
        }
        searched = equals;
    }
    parts.push(&text[start..]);
    parts
}
