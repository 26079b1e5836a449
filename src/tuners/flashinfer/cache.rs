//! Reads both layouts. A file of v1 is a header and entries, and one of v2 is itself an entry.

use super::{
    context::{CacheContext, CacheLayout},
    entry::{self, CacheEntry},
    environment::{Environment, SCHEMA_MEMBER, VERSION_MEMBER},
    location::Location,
    placement::Placement,
    workload::{self, TUNER},
    write::{CacheWriter, GENERATION_MEMBER, METADATA_MEMBER, RECORDS_MEMBER},
};
use crate::{
    model::{Context, Invalid, Measurement, Record, SetupParts, excerpt},
    text::{
        FormatError,
        lenient_json::{self, Members, parse, quoted},
    },
    tuners::{
        format::{DocumentFormat, Format, Hints, Layout, MemberRole, Syntax},
        header::Header,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
        writer::{WriteOptions, Writer},
    },
};

const HEADER_MEMBERS: [&str; 3] = [METADATA_MEMBER, RECORDS_MEMBER, GENERATION_MEMBER];
const ENTRY_MEMBERS: [&str; 3] = ["key", "runner", "tactic"];
const METADATA_BYTES: usize = 4 << 10;
const NO_MANIFEST: &str = "an entry needs the manifest.json above its folder `entries`, which \
                           names its GPU and its versions; import it from there, or give both \
                           --device and --toolchain";

pub struct AutotuneCache;

impl Format for AutotuneCache {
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

    fn header_file(&self, hints: &Hints) -> Option<&'static str> {
        let stem = hints.base_name().strip_suffix(".json")?;
        let is_hex = stem.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hex && hints.folder_name() == Some("entries")).then_some("manifest.json")
    }

    /// Two nodes' stores may hold different winners for one key.
    fn is_ordered_by_time(&self, name: &str) -> bool {
        name.strip_suffix(".json").is_some_and(entry::is_file_stem)
    }

    fn implied_code(&self, context: &Context) -> String {
        let cache = setups::text_of(context).and_then(CacheContext::parse);
        cache.map(|cache| cache.location.code()).unwrap_or_default()
    }

    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let text = context.map(setups::text_of).transpose()?;
        let cache = text.map(CacheContext::parse).transpose()?;
        Ok(Box::new(CacheReader {
            cache: cache.unwrap_or_default(),
            context: context.cloned(),
            defaults: defaults.clone(),
            is_manifest: false,
            other_runners: 0,
        }))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        Box::new(CacheWriter::new(options))
    }

    fn dialects(&self) -> &'static [&'static str] {
        &CacheLayout::NAMES
    }

    fn file_key_reads_context(&self) -> bool {
        true
    }

    /// Each model and each rank has a code of its own.
    fn ships_every_code(&self) -> bool {
        true
    }

    /// An entry names no GPU, and the writer puts the new one into the metadata.
    fn rewrites_device(&self) -> bool {
        true
    }

    fn file_key(&self, record: &Record, options: &WriteOptions) -> Result<String, FormatError> {
        let context = record.setup.context.as_ref();
        let text = context.and_then(|context| context.text.as_deref());
        let cache = text.map(CacheContext::parse).transpose()?;
        Placement::of(record, &cache.unwrap_or_default(), options.into())?.path(record)
    }
}

impl DocumentFormat for AutotuneCache {
    fn is_first_member(&self, name: &str) -> bool {
        let of_v2 = ["candidate_keys", "key", "runner", SCHEMA_MEMBER];
        workload::is_key(name) || HEADER_MEMBERS.contains(&name) || of_v2.contains(&name)
    }

    fn member_role(&self, name: &str, _: u8) -> MemberRole {
        if workload::is_key(name) {
            MemberRole::Entry
        } else {
            MemberRole::Header
        }
    }

    fn confirms(&self, header: &Header, first_entry: Option<&str>) -> bool {
        let has_versions = header.read(|members| {
            let metadata: Members = members.parse(METADATA_MEMBER)?;
            Ok(metadata.get(VERSION_MEMBER).is_some())
        });
        has_versions == Ok(true)
            || first_entry.is_some_and(|text| CacheEntry::parse(text).is_ok())
            || ENTRY_MEMBERS.iter().all(|name| header.has(name))
            || (header.has(SCHEMA_MEMBER) && header.has(VERSION_MEMBER))
    }

    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError> {
        let cache = if header.has(SCHEMA_MEMBER) {
            CacheContext::default()
        } else if ENTRY_MEMBERS.iter().any(|name| header.has(name)) {
            context_of_entry(header, hints)?
        } else {
            context_of_file(header, hints)?
        };
        Ok(serde_json::to_string(&cache)?)
    }

