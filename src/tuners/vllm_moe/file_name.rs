//! The name of a vLLM file, which holds the shape and the device.
//!
//! It is `E=8,N=64,device_name=H200,dtype=fp8.json`, and may have `_down` before `.json`. A name
//! is written only if it reads back as the same shape and device.

use crate::text::FormatError;

const DEVICE_FIELD: &str = ",device_name=";
/// Ends the name of the file for a layer's second projection.
const DOWN_ENDING: &str = "_down";

#[derive(Debug, PartialEq)]
pub struct FileName {
    /// The name without the device and `.json`.
    pub shape: String,
    pub device: Option<String>,
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        let stem = name.strip_suffix(".json").unwrap_or(name);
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

/// The name of the file for a shape on a device.
pub fn compose(shape: &str, device: &str) -> Result<String, FormatError> {
    // The device goes after E and N, which end at the second comma.
    let second_comma = shape.match_indices(',').nth(1).map(|(index, _)| index);
    let (before, after) = shape.split_at(next_field(shape, second_comma.unwrap_or(shape.len())));
    let device = device.replace([' ', '/', '\\'], "_");
    let name = format!("{before}{DEVICE_FIELD}{device}{after}.json");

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
