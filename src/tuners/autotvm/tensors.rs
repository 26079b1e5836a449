//! The tensors in an AutoTVM key, with the role and layout that its task gives them.
//!
//! A key never states a kernel's layout and seldom the data's, so both follow from the task's name.
//! A layout that the name does not settle, or that the shape contradicts, is left empty.

use serde_json::Value;

use crate::model::Tensor;

/// An extent that is not a constant.
const SYMBOLIC: i64 = -1;
/// The rank of VTA's images and kernels: four axes, then a block of each of the first two.
const PACKED_RANK: usize = 6;

const CONVOLUTIONS: [&str; 3] = ["conv1d", "conv2d", "conv3d"];
const DTYPE_PREFIXES: [&str; 5] = ["float", "bfloat", "int", "uint", "bool"];
/// The layouts that may be part of a task's name, as in `conv2d_nchw.cuda`.
const NAMED_LAYOUTS: [&str; 7] = ["NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC", "NCW", "NWC"];

/// The tensors of a key, `[task, arguments...]`, in the order of the arguments.
pub fn tensors(key: &Value) -> Vec<Tensor> {
    let Some((task, arguments)) = key.as_array().and_then(|items| items.split_first()) else {
        return Vec::new();
    };
    let mut tensors = Vec::new();
    for argument in arguments {
        add_tensors(argument, &mut tensors);
    }
    let task = task.as_str().unwrap_or_default().to_ascii_lowercase();
    add_roles(&task, arguments, &mut tensors);
    tensors
}

/// Gives names and layouts to the tensors of the operators that are known.
fn add_roles(task: &str, arguments: &[Value], tensors: &mut [Tensor]) {
    let [data, kernel, rest @ ..] = tensors else {
        return;
    };
    let is_convolution = CONVOLUTIONS.iter().any(|name| task.contains(name));
    let is_dense = task.contains("dense") && !task.contains("sparse");
    if !is_convolution && !is_dense && !task.contains("batch_matmul") {
        return;
    }
    data.name = "data".into();
    kernel.name = "kernel".into();

    if is_convolution {
        let mut words = arguments.iter().filter_map(Value::as_str);
        let stated = words.find(|word| is_layout(word));
        data.layout = data_layout(task, stated, &data.shape).unwrap_or_default();
        kernel.layout = kernel_layout(task, data, &kernel.shape).unwrap_or_default();
    } else if is_dense {
        if task.contains("packed") {
            data.layout = packed_layout("NC", &data.shape).unwrap_or_default();
            kernel.layout = packed_layout("NC", &kernel.shape).unwrap_or_default();
        }
        if let [bias] = rest {
            bias.name = "bias".into();
        }
    }
}

/// An argument may be a tensor, or a list that has tensors in it.
fn add_tensors(argument: &Value, tensors: &mut Vec<Tensor>) {
    let Some(items) = argument.as_array() else {
        return;
    };
    match items.as_slice() {
        [tag, Value::Array(extents), Value::String(dtype), ..] if tag == "TENSOR" => {
            tensors.push(tensor(extents, dtype));
        }
        // Version 0.1 of the log has no tag, and appends the data type to the shape.
        [extents @ .., Value::String(dtype)] if is_untagged_tensor(extents, dtype) => {
            tensors.push(tensor(extents, dtype));
        }
        _ => {
            for item in items {
                add_tensors(item, tensors);
            }
        }
    }
}

fn tensor(extents: &[Value], dtype: &str) -> Tensor {
    let extent = |value: &Value| match whole_number(value) {
        Some(extent) if extent >= 0 => extent,
        _ => SYMBOLIC,
    };
    Tensor {
        shape: extents.iter().map(extent).collect(),
        dtype: dtype.into(),
        ..Tensor::default()
    }
}

/// Keys compare by value, so `8.0` must give what `8` does.
fn whole_number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| {
        let whole = value.as_f64().filter(|float| float.fract() == 0.0)?;
        Some(whole as i64)
    })
}

fn is_untagged_tensor(extents: &[Value], dtype: &str) -> bool {
    let is_dtype = DTYPE_PREFIXES
        .iter()
        .any(|prefix| dtype.starts_with(prefix));
    is_dtype && !extents.is_empty() && extents.iter().all(Value::is_number)
}

/// Tells a layout from the other strings in a key, such as "SAME" and "float32".
fn is_layout(word: &str) -> bool {
    let is_axis = |letter: char| "NCDHW".contains(letter.to_ascii_uppercase());
    let has_usual_axes = ['N', 'C', 'W'].iter().all(|axis| word.contains(*axis));
    has_usual_axes
        && word
            .chars()
            .all(|letter| letter.is_ascii_digit() || is_axis(letter))
}

