//! `tunedb describe`.

use std::collections::BTreeMap;

use prost::Message;
use serde::Serialize;

use super::{
    Backend, Exit,
    args::{self, AtArg},
    json,
    output::{self, or_dash},
};
use crate::wire::{
    pb::{self, workload_ref::By},
    tensor,
};

/// Show how Graph Engine stores a tensor, or a workload's tensors, with their descriptors
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb describe --workload 3fa9
  tunedb describe --origin-shape 1,1,224,224 --origin-format NCHW --origin-dtype DT_FLOAT \\
      --format NC1HWC0 --dtype DT_FLOAT16 --attr 'input_size=[12]'
  tunedb describe --origin-shape -1,768 --format FRACTAL_NZ --dtype float16 --json")]
pub struct Args {
    /// A workload's id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::workload, conflicts_with = "TensorFlags")]
    #[arg(required_unless_present = "origin_shape")]
    workload: Option<By>,
    /// The workload's tuner, if several have its key
    #[arg(long, requires = "workload")]
    tuner: Option<String>,
    #[command(flatten)]
    at: AtArg,
    #[command(flatten)]
    tensor: TensorFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A tensor, which needs no database")]
struct TensorFlags {
    /// Its extents in the model; -1 is unknown, and '' is a scalar
    #[arg(long, value_name = "N,N,...", value_parser = shape, allow_hyphen_values = true)]
    origin_shape: Option<Extents>,
    /// What those dimensions mean, such as NCHW [default: ND]
    #[arg(long, value_name = "FORMAT")]
    origin_format: Option<String>,
    /// Its element type in the model, such as DT_FLOAT or float32
    #[arg(long, value_name = "TYPE")]
    origin_dtype: Option<String>,
    /// The storage format, such as NC1HWC0 [default: the origin's]
    #[arg(long)]
    format: Option<String>,
    /// The stored element type [default: the origin's]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// An attribute, plain as in n=[12] or typed as in n={"list_int":[]}; may be repeated
    #[arg(long = "attr", value_name = "NAME=JSON", value_parser = attr)]
    attrs: Vec<(String, String)>,
}

#[derive(Clone)]
struct Extents(Vec<i64>);

/// Reads `1,3,8`, and also `[1, 3, 8]`, `(8,)` and `1x3x8`, as other tools print shapes.
fn shape(text: &str) -> Result<Extents, String> {
    let list = text
        .trim()
        .trim_start_matches(['[', '('])
        .trim_end_matches([']', ')'])
        .trim_end_matches(',');
    let extent = |text: &str| {
        text.trim()
            .parse()
            .map_err(|error| format!("{text:?} is not an extent: {error}"))
    };
    if list.trim().is_empty() {
        Ok(Vec::new())
    } else {
        list.split([',', 'x']).map(extent).collect()
    }
    .map(Extents)
}

fn attr(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("give it as NAME=JSON")
}

fn hex_of(descriptor: Option<&pb::TensorDescriptor>) -> Option<String> {
    descriptor.map(|descriptor| hex::encode(descriptor.encode_to_vec()))
}

fn bytes(size: Option<i64>) -> String {
    size.map_or("unknown".into(), |size| size.to_string())
}

#[derive(Serialize)]
pub struct Tensor<'a> {
    name: Option<&'a str>,
    shape: &'a [i64],
    dtype: Option<&'a str>,
    layout: Option<&'a str>,
    ge_dtype: Option<&'a str>,
    ge_format: Option<&'a str>,
    byte_size: Option<i64>,
    descriptor_hex: Option<String>,
}

