//! Reads the entries of a vLLM file. Each is a workload of its own, with one untimed record.

use serde::{Deserialize, Serialize};

use super::{
    file_name::FileName,
    version::{self, VersionHome},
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

/// The context of a file's records.
#[derive(Serialize, Deserialize)]
pub struct ConfigsContext {
    shape: String,
    device_name: Option<String>,
    triton_version: Option<String>,
    /// The file's folder, if that is named by a Triton version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<String>,
}

impl ConfigsContext {
    pub fn version_home(self) -> VersionHome {
        VersionHome {
            is_member: self.triton_version.is_some(),
            // Anyone may have written the context, and the folder becomes part of a path.
            folder: self
                .folder
                .filter(|name| version::of_folder(name).is_some()),
        }
    }

    fn folder_version(&self) -> Option<String> {
        version::of_folder(self.folder.as_deref()?)
    }

    /// What the file states comes before what its folder does.
    fn toolchain(&self) -> String {
        let stated = self
            .triton_version
            .clone()
            .or_else(|| self.folder_version());
        stated
            .as_deref()
            .map(version::toolchain)
            .unwrap_or_default()
    }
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
    let folder = hints.folder_name();
    let folder = folder.filter(|name| version::of_folder(name).is_some());
    Ok(serde_json::to_string(&ConfigsContext {
        shape: name.shape,
        device_name: name.device,
        triton_version: header.parse("triton_version")?,
        folder: folder.map(String::from),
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
        Ok(SetupParts {
            toolchain: self.file.toolchain(),
            ..setups::parts(FORMAT, workload)
        })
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

    fn warning(&self) -> Option<String> {
        let own = self.file.triton_version.as_ref()?;
        let of_folder = self.file.folder_version()?;
        (*own != of_folder).then(|| {
            format!("the file states Triton {own} and its folder {of_folder}; the file's counts")
        })
    }
}
