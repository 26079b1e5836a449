//! What an export reads from.

use crate::{
    model::{Device, DeviceFilter, Filter, Revision},
    service::best::Best,
    store::Store,
};

pub struct Scope<'a> {
    pub store: &'a Store,
    pub best: &'a Best,
    pub filter: &'a Filter,
    pub revision: Revision,
}

/// The device that a filter names, by a label or by its target's model.
pub fn named_device(filter: &Filter) -> Option<&Device> {
    match &filter.device {
        DeviceFilter::Named(device) => Some(device),
        DeviceFilter::Any | DeviceFilter::Unnamed => None,
    }
}
