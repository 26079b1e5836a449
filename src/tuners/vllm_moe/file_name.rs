//! The name of a table's file, which holds the shape and the device.
//!
//! It is fields with commas between them, as in `E=8,N=64,device_name=H200,dtype=fp8.json`. A word
//! may come first, and `_down` last. A name is written only if it reads back as the same shape and
//! device. A copy such as `….json.bak` has the shape and device of its original.

use serde::{Deserialize, Serialize};

use super::table::{DOWN_ENDING, Operator, Table, as_size, parts_of};
use crate::{text::FormatError, tuners::leftovers::without_copy_marks};

const ENDING: &str = ".json";
/// The one device name that vLLM looks for on every card of the H200 family.
pub const H200_FAMILY: &str = "NVIDIA_H200";

#[derive(Debug, PartialEq)]
pub struct FileName {
    /// The name without the device and `.json`.
    pub shape: String,
    pub device: Option<String>,
    /// `None` unless the device is not where the engines would put it.
    pub unusual_field: Option<DeviceField>,
}

/// How a name states its device.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DeviceField {
    /// Whether the field is called `device`, and not `device_name`.
    is_short: bool,
    /// How many of the shape's parts come before it.
    position: usize,
}

impl DeviceField {
    /// The engines put the device after the sizes.
    fn usual_for(shape: &str) -> Self {
        let table = Table::of(shape);
        let fields = table.fields.iter();
        let sizes = fields.take_while(|(_, value)| as_size(value).is_some());
        let position = if is_moe_name(shape) {
            2
        } else {
            usize::from(table.word.is_some()) + sizes.count()
        };
        let is_short = matches!(
            table.operator(),
            Operator::LoraShrink | Operator::LoraExpand
        );
        Self { is_short, position }
    }
}

fn field_start(is_short: bool) -> &'static str {
    if is_short { "device=" } else { "device_name=" }
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let stem = original_stem(name);
        let (stem, down) = split_down(stem);
        let mut parts = parts_of(stem);
        let find_field = |is_short| {
            let is_device = |part: &&str| part.starts_with(field_start(is_short));
            let position = parts.iter().position(is_device)?;
            Some(DeviceField { is_short, position })
        };
        let field = find_field(false).or_else(|| find_field(true));
        let device = field.map(|field| {
            let part = parts.remove(field.position);
            part[field_start(field.is_short).len()..].to_owned()
        });

        let shape = parts.join(",") + down;
        if !is_moe_name(stem) && !has_plain_fields(&Table::of(&shape)) {
            return None;
        }
        Some(Self {
            unusual_field: field.filter(|field| *field != DeviceField::usual_for(&shape)),
            shape,
            device,
        })
    }
}

/// Whether the name starts as those of the engines' MoE tables do.
fn is_moe_name(name: &str) -> bool {
    name.starts_with("E=") && name.contains(",N=")
}

fn has_plain_fields(table: &Table) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(is_letter);
    let names = table.fields.iter().map(|(name, _)| *name);
    !table.fields.is_empty() && names.chain(table.word).all(is_word)
}

/// The text before `_down`, and that ending if it is there.
fn split_down(text: &str) -> (&str, &str) {
    text.split_at(text.strip_suffix(DOWN_ENDING).unwrap_or(text).len())
}

/// Whether the name alone shows a table. People name other tuners' files by their sizes too.
pub fn is_tables(name: &str) -> bool {
    let Some(FileName { shape, device, .. }) = FileName::parse(name) else {
        return false;
    };
    let is_known = device.is_some() || Table::of(&shape).operator() != Operator::Unknown;
    is_moe_name(&shape) || (is_known && name.to_ascii_lowercase().contains(ENDING))
}

/// Whether the name is that of a copy of a table.
pub fn is_copy(name: &str) -> bool {
    if name.to_ascii_lowercase().contains(".jsonl") {
        return false;
    }
    let has_device = FileName::parse(name).is_some_and(|name| name.device.is_some());
    let is_surely_tables = has_device || is_moe_name(original_stem(name));
    is_surely_tables && is_tables(name) && original_stem(name) != without_ending(name, ENDING)
}

/// The name without `.json`, and without whatever marks it as a copy.
fn original_stem(name: &str) -> &str {
    // Emacs and Google Drive put their marks in front.
    let name = name.trim_matches('#').trim_start_matches("Copy of ");
    let stem = match name.to_ascii_lowercase().find(ENDING) {
        Some(start) => &name[..start],
        None => without_ending(name, ".txt"),
    };
    without_copy_marks(stem)
}

/// `ending` is in lower case, and the name may have it in any.
fn without_ending<'a>(name: &'a str, ending: &str) -> &'a str {
    if name.to_ascii_lowercase().ends_with(ending) {
        return &name[..name.len() - ending.len()];
    }
    name
}

