//! What an export chooses when its filter names a source: the entries that the files hold.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::{
    model::{Device, RecordRef, RunList, RunSet},
    service::{Result, scan::PAGE},
    store::{Selection, Store},
};

pub struct Entries {
    /// Their records, each once.
    pub selection: Selection,
    /// Their order with its repeats, if they are one file's and it is not the stored order.
    pub order: Option<RunList>,
    pub warnings: Vec<String>,
}

pub async fn entries_of(store: &Store, selection: Selection) -> Result<Entries> {
    let Some(files) = store.file_records(&selection).await? else {
        return Ok(Entries {
            selection,
            order: None,
            warnings: Vec::new(),
        });
    };
    let (kept, left_out) = sift_dropped(store, &selection, &files.listed, &files.dropped).await?;
    let mut order = files.listed;
    order.append(&files.added);
    order.append(&kept);

    let entries = selection.among(RunSet::of([&order]));
    let mut retracted = 0;
    store
        .for_each_ref(&entries.retracted_instead(), |_| retracted += 1)
        .await?;

    let mut warnings = Vec::new();
    if left_out > 0 {
        warnings.push(format!(
            "{left_out} records of earlier imports are left out, since their file no longer holds \
             them; --at reads the file as it was"
        ));
    }
    // Retracting one file also hides the entries that a later file shares with it.
    if retracted > 0 {
        warnings.push(format!(
            "{retracted} of the file's records are retracted, and left out; importing the file \
             again gives the command that restores them"
        ));
    }
    Ok(Entries {
        selection: entries,
        order: files.is_one_file.then_some(order),
        warnings,
    })
}

/// Of the records that files have dropped, those to write all the same, and how many others.
///
/// Several machines may each have a file under one path, so one device's file replaces no other's.
async fn sift_dropped(
    store: &Store,
    selection: &Selection,
    listed: &RunList,
    dropped: &RunList,
) -> Result<(RunList, u64)> {
    let mut kept = RunList::default();
    let mut left_out = 0;
    if dropped.runs().is_empty() {
        return Ok((kept, left_out));
    }
    let listed = selection.among(RunSet::of([listed]));
    let replaced: HashSet<_> = devices_by_series(store, &listed)
        .await?
        .into_values()
        .collect();

    let dropped = selection.among(RunSet::of([dropped]));
    let devices = devices_by_series(store, &dropped).await?;
    let sift = |record: RecordRef| {
        if replaced.contains(&devices[&record.series]) {
            left_out += 1;
        } else {
            kept.push(record.seq);
        }
    };
    store.for_each_ref(&dropped, sift).await?;
    Ok((kept, left_out))
}

async fn devices_by_series(
    store: &Store,
    selection: &Selection,
) -> Result<HashMap<i64, Option<Device>>> {
    let mut devices = HashMap::new();
    for page in one_record_of_each_series(store, selection)
        .await?
        .chunks(PAGE)
    {
        let series = store.series_for(page).await?.into_iter();
        devices.extend(series.map(|(seq, series)| (seq, series.device.clone())));
    }
    Ok(devices)
}

/// The first record of each series, in stored order.
async fn one_record_of_each_series(store: &Store, selection: &Selection) -> Result<Vec<RecordRef>> {
    let mut by_series = HashMap::new();
    let keep_first = |record: RecordRef| {
        by_series.entry(record.series).or_insert(record);
    };
    store.for_each_ref(selection, keep_first).await?;
    let records = by_series.into_values();
    Ok(records.sorted_by_key(|record| record.seq).collect())
}
