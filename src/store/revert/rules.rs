//! Works out which bans and aliases a revert ends, and which it makes again.

use std::{collections::HashMap, slice};

use itertools::Itertools;
use sqlx::AnyConnection;

use super::scope::{RevertRefusal, RevertScope};
use crate::{
    model::{
        Alias, Ban, BanScope, ConfigId, Device, Revision, Rewind, RuleChanges, Rules,
        limits::{ALIASED_NAMES, BANS},
    },
    store::{
        Result,
        revision::PendingRevision,
        sql::{Sql, SqlText, sql},
        writer::WriteTransaction,
    },
};

#[derive(Default)]
pub(super) struct RulePlan {
    /// What holds before the revert.
    rules: Rules,
    changes: RuleChanges,
    /// How many bans and how many aliases differ afterwards.
    pub bans: usize,
    pub aliases: usize,
    /// The bans and aliases that a later change keeps from going back.
    pub left: usize,
}

/// What two bans share if one stands for the other.
#[derive(PartialEq, Eq, Hash)]
struct BanKey {
    /// A workload's key, or else a part of names.
    key_or_name: String,
    /// The workload's tuner and variant. `None` if the ban is for a name.
    workload: Option<(String, Option<String>)>,
    config: Option<ConfigId>,
}

impl BanKey {
    fn of(ban: &Ban) -> Self {
        let (key_or_name, workload) = match &ban.scope {
            BanScope::Name(name) => (name.as_str(), None),
            BanScope::Workload(scope) => {
                let workload = (scope.tuner.clone(), scope.variant.clone());
                (scope.key.canonical(), Some(workload))
            }
        };
        let tuner = workload.as_ref().map_or("", |(tuner, _)| tuner);
        Self {
            config: ConfigId::of(tuner, &ban.config_json).ok(),
            key_or_name: key_or_name.into(),
            workload,
        }
    }
}

impl RulePlan {
    pub async fn read(
        connection: &mut AnyConnection,
        scope: &RevertScope,
        rules: Rules,
    ) -> Result<Self> {
        let query = sql!(
            "SELECT DISTINCT changing.revision FROM revisions changing
             WHERE changing.revision IN {changing} AND {is_undone} ORDER BY 1 DESC",
            changing = Sql::list(rules.changing_revisions()),
            is_undone = scope.has_revision(SqlText("changing.revision")),
        );
        let revisions: Vec<Revision> = query.plan_afresh().fetch_column(connection).await?;
        let with_changes = |revision| (revision, rules.changes_of(revision));
        let undone = revisions.into_iter().map(with_changes).collect_vec();

        let mut plan = Self {
            rules,
            ..Self::default()
        };
        plan.undo_bans(&undone);
        plan.undo_aliases(&undone);
        Ok(plan)
    }

    /// The limit that would be exceeded afterwards, if any.
    pub fn refusal(&self) -> Option<RevertRefusal> {
        let changes = &self.changes;
        let bans = self.rules.bans().count() + changes.banned.len() - changes.unbanned.len();
        if bans > BANS {
            return Some(RevertRefusal::TooManyBans);
        }
        let stays = |alias: &&Alias| changes.unaliased.iter().all(|ended| ended.seq != alias.seq);
        let aliases = self.rules.aliases().filter(stays).chain(&changes.aliased);
        let names = aliases.flat_map(Alias::names).unique().count();
        (names > ALIASED_NAMES).then_some(RevertRefusal::TooManyAliases)
    }

