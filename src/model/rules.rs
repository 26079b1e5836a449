//! What decides answers beside the records: bans, aliases, and which release wrote a revision.
//!
//! All of it has a history, so that a read of an earlier revision gives the same answer for ever.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use super::{BanScope, ConfigId, Device, Revision, Workload};

/// The revisions at which something held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub since: Revision,
    /// The first revision at which it no longer held, if there is one.
    pub until: Option<Revision>,
}

impl Span {
    pub fn contains(self, revision: Revision) -> bool {
        self.since <= revision && self.until.is_none_or(|until| revision < until)
    }
}

/// A config that must not win or be suggested, on any device.
#[derive(Debug, Clone)]
pub struct Ban {
    /// Its number in the order in which bans were made.
    pub seq: i64,
    pub scope: BanScope,
    pub config_json: String,
    pub reason: String,
    pub span: Span,
}

/// A ban as it applies to one workload.
#[derive(Debug, Clone, Copy)]
pub struct BannedConfig<'a> {
    pub config: ConfigId,
    pub ban: &'a Ban,
}

/// Two names of one device.
#[derive(Debug, Clone)]
pub struct Alias {
    /// Its number in the order in which aliases were made.
    pub seq: i64,
    pub device: Device,
    pub alias: Device,
    pub span: Span,
}

impl Alias {
    pub fn names(&self) -> [&Device; 2] {
        [&self.device, &self.alias]
    }

    /// Whether the two join the same names, in the same order.
    pub fn is_like(&self, other: &Self) -> bool {
        self.names() == other.names()
    }
}

/// What one revision did to the bans and the aliases.
#[derive(Debug, Default)]
pub struct RuleChanges {
    pub banned: Vec<Ban>,
    pub unbanned: Vec<Ban>,
    pub aliased: Vec<Alias>,
    pub unaliased: Vec<Alias>,
}

/// Every ban and alias that has ever held.
#[derive(Debug, Default)]
pub struct RuleBook {
    /// The last revision that release 1 wrote, or 0 if it wrote none.
    release_1_until: Revision,
    bans: Vec<Ban>,
    aliases: Vec<Alias>,
    /// The names that are joined once every alias above has been made or ended.
    latest_groups: Arc<DeviceGroups>,
    /// The last revision that made or ended an alias.
    aliased: Revision,
}

impl RuleBook {
    pub fn new(release_1_until: Revision, bans: Vec<Ban>, aliases: Vec<Alias>) -> Self {
        let last_change = |alias: &Alias| alias.span.until.unwrap_or(alias.span.since);
        let aliased = aliases.iter().map(last_change).max().unwrap_or(0);
        Self {
            release_1_until,
            bans,
            latest_groups: Arc::new(DeviceGroups::at(&aliases, aliased)),
            aliases,
            aliased,
        }
    }

    pub fn at(self: &Arc<Self>, revision: Revision) -> Rules {
        let groups = if revision >= self.aliased {
            self.latest_groups.clone()
        } else {
            Arc::new(DeviceGroups::at(&self.aliases, revision))
        };
        Rules {
            revision,
            book: self.clone(),
            groups,
        }
    }
}

/// What holds at one revision. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    revision: Revision,
    book: Arc<RuleBook>,
    groups: Arc<DeviceGroups>,
}

impl Rules {
    /// Whether release 1 wrote the revision. Reads of it then keep release 1's answers.
    pub fn is_release_1(&self) -> bool {
        (1..=self.book.release_1_until).contains(&self.revision)
    }

    /// What held at a revision that is not later than this one.
    pub fn earlier(&self, revision: Revision) -> Self {
        self.book.at(revision)
    }

    /// The same name, equal to every name that it is joined with.
    pub fn device(&self, device: &Device) -> Device {
        if self.is_release_1() {
            return device.as_written();
        }
        match self.groups.0.get(device.underscored()) {
            Some(names) => device.joined_with(names),
            None => device.without_aliases(),
        }
    }

    /// Whether [`Self::device`] would give the device as it is.
    pub fn leaves_alone(&self, device: &Device) -> bool {
        let has_alias = self.groups.0.contains_key(device.underscored());
        device.is_compared_as_usual() && !has_alias && !self.is_release_1()
    }

