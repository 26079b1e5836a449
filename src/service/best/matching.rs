//! How the target and device of a series relate to those of a query.

use itertools::Itertools;

use crate::model::{Machine, SeriesBest, Vendor};

/// How a record relates to a query. `docs/matching.md` defines each. The closer sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Exact,
    Device,
    Unnamed,
    Arch,
    Family,
    /// Only under policy `Tvm`.
    Model,
    /// Only under policy `Tvm`.
    Key,
}

impl Match {
    /// The matches of the query's own device, the closest first.
    pub(super) const OWN: [Self; 3] = [Self::Exact, Self::Device, Self::Unnamed];
    /// The matches of a device that may lend, the closest first.
    pub(super) const BORROWED: [Self; 2] = [Self::Arch, Self::Family];

    /// Whether the record may be of another device than the one that is asked about.
    pub(super) fn is_borrowed(self) -> bool {
        Self::BORROWED.contains(&self) || self == Self::Key
    }

    /// The closest match between the machine that is asked about and a series, if there is any.
    pub(super) fn between(asked: &Machine, series: &SeriesBest) -> Option<Self> {
        let target = &series.record.setup.target;
        if !asked.target.same_kind(target) {
            return None;
        }
        if asked.device == series.record.device {
            let same_options = asked.target.may_mean(target);
            match (&asked.device, same_options) {
                (Some(_), true) => return Some(Self::Exact),
                (Some(_), false) => return Some(Self::Device),
                (None, true) => return Some(Self::Unnamed),
                (None, false) => {}
            }
        }
        if asked.target.same_arch(target) {
            Some(Self::Arch)
        } else if asked.target.same_family(target) {
            Some(Self::Family)
        } else {
            None
        }
    }
}

/// Whether the series was measured on the machine that is asked about.
pub fn is_own(asked: &Machine, series: &SeriesBest) -> bool {
    Match::between(asked, series).is_some_and(|matched| Match::OWN.contains(&matched))
}

/// Some series of one workload. Each is represented by its best record.
pub type Group<'a> = Vec<&'a SeriesBest>;

/// The series of `group` that pass the test.
pub fn only<'a>(group: &[&'a SeriesBest], test: impl Fn(&SeriesBest) -> bool) -> Group<'a> {
    group
        .iter()
        .copied()
        .filter(|series| test(series))
        .collect()
}

/// The series of `fitting` that may lend without crossing vendors.
///
/// `lenders` has those of every match and toolchain that could lend, and `all` the whole workload.
pub fn within_vendor<'a>(
    asked: &Machine,
    fitting: &[&'a SeriesBest],
    lenders: &[&SeriesBest],
    all: &[&SeriesBest],
) -> Group<'a> {
    let of = |vendor| only(fitting, |series| vendor_of(series) == vendor);
    let has_lender = |vendor| {
        let mut working = lenders.iter().filter(|series| series.has_worked());
        working.any(|series| vendor_of(series) == Some(vendor))
    };
    match asked.vendor() {
        Some(vendor) if has_lender(vendor) => of(Some(vendor)),
        // A device of no known vendor may be anyone's, so it lends only for want of better.
        Some(_) => of(None),
        None if has_rival_vendors(asked, all) => of(None),
        None => fitting.to_vec(),
    }
}

/// Whether devices of several vendors could lend, so that to pick one would be to guess.
///
/// CPUs of one instruction set run each other's configs, so there a wrong guess does no harm.
fn has_rival_vendors(asked: &Machine, all: &[&SeriesBest]) -> bool {
    let related = only(all, |series| Match::between(asked, series).is_some());
    let mut vendors = related.into_iter().filter_map(vendor_of);
    !asked.target.is_cpu() && !vendors.all_equal()
}

fn vendor_of(series: &SeriesBest) -> Option<Vendor> {
    series.record.machine().vendor()
}