impl<'a> From<&'a pb::Tensor> for Tensor<'a> {
    fn from(tensor: &'a pb::Tensor) -> Self {
        Self {
            name: json::text(&tensor.name),
            shape: &tensor.shape,
            dtype: json::text(&tensor.dtype),
            layout: json::text(&tensor.layout),
            ge_dtype: json::text(&tensor.ge_dtype),
            ge_format: json::text(&tensor.ge_format),
            byte_size: tensor.byte_size,
            descriptor_hex: hex_of(tensor.tensor_descriptor.as_ref()),
        }
    }
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let Some(by) = args.workload else {
        return from_flags(args.tensor, as_json);
    };
    let workload = Some(args::workload_ref(by, args.tuner.as_deref()));
    let reply = backend
        .existing()
        .await?
        .catalog()
        .get_workload(pb::GetWorkloadRequest {
            workload,
            at: args.at.text,
        })
        .await?;
    let tensors = reply.into_inner().workload.unwrap_or_default().tensors;
    if tensors.is_empty() {
        output::note("this workload's key states no tensors, and none are attached");
    } else if as_json {
        tensors
            .iter()
            .try_for_each(|tensor| json::print(&Tensor::from(tensor)))?;
    } else {
        let row = |tensor: &pb::Tensor| {
            let words = [
                &tensor.dtype,
                &tensor.layout,
                &tensor.ge_dtype,
                &tensor.ge_format,
            ]
            .map(|word| or_dash(word));
            [
                &[or_dash(&tensor.name), format!("{:?}", tensor.shape)][..],
                &words,
                &[bytes(tensor.byte_size)],
            ]
            .concat()
        };
        output::table(
            &[
                "TENSOR",
                "SHAPE",
                "DTYPE",
                "LAYOUT",
                "GE DTYPE",
                "GE FORMAT",
                "BYTES>",
            ],
            tensors.iter().map(row),
        )?;
    }
    Ok(Exit::unless(tensors.is_empty()))
}

fn from_flags(flags: TensorFlags, as_json: bool) -> anyhow::Result<Exit> {
    let mut attrs_json = BTreeMap::new();
    for (name, value) in flags.attrs {
        anyhow::ensure!(
            attrs_json.insert(name.clone(), value).is_none(),
            "--attr: {name:?} is given twice"
        );
    }
    let request = pb::DescribeTensorRequest {
        origin_shape: flags
            .origin_shape
            .map(|extents| extents.0)
            .unwrap_or_default(),
        origin_format: flags.origin_format.unwrap_or_default(),
        origin_dtype: flags.origin_dtype.unwrap_or_default(),
        format: flags.format.unwrap_or_default(),
        dtype: flags.dtype.unwrap_or_default(),
        attrs: BTreeMap::new(),
        attrs_json,
    };
    let reply = tensor::describe(request).map_err(|invalid| {
        let flag = invalid
            .field
            .strip_prefix("attrs_json")
            .map_or(invalid.field.replace('_', "-"), |name| {
                format!("attr {name}")
            });
        anyhow::anyhow!("--{flag}: {}", invalid.cause)
    })?;
    let descriptor_hex = hex_of(reply.tensor_descriptor.as_ref());
    if as_json {
        json::print(&serde_json::json!({
            "shape": reply.shape, "format": reply.format, "dtype": reply.dtype,
            "origin_shape": reply.origin_shape, "origin_format": reply.origin_format,
            "origin_dtype": json::text(&reply.origin_dtype),
            "byte_size": reply.byte_size, "aligned_size": reply.aligned_size, "descriptor_hex": descriptor_hex,
        }))?;
    } else {
        let rows = [
            (
                "stored",
                format!("{:?} {} {}", reply.shape, reply.format, reply.dtype),
            ),
            (
                "origin",
                format!(
                    "{:?} {} {}",
                    reply.origin_shape, reply.origin_format, reply.origin_dtype
                ),
            ),
            ("bytes", bytes(reply.byte_size)),
            ("allocated", bytes(reply.aligned_size)),
            ("descriptor", descriptor_hex.unwrap_or_default()),
        ];
        output::table(&[], rows.map(|(name, value)| vec![name.into(), value]))?;
    }
    Ok(Exit::Done)
}
