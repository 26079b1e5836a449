//! `tunedb describe`: shows a stored workload's tensors, or one tensor that flags describe.
//!
//! The second form opens no database and calls no server.

use std::{collections::BTreeMap, io};

use anyhow::{anyhow, ensure};
use prost::Message;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Backend, Exit,
    args::{self, At},
    json,
    output::{self, or_dash},
};
use crate::{
    grpc,
    wire::pb::{self, workload_ref::By},
};

const TITLES: [&str; 7] = [
    "TENSOR",
    "SHAPE",
    "DTYPE",
    "LAYOUT",
    "GE DTYPE",
    "GE FORMAT",
    "BYTES>",
];

/// Show how Graph Engine stores a tensor, or a workload's tensors, with their descriptors
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb describe --workload 3fa9
  tunedb describe --origin-shape 1,1,224,224 --origin-format NCHW --origin-dtype DT_FLOAT \\
      --format NC1HWC0 --dtype DT_FLOAT16 --attr 'input_size=[12]'
  tunedb describe --origin-shape -1,768 --format FRACTAL_NZ --dtype float32 --c0 8 --json")]
pub struct Args {
    /// A workload's id, a prefix of the id, or its key as JSON
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    #[arg(
        conflicts_with = "TensorFlags",
        required_unless_present = "origin_shape"
    )]
    workload: Option<By>,
    /// The workload's tuner, if several have its key
    #[arg(long, requires = "workload")]
    tuner: Option<String>,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    tensor: TensorFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A tensor, which needs no database")]
struct TensorFlags {
    /// Its extents in the model; -1 is unknown, and '' is a scalar
    #[arg(long, value_name = "N,N,...", value_parser = parse_shape, allow_hyphen_values = true)]
    origin_shape: Option<Extents>,
    /// What those dimensions mean, such as NCHW [default: ND]
    #[arg(long, value_name = "FORMAT")]
    origin_format: Option<String>,
    /// Its element type in the model, such as DT_FLOAT or float32
    #[arg(long, value_name = "TYPE")]
    origin_dtype: Option<String>,
    /// The storage format, such as NC1HWC0, or FRACTAL_Z:4 for 4 groups [default: the origin's]
    #[arg(long)]
    format: Option<String>,
    /// The stored element type [default: the origin's]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// The elements in the innermost block, a power of two [default: the format's or the type's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    c0: Option<i64>,
    /// An attribute, plain as in n=[12] or typed as in n={"list_int":[]}; may be repeated
    #[arg(long = "attr", value_name = "NAME=JSON", value_parser = parse_attr)]
    attrs: Vec<(String, String)>,
}

/// A type of its own, because clap would take a bare `Vec` for a flag that may be repeated.
#[derive(Clone, Default)]
struct Extents(Vec<i64>);

/// Reads `1,3,8`, and also `[1, 3, 8]`, `(8,)` and `1x3x8`, as other tools print shapes.
fn parse_shape(text: &str) -> Result<Extents, String> {
    let list = text
        .trim()
        .trim_start_matches(['[', '('])
        .trim_end_matches([']', ')'])
        .trim_end_matches(',');
    if list.trim().is_empty() {
        return Ok(Extents::default());
    }
    let extents = list.split([',', 'x']).map(parse_extent);
    Ok(Extents(extents.collect::<Result<_, _>>()?))
}

fn parse_extent(text: &str) -> Result<i64, String> {
    text.trim()
        .parse()
        .map_err(|error| format!("{text:?} is not an extent: {error}"))
}

