//! Catches a mistyped device, before an empty export replaces a file that was in use.

use itertools::Itertools;

use crate::{
    model::{Device, Revision},
    service::Result,
    store::Store,
};

/// How many devices are compared with the one that was asked for.
const COMPARED: usize = 10_000;
const NAMED: usize = 5;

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
    let hint = match nearest(device, &stored).as_slice() {
        [] => "no record names a device".to_owned(),
        names => format!("the nearest are {names:?}, and `tunedb devices` lists all"),
    };
    Ok(Some(format!(
        "no record has the device {:?}; {hint}",
        device.name()
    )))
}

fn nearest<'a>(asked: &Device, stored: &'a [Device]) -> Vec<&'a str> {
    let asked = asked.lowercase();
    let distance = |device: &&Device| {
        let name = device.lowercase();
        // People type `h200` for `NVIDIA_H200`, which is far by letters alone.
        let is_part = name.contains(asked) || asked.contains(name);
        let likeness = strsim::normalized_damerau_levenshtein(asked, name);
        (!is_part, (1000.0 * (1.0 - likeness)) as u32)
    };
    let sorted = stored.iter().sorted_by_cached_key(distance);
    sorted.take(NAMED).map(Device::name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_a_part_of_a_name_finds_it() {
        let device = |name| Device::parse(name).unwrap().unwrap();
        let stored = ["a100", "jetson-nano", "NVIDIA_H200", "rpi4"].map(device);
        for (asked, wanted) in [("jetson-nnao", "jetson-nano"), ("h200", "NVIDIA_H200")] {
            assert_eq!(nearest(&device(asked), &stored)[0], wanted);
        }
    }
}
