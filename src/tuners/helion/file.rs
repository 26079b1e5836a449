//! Reads a `.best_config` file, which is one record.
//!
//! Its context is the hash that named it, since Helion finds it only under that name.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    cache_key::{CacheKey, is_hash},
    workload::{self, TUNER},
    write::{BestConfigWriter, FILE_ENDING, FileContext, NOTE_MEMBER},
};
use crate::{
    model::{Context, Device, Measurement, Record, SetupParts, Trial, Verdict},
    text::{
        FormatError,
        lenient_json::{self, Members, parse},
        python_json,
    },
    tuners::{
        format::{DocumentFormat, Format, Hints, Layout, MemberRole, Syntax},
        header::Header,
        leftovers::without_copy_marks,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

/// Helion writes a file under this start and a UUID, and then renames it.
const TEMPORARY_START: &str = "tmp.";
const UUID_LENGTH: usize = 36;

pub struct BestConfigFile;

impl Format for BestConfigFile {
    fn name(&self) -> &'static str {
        TUNER
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn layout(&self) -> Layout {
        Layout::NamedFile
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn claims_file_name(&self, name: &str) -> bool {
        name.ends_with(FILE_ENDING)
    }

    fn is_leftover(&self, hints: &Hints) -> bool {
        let name = hints.base_name();
        if let Some(uuid) = name.strip_prefix(TEMPORARY_START) {
            let is_in_uuid = |letter: char| letter.is_ascii_hexdigit() || letter == '-';
            return uuid.len() == UUID_LENGTH && uuid.chars().all(is_in_uuid);
        }
        name.split_once(FILE_ENDING).is_some_and(|(stem, after)| {
            let is_in_use = is_hash(stem) && after.is_empty();
            is_hash(without_copy_marks(stem)) && !is_in_use
        })
    }

    /// Two machines' caches may hold different winners for one key.
    fn is_ordered_by_time(&self, name: &str) -> bool {
        self.claims_file_name(name)
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::new(BestConfigReader {
            context: context.cloned(),
            defaults: defaults.clone(),
        }))
    }

    fn heeds_bans(&self) -> bool {
        true
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(BestConfigWriter::new(options.rules.clone()))
    }

    /// A later search replaces an earlier one, also if a comment has changed the file's name.
    fn file_key(&self, record: &Record, options: &WriteOptions) -> Result<String, FormatError> {
        let Record { setup, device, .. } = record;
        let device = device.as_ref().map_or("", Device::folded);
        let name = setup.context.as_ref().filter(|_| options.is_by_source);
        let name = name.map(|context| context.id.to_string());
        let parts = (device, &setup.code, &setup.toolchain, name);
        Ok(format!("{} {parts:?}", setup.workload.id))
    }

    /// One search may be stored twice: from the adapter, and from a file that lacks its note.
    fn keeps_latest_of_one_path(&self) -> bool {
        true
    }

    fn rewrites_device(&self) -> bool {
        true
    }
}

impl DocumentFormat for BestConfigFile {
    fn member_role(&self, _: &str, _: u8) -> MemberRole {
        MemberRole::Header
    }

    fn confirms(&self, header: &Header, _: Option<&str>) -> bool {
        let key = header.read(|members| members.parse::<CacheKey>("key"));
        key.is_ok_and(|key| key.required("kernel_source_hash").is_ok())
    }

    fn context(&self, _: &Header, hints: &Hints) -> Result<String, FormatError> {
        let stem = hints.base_name().strip_suffix(FILE_ENDING);
        let hash = stem.filter(|stem| is_hash(stem)).unwrap_or_default();
        Ok(serde_json::to_string(&FileContext { hash: hash.into() })?)
    }

    fn is_one_record(&self) -> bool {
        true
    }
}

/// What the adapter knows of a search, and Helion's file does not say.
#[derive(Deserialize)]
struct Note {
    workload: Box<RawValue>,
    device: String,
    toolchain: String,
    code: String,
    seconds: Option<f64>,
    timestamp: Option<f64>,
}

impl Note {
    /// For a file that has none.
    fn implied_by(key: &CacheKey) -> Result<Self, FormatError> {
        Ok(Self {
            workload: RawValue::from_string(python_json::spaced(
                &workload::key_of(key)?.to_string(),
            ))?,
            device: key.required("hardware")?.into(),
            toolchain: format!("runtime {}", key.required("runtime_name")?),
            code: key.required("kernel_source_hash")?.into(),
            seconds: None,
            timestamp: None,
        })
    }
}

struct BestConfigReader {
    context: Option<Context>,
    defaults: ReadDefaults,
}

impl Reader for BestConfigReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let text = python_json::one_line(text);
        lenient_json::retrying(&text, |json| {
            let members: Members = parse("file", json)?;
            let key: CacheKey = members.parse("key")?;
            let note = match members.parse(NOTE_MEMBER)? {
                Some(note) => note,
                None => Note::implied_by(&key)?,
            };
            let workload = workload::describe(setups::workload(TUNER, note.workload.get())?)?;
            let parts = SetupParts {
                toolchain: note.toolchain,
                code: note.code,
                ..setups::parts(TUNER, workload)
            };
            let context = self.context.as_ref();
            let setup = setups::under_header(parts, Some(&note.device), context, &self.defaults)?;
            let trial = Trial {
                config: read_config(&members)?,
                costs: note.seconds.into_iter().collect(),
                verdict: note.seconds.map_or(Verdict::Untimed, |_| Verdict::Mean),
                timestamp: note.timestamp,
                original: text.to_string(),
                ..Trial::default()
            };
            Ok(Measurement::new(setup, trial)?.into())
        })
    }
}

/// The config is a JSON object inside a string.
fn read_config(members: &Members) -> Result<String, FormatError> {
    let text: String = members.parse("config")?;
    let json = lenient_json::mend(&text);
    parse::<Members>("config", &json)?;
    Ok(python_json::spaced(&json))
}