    /// Each name that has an alias, as [`Self::device`] gives it.
    pub fn aliased(&self) -> impl Iterator<Item = Device> {
        let names = self.aliases().flat_map(Alias::names).unique();
        names.map(|name| self.device(name))
    }

    /// The aliases that hold, in the order in which they were made.
    pub fn aliases(&self) -> impl Iterator<Item = &Alias> {
        let all = self.book.aliases.iter();
        all.filter(|alias| alias.span.contains(self.revision))
    }

    /// The revisions up to this one that changed a ban or an alias, in order.
    pub fn changing_revisions(&self) -> Vec<Revision> {
        let of_bans = self.book.bans.iter().map(|ban| ban.span);
        let of_aliases = self.book.aliases.iter().map(|alias| alias.span);
        let spans = of_bans.chain(of_aliases);
        let ends = spans.flat_map(|span| [Some(span.since), span.until]);
        let past = ends.flatten().filter(|&end| end <= self.revision);
        past.sorted().dedup().collect()
    }

    /// What `revision` changed. It must not be later than this one.
    pub fn changes_of(&self, revision: Revision) -> RuleChanges {
        let mut changes = RuleChanges::default();
        for ban in &self.book.bans {
            if ban.span.since == revision {
                changes.banned.push(ban.clone());
            } else if ban.span.until == Some(revision) {
                changes.unbanned.push(ban.clone());
            }
        }
        for alias in &self.book.aliases {
            if alias.span.since == revision {
                changes.aliased.push(alias.clone());
            } else if alias.span.until == Some(revision) {
                changes.unaliased.push(alias.clone());
            }
        }
        changes
    }

    /// The names that have had an alias at this revision or an earlier one. They may repeat.
    pub fn ever_aliased(&self) -> impl Iterator<Item = &Device> {
        let was_made = |alias: &&Alias| alias.span.since <= self.revision;
        let aliases = self.book.aliases.iter().filter(was_made);
        aliases.flat_map(Alias::names)
    }

    /// The bans that hold, in the order in which they were made.
    pub fn bans(&self) -> impl Iterator<Item = &Ban> {
        let all = self.book.bans.iter();
        all.filter(|ban| ban.span.contains(self.revision))
    }

    /// The bans of a workload's configs that hold.
    pub fn bans_of(&self, workload: &Workload) -> Vec<BannedConfig<'_>> {
        let mut bans = self.past_and_present_bans_of(workload);
        bans.retain(|banned| banned.ban.span.contains(self.revision));
        bans
    }

    /// As [`Self::bans_of`], with those that have been lifted.
    pub fn past_and_present_bans_of(&self, workload: &Workload) -> Vec<BannedConfig<'_>> {
        let mut bans = Vec::new();
        for ban in &self.book.bans {
            if ban.span.since <= self.revision
                && ban.scope.covers(workload)
                && let Ok(config) = ConfigId::of(&workload.tuner, &ban.config_json)
            {
                bans.push(BannedConfig { config, ban });
            }
        }
        bans
    }

    pub fn is_banned(&self, workload: &Workload, config: ConfigId) -> bool {
        let bans = self.bans_of(workload);
        bans.iter().any(|banned| banned.config == config)
    }
}

/// All the names of each device that has an alias, by the underscored spelling of each.
#[derive(Debug, Default)]
struct DeviceGroups(HashMap<String, Arc<[Device]>>);

impl DeviceGroups {
    fn at(aliases: &[Alias], revision: Revision) -> Self {
        let mut groups = Self::default();
        for alias in aliases.iter().filter(|alias| alias.span.contains(revision)) {
            groups.join(&alias.device, &alias.alias);
        }
        groups
    }

    fn join(&mut self, first: &Device, second: &Device) {
        let mut names = self.names_of(first);
        if names.contains(second) {
            return;
        }
        names.extend(self.names_of(second));
        let names: Arc<[Device]> = names.into();
        for name in names.iter() {
            self.0.insert(name.underscored().into(), names.clone());
        }
    }

    fn names_of(&self, device: &Device) -> Vec<Device> {
        match self.0.get(device.underscored()) {
            Some(names) => names.to_vec(),
            None => vec![device.clone()],
        }
    }
}