fn rank(layout: &str) -> usize {
    layout.chars().filter(char::is_ascii_alphabetic).count()
}

/// One of VTA's layouts: the axes, then a block of each of the first two, as in `NCHW4n8c`.
fn packed_layout(axes: &str, shape: &[i64]) -> Option<String> {
    let [first_block, second_block] = shape.get(axes.len()..)? else {
        return None;
    };
    let first_axis = axes[..1].to_ascii_lowercase();
    let second_axis = axes[1..2].to_ascii_lowercase();
    Some(format!(
        "{axes}{first_block}{first_axis}{second_block}{second_axis}"
    ))
}

fn data_layout(task: &str, stated: Option<&str>, shape: &[i64]) -> Option<String> {
    let may_be_packed = task.contains("packed") || task.contains("nchw");
    if stated.is_none() && may_be_packed && shape.len() == PACKED_RANK {
        return packed_layout("NCHW", shape);
    }
    let layout = stated.or_else(|| layout_in_name(task))?;
    (rank(layout) == shape.len()).then(|| layout.into())
}

fn layout_in_name(task: &str) -> Option<&'static str> {
    let is_in_name = |layout: &&str| task.contains(&format!("_{}", layout.to_ascii_lowercase()));
    match NAMED_LAYOUTS.into_iter().find(is_in_name)? {
        // The 1-D transposed task is called "nchw" too.
        "NCHW" if task.contains("conv1d") => Some("NCW"),
        layout => Some(layout),
    }
}

