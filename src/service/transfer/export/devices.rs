//! Catches a mistyped device, before an empty export replaces a file that was in use.

use itertools::Itertools;

use crate::{
    model::{Device, Revision},
    service::Result,
    store::Store,
    text::near::nearest,
};

/// How many devices are compared with the one that was asked for.
const COMPARED: usize = 10_000;

/// Says so if no record has the device, and names the devices that are spelt most like it.
pub async fn unknown(store: &Store, device: &Device, revision: Revision) -> Result<Option<String>> {
    let rules = store.rules(revision).await?;
    let counts = store.devices(revision, None, COMPARED).await?;
    let is_complete = counts.len() < COMPARED;
    let stored = counts.into_iter().filter_map(|counts| counts.device);
    let stored = stored.collect_vec();

    let asked = rules.device(device);
    if !is_complete || stored.iter().any(|other| rules.device(other) == asked) {
        return Ok(None);
    }
    let hint = match nearest(device.name(), stored.iter().map(Device::name)).as_slice() {
        [] => "no record names a device".to_owned(),
        names => format!("the nearest are {names:?}, and `tunedb devices` lists all"),
    };
    Ok(Some(format!(
        "no record has the device {:?}; {hint}",
        device.name()
    )))
}