fn parse_attr(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give it as NAME=JSON")?;
    Ok((name.into(), value.into()))
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let Some(workload) = args.workload else {
        return describe_flags(args.tensor, as_json);
    };
    let request = pb::GetWorkloadRequest {
        workload: Some(args::workload_ref(workload, args.tuner.as_deref())),
        at: args.at.revision,
    };
    let client = backend.connect().await?;
    let reply = client.catalog().get_workload(request).await?.into_inner();
    let tensors = reply.workload.unwrap_or_default().tensors;
    if tensors.is_empty() {
        output::note("this workload's key states no tensors, and none are attached");
        return Ok(Exit::Incomplete);
    }
    if as_json {
        json::print_each(tensors.iter().map(TensorJson::from))?;
    } else {
        output::table(&TITLES, tensors.iter().map(row))?;
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
pub struct TensorJson<'a> {
    name: Option<&'a str>,
    shape: &'a [i64],
    dtype: Option<&'a str>,
    layout: Option<&'a str>,
    ge_dtype: Option<&'a str>,
    ge_format: Option<&'a str>,
    byte_size: Option<i64>,
    descriptor_hex: Option<String>,
}

impl<'a> From<&'a pb::Tensor> for TensorJson<'a> {
    fn from(tensor: &'a pb::Tensor) -> Self {
        Self {
            name: json::non_empty(&tensor.name),
            shape: &tensor.shape,
            dtype: json::non_empty(&tensor.dtype),
            layout: json::non_empty(&tensor.layout),
            ge_dtype: json::non_empty(&tensor.ge_dtype),
            ge_format: json::non_empty(&tensor.ge_format),
            byte_size: tensor.byte_size,
            descriptor_hex: tensor.tensor_descriptor.as_ref().map(to_hex),
        }
    }
}

fn row(tensor: &pb::Tensor) -> Vec<String> {
    vec![
        or_dash(&tensor.name),
        format!("{:?}", tensor.shape),
        or_dash(&tensor.dtype),
        or_dash(&tensor.layout),
        or_dash(&tensor.ge_dtype),
        or_dash(&tensor.ge_format),
        size_or_unknown(tensor.byte_size),
    ]
}

fn describe_flags(flags: TensorFlags, as_json: bool) -> anyhow::Result<Exit> {
    let description = grpc::describe_tensor(flags.into_request()?)
        .map_err(|invalid| anyhow!("{}: {}", flag_for(&invalid.field), invalid.cause))?;
    if as_json {
        json::print(&description_json(&description))?;
    } else {
        show_description(&description)?;
    }
    Ok(Exit::Done)
}

impl TensorFlags {
    fn into_request(self) -> anyhow::Result<pb::DescribeTensorRequest> {
        let mut attrs_json = BTreeMap::new();
        for (name, value) in self.attrs {
            ensure!(
                !attrs_json.contains_key(&name),
                "--attr: {name:?} is given twice"
            );
            attrs_json.insert(name, value);
        }
        let Extents(origin_shape) = self.origin_shape.unwrap_or_default();
        Ok(pb::DescribeTensorRequest {
            origin_shape,
            origin_format: self.origin_format.unwrap_or_default(),
            origin_dtype: self.origin_dtype.unwrap_or_default(),
            format: self.format.unwrap_or_default(),
            dtype: self.dtype.unwrap_or_default(),
            attrs: BTreeMap::new(),
            attrs_json,
            c0: self.c0.unwrap_or_default(),
        })
    }
}

/// The flag that sets a field of the request, so that an error names what the user typed.
fn flag_for(field: &str) -> String {
    match field.strip_prefix("attrs_json") {
        Some(attr_name) => format!("--attr {attr_name}"),
        None => format!("--{}", field.replace('_', "-")),
    }
}

fn description_json(description: &pb::DescribeTensorResponse) -> Value {
    json!({
        "shape": description.shape,
        "format": description.format,
        "dtype": description.dtype,
        "origin_shape": description.origin_shape,
        "origin_format": description.origin_format,
        "origin_dtype": json::non_empty(&description.origin_dtype),
        "byte_size": description.byte_size,
        "aligned_size": description.aligned_size,
        "descriptor_hex": description.tensor_descriptor.as_ref().map(to_hex),
    })
}

fn show_description(description: &pb::DescribeTensorResponse) -> io::Result<()> {
    let pb::DescribeTensorResponse {
        shape,
        format,
        dtype,
        origin_shape,
        origin_format,
        origin_dtype,
        ..
    } = description;
    let descriptor = description.tensor_descriptor.as_ref().map(to_hex);
    output::fields([
        ("stored", format!("{shape:?} {format} {dtype}")),
        (
            "origin",
            format!("{origin_shape:?} {origin_format} {origin_dtype}"),
        ),
        ("bytes", size_or_unknown(description.byte_size)),
        ("allocated", size_or_unknown(description.aligned_size)),
        ("descriptor", descriptor.unwrap_or_default()),
    ])
}

fn to_hex(descriptor: &pb::TensorDescriptor) -> String {
    hex::encode(descriptor.encode_to_vec())
}

fn size_or_unknown(bytes: Option<i64>) -> String {
    bytes.map_or("unknown".into(), |bytes| bytes.to_string())
}