fn kernel_layout(task: &str, data: &Tensor, shape: &[i64]) -> Option<String> {
    if data.layout.starts_with("NCHW") && data.shape.len() == PACKED_RANK {
        return packed_layout("OIHW", shape);
    }
    let spatial_axes = match data.layout.as_str() {
        "NCW" => "W",
        "NCHW" => "HW",
        "NCDHW" => "DHW",
        // If the channels are not first, the kernel's order depends on the template.
        _ => return None,
    };
    if shape.len() != data.shape.len() || task.contains("without_weight_transform") {
        return None;
    }
    // A depthwise kernel is [channels, multiplier, ...], which is OIHW only for a multiplier of 1.
    let has_multiplier = task.contains("depthwise") && shape[1] != 1;
    let channel_axes = if task.contains("transpose") || has_multiplier {
        "IO"
    } else {
        "OI"
    };
    Some(format!("{channel_axes}{spatial_axes}"))
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, io, path::Path};

    use flate2::read::GzDecoder;
    use itertools::Itertools;
    use serde_json::json;
    use walkdir::WalkDir;

    use super::*;
    use crate::testing::shared;

    /// Each tensor as `name:layout`.
    fn roles(key: &Value) -> String {
        tensors(key)
            .iter()
            .map(|tensor| format!("{}:{}", tensor.name, tensor.layout))
            .join(" ")
    }

    fn tensor(shape: &[i64]) -> Value {
        json!(["TENSOR", shape, "float32"])
    }

    #[test]
    fn each_family_has_its_layouts() {
        let image = tensor(&[1, 8, 7, 7]);
        let filter = tensor(&[8, 8, 3, 3]);
        let vta_image = tensor(&[1, 8, 7, 7, 4, 8]);
        let vta_filter = tensor(&[8, 8, 3, 3, 16, 8]);
        for (key, expected) in [
            (
                json!(["conv2d_nchw.cuda", image, filter, 1, "SAME", 1, "float32"]),
                "data:NCHW kernel:OIHW",
            ),
            (
                json!(["conv2d_NCHWc.x86", image, filter, [1, 1], "NCHW", "NCHW"]),
                "data:NCHW kernel:OIHW",
            ),
            (
                json!([
                    "conv2d_NCHWc.x86",
                    tensor(&[1, 1, 7, 7, 8]),
                    vta_filter,
                    "NCHW8c"
                ]),
                "data:NCHW8c kernel:",
            ),
            (
                json!([
                    "conv2d",
                    [1, 7, 7, 8, "int8"],
                    [3, 3, 8, 8, "int8"],
                    [1, 1],
                    "NHWC"
                ]),
                "data:NHWC kernel:",
            ),
            (
                json!(["depthwise_conv2d_nchw.mali", image, tensor(&[8, 1, 3, 3])]),
                "data:NCHW kernel:OIHW",
            ),
            (
                json!(["depthwise_conv2d_nchw.mali", image, tensor(&[8, 2, 3, 3])]),
                "data:NCHW kernel:IOHW",
            ),
            (
                json!(["conv2d_transpose_nchw.cuda", image, filter]),
                "data:NCHW kernel:IOHW",
            ),
            (
                json!([
                    "conv1d_transpose_nchw.cuda",
                    tensor(&[1, 8, 7]),
                    tensor(&[8, 1, 3])
                ]),
                "data:NCW kernel:IOW",
            ),
            (
                json!(["conv2d_transpose_packed.vta", vta_image, vta_filter]),
                "data:NCHW4n8c kernel:OIHW16o8i",
            ),
            (
                json!(["conv2d_packed.vta", vta_image, vta_filter, "NCHW4n8c"]),
                "data:NCHW4n8c kernel:OIHW16o8i",
            ),
            (
                json!([
                    "dense_packed.vta",
                    tensor(&[1, 4, 1, 16]),
                    tensor(&[8, 4, 16, 16])
                ]),
                "data:NC1n16c kernel:NC16n16c",
            ),
            (
                json!([
                    "dense",
                    [1, 8, "float32"],
                    [4, 8, "float32"],
                    [4, "float32"]
                ]),
                "data: kernel: bias:",
            ),
            (
                json!(["conv2d_nchw.cuda", tensor(&[]), tensor(&[])]),
                "data: kernel:",
            ),
            (json!(["mine", image, [filter], [1, "a"]]), ": :"),
            (json!(["conv2d", 1, 28, 28, 128, [1, 1]]), ""),
            (json!({"m": 1}), ""),
        ] {
            assert_eq!(roles(&key), expected, "{key}");
        }
    }

    fn text_of(file: &Path) -> String {
        if file.extension().is_some_and(|extension| extension == "gz") {
            io::read_to_string(GzDecoder::new(fs::File::open(file).unwrap())).unwrap()
        } else {
            fs::read_to_string(file).unwrap()
        }
    }

    /// The part of a log's line that names its task, found without parsing the line.
    fn task_part(line: &str) -> &str {
        let parts = line.split_once(", {}, ").or(line.split_once(", {}]"));
        parts.map_or(line, |(task, _)| task)
    }

    fn key_of(record: &Value) -> Value {
        let Some(arguments) = record["input"][2].as_array() else {
            // Version 0.1 holds the whole key.
            return record["i"][4].clone();
        };
        let mut key = vec![record["input"][1].clone()];
        key.extend_from_slice(arguments);
        key.into()
    }

    /// The JSON of each key in the logs under a folder.
    fn keys_under(folder: &Path) -> BTreeSet<String> {
        let mut keys = BTreeSet::new();
        for entry in WalkDir::new(folder).into_iter().map(Result::unwrap) {
            if !entry.file_type().is_file() {
                continue;
            }
            let text = text_of(entry.path());
            // Parsing is slow, so only one of a run of lines for one task is parsed.
            for line in text.lines().dedup_by(|a, b| task_part(a) == task_part(b)) {
                if let Ok(record) = serde_json::from_str(line) {
                    keys.insert(key_of(&record).to_string());
                }
            }
        }
        keys
    }

    fn assert_same_input_channels(key: &str, data: &Tensor, kernel: &Tensor) {
        let extent = |tensor: &Tensor, axis| tensor.shape[tensor.layout.find(axis).expect(key)];
        let in_data = extent(data, 'C');
        let in_kernel = extent(kernel, 'I');
        if key.contains("depthwise") || key.contains("group") {
            assert_eq!(in_data % in_kernel, 0, "{key}");
        } else {
            assert_eq!(in_data, in_kernel, "{key}");
        }
    }

    #[test]
    fn in_real_logs_the_layouts_agree_on_the_input_channels() {
        let Some(folder) = shared("data") else { return };
        let mut keys = keys_under(&folder.join("tophub"));
        keys.extend(keys_under(&folder.join("autotvm-public")));

        let mut convolutions = 0;
        for key in keys {
            let found = tensors(&serde_json::from_str(&key).unwrap());
            assert!(found.len() >= key.matches("TENSOR").count(), "{key}");
            assert!(found.iter().all(|tensor| !tensor.name.is_empty()), "{key}");
            if key.contains("conv")
                && let [data, kernel] = &*found
            {
                assert_same_input_channels(&key, data, kernel);
                convolutions += 1;
            }
        }
        assert!(convolutions > 500, "only {convolutions} convolutions");
    }
}
