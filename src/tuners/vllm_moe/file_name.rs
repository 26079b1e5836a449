//! The name of a vLLM file, which holds the shape and the device.
//!
//! It is `E=8,N=64,device_name=H200,dtype=fp8.json`, and may have `_down` before `.json`. A name
//! is written only if it reads back as the same shape and device. A copy such as `….json.bak`
//! has the shape and device of its original.

use crate::{text::FormatError, tuners::leftovers::without_copy_marks};

const ENDING: &str = ".json";
const DEVICE_FIELD: &str = ",device_name=";
/// Ends the name of the file for a layer's second projection.
const DOWN_ENDING: &str = "_down";
/// The one device name that vLLM looks for on every card of the H200 family.
pub const H200_FAMILY: &str = "NVIDIA_H200";

#[derive(Debug, PartialEq)]
pub struct FileName {
    /// The name without the device and `.json`.
    pub shape: String,
    pub device: Option<String>,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let stem = original_stem(name);
        if !stem.starts_with("E=") || !stem.contains(",N=") {
            return None;
        }
        let Some((before, rest)) = stem.split_once(DEVICE_FIELD) else {
            return Some(Self {
                shape: stem.into(),
                device: None,
            });
        };
        let (device, after) = rest.split_at(next_field(rest, 0));
        Some(Self {
            shape: format!("{before}{after}"),
            device: Some(device.into()),
        })
    }
}

/// Whether the name is that of a copy of a config file.
pub fn is_copy(name: &str) -> bool {
    FileName::parse(name).is_some() && original_stem(name) != without_ending(name, ENDING)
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

/// Whether only SGLang spells a shape like this.
pub fn is_sglangs_shape(shape: &str) -> bool {
    shape.contains(", ") || shape.ends_with(DOWN_ENDING)
}

/// The name of the file for a shape on a device.
pub fn compose(shape: &str, device: &str) -> Result<String, FormatError> {
    // The device goes after E and N, which end at the second comma.
    let second_comma = shape.match_indices(',').nth(1).map(|(index, _)| index);
    let (before, after) = shape.split_at(next_field(shape, second_comma.unwrap_or(shape.len())));
    let device = device.replace([' ', '/', '\\'], "_");
    let name = format!("{before}{DEVICE_FIELD}{device}{after}{ENDING}");

    let meant = FileName {
        shape: shape.into(),
        device: Some(device),
    };
    if shape.contains(['/', '\\']) || FileName::parse(&name) != Some(meant) {
        return Err(FormatError(format!(
            "the file's name would be {name}, which reads as another shape or device"
        )));
    }
    Ok(name)
}

/// The index of the comma that starts the first `,name=value` from `start` on, or else of the end
/// of all fields. A value may have commas, so only an equals sign shows where a field starts.
fn next_field(text: &str, start: usize) -> usize {
    if let Some(equals) = text[start..].find('=')
        && let Some(comma) = text[..start + equals].rfind(',')
    {
        return comma;
    }
    text.strip_suffix(DOWN_ENDING).unwrap_or(text).len()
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
        ] {
            let parsed = FileName::parse(name).unwrap();
            assert_eq!(parsed.shape, shape);
            assert_eq!(parsed.device.as_deref(), Some(device));
            assert_eq!(compose(shape, device).ok().as_deref(), Some(name));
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
    fn a_name_that_would_read_back_wrongly_is_refused() {
        for (shape, device) in [
            ("E=8,N=64", "rack,slot=2"),
            ("E=8,N=64", "scaled_down"),
            ("E=8,N=6/4", "H200"),
        ] {
            assert!(compose(shape, device).is_err(), "{shape} on {device}");
        }
    }
}
