//! Reads the entries of a table. Each is a workload of its own, with one untimed record.

use serde::{Deserialize, Serialize};

use super::{
    entry::USE_DEFAULT,
    file_name::{self, DeviceField, FileName},
    placement::SGLANG_LAYOUT,
    version,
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
    /// How the file's name states the device, if not as the engines do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    device_field: Option<DeviceField>,
}

/// What a record's own file was like, beyond what the record says.
#[derive(Clone)]
pub struct Origin {
    pub toolchain: String,
    pub has_version_member: bool,
    /// Some drivers give no name, and an engine then looks for `device_name=` with nothing after.
    pub has_empty_device: bool,
    pub device_field: Option<DeviceField>,
}

impl ConfigsContext {
    pub fn origin(&self) -> Origin {
        Origin {
            toolchain: self.toolchain(),
            has_version_member: self.triton_version.is_some(),
            has_empty_device: self.device_name.as_deref() == Some(""),
            device_field: self.device_field,
        }
    }

    fn folder_version(&self) -> Option<String> {
        let folder = self.folder.as_deref();
        version::of_folder(folder.filter(|name| *name != version::LOWEST_FOLDER)?)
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
    let from_name = || FileName::parse(hints.base_name());
    // A name such as `run=3.json` may be meant as a shape, but the caller knows better.
    let name = if file_name::is_tables(hints.base_name()) {
        from_name()
    } else {
        from_key().or_else(from_name)
    };
    let name = name.ok_or(
        "the file is not named as E=...,N=...,device_name=....json is; rename it, \
         or give the shape with --workload '\"E=8,N=3584\"' and the hardware with --device",
    )?;
    let folder = hints.folder_name();
    let folder = folder.filter(|name| version::of_folder(name).is_some());
    Ok(serde_json::to_string(&ConfigsContext {
        shape: name.shape,
        device_name: name.device,
        triton_version: header.parse("triton_version")?,
        folder: folder.map(String::from),
        device_field: name.unusual_field,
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

    fn parts(&self, size: u64) -> Result<SetupParts, FormatError> {
        let key = format!("[{}, {size}]", quoted(&self.file.shape));
        let workload = workload::describe(setups::workload(TUNER, &key)?)?;
        let layout = self.file.folder.as_ref().map_or("", |_| SGLANG_LAYOUT);
        Ok(SetupParts {
            toolchain: self.file.toolchain(),
            format_version: layout.into(),
            ..setups::parts(FORMAT, workload)
        })
    }
}

impl Reader for ConfigsReader {
    /// An entry is `"size": {knobs}` or `"size": null`.
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let (size, config) = lenient_json::named_value(text, |name, value| {
            let size = name.parse::<u64>();
            let size = size.map_err(|error| format!("bad token count: {error}"))?;
            let config = match parse::<Option<Members>>("entry", value)? {
                Some(knobs) => python_json::object(knobs.texts()),
                None => USE_DEFAULT.into(),
            };
            Ok((size, config))
        })?;
        let parts = self.parts(size)?;
        let device = self.file.device_name.as_deref();
        let setup = setups::under_header(parts, device, Some(&self.context), &self.defaults)?;
        let trial = Trial {
            original: format!("\"{size}\": {config}"),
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
