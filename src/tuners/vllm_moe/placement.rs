//! Where the file that holds a record goes: for which engine, under which name, in which folder.
//!
//! With no dialect a record goes back where it came from. With one it goes where that engine looks.

use super::{
    engine::{Engine, Home},
    file_name::{self, DeviceField, H200_FAMILY},
    table::{Operator, Table},
    version,
    workload::shape_and_size,
};
use crate::{
    model::{Device, Record, Rules},
    text::FormatError,
    tuners::writer::{Usage, WriteOptions},
};

/// The `format_version` of records whose file lay in a folder such as `triton_3_5_1`.
pub const SGLANG_LAYOUT: &str = "sglang";

/// What an export asks of its files.
#[derive(Clone)]
pub struct Wishes {
    pub dialect: Option<Engine>,
    pub is_in_folder: bool,
    pub is_for_one_machine: bool,
    pub rules: Rules,
}

impl Wishes {
    pub fn of(options: &WriteOptions) -> Self {
        Self {
            dialect: options.dialect.map(Engine::of_dialect),
            is_in_folder: options.is_in_folder,
            is_for_one_machine: options.is_for_one_machine,
            rules: options.rules.clone(),
        }
    }

    /// Whether files must be as release 1 wrote them. It had no dialects.
    pub fn is_as_release_1(&self) -> bool {
        self.rules.is_release_1() && self.dialect.is_none()
    }
}

pub struct Placement {
    /// The engine that the record was tuned for, as far as can be told.
    pub origin: Engine,
    /// The engine that the file is for.
    pub engine: Engine,
    /// `None` if that engine has no reader for the file.
    pub home: Option<Home>,
    pub operator: Operator,
    /// As the file's name spells it.
    pub shape: String,
    /// As the file's name spells it. It is empty if the record has no device.
    pub device: String,
    /// The device's own name, if the file has its family's in its place.
    pub renamed_device: Option<String>,
    /// The folder that gives the Triton version.
    pub version_folder: Option<String>,
    /// The folder above that one, which only a dialect adds.
    tree: Option<&'static str>,
}

impl Placement {
    pub fn of(record: &Record, wishes: &Wishes) -> Result<Self, FormatError> {
        Self::under(&record.setup.toolchain, record, wishes)
    }

    /// As if the record had this toolchain.
    pub fn under(toolchain: &str, record: &Record, wishes: &Wishes) -> Result<Self, FormatError> {
        let (own_shape, _) = shape_and_size(&record.setup.workload)?;
        let came_in_folder = record.setup.format_version == SGLANG_LAYOUT;
        let origin = if came_in_folder {
            Engine::Sglang
        } else {
            Engine::of_shape(&own_shape)
        };
        let engine = wishes.dialect.unwrap_or(origin);
        let table = Table::of(&own_shape);
        let home = engine.home(&table);
        let tree = match home {
            Some(Home::Tree { tree, .. }) => Some(tree),
            _ => None,
        };

        let version_folder = match wishes.dialect {
            Some(_) => tree.map(|_| version::release_folder_or_lowest(toolchain)),
            None if came_in_folder => Some(version::own_folder(toolchain)),
            None if tree.is_some() && !wishes.is_as_release_1() => {
                version::release_folder(toolchain)
            }
            None => None,
        };
        let device = record.setup.file_device.as_ref().or(record.device.as_ref());
        let device = device.map_or("", Device::name);
        let mut placement = Self {
            origin,
            engine,
            home,
            operator: table.operator(),
            shape: match wishes.dialect {
                Some(engine) => engine.spelling(&own_shape),
                None => own_shape.clone(),
            },
            device: engine.device_spelling(device),
            renamed_device: None,
            version_folder,
            tree: wishes.dialect.and(tree),
        };
        if placement.needs_family_name(record, wishes) {
            placement.device = H200_FAMILY.into();
            placement.renamed_device = Some(device.into());
        }
        Ok(placement)
    }

    /// Whether vLLM would look for the file under [`H200_FAMILY`], and the name is ours to choose.
    fn needs_family_name(&self, record: &Record, wishes: &Wishes) -> bool {
        let is_vllms_moe = self.operator == Operator::Moe && self.may_state_version();
        // A record that is lent to another device loses its original text.
        let has_own_file = record.setup.file_device.is_some() && !record.trial.original.is_empty();
        let keeps_name = wishes.is_as_release_1() || (has_own_file && wishes.dialect.is_none());
        is_vllms_moe && !keeps_name && file_name::is_renamed_by_vllm(&self.device)
    }

    /// Whether the engine's reader passes over the member `triton_version`. The others fail on it.
    pub fn may_state_version(&self) -> bool {
        matches!(self.home, Some(Home::Folder { .. }))
    }

    /// From the export's folder. `field` is where the record's own file had the device.
    pub fn path(&self, field: Option<DeviceField>) -> Result<String, FormatError> {
        let name = file_name::compose(&self.shape, &self.device, field)?;
        let folders = [self.tree, self.version_folder.as_deref()];
        let parts: Vec<&str> = folders.into_iter().flatten().chain([&*name]).collect();
        Ok(parts.join("/"))
    }

    pub fn usage(&self) -> Usage {
        let engine = self.engine.name();
        let variable = |name: &str| Usage::Variable {
            name: name.into(),
            path: String::new(),
        };
        let operator = Table::of(&self.shape).operator_name();
        Usage::Advice(match self.home {
            Some(Home::Folder { variable: name }) => return variable(name),
            Some(Home::Tree { variable: name, .. }) if self.tree.is_some() => {
                return variable(name);
            }
            Some(Home::Tree { variable, tree }) => format!(
                "{engine} reads {operator} tables from ${variable}/{tree}/triton_X_Y_Z/: export to \
                 DIR/{tree}/ and set {variable}=DIR, or add --dialect sglang, which makes those \
                 folders"
            ),
            Some(Home::Package(folder)) => format!(
                "{engine} has no variable for such {operator} tables: copy them into {folder} of \
                 the installed package"
            ),
            None => format!(
                "{engine} itself has no reader for such {operator} tables: copy them to where \
                 the program that tuned them keeps its own"
            ),
        })
    }
}

/// Records with equal keys share a file.
///
/// One machine gets one answer for each size, which may come from either engine's table. Apart
/// those would make two tables with gaps, so they stay together.
pub fn file_key(record: &Record, wishes: &Wishes) -> Result<String, FormatError> {
    let placement = Placement::of(record, wishes)?;
    if !wishes.is_for_one_machine {
        return placement.path(None);
    }
    Ok(Engine::Vllm.spelling(&placement.shape))
}
