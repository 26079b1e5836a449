//! What TVM's three tuners have in common.

pub mod knobs;
pub mod results;
pub mod targets;

use serde_json::Value;

use crate::text::display::without_punctuation;

/// What an error number in a log means.
pub fn error_name(number: i32) -> Option<&'static str> {
    match number {
        1 => Some("the template rejected the config"),
        2 => Some("compile error on the host"),
        3 => Some("compile error on the device"),
        4 => Some("run-time error on the device"),
        5 => Some("wrong answer"),
        6 => Some("build timed out"),
        7 => Some("run timed out"),
        8 => Some("unknown error"),
        _ => None,
    }
}

/// Spells `["TENSOR", [8, 4], "float32"]` as `float32[8,4]`.
pub fn brief_tensor(argument: &Value) -> Option<String> {
    match argument.as_array()?.as_slice() {
        [tag, shape, dtype] if tag == "TENSOR" => {
            Some(without_punctuation(dtype) + &without_punctuation(shape))
        }
        _ => None,
    }
}