    pub async fn write(
        &self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<()> {
        for ban in &self.changes.unbanned {
            write.lift(pending, ban).await?;
        }
        for ban in &self.changes.banned {
            write.ban_again(pending, ban).await?;
        }
        if self.aliases == 0 {
            return Ok(());
        }

        let (made, ended) = (&self.changes.aliased, &self.changes.unaliased);
        let ended = ended.iter().collect_vec();
        write.end_aliases(pending, &ended).await?;
        for Alias { device, alias, .. } in made {
            let aliases = slice::from_ref(alias);
            write.add_aliases(pending, device, aliases).await?;
        }
        let changed = made.iter().chain(ended).flat_map(Alias::names);
        let joined = changed.flat_map(|name| self.rules.device(name).names().to_vec());
        let names: Vec<Device> = joined.unique_by(|name| name.name().to_owned()).collect();
        write.note_renamed(pending, &names).await
    }

    /// Where a ban stands is its reason, or `None` while it is lifted.
    fn undo_bans(&mut self, undone: &[(Revision, RuleChanges)]) {
        fn by_key<'a>(bans: impl IntoIterator<Item = &'a Ban>) -> HashMap<BanKey, &'a Ban> {
            bans.into_iter().map(|ban| (BanKey::of(ban), ban)).collect()
        }
        fn reason<'a>(bans: &HashMap<BanKey, &'a Ban>, key: &BanKey) -> Option<&'a str> {
            bans.get(key).map(|ban| ban.reason.as_str())
        }

        let in_force = by_key(self.rules.bans());
        let mut rewinds = HashMap::new();
        for (revision, changes) in undone {
            let (made, lifted) = (by_key(&changes.banned), by_key(&changes.unbanned));
            let bans = changes.banned.iter().chain(&changes.unbanned);
            for ban in bans.unique_by(|ban| BanKey::of(ban)) {
                let key = BanKey::of(ban);
                let (before, after) = (reason(&lifted, &key), reason(&made, &key));
                let present = reason(&in_force, &key);
                let (rewind, _) = rewinds.entry(key).or_insert((Rewind::from(present), ban));
                rewind.undo(*revision, before, &after);
            }
        }

        for (key, (rewind, like)) in &rewinds {
            self.left += usize::from(rewind.is_left());
            if rewind.back_before().is_none() {
                continue;
            }
            self.bans += 1;
            let lifted = in_force.get(key).copied().cloned();
            self.changes.unbanned.extend(lifted);
            self.changes
                .banned
                .extend(rewind.rewound().map(|reason| Ban {
                    reason: reason.into(),
                    ..Ban::clone(like)
                }));
        }
        self.changes.banned.sort_by_key(|ban| ban.seq);
    }

    /// Each revision's aliases go back together and in order, since that decides the main name.
    fn undo_aliases(&mut self, undone: &[(Revision, RuleChanges)]) {
        let present = self.rules.aliases().cloned().collect_vec();
        let mut rewound = present.clone();
        for (revision, changes) in undone {
            let (made, ended) = (&changes.aliased, &changes.unaliased);
            let holds = |alias: &Alias| has_like(&rewound, alias);
            let is_new = |alias: &&Alias| !has_like(ended, alias);
            let mut joined_anew = made.iter().filter(is_new);
            if ended.iter().all(holds) && !joined_anew.clone().any(holds) {
                // A later change may have joined the same names through others.
                let is_joined =
                    |alias: &Alias| self.rules.device(&alias.device).is_called(&alias.alias);
                self.left += usize::from(ended.is_empty() && joined_anew.any(is_joined));
            } else if made.iter().all(holds) && !self.is_joined_since(*revision, ended, &rewound) {
                rewound.retain(|alias| !has_like(made, alias) && !has_like(ended, alias));
                rewound.extend(ended.iter().cloned());
            } else {
                self.left += 1;
            }
        }

        let gone = present.iter().filter(|alias| !has_like(&rewound, alias));
        let back = rewound.iter().filter(|alias| !has_like(&present, alias));
        self.aliases = gone.count() + back.count();
        if self.aliases > 0 {
            let is_in = |all: &[Alias], alias: &Alias| all.iter().any(|it| it.seq == alias.seq);
            let ended = present.iter().filter(|alias| !is_in(&rewound, alias));
            let made = rewound.iter().filter(|alias| !is_in(&present, alias));
            self.changes.unaliased = ended.cloned().collect();
            self.changes.aliased = made.cloned().collect();
        }
    }

    /// Whether a name that `revision` parted has an alias in `aliases` that it did not have then.
    fn is_joined_since(&self, revision: Revision, parted: &[Alias], aliases: &[Alias]) -> bool {
        let then = self
            .rules
            .earlier(revision)
            .aliases()
            .cloned()
            .collect_vec();
        let later = aliases.iter().filter(|alias| !has_like(&then, alias));
        let mut joined = later.flat_map(Alias::names);
        joined.any(|name| parted.iter().flat_map(Alias::names).contains(&name))
    }
}

fn has_like(aliases: &[Alias], wanted: &Alias) -> bool {
    aliases.iter().any(|alias| alias.is_like(wanted))
}
