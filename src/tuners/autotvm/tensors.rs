//! The tensors in an AutoTVM key, with the role and layout that its task gives them.
//!
//! A key never states a kernel's layout and seldom the data's, so both follow from the task's name. A layout that the
//! name does not settle, or that the shape contradicts, is left empty.

use serde_json::Value;

use crate::model::Tensor;

/// The tensors of `[task_name, ...args]`, or of the workload stored in a 0.1 record, in argument order.
pub fn tensors(key: &Value) -> Vec<Tensor> {
    let Some((task, args)) = key.as_array().and_then(|items| items.split_first()) else {
        return Vec::new();
    };
    let task = task.as_str().unwrap_or_default().to_ascii_lowercase();
    let mut tensors = Vec::new();
    args.iter().for_each(|arg| collect(arg, &mut tensors));

    let is_conv = ["conv1d", "conv2d", "conv3d"]
        .iter()
        .any(|operator| task.contains(operator));
    let is_dense = task.contains("dense") && !task.contains("sparse");
    let [data, kernel, rest @ ..] = &mut *tensors else {
        return tensors;
    };
    if is_conv {
        let stated = args
            .iter()
            .filter_map(Value::as_str)
            .find(|text| is_layout(text));
        data.layout = data_layout(&task, stated, &data.shape).unwrap_or_default();
        kernel.layout = kernel_layout(&task, data, &kernel.shape).unwrap_or_default();
    } else if is_dense {
        if task.contains("packed") {
            for tensor in [&mut *data, &mut *kernel] {
                tensor.layout = packed("NC", ['n', 'c'], &tensor.shape).unwrap_or_default();
            }
        }
        if let [bias] = rest {
            bias.name = "bias".into();
        }
    } else if !task.contains("batch_matmul") {
        return tensors;
    }
    (data.name, kernel.name) = ("data".into(), "kernel".into());
    tensors
}

fn collect(arg: &Value, tensors: &mut Vec<Tensor>) {
    let Some(items) = arg.as_array() else { return };
    let (extents, dtype) = match &**items {
        [tag, Value::Array(extents), Value::String(dtype), ..] if tag == "TENSOR" => {
            (&**extents, dtype)
        }
        // 0.1 appends the dtype to the shape.
        [extents @ .., Value::String(dtype)] if is_old_tensor(extents, dtype) => (extents, dtype),
        _ => return items.iter().for_each(|item| collect(item, tensors)),
    };
    let whole = |extent: &Value| {
        extent.as_i64().or(extent
            .as_f64()
            .filter(|x| x.fract() == 0.0)
            .map(|x| x as i64))
    };
    let shape = extents
        .iter()
        .map(|extent| whole(extent).filter(|extent| *extent >= 0).unwrap_or(-1))
        .collect();
    tensors.push(Tensor {
        shape,
        dtype: dtype.clone(),
        ..Tensor::default()
    });
}

fn is_old_tensor(extents: &[Value], dtype: &str) -> bool {
    let is_dtype = ["float", "bfloat", "int", "uint", "bool"]
        .iter()
        .any(|kind| dtype.starts_with(kind));
    is_dtype && !extents.is_empty() && extents.iter().all(Value::is_number)
}

/// Tells a layout from the other strings in a key, such as "SAME" and "float32".
fn is_layout(text: &str) -> bool {
    ['N', 'C', 'W'].iter().all(|axis| text.contains(*axis))
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "NCDHW".contains(c.to_ascii_uppercase()))
}

fn rank(layout: &str) -> usize {
    layout.chars().filter(char::is_ascii_alphabetic).count()
}

/// VTA's layouts: the axes, then a block of each of the first two.
fn packed(axes: &str, [first, second]: [char; 2], shape: &[i64]) -> Option<String> {
    let [outer, inner] = shape.get(axes.len()..)? else {
        return None;
    };
    Some(format!("{axes}{outer}{first}{inner}{second}"))
}