    fn is_one_record(&self) -> bool {
        true
    }
}

fn context_of_file(header: &Header, hints: &Hints) -> Result<CacheContext, FormatError> {
    let metadata: Option<Environment> = header.read(|members| members.parse(METADATA_MEMBER))?;
    let metadata = metadata.unwrap_or_default();
    let bytes = metadata.metadata()?.len();
    Invalid::check_limit(METADATA_MEMBER, bytes, METADATA_BYTES, "bytes")?;
    let members = header.names().zip(header.values());
    let records = members.filter(|(name, _)| *name == RECORDS_MEMBER).last();
    let unknown = header.names().find(|name| !HEADER_MEMBERS.contains(name));
    Ok(CacheContext {
        layout: CacheLayout::V1,
        metadata,
        location: Location::of_file(hints),
        records: records.map(|(_, json)| json.into()),
        has_generation: header.has(GENERATION_MEMBER),
        unknown_member: unknown.map(excerpt),
    })
}

fn context_of_entry(header: &Header, hints: &Hints) -> Result<CacheContext, FormatError> {
    let key: String = header.read(|members| members.parse("key"))?;
    let stem = hints.base_name().strip_suffix(".json").unwrap_or_default();
    let wanted = entry::file_stem(&key);
    if entry::is_file_stem(stem) && stem != wanted {
        let cause = format!("its key belongs in {wanted}.json, so FlashInfer ignores this file");
        return Err(cause.into());
    }
    let metadata = match &hints.shared_header {
        Some(Ok(manifest)) => Environment::of_manifest(manifest)?,
        Some(Err(FormatError(cause))) => return Err(format!("bad manifest.json: {cause}").into()),
        None if hints.has_label && !hints.versions.toolchain.is_empty() => Environment::default(),
        None => return Err(NO_MANIFEST.into()),
    };
    Ok(CacheContext {
        layout: CacheLayout::V2,
        metadata,
        location: Location::of_entry(hints),
        ..CacheContext::default()
    })
}

struct CacheReader {
    cache: CacheContext,
    context: Option<Context>,
    defaults: ReadDefaults,
    is_manifest: bool,
    other_runners: u64,
}

impl CacheReader {
    /// Whether the text is a whole file that has no entry: a manifest, or only a header.
    fn is_empty_file(&mut self, text: &str) -> bool {
        let json = lenient_json::mend(text);
        let Ok(members) = parse::<Members>("file", &json) else {
            return false;
        };
        self.is_manifest = members.get(SCHEMA_MEMBER).is_some();
        self.is_manifest || members.get(METADATA_MEMBER).is_some()
    }
}

impl Reader for CacheReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        if self.is_empty_file(text) {
            return Ok(Parsed::Blank);
        }
        let entry = CacheEntry::parse(text)?;
        self.other_runners += u64::from(entry.has_other_runner());
        let workload = workload::describe(setups::workload(TUNER, &quoted(&entry.key))?)?;
        let parts = SetupParts {
            toolchain: self.cache.metadata.toolchain(),
            file_code: self.cache.location.code(),
            format_version: self.cache.layout.name().into(),
            ..setups::parts(TUNER, workload)
        };
        let gpu = self.cache.metadata.gpu();
        let setup = setups::under_header(parts, gpu, self.context.as_ref(), &self.defaults)?;
        Ok(Measurement::new(setup, entry.into_trial())?.into())
    }

    fn warning(&self) -> Option<String> {
        let mut warnings = Vec::new();
        if self.is_manifest {
            warnings.push("a manifest holds no records; they are in `entries` beside it".into());
        }
        if let Some(name) = &self.cache.unknown_member {
            warnings.push(format!(
                "skipped the members whose names are not Python tuples, such as {name}"
            ));
        }
        if self.other_runners > 0 {
            warnings.push(format!(
                "{} entries name another runner than their key, so FlashInfer does not use them",
                self.other_runners
            ));
        }
        (!warnings.is_empty()).then(|| warnings.join(". Also, "))
    }
}
