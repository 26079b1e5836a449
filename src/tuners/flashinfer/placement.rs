//! Decides for which environment a record is written, in which layout, and at which path.

use super::{
    context::{CacheContext, CacheLayout},
    entry,
    environment::Environment,
    json,
    location::Location,
};
use crate::{
    model::Record,
    text::FormatError,
    tuners::writer::{SideFile, Usage, WriteOptions},
};

const ROOT_VARIABLE: &str = "FLASHINFER_AUTOTUNE_CACHE_DIR";

/// What the caller asked for.
#[derive(Clone, Copy)]
pub struct Wishes {
    layout: Option<CacheLayout>,
    pub is_in_folder: bool,
    is_for_one_machine: bool,
}

impl From<&WriteOptions> for Wishes {
    fn from(options: &WriteOptions) -> Self {
        Self {
            layout: options.dialect.and_then(CacheLayout::named),
            is_in_folder: options.is_in_folder,
            is_for_one_machine: options.is_for_one_machine,
        }
    }
}

pub struct Placement {
    pub layout: CacheLayout,
    pub environment: Environment,
    pub location: Location,
    /// Whether the GPU's name is the caller's, and not one that FlashInfer wrote.
    pub has_new_gpu: bool,
}

impl Placement {
    pub fn of(record: &Record, cache: &CacheContext, wishes: Wishes) -> Result<Self, FormatError> {
        let layout = match wishes.layout {
            Some(CacheLayout::V2) if !wishes.is_in_folder => {
                return Err("layout v2 is a folder; export with -o FOLDER/".into());
            }
            Some(layout) => layout,
            None if wishes.is_in_folder => cache.layout,
            None => CacheLayout::V1,
        };

        let setup = &record.setup;
        let mut environment = cache.metadata.clone();
        let mut device = setup.file_device.as_ref();
        if environment.is_empty() {
            environment = Environment::of_toolchain(&setup.toolchain);
            device = record.device.as_ref().filter(|_| !environment.is_empty());
        }
        // A borrowed record has the device that it is for. The driver's names have spaces.
        let new_gpu = device
            .map(|device| device.name())
            .filter(|name| Some(*name) != environment.gpu().map(str::trim))
            .map(|name| name.replace('_', " "));
        if let Some(gpu) = &new_gpu {
            environment.set_gpu(gpu);
        }
        if layout == CacheLayout::V2 {
            environment.check_exact()?;
        }

        // An engine hashes other settings for the other layout. And one answer for each workload
        // would fill the files of only some ranks.
        let location = match environment.gpu() {
            _ if layout != cache.layout => Location::Anywhere,
            Some(gpu) if new_gpu.is_some() || wishes.is_for_one_machine => {
                cache.location.for_gpu(gpu)
            }
            None if wishes.is_for_one_machine => Location::Anywhere,
            _ => cache.location.clone(),
        };
        Ok(Self {
            layout,
            environment,
            location,
            has_new_gpu: new_gpu.is_some(),
        })
    }

    /// From the export's folder to the record's file.
    pub fn path(&self, record: &Record) -> Result<String, FormatError> {
        Ok(match (self.layout, self.location.path()) {
            (CacheLayout::V1, Some(path)) => path.into(),
            (CacheLayout::V1, None) => format!("flashinfer-{}.json", self.environment.hash()?),
            (CacheLayout::V2, _) => {
                let stem = entry::file_stem(&entry::key_of(record)?);
                format!("{}/entries/{stem}.json", self.store()?)
            }
        })
    }

    /// The environment's folder in layout v2.
    fn store(&self) -> Result<String, FormatError> {
        let root = self.location.path().map(|root| format!("{root}/"));
        let hash = self.environment.hash()?;
        Ok(format!("{}v2/{hash}", root.unwrap_or_default()))
    }

    pub fn manifest(&self) -> Result<SideFile, FormatError> {
        Ok(SideFile {
            path: format!("{}/manifest.json", self.store()?),
            text: json::indented(&self.environment.manifest()?),
        })
    }

    pub fn usage(&self) -> Usage {
        self.location.usage().unwrap_or_else(|| match self.layout {
            CacheLayout::V1 => Usage::Advice(
                "give a file's path to flashinfer.autotune(cache=PATH), the same on every rank"
                    .into(),
            ),
            CacheLayout::V2 => Usage::Variable {
                name: ROOT_VARIABLE.into(),
                path: String::new(),
            },
        })
    }
}
