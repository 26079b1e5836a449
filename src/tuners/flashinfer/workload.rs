//! What a key says about its workload.
//!
//! A key is Python's text for `(operator, runner, shapes, extras)`. FlashInfer matches it as a
//! string, so it is stored as one, and is parsed only to describe it.

use serde_json::json;

use crate::{
    learning::shape::WorkloadShape,
    model::{Invalid, Tensor, Workload},
    tuners::setups,
};

pub const TUNER: &str = "flashinfer";
/// The shape of an input that is absent, or is no tensor.
const NO_TENSOR: [i64; 1] = [0];

struct KeyParts<'a> {
    operator: &'a str,
    runner: &'a str,
    /// A size of -1 follows from the others.
    shapes: Vec<Vec<i64>>,
    /// The rest of the key, which need not be literals.
    extras: &'a str,
}

impl<'a> KeyParts<'a> {
    fn parse(key: &'a str) -> Option<Self> {
        let (operator, rest) = key.strip_prefix("('")?.split_once("', '")?;
        let (runner, rest) = rest.split_once("', ")?;
        // The records of an operator that does its own search have no shapes.
        let (shapes, extras) = split_shapes(rest).unwrap_or((Vec::new(), rest));
        Some(Self {
            operator,
            runner,
            shapes,
            extras,
        })
    }
}

/// The shapes in a text that starts like `((1, 64), (0,))`, and what follows them.
fn split_shapes(text: &str) -> Option<(Vec<Vec<i64>>, &str)> {
    let mut rest = text.strip_prefix('(')?;
    let mut shapes = Vec::new();
    while let Some(shape) = rest.strip_prefix('(') {
        let (sizes, after) = shape.split_once(')')?;
        let sizes = sizes
            .split_terminator(',')
            .map(|size| size.trim().parse().ok());
        shapes.push(sizes.collect::<Option<_>>()?);
        rest = after.trim_start_matches([',', ' ']);
    }
    Some((shapes, rest.strip_prefix(')')?))
}

/// FlashInfer's own key, unless the workload is a program's and has another kind.
pub fn key_text(workload: &Workload) -> Option<String> {
    let text: String = serde_json::from_str(workload.key.json()).ok()?;
    is_key(&text).then_some(text)
}

pub fn runner_in(key: &str) -> Option<&str> {
    KeyParts::parse(key).map(|parts| parts.runner)
}

pub fn is_key(text: &str) -> bool {
    text.starts_with("('") || text.starts_with("(\"")
}

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let text = key_text(&workload).unwrap_or_default();
    let Some(key) = KeyParts::parse(&text) else {
        return Ok(workload);
    };
    let inputs = key.shapes.into_iter().enumerate();
    let tensors = inputs
        .filter(|(_, shape)| *shape != NO_TENSOR)
        .map(|(position, shape)| Tensor {
            name: format!("input{position}"),
            shape,
            ..Tensor::default()
        });
    // A tactic means nothing to another runner, so each is a family of its own.
    let family = format!("{}:{}", key.operator, key.runner);
    setups::with_names(workload, key.operator, &family).with_tensors(tensors.collect())
}

pub fn shape(workload: &Workload) -> WorkloadShape {
    let text = key_text(workload).unwrap_or_default();
    match KeyParts::parse(&text) {
        Some(key) => WorkloadShape::of_json(&json!(key.extras)).with_inputs(&json!(key.shapes)),
        None => WorkloadShape::of_key(workload),
    }
}
