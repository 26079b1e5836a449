//! Gives workloads their earlier tensors back, and files their earlier lists of entries.
//!
//! Both are kept as versions, of which the latest counts. So a revert stores an old one again.

use std::collections::BTreeMap;

use sqlx::{AnyConnection, FromRow};

use super::scope::RevertScope;
use crate::{
    model::{Digest, Revision, Rewind},
    store::{
        Result,
        attachments::select_attachment,
        listings::{encode_runs, read_listings},
        revision::PendingRevision,
        sql::{Sql, SqlText, columns, sql},
        writer::WriteTransaction,
    },
};

/// Each takes up to three reads of a version, which may be a megabyte.
const PAGE_VERSIONS: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Versioned {
    Tensors,
    Listing,
}

/// A scan of the versions of one kind that a scope stored, the newest first.
pub(super) struct VersionScan {
    kind: Versioned,
    /// The revision and the owner of the last version that has been read.
    before: (Revision, i64),
    pub is_done: bool,
    /// By [`VersionRow::thing`], with the owner of its latest version in the scope.
    rewinds: BTreeMap<i64, (i64, Rewind<[u8; 16]>)>,
}

#[derive(FromRow)]
struct VersionRow {
    revision: Revision,
    /// A workload's id, or a source's number.
    owner: i64,
    /// What it is a version of. A file may be several sources, and goes by the first of them.
    thing: i64,
}

impl VersionScan {
    pub fn new(kind: Versioned, scope: &RevertScope) -> Self {
        Self {
            kind,
            before: (scope.last, i64::MAX),
            is_done: false,
            rewinds: BTreeMap::new(),
        }
    }

    pub async fn read_page(
        &mut self,
        connection: &mut AnyConnection,
        scope: &RevertScope,
        head: Revision,
    ) -> Result<()> {
        let query = sql!(
            "SELECT revision, owner, thing FROM ({versions}) stored
             WHERE (revision, owner) < ({revision}, {owner}) AND {is_undone}
             ORDER BY revision DESC, owner DESC LIMIT {PAGE_VERSIONS}",
            versions = self.kind.select_versions(),
            revision = self.before.0,
            owner = self.before.1,
            is_undone = scope.has_revision(SqlText("stored.revision")),
            PAGE_VERSIONS,
        );
        let rows: Vec<VersionRow> = query.plan_afresh().fetch_all(connection).await?;
        match rows.get(PAGE_VERSIONS - 1) {
            Some(last) => self.before = (last.revision, last.owner),
            None => self.is_done = true,
        }
        let kind = self.kind;
        for row in rows {
            let present = kind.digest(connection, row.owner, head).await?;
            let after = kind.digest(connection, row.owner, row.revision).await?;
            let before = kind.digest(connection, row.owner, row.revision - 1).await?;
            let known = self.rewinds.entry(row.thing);
            let (_, rewind) = known.or_insert((row.owner, Rewind::from(present)));
            rewind.undo(row.revision, before, &after);
        }
        Ok(())
    }

    /// The owner of each thing that goes back, and the revision whose version it gets.
    pub fn changes(&self) -> Vec<(i64, Revision)> {
        let change = |(owner, rewind): &(i64, Rewind<_>)| Some((*owner, rewind.back_before()? - 1));
        self.rewinds.values().filter_map(change).collect()
    }

    pub fn left(&self) -> usize {
        let rewinds = self.rewinds.values();
        rewinds.filter(|(_, rewind)| rewind.is_left()).count()
    }

    pub async fn write(
        &self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<()> {
        let revision = pending.revision;
        for (owner, earlier) in self.changes() {
            let connection = &mut *write.transaction;
            let content = self.kind.content(connection, owner, earlier).await?;
            match self.kind {
                Versioned::Tensors => {
                    let row = |tensors: &Vec<u8>| {
                        let tensors = tensors.as_slice();
                        columns![workload = owner, revision = revision, tensors = tensors]
                    };
                    write.insert_new("attachments", &[content], row).await?;
                }
                Versioned::Listing => list_again(write, owner, content, earlier, revision).await?,
            }
            pending.note_other_change();
        }
        Ok(())
    }
}

impl Versioned {
    fn select_versions(self) -> Sql {
        match self {
            Self::Tensors => {
                sql!("SELECT revision, workload AS owner, workload AS thing FROM attachments")
            }
            Self::Listing => sql!(
                "SELECT revision, source AS owner, (SELECT min(seq) FROM ({file}) file) AS thing
                 FROM listings l",
                file = select_sources_of_file(sql!("l.source")),
            ),
        }
    }

    async fn digest(
        self,
        connection: &mut AnyConnection,
        owner: i64,
        revision: Revision,
    ) -> Result<[u8; 16]> {
        let content = self.content(connection, owner, revision).await?;
        Ok(Digest::new("version").field(content).finish())
    }

    /// The version that counts at a revision, as its table holds it. It is empty if there is none.
    async fn content(
        self,
        connection: &mut AnyConnection,
        owner: i64,
        revision: Revision,
    ) -> Result<Vec<u8>> {
        match self {
            Self::Tensors => {
                let query = select_attachment(owner, revision);
                Ok(query
                    .fetch_column(connection)
                    .await?
                    .pop()
                    .unwrap_or_default())
            }
            Self::Listing => {
                let query = select_sources_of_file(owner.into());
                let sources = query.fetch_column(connection).await?;
                let listings = read_listings(connection, &sources, revision).await?;
                let runs = listings.values().flat_map(|listing| listing.records.runs());
                Ok(encode_runs(runs))
            }
        }
    }
}

fn select_sources_of_file(source: Sql) -> Sql {
    sql!(
        "SELECT same.seq FROM sources own JOIN sources same ON same.name = own.name
         WHERE own.seq = {source}",
        source,
    )
}

/// Stores the listing that a file had at `earlier`. An empty one means what none does.
async fn list_again(
    write: &mut WriteTransaction<'_>,
    source: i64,
    runs: Vec<u8>,
    earlier: Revision,
    revision: Revision,
) -> Result<()> {
    let query = sql!(
        "SELECT last_seq, last_line FROM listings WHERE source IN ({file}) AND revision <= {earlier}
         ORDER BY revision DESC LIMIT 1",
        file = select_sources_of_file(source.into()),
        earlier,
    );
    let ends = query.fetch_all(&mut write.transaction).await?.pop();
    let (last_seq, last_line): (i64, i64) = ends.unwrap_or_default();
    let row = |runs: &Vec<u8>| {
        columns![
            source = source,
            revision = revision,
            last_seq = last_seq,
            last_line = last_line,
            kept = 0,
            runs = runs.as_slice(),
        ]
    };
    write.insert_new("listings", &[runs], row).await?;
    Ok(())
}
