//! Records who made each revision, by what kind of write, and when.

use std::collections::BTreeMap;

use super::{
    Result, StoreWriter,
    claim::database_time,
    sql::{Rows, chunks, columns, sql},
    writer::WriteTransaction,
};
use crate::model::Revision;

/// Who asks for a write, and what kind it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Author {
    /// Empty if the write came with no token.
    pub token_id: String,
    /// Such as `submit` or `retract`.
    pub action: String,
}

/// Stands in where a writer has been told of no author, so that the log has every revision.
static NOBODY: Author = Author {
    token_id: String::new(),
    action: String::new(),
};

/// The authors of one transaction. There are several if batches of records share it.
#[derive(Debug, Default)]
pub struct Authors {
    /// Each with the position after its last record, in the order of the records.
    batches: Vec<(Author, usize)>,
}

/// An author, and how many times its records were added, labelled or renewed.
pub(super) type Share<'a> = (&'a Author, i64);

impl Authors {
    pub fn only(author: Author) -> Self {
        let batches = vec![(author, usize::MAX)];
        Self { batches }
    }

    /// Adds the author of the next `records` records.
    pub fn push(&mut self, author: Author, records: usize) {
        let start = self.batches.last().map_or(0, |(_, end)| *end);
        self.batches.push((author, start + records));
    }

    /// The token that sent the record at a position.
    pub(super) fn token_at(&self, position: usize) -> &str {
        &self.at(position).token_id
    }

    fn at(&self, position: usize) -> &Author {
        let batch = self.batches.partition_point(|(_, end)| *end <= position);
        self.batches
            .get(batch)
            .map_or(&NOBODY, |(author, _)| author)
    }

    /// Those who sent the records at these positions. A write with no records has one author.
    fn shares(&self, positions: &[usize]) -> Vec<Share<'_>> {
        if positions.is_empty() {
            return vec![(self.at(0), 0)];
        }
        let mut shares = BTreeMap::new();
        for &position in positions {
            *shares.entry(self.at(position)).or_default() += 1;
        }
        Vec::from_iter(shares)
    }
}

impl StoreWriter {
    /// Says whose the next revisions are.
    pub fn write_for(&mut self, authors: Authors) {
        self.authors = authors;
    }
}

impl WriteTransaction<'_> {
    /// `effective` has the positions of the records that changed something.
    ///
    /// A batch of nothing but duplicates has no part in the revision.
    pub(super) async fn save_authors(
        &mut self,
        revision: Revision,
        effective: &[usize],
    ) -> Result<()> {
        let shares = self.authors.shares(effective);
        let only_added = self.insert_authors(revision, &shares).await?;
        if only_added {
            Ok(())
        } else if effective.is_empty() {
            self.count_amended(revision).await
        } else {
            self.count_sent(revision, &shares).await
        }
    }

    /// Counts each share as records that were added, and says whether that is right.
    ///
    /// It nearly always is, so most commits need only this one statement.
    async fn insert_authors(&mut self, revision: Revision, shares: &[Share<'_>]) -> Result<bool> {
        let row = |&(author, records): &Share| {
            columns![
                token_id = &author.token_id,
                action = &author.action,
                added = records,
            ]
        };
        let mut only_added = true;
        for chunk in chunks(shares) {
            // The clock is read while `head` is locked, so times are in the order of revisions.
            let insert = sql!(
                "WITH {authors}
                 INSERT INTO revisions (revision, token_id, action, time, added, last_record)
                 SELECT {revision}, token_id, action, {now}, added,
                        coalesce((SELECT max(seq) FROM records), 0)
                 FROM authors
                 RETURNING CAST(CASE
                     WHEN (SELECT max(until) FROM moves) = {revision}
                       OR (SELECT max(n.revision) FROM renewals n) = {revision}
                     THEN 1 ELSE 0 END AS BIGINT)",
                authors = Rows::of(chunk.iter().map(row)).into_table("authors"),
                revision,
                now = database_time(self.store.location.engine()),
            );
            let did_more: Vec<i64> = insert.fetch_column(&mut self.transaction).await?;
            only_added &= !did_more.contains(&1);
        }
        Ok(only_added)
    }
}
