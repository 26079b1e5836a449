//! What the user should know about a table that was written.

use itertools::Itertools;

use super::{entry::Entry, file_name::H200_FAMILY, placement::Placement, table::Table};
use crate::tuners::{one_file, writer::Summary};

pub fn note_outranked(count: u64, is_in_folder: bool, summary: &mut Summary) {
    if !is_in_folder {
        one_file::note_outranked(count, "token count", summary);
    } else if count > 0 {
        summary.left_out += count;
        // Without a count it is the same for every table, and so is shown once.
        summary.warn("a table has one entry for each M, so the other records for it are left out");
    }
}

pub fn no_reader(placement: &Placement) -> String {
    let table = Table::of(&placement.shape);
    let names = table.fields.iter().map(|(name, _)| name).join(", ");
    format!(
        "{} has no reader for {} tables that are named by {names}",
        placement.engine.name(),
        table.operator_name()
    )
}

/// `model` is the entry that the file is named and laid out after.
pub fn warn_of_entries(entries: &[Entry], model: &Entry, summary: &mut Summary) {
    let file = &model.placement;
    let mut placements = entries.iter().map(|entry| &entry.placement);
    if let Some(device) = placements
        .clone()
        .find_map(|own| own.renamed_device.as_ref())
    {
        summary.warn(format!(
            "on {device} vLLM reads only files for {H200_FAMILY}, so that is the device in the \
             file's name; --dialect sglang keeps the card's own name, which SGLang needs"
        ));
    }
    if placements.any(|own| own.engine != file.engine || own.shape != file.shape) {
        summary.warn(format!(
            "the configs come from both engines' tables, and only {} finds this file; --dialect \
             writes it for either",
            file.engine.name()
        ));
    }
    if let Some(sizes) = sizes_of(entries, |entry| entry.toolchain() != model.toolchain()) {
        summary.warn(format!(
            "the configs for M = {sizes} were tuned under another Triton version than the rest; \
             --toolchain chooses one"
        ));
    }
    if let Some(sizes) = sizes_of(entries, |entry| entry.is_banned) {
        summary.warn(format!(
            "the file has a banned config for M = {sizes}; --best leaves those out"
        ));
    }
}

/// The sizes of the entries that are chosen, if any is.
fn sizes_of(entries: &[Entry], is_chosen: impl Fn(&Entry) -> bool) -> Option<String> {
    let chosen = entries.iter().filter(|entry| is_chosen(entry));
    let sizes = chosen.map(|entry| entry.size).join(", ");
    (!sizes.is_empty()).then_some(sizes)
}
