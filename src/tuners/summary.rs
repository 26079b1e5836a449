//! Workloads and configs as people read them in tables.

use itertools::Itertools;
use serde_json::Value;

use super::{Tuner, tvm};
use crate::{
    model::{Workload, json},
    text::display::without_punctuation,
};

/// What tells a workload from others of its name. Each tensor is a type and a shape.
pub fn brief_arguments<'a>(
    name: &str,
    key_json: &str,
    tensors: impl Iterator<Item = (&'a str, &'a [i64])>,
) -> String {
    let key: Value = serde_json::from_str(key_json).unwrap_or_default();
    if let Some([first, arguments @ ..]) = key.as_array().map(Vec::as_slice)
        && first == name
    {
        return arguments.iter().map(brief_value).join(" ");
    }

    // A key that does not start with the name is usually a hash, and the tensors say more.
    let tensors = tensors
        .map(|(dtype, shape)| format!("{dtype}{shape:?}").replace(' ', ""))
        .join(" ");
    if tensors.is_empty() {
        brief_value(&key)
    } else {
        tensors
    }
}

/// As [`brief_arguments`], but it gives the tensors only where the key is a module's hash.
///
/// Any other key may say more than its tensors do, such as a layout or a stride.
pub fn arguments_of(tuner: &dyn Tuner, workload: &Workload) -> String {
    let tensors = workload.tensors.iter().filter(|_| tuner.needs().module);
    let tensors = tensors.map(|tensor| (&*tensor.dtype, &*tensor.shape));
    brief_arguments(&workload.name, workload.key.json(), tensors)
}

fn brief_value(value: &Value) -> String {
    // This holds for any tuner, since a lookup need not name one.
    if let Some(brief) = tvm::brief_tensor(value) {
        return brief;
    }
    match value.as_array() {
        Some(items) => format!("[{}]", items.iter().map(brief_value).join(",")),
        None => without_punctuation(value),
    }
}

/// A config's knobs, without the parts that are the same in every config of a workload.
pub fn brief_config(tuner: &dyn Tuner, config_json: &str) -> String {
    let config: Value = serde_json::from_str(config_json).unwrap_or_default();
    tuner
        .brief_config(&config)
        .unwrap_or_else(|| json::compact(config_json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tuners::named;

    #[test]
    fn arguments_are_the_keys_own_or_else_its_tensors() {
        let tensors = [("int8", &[4, 2][..])];
        let shown = |key| brief_arguments("dense", key, tensors.into_iter());

        let key = r#"["dense", ["TENSOR", [8, 4], "float32"], [1, 1], null]"#;
        assert_eq!(shown(key), "float32[8,4] [1,1] null");
        assert_eq!(shown(r#""8977967321216436469""#), "int8[4,2]");
    }

    #[test]
    fn a_config_is_its_tuners_knobs_or_else_its_json() {
        let config = r#"{"index": 3, "entity": [["tile", "sp", [-1, 8]], ["unroll", "ot", true]]}"#;
        assert_eq!(
            brief_config(named("autotvm"), config),
            "tile=[-1,8] unroll=true"
        );
        assert_eq!(
            brief_config(named("mine"), r#"{"tile": 8}"#),
            r#"{"tile":8}"#
        );
    }
}
