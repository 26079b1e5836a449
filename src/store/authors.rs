//! Records who made each revision, by what kind of write, and when.

use std::{collections::BTreeMap, ptr};

use super::{
    StoreWriter,
    claim::database_time,
    location::Engine,
    sql::{Rows, Sql, chunks, columns, sql},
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
    ///
    /// A batch of nothing but duplicates has no position, and so no part in the revision.
    pub(super) fn shares(&self, positions: &[usize]) -> Vec<Share<'_>> {
        if positions.is_empty() {
            return vec![(self.at(0), 0)];
        }
        let mut shares = BTreeMap::new();
        for run in positions.chunk_by(|&a, &b| ptr::eq(self.at(a), self.at(b))) {
            *shares.entry(self.at(run[0])).or_default() += run.len() as i64;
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

/// The statements that put each share in the log, counted as records that were added.
pub(super) fn insert_shares(engine: Engine, revision: Revision, shares: &[Share]) -> Vec<Sql> {
    let row = |&(author, records): &Share| {
        columns![
            token_id = &author.token_id,
            action = &author.action,
            added = records,
        ]
    };
    // The clock is read while `head` is locked, so times are in the order of revisions.
    let insert = |chunk: &[Share]| {
        sql!(
            "WITH {authors}
             INSERT INTO revisions (revision, token_id, action, time, added, last_record)
             SELECT {revision}, token_id, action, {now}, added,
                    coalesce((SELECT max(seq) FROM records), 0)
             FROM authors",
            authors = Rows::of(chunk.iter().map(row)).into_table("authors"),
            revision,
            now = database_time(engine),
        )
    };
    chunks(shares).map(insert).collect()
}
