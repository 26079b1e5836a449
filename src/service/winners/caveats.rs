//! The reasons to trust a winner less. These are pure functions.

use super::{Assessment, Ruling, Wanted};
use crate::model::{SeriesBest, Status, Version};

/// `docs/matching.md` defines each.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caveat {
    Borrowed,
    OtherToolchain,
    OldToolchain { latest: String },
    OtherCode,
    UnknownCode,
    Unconfirmed,
}

impl Caveat {
    /// Whether timing the top configs of its place again would lift it.
    pub fn is_doubt(&self) -> bool {
        matches!(self, Self::Unconfirmed | Self::OldToolchain { .. })
    }

    /// Programs test for these words, so they never change.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Borrowed => "borrowed",
            Self::OtherToolchain => "other_toolchain",
            Self::OldToolchain { .. } => "old_toolchain",
            Self::OtherCode => "other_code",
            Self::UnknownCode => "unknown_code",
            Self::Unconfirmed => "unconfirmed",
        }
    }
}

impl Assessment {
    /// All its caveats but `Borrowed`, which only a policy knows of.
    ///
    /// `all_series` has every series of the winner's workload.
    pub fn caveats(
        &self,
        all_series: &[&SeriesBest],
        wanted: Wanted,
        ruling: &Ruling,
    ) -> Vec<Caveat> {
        let setup = &self.winner.series.setup;
        let mut caveats = Vec::new();
        if !wanted.toolchain.is_empty() && wanted.toolchain != setup.toolchain {
            caveats.push(Caveat::OtherToolchain);
        }
        if ruling.follows_evidence && wanted.toolchain.is_empty() {
            let latest = self.newer_toolchain(all_series).map(str::to_owned);
            caveats.extend(latest.map(|latest| Caveat::OldToolchain { latest }));
        }
        if ruling.follows_evidence && wanted.code.is_empty() && self.has_other_code(all_series) {
            caveats.push(Caveat::OtherCode);
        }
        if !wanted.code.is_empty() && setup.code.is_empty() {
            caveats.push(Caveat::UnknownCode);
        }
        if self.repeats.timed == 1 {
            caveats.push(Caveat::Unconfirmed);
        }
        caveats
    }

    fn has_other_code(&self, all_series: &[&SeriesBest]) -> bool {
        let code = &self.winner.series.setup.code;
        let is_other = |best: &&SeriesBest| best.record.setup.code != *code && self.is_beside(best);
        all_series.iter().any(is_other)
    }

    /// The machine's latest toolchain, if the winner's config is not known to work under it.
    fn newer_toolchain<'a>(&self, all_series: &[&'a SeriesBest]) -> Option<&'a str> {
        let latest = self.later_toolchain(all_series)?;
        let was_timed = self.also_timed_under.iter().any(|other| other == latest);
        (!was_timed).then_some(latest)
    }

    /// The machine's latest toolchain, unless that is the winner's own.
    pub(super) fn later_toolchain<'a>(&self, all_series: &[&'a SeriesBest]) -> Option<&'a str> {
        let own = self.winner.series.setup.toolchain.as_str();
        let toolchain = |best: &'a SeriesBest| best.record.setup.toolchain.as_str();
        if all_series.iter().all(|best| toolchain(best) == own) {
            return None;
        }
        // Records that name no toolchain do not show that it has changed.
        let named = all_series.iter().copied();
        let named = named.filter(|best| !toolchain(best).is_empty() && self.is_beside(best));

        if self.winner.record.status == Status::Untimed {
            // Such files are imported in any order, so only their versions tell which is later.
            let own_version = Version::of(own)?;
            let highest = named.map(toolchain).max_by_key(|name| Version::of(name))?;
            return (Version::of(highest)? > own_version).then_some(highest);
        }
        let latest = toolchain(named.max_by(|a, b| a.recency.measuring_order(b.recency))?);
        (latest != own).then_some(latest)
    }

    fn is_beside(&self, best: &SeriesBest) -> bool {
        let series = &self.winner.series;
        series.device == best.record.device && series.machine() == best.record.machine()
    }
}