/// Whether vLLM looks for [`H200_FAMILY`] on this device, and not for the device's own name.
pub fn is_renamed_by_vllm(device: &str) -> bool {
    let mut words = device.split([' ', '/', '_']);
    words.any(|word| word == "H200") && device.replace(' ', "_") != H200_FAMILY
}

/// The name of the file for a shape on a device. With no `field` it is as the engines have it.
pub fn compose(
    shape: &str,
    device: &str,
    field: Option<DeviceField>,
) -> Result<String, FormatError> {
    let field = field.unwrap_or_else(|| DeviceField::usual_for(shape));
    let device_part = format!("{}{device}", field_start(field.is_short));
    let (fields, down) = split_down(shape);
    let mut parts = parts_of(fields);
    parts.insert(field.position.min(parts.len()), &device_part);
    let name = format!("{}{down}{ENDING}", parts.join(","));

    let is_meant = |read: FileName| read.shape == shape && read.device.as_deref() == Some(device);
    if name.contains(['/', '\\']) || !FileName::parse(&name).is_some_and(is_meant) {
        return Err(FormatError(format!(
            "the file's name would be {name}, which reads as another shape or device"
        )));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_splits_and_joins_again() {
        for (name, shape, device) in [
            (
                "E=8,N=64,device_name=Intel(R)_Arc(TM).json",
                "E=8,N=64",
                "Intel(R)_Arc(TM)",
            ),
            (
                "E=8,N=64,device_name=H200_down.json",
                "E=8,N=64_down",
                "H200",
            ),
            ("E=8,N=64,old,device_name=H200.json", "E=8,N=64,old", "H200"),
            (
                "E=8,N=64,old,device_name=H200,dtype=fp8.json",
                "E=8,N=64,old,dtype=fp8",
                "H200",
            ),
            (
                "E=8,N=64,device_name=A,B,dtype=fp8,block_shape=[128,128]_down.json",
                "E=8,N=64,dtype=fp8,block_shape=[128,128]_down",
                "A,B",
            ),
            ("H=2,E=8,N=64,device_name=Z.json", "H=2,E=8,N=64", "Z"),
            ("E=8,N=64,K=2,device_name=Z.json", "E=8,N=64,K=2", "Z"),
            ("lora_shrink,K=8,device=Z.json", "lora_shrink,K=8", "Z"),
            ("device=Z,N=8,K=4.json", "N=8,K=4", "Z"),
            ("E=8,N=4,device_name=,dtype=x.json", "E=8,N=4,dtype=x", ""),
        ] {
            let parsed = FileName::parse(name).unwrap();
            assert_eq!(parsed.shape, shape);
            assert_eq!(parsed.device.as_deref(), Some(device));
            let composed = compose(shape, device, parsed.unusual_field);
            assert_eq!(composed.ok().as_deref(), Some(name));
        }
    }

    #[test]
    fn a_copy_has_the_shape_and_device_of_its_original() {
        for stem in [
            "E=8,N=64,device_name=H200",
            "E=8,N=64,device_name=H200_down",
            "E=8,N=64,device_name=H200,block_shape=[128, 128]",
        ] {
            let original = FileName::parse(&format!("{stem}.json"));
            for pattern in [
                "*.json.bak",
                "*.json~",
                "*.json.1",
                "*.json_old",
                "*.json.txt",
                "*.bak",
                "*.txt",
                "*.old.json",
                "* (1).json",
                "* copy.json",
                "#*.json#",
                "Copy of *.json",
            ] {
                let name = pattern.replace('*', stem);
                assert_eq!(FileName::parse(&name), original, "{name}");
                assert!(is_copy(&name), "{name}");
            }
            for name in ["*.json", "*.JSON", "*"].map(|pattern| pattern.replace('*', stem)) {
                assert_eq!(FileName::parse(&name), original, "{name}");
                assert!(!is_copy(&name), "{name}");
            }
        }
    }

    #[test]
    fn other_files_that_are_named_by_sizes_are_left_alone() {
        for name in [
            "N=8,K=4,device=a100.log",
            "lr=1,bs=4.json",
            "a b=1,device=Z.json",
        ] {
            assert!(!is_tables(name), "{name}");
        }
        assert!(!is_copy("N=8,K=4.json.1"));
        assert!(is_copy("N=8,K=4,device_name=Z.json.1"));
    }

    #[test]
    fn a_name_that_would_read_back_wrongly_is_refused() {
        for (shape, device) in [
            ("E=8,N=64", "rack,slot=2"),
            ("E=8,N=64", "scaled_down"),
            ("E=8,N=6/4", "H200"),
        ] {
            assert!(compose(shape, device, None).is_err(), "{shape} on {device}");
        }
    }
}
