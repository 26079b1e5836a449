//! vLLM's fused-MoE configs: winners without times, one for each token count M.
//!
//! The file's name holds the shape and the device. A workload's key is that name without the device, then M:
//! `["E=8,N=3584,dtype=fp8_w8a8", 64]`.

use serde::{Deserialize, Serialize};

use super::{
    Format, Hints,
    export::{Output, Summary, Writer},
    line::Records,
    one_file::{self, Winners},
    setups::{self, ReadDefaults},
};
use crate::{
    model::{Context, Measurement, Record, SetupParts, Status, Trial, Verdict, Workload},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
        python_json,
    },
};

const DEVICE: &str = ",device_name=";
const DOWN: &str = "_down";
const TOOLCHAIN: &str = "triton ";

#[derive(Serialize, Deserialize)]
struct Header {
    shape: String,
    device_name: Option<String>,
    triton_version: Option<String>,
}

pub fn is_count(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_named(hints: &Hints) -> bool {
    hints.path_parts().next().and_then(split_name).is_some()
}

/// The shape and the device of a file's name.
fn split_name(name: &str) -> Option<(String, Option<String>)> {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    if !stem.starts_with("E=") || !stem.contains(",N=") {
        return None;
    }
    let Some((before, rest)) = stem.split_once(DEVICE) else {
        return Some((stem.into(), None));
    };
    // A device's name may have a comma; the next field is known by its equals sign.
    let next_field = rest.find('=').and_then(|equals| rest[..equals].rfind(','));
    let (device, after) =
        rest.split_at(next_field.unwrap_or_else(|| rest.strip_suffix(DOWN).unwrap_or(rest).len()));
    Some((format!("{before}{after}"), Some(device.into())))
}

fn file_name(shape: &str, device: &str) -> Result<String, FormatError> {
    // The device goes after E and N, before a field that has an equals sign, since only that shows where it ends.
    let third_field = shape
        .match_indices(',')
        .nth(1)
        .and_then(|(from, _)| shape[..from + shape[from..].find('=')?].rfind(','));
    let (before, after) = shape
        .split_at(third_field.unwrap_or_else(|| shape.strip_suffix(DOWN).unwrap_or(shape).len()));
    let device = device.replace([' ', '/', '\\'], "_");
    let name = format!("{before}{DEVICE}{device}{after}.json");
    if shape.contains(['/', '\\']) || split_name(&name) != Some((shape.into(), Some(device))) {
        return Err(format!(
            "the file's name would be {name}, which reads as another shape or device"
        )
        .into());
    }
    Ok(name)
}

pub fn described(workload: Workload) -> Workload {
    let name = format!("fused_moe {}", workload.name);
    workload.named(&name)
}

pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let given = || split_name(&serde_json::from_str::<String>(hints.key.as_ref()?.json()).ok()?);
    let (shape, device_name) = hints
        .path_parts()
        .next()
        .and_then(split_name)
        .or_else(given)
        .ok_or(
            "the file is not named E=...,N=...,device_name=....json; rename it, \
         or give the shape with --workload '\"E=8,N=3584\"' and the hardware with --device",
        )?;
    Ok(serde_json::to_string(&Header {
        shape,
        device_name,
        triton_version: header.parse("triton_version")?,
    })?)
}

pub struct Configs {
    header: Header,
    context: Context,
    given: ReadDefaults,
}

impl Configs {
    pub fn new(context: &Context, given: &ReadDefaults) -> Result<Self, FormatError> {
        Ok(Self {
            header: parse("context", setups::text_of(context)?)?,
            context: context.clone(),
            given: given.clone(),
        })
    }
}

impl Records for Configs {
    fn read(&mut self, text: &str) -> Result<Measurement, FormatError> {
        let (tokens, config) = lenient_json::named_object(text, |tokens, config| {
            Ok((
                tokens
                    .parse::<u64>()
                    .map_err(|error| format!("bad token count: {error}"))?,
                python_json::object(config.texts()),
            ))
        })?;
        let header = &self.header;
        let parts = SetupParts {
            toolchain: header
                .triton_version
                .as_ref()
                .map(|version| format!("{TOOLCHAIN}{version}"))
                .unwrap_or_default(),
            ..setups::parts(
                Format::VllmMoe,
                &format!("[{}, {tokens}]", quoted(&header.shape)),
            )?
        };
        let setup = setups::under_header(
            parts,
            header.device_name.as_deref(),
            Some(&self.context),
            &self.given,
        )?;
        let original = format!("\"{tokens}\": {config}");
        Ok(Measurement::new(
            setup,
            Trial {
                config,
                verdict: Verdict::Untimed,
                original,
                ..Trial::default()
            },
        )?)
    }
}

#[derive(Default)]
pub struct ConfigsWriter {
    first: Option<Record>,
    entries: Winners,
    failures: u64,
}

fn shape_and_tokens(record: &Record) -> Result<(String, u64), FormatError> {
    parse(
        "key, which must be [\"E=...,N=...\", M]",
        record.setup.workload.key.json(),
    )
}

impl Writer for ConfigsWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        // vLLM would run whatever is in the file.
        if record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        let first = self.first.get_or_insert_with(|| record.clone());
        let (shape, tokens) = shape_and_tokens(record)?;
        one_file::same(
            "shape",
            "--name or --source",
            &shape_and_tokens(first)?.0,
            &shape,
        )?;
        one_file::same_device(first, record)?;
        one_file::same(
            "Triton version",
            "--toolchain or --source",
            &first.setup.toolchain,
            &record.setup.toolchain,
        )?;
        let config: Members = parse("config", &record.trial.config)?;
        let knob =
            |(name, value)| format!("        {}: {}", quoted(name), python_json::one_line(value));
        let knobs = config.texts().map(knob).collect::<Vec<_>>().join(",\n");
        self.entries.offer(
            tokens.to_string(),
            record,
            format!("    \"{tokens}\": {{\n{knobs}\n    }}"),
        )
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let first = one_file::required(self.first)?;
        let device = first.setup.file_device.as_ref().or(first.device.as_ref());
        let device = device
            .ok_or("the records name no device, which the file's name needs; label them first")?;
        out.line("{");
        if let Some(version) = first.setup.toolchain.strip_prefix(TOOLCHAIN) {
            out.line(&format!("    \"triton_version\": {},", quoted(version)));
        }
        out.line(&self.entries.joined(",\n", "token count", summary));
        out.line("}");
        if self.failures > 0 {
            summary.left_out += self.failures;
            summary.warnings.push(format!(
                "the format cannot mark a failure, so {} failed records are left out",
                self.failures
            ));
        }
        summary.file_name = file_name(&shape_and_tokens(&first)?.0, device.name())?;
        Ok(())
    }
}

pub struct VllmMoe;

impl super::Tuner for VllmMoe {
    fn name(&self) -> &'static str {
        "vllm_moe"
    }

    fn describe(&self, workload: Workload) -> Result<Workload, crate::model::Invalid> {
        Ok(described(workload))
    }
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
            assert_eq!(split_name(name), Some((shape.into(), Some(device.into()))));
            assert_eq!(file_name(shape, device).ok().as_deref(), Some(name));
        }
    }

    #[test]
    fn a_name_that_would_read_back_wrongly_is_refused() {
        for (shape, device) in [
            ("E=8,N=64", "rack,slot=2"),
            ("E=8,N=64", "scaled_down"),
            ("E=8,N=6/4", "H200"),
        ] {
            assert!(file_name(shape, device).is_err(), "{shape} on {device}");
        }
    }
}
