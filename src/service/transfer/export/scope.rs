//! What an export reads from, and how it writes.

use crate::{
    model::{Device, DeviceFilter, Filter, Revision},
    service::best::Best,
    store::Store,
    tuners::{Exporter, FormatRef, WriteOptions},
};

pub struct Scope<'a> {
    pub store: &'a Store,
    pub best: &'a Best,
    pub filter: &'a Filter,
    pub revision: Revision,
}

#[derive(Clone)]
pub struct Writing {
    pub format: FormatRef,
    pub options: WriteOptions,
}

impl Writing {
    /// A writer of one file.
    pub fn exporter(&self) -> Exporter {
        let mut exporter = Exporter::with_options(self.format, &self.options);
        if self.options.is_by_source {
            exporter.keep_order();
        }
        exporter
    }
}

/// The device that a filter names, by a label or by its target's model.
pub fn named_device(filter: &Filter) -> Option<&Device> {
    match &filter.device {
        DeviceFilter::Named(device) => Some(device),
        DeviceFilter::Any | DeviceFilter::Unnamed => None,
    }
}
