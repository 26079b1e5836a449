//! Finds the records that each side of a comparison stands for.

use super::{Axis, CompareQuery};
use crate::{
    model::{
        Device, DeviceFilter, Filter, Invalid, Revision, checked_text, excerpt,
        limits::{NAME_BYTES, SOURCE_BYTES, TOOLCHAIN_BYTES},
    },
    service::{
        At, Error, Result, naming,
        records::ambiguous_source,
        revisions::Revisions,
        spelling::{nearest_names, whole_toolchain, why_empty},
        transfer::entries_of,
    },
    store::{ScanOrder, Selection, Store},
};

/// The side that stands for the latest revision, unless a snapshot has this name.
const LATEST: &str = "latest";
/// How many snapshots are compared with one that was mistyped.
const COMPARED_SNAPSHOTS: usize = 10_000;

pub(super) struct Side {
    /// What was typed, or the whole name that it is a part of.
    pub name: String,
    pub filter: Filter,
    pub selection: Selection,
}

pub(super) struct Sides {
    pub before: Side,
    pub after: Side,
    pub warnings: Vec<String>,
}

struct Finder<'a> {
    store: &'a Store,
    revisions: &'a Revisions,
    query: &'a CompareQuery,
    /// The revision of a side that names no other.
    revision: Revision,
    warnings: Vec<String>,
}

impl Sides {
    pub async fn find(store: &Store, revisions: &Revisions, query: &CompareQuery) -> Result<Self> {
        check_axis_is_free(query)?;
        let mut finder = Finder {
            store,
            revisions,
            query,
            revision: revisions.resolve(&query.at).await?,
            warnings: Vec::new(),
        };
        let before = finder.side("before", &query.before).await?;
        let after = finder.side("after", &query.after).await?;

        let mut warnings = finder.warnings;
        warnings.dedup();
        let is_one_device =
            query.axis == Axis::Device && before.filter.device == after.filter.device;
        if query.axis == Axis::At {
            let revision = before.selection.revision;
            if revision == after.selection.revision {
                warnings.push(format!("both sides are revision {revision}"));
            }
        } else if query.before == query.after {
            warnings.push("both sides are the same".into());
        } else if before.name == after.name || is_one_device {
            let cause = format!("stands for the same as the first side, {:?}", after.name);
            return Err(Invalid::new("after", cause).into());
        }
        Ok(Self {
            before,
            after,
            warnings,
        })
    }
}

impl Finder<'_> {
    /// `field` is the one that `text` came in.
    async fn side(&mut self, field: &str, text: &str) -> Result<Side> {
        let axis = self.query.axis;
        let text = checked_side(axis, field, text)?;
        let revision = match axis {
            Axis::At => self.revision_of(field, text).await?,
            _ => self.revision,
        };
        let rules = self.store.rules(revision).await?;
        let records = self.query.records.clone();
        let common = naming::filter_under(self.store, records, &rules).await?;
        let mut filter = common.clone();

        let mut name = text.to_owned();
        match axis {
            Axis::At => {}
            Axis::Toolchain => {
                filter.toolchain.clone_from(&name);
                name = whole_toolchain(self.store, field, &filter, revision).await?;
                filter.toolchain.clone_from(&name);
            }
            Axis::Device => {
                let device = Device::parse(text)?.map(|device| rules.device(&device));
                if let Some(device) = &device {
                    name = device.under_main_name().to_string();
                }
                filter.device = DeviceFilter::only(device);
            }
            Axis::Code => filter.code.clone_from(&name),
            Axis::Source => filter.source.clone_from(&name),
        }

        if axis != Axis::Toolchain {
            // Both sides must take it for the same one, so they ask the same question.
            let (field, revision) = ("filter.toolchain", self.revision);
            filter.toolchain = whole_toolchain(self.store, field, &common, revision).await?;
        }

        let selection = self.store.select(filter.clone(), revision).await?;
        if axis == Axis::Source {
            match selection.partly_named_sources() {
                [] => {}
                [whole] => name.clone_from(whole),
                several => return Err(ambiguous_source(field, several).into()),
            }
        }
        let entries = entries_of(self.store, selection).await?;
        self.warnings.extend(entries.warnings);
        let selection = entries.selection;
        self.check_has_records(field, &filter, &selection).await?;
        Ok(Side {
            name,
            filter,
            selection,
        })
    }

    async fn revision_of(&self, field: &str, text: &str) -> Result<Revision> {
        let at = At::parse(text).map_err(|invalid| Invalid::new(field, invalid.cause))?;
        match self.revisions.resolve(&at).await {
            Err(Error::NotFound(_)) if text == LATEST => Ok(self.revision),
            Err(Error::NotFound(_)) => {
                let snapshots = self.revisions.snapshots("", COMPARED_SNAPSHOTS).await?;
                let names = snapshots.into_iter().map(|snapshot| snapshot.name);
                let hint = nearest_names(text, &Vec::from_iter(names));
                let name = excerpt(text);
                Err(Error::NotFound(format!(
                    "{field}: there is no snapshot named {name}{hint}"
                )))
            }
            revision => revision,
        }
    }

    async fn check_has_records(
        &self,
        field: &str,
        filter: &Filter,
        selection: &Selection,
    ) -> Result<()> {
        let first = self.store.record_refs(selection, ScanOrder::STORED, 1);
        if !first.await?.is_empty() {
            return Ok(());
        }
        let cause = why_empty(self.store, filter, selection.revision).await?;
        Err(Error::NotFound(format!("{field}: {cause}")))
    }
}

fn checked_side<'a>(axis: Axis, field: &str, text: &'a str) -> Result<&'a str, Invalid> {
    let limit = match axis {
        Axis::Toolchain => TOOLCHAIN_BYTES,
        Axis::Source => SOURCE_BYTES,
        Axis::At | Axis::Device | Axis::Code => NAME_BYTES,
    };
    match checked_text(field, text, limit)? {
        // In a filter it would be no condition, so an unset variable would choose every record.
        "" => Err(Invalid::new(field, "is required")),
        text => Ok(text),
    }
}

fn check_axis_is_free(query: &CompareQuery) -> Result<(), Invalid> {
    let filter = &query.records.filter;
    let (field, is_set) = match query.axis {
        Axis::At => ("at", query.at != At::Latest),
        Axis::Toolchain => ("filter.toolchain", !filter.toolchain.is_empty()),
        Axis::Device => ("filter.device", filter.device != DeviceFilter::Any),
        Axis::Code => ("filter.code", !filter.code.is_empty()),
        Axis::Source => ("filter.source", !filter.source.is_empty()),
    };
    if is_set {
        return Err(Invalid::new(
            field,
            "is what the sides differ in; leave it out",
        ));
    }
    Ok(())
}