fn data_layout(task: &str, stated: Option<&str>, shape: &[i64]) -> Option<String> {
    if stated.is_none() && shape.len() == 6 && (task.contains("packed") || task.contains("nchw")) {
        return packed("NCHW", ['n', 'c'], shape);
    }
    let named = ["NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC", "NCW", "NWC"]
        .into_iter()
        .find(|layout| task.contains(&format!("_{}", layout.to_ascii_lowercase())));
    // The 1-D transposed task is called "nchw" too.
    let implied = if task.contains("conv1d") && named == Some("NCHW") {
        Some("NCW")
    } else {
        named
    };
    stated
        .or(implied)
        .filter(|layout| rank(layout) == shape.len())
        .map(String::from)
}

fn kernel_layout(task: &str, data: &Tensor, shape: &[i64]) -> Option<String> {
    if data.layout.starts_with("NCHW") && data.shape.len() == 6 {
        return packed("OIHW", ['o', 'i'], shape);
    }
    // With channels last, the kernel's order depends on the template.
    let spatial = data
        .layout
        .strip_prefix("NC")
        .filter(|axes| ["W", "HW", "DHW"].contains(axes))?;
    if shape.len() != data.shape.len() || task.contains("without_weight_transform") {
        return None;
    }
    // A depthwise kernel is [channels, multiplier, ...], which is OIHW only for a multiplier of 1.
    let inputs_first = task.contains("transpose") || (task.contains("depthwise") && shape[1] != 1);
    Some(format!(
        "{}{spatial}",
        if inputs_first { "IO" } else { "OI" }
    ))
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, io::Read};

    use serde_json::json;

    use super::*;
    use crate::testing::shared;

    fn roles(key: &Value) -> String {
        tensors(key)
            .iter()
            .map(|tensor| format!("{}:{}", tensor.name, tensor.layout))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn tensor(shape: &[i64]) -> Value {
        json!(["TENSOR", shape, "float32"])
    }

    #[test]
    fn each_family_has_its_layouts() {
        let (image, filter) = (tensor(&[1, 8, 7, 7]), tensor(&[8, 8, 3, 3]));
        let (vta_image, vta_filter) = (tensor(&[1, 8, 7, 7, 4, 8]), tensor(&[8, 8, 3, 3, 16, 8]));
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

    #[test]
    fn in_real_logs_the_layouts_agree_on_the_input_channels() {
        let Some(data) = shared("data") else { return };
        let mut keys = BTreeSet::new();
        let folders =
            ["tophub", "autotvm-public"].map(|folder| walkdir::WalkDir::new(data.join(folder)));
        for entry in folders
            .into_iter()
            .flatten()
            .map(Result::unwrap)
            .filter(|entry| entry.file_type().is_file())
        {
            let (mut file, mut text) = (fs::File::open(entry.path()).unwrap(), String::new());
            if entry
                .path()
                .extension()
                .is_some_and(|extension| extension == "gz")
            {
                flate2::read::GzDecoder::new(file)
                    .read_to_string(&mut text)
                    .unwrap();
            } else {
                file.read_to_string(&mut text).unwrap();
            }
            let mut lines: Vec<&str> = text.lines().collect();
            lines.dedup_by_key(|line| {
                line.split_once(", {}, ")
                    .or(line.split_once(", {}]"))
                    .map_or(*line, |cut| cut.0)
            });
            for record in lines
                .into_iter()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            {
                let key = match record["input"][2].as_array() {
                    Some(args) => [&record["input"][1]]
                        .into_iter()
                        .chain(args)
                        .cloned()
                        .collect(),
                    None => record["i"][4].clone(),
                };
                keys.insert(key.to_string());
            }
        }

        let mut convolutions = 0;
        for key in keys
            .iter()
            .map(|key| serde_json::from_str::<Value>(key).unwrap())
        {
            let (found, text) = (tensors(&key), key.to_string());
            assert!(found.len() >= text.matches("TENSOR").count(), "{key}");
            assert!(found.iter().all(|tensor| !tensor.name.is_empty()), "{key}");
            if let ([data, kernel], true) = (&*found, text.contains("conv")) {
                let extent =
                    |tensor: &Tensor, axis| tensor.shape[tensor.layout.find(axis).expect(&text)];
                let grouped = text.contains("depthwise") || text.contains("group");
                let (channels, read) = (extent(data, 'C'), extent(kernel, 'I'));
                assert!(
                    channels == read || (grouped && channels % read == 0),
                    "{key}"
                );
                convolutions += 1;
            }
        }
        assert!(convolutions > 500, "only {convolutions} convolutions");
    }
}
