//! Reads a database's lines. Where MIOpen takes the first of two entries, so does this.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;

use super::{
    file_name::{FileName, Kind},
    item::{Item, split_line},
    workload::{self, TUNER, WorkloadKey},
};
use crate::{
    model::{
        Context, Digest, Invalid, Key, Measurement, Setup, SetupParts, Trial, Workload, excerpt,
        limits::RECORD_BYTES,
        memory::{KEPT, Share, table_bytes},
    },
    text::{FormatError, python_json},
    tuners::{
        format::Hints,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
    },
};

/// The most items that a line may have. MIOpen has fewer solvers than this.
const LINE_ITEMS: usize = 1000;
/// Fewer than the shortest key of a convolution has.
const LEAST_KEY_FIELDS: usize = 12;

/// Whether a line with this key is MIOpen's, whatever its file is called.
pub fn starts_like_convolution(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_digit())
        && key.contains('x')
        && key.split(['-', 'x']).count() >= LEAST_KEY_FIELDS
}

pub struct DatabaseReader {
    defaults: ReadDefaults,
    name: Option<FileName>,
    context: Option<Context>,
    /// `None` for records that come one at a time.
    earlier_keys: Option<EarlierKeys>,
    repeated_items: usize,
    /// How many records of a file of convolutions have a key of another kind.
    unknown_keys: usize,
    has_records: bool,
    /// Whether neither the file's name nor the caller says which build it is from.
    lacks_build: bool,
}

/// The hashes of the keys that a file of parameters has had.
struct EarlierKeys {
    hashes: HashSet<u64>,
    memory: Share,
}

impl EarlierKeys {
    /// It also remembers the key.
    fn has(&mut self, key: &str) -> Result<bool, FormatError> {
        let is_new = self
            .hashes
            .insert(Digest::new("key").field(key).finish_u64());
        let bytes = table_bytes::<u64>(self.hashes.capacity());
        self.memory.resize(bytes)?;
        Ok(!is_new)
    }
}

impl DatabaseReader {
    pub fn under(context: Option<&Context>, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let text = context.map(setups::text_of).transpose()?;
        let name = text.map(|text| {
            FileName::parse(text)
                .ok_or_else(|| format!("the context {} is not a database's name", excerpt(text)))
        });
        Ok(Self {
            defaults: defaults.clone(),
            name: name.transpose()?,
            context: context.cloned(),
            earlier_keys: None,
            repeated_items: 0,
            unknown_keys: 0,
            has_records: false,
            lacks_build: false,
        })
    }

    pub fn of_file(hints: &Hints, defaults: &ReadDefaults) -> Result<Self, FormatError> {
        let name = FileName::parse(hints.base_name());
        let has_build = name.as_ref().is_some_and(|name| !name.build.is_empty());
        let context = name.map(|_| Context::new(hints.base_name())).transpose()?;
        Ok(Self {
            earlier_keys: Some(EarlierKeys {
                hashes: HashSet::new(),
                memory: KEPT.share(),
            }),
            lacks_build: !has_build && hints.versions.toolchain.is_empty(),
            ..Self::under(context.as_ref(), defaults)?
        })
    }

    /// Without the file's name, the spelling of a key tells which database it is from.
    fn kind(&self, key: &str) -> Option<Kind> {
        match &self.name {
            Some(name) => Some(name.kind),
            None if !starts_like_convolution(key) => None,
            None if key.contains('-') => Some(Kind::Times),
            None => Some(Kind::Parameters),
        }
    }

    fn setup(&self, key: &WorkloadKey) -> Result<Arc<Setup>, FormatError> {
        let key = Key::parse(&python_json::spaced(&serde_json::to_string(key)?))?;
        let name = self.name.as_ref();
        let variant = name.map_or("", |name| &name.operator);
        let workload = workload::describe(Workload::new(TUNER, key, variant)?)?;
        let parts = SetupParts {
            toolchain: name.map_or("", |name| &name.build).into(),
            format_version: name.map_or("", |name| &name.backend).into(),
            ..setups::parts(TUNER, workload)
        };
        let device = name.map(|name| name.device.as_str());
        setups::under_header(parts, device, self.context.as_ref(), &self.defaults)
    }

    fn record(&mut self, key: &str, kind: Kind, item: Item) -> Result<Measurement, FormatError> {
        let setup = self.setup(&match kind {
            Kind::Times => WorkloadKey::Times(key.into()),
            Kind::Parameters => WorkloadKey::Parameters(key.into(), item.solver.into()),
        })?;
        let workload = &setup.workload;
        if workload.tensors.is_empty() && workload.variant.is_empty() {
            self.unknown_keys += 1;
        }
        self.has_records = true;
        let trial = Trial {
            original: format!("{key}={}", item.text),
            ..item.trial
        };
        Ok(Measurement::new(setup, trial)?)
    }
}

impl Reader for DatabaseReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let line = split_line(text).and_then(|(key, items)| Some((key, items, self.kind(key)?)));
        let Some((key, items, kind)) = line else {
            return Ok(Parsed::OtherFormat);
        };
        Invalid::check_limit("line", text.len(), RECORD_BYTES, "bytes")?;
        let items = items.split(';').filter(|item| !item.trim().is_empty());
        let items = items.collect_vec();
        Invalid::check_limit("line", items.len(), LINE_ITEMS, "items")?;
        if items.is_empty() {
            return Err("incomplete: the line has no solver".into());
        }

        // A later time is one more trial, but later parameters would displace those in use.
        if kind == Kind::Parameters
            && let Some(earlier) = &mut self.earlier_keys
            && earlier.has(key)?
        {
            self.repeated_items += items.len();
            return Ok(Parsed::Blank);
        }

        let mut solvers = HashSet::new();
        let mut records = Vec::new();
        for text in items {
            match Item::parse(text, kind) {
                Ok(item) if !solvers.insert(item.solver) => self.repeated_items += 1,
                item => records.push(item.and_then(|item| self.record(key, kind, item))),
            }
        }
        match records.len() {
            1 => records.remove(0).map(Parsed::Record),
            _ => Ok(Parsed::Several(records)),
        }
    }

    fn warning(&self) -> Option<String> {
        let mut warnings = Vec::new();
        if self.repeated_items > 0 {
            warnings.push(format!(
                "skipped {} items that repeat an earlier solver or key, as MIOpen does",
                self.repeated_items
            ));
        }
        if self.unknown_keys > 0 {
            warnings.push(format!(
                "{} records have a key that is not a convolution as MIOpen spells one, \
                 so they have no tensors",
                self.unknown_keys
            ));
        }
        if self.has_records && self.lacks_build {
            let warning = "the file's name has no build of MIOpen, which an export needs; \
                           give it with --toolchain";
            warnings.push(warning.into());
        }
        (!warnings.is_empty()).then(|| warnings.join(". Also, "))
    }
}
