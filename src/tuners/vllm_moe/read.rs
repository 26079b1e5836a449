//! Reads the entries of a vLLM file. Each is a workload of its own, with one untimed record.

use serde::{Deserialize, Serialize};

use super::{
    file_name::FileName,
    workload::{self, TUNER},
};
use crate::{
    model::{Context, Measurement, SetupParts, Trial, Verdict},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
        python_json,
    },
    tuners::{
        format::Hints,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

pub const FORMAT: &str = TUNER;
/// A record's toolchain is this, and then the file's `triton_version`.
pub const TOOLCHAIN_START: &str = "triton ";

/// The context of a file's records.
#[derive(Serialize, Deserialize)]
struct ConfigsContext {
    shape: String,
    device_name: Option<String>,
    triton_version: Option<String>,
}

/// The text of the context. The caller's key stands in for the name of a file that was renamed.
pub fn context(header: &Members, hints: &Hints) -> Result<String, FormatError> {
    let from_key = || {
        let name: String = serde_json::from_str(hints.key.as_ref()?.json()).ok()?;
        FileName::parse(&name)
    };
    let name = FileName::parse(hints.base_name()).or_else(from_key).ok_or(
        "the file is not named E=...,N=...,device_name=....json; rename it, \
         or give the shape with --workload '\"E=8,N=3584\"' and the hardware with --device",
    )?;
    Ok(serde_json::to_string(&ConfigsContext {
        shape: name.shape,
        device_name: name.device,
        triton_version: header.parse("triton_version")?,
    })?)
}

pub struct ConfigsReader {
    file: ConfigsContext,
    context: Context,
    defaults: ReadDefaults,
}

impl ConfigsReader {
    pub fn new(context: &Context, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        Ok(Self {
            file: parse("context", setups::text_of(context)?)?,
            context: context.clone(),
            defaults: defaults.clone(),
        })
    }

    fn parts(&self, tokens: u64) -> Result<SetupParts, FormatError> {
        let key = format!("[{}, {tokens}]", quoted(&self.file.shape));
        let workload = workload::describe(setups::workload(TUNER, &key)?);
        let mut parts = setups::parts(FORMAT, workload);
        if let Some(version) = &self.file.triton_version {
            parts.toolchain = format!("{TOOLCHAIN_START}{version}");
        }
        Ok(parts)
    }
}

impl Reader for ConfigsReader {
    /// An entry is `"token count": {knobs}`.
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let (tokens, config) = lenient_json::named_object(text, |name, knobs| {
            let tokens = name.parse::<u64>();
            let tokens = tokens.map_err(|error| format!("bad token count: {error}"))?;
            Ok((tokens, python_json::object(knobs.texts())))
        })?;
        let parts = self.parts(tokens)?;
        let device = self.file.device_name.as_deref();
        let setup = setups::under_header(parts, device, Some(&self.context), &self.defaults)?;
        let trial = Trial {
            original: format!("\"{tokens}\": {config}"),
            config,
            verdict: Verdict::Untimed,
            ..Trial::default()
        };
        Ok(Measurement::new(setup, trial)?.into())
    }
}
