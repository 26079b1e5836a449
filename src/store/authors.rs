//! Records who made each revision, by what kind of write, and when.

use std::collections::BTreeSet;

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

/// The authors of one transaction. There are several if batches of records share it.
#[derive(Debug, Default)]
pub struct Authors {
    /// Each with the position after its last record, in the order of the records.
    batches: Vec<(Author, usize)>,
}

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

    /// Those who sent the records at these positions. With no positions, all of them.
    fn of(&self, positions: &[usize]) -> BTreeSet<&Author> {
        let mut has_part = vec![positions.is_empty(); self.batches.len()];
        for position in positions {
            let batch = self.batches.partition_point(|(_, end)| end <= position);
            if let Some(has_part) = has_part.get_mut(batch) {
                *has_part = true;
            }
        }
        let batches = self.batches.iter().zip(has_part);
        let with_part = batches.filter(|(_, has_part)| *has_part);
        with_part.map(|((author, _), _)| author).collect()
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
        let authors = Vec::from_iter(self.authors.of(effective));
        // The clock is read while `head` is locked, so times are in the order of revisions.
        let now = database_time(self.store.location.engine());
        for chunk in chunks(&authors) {
            let row =
                |author: &&Author| columns![token_id = &author.token_id, action = &author.action];
            let insert = sql!(
                "WITH {authors}
                 INSERT INTO revisions (revision, token_id, action, time)
                 SELECT {revision}, token_id, action, {now} FROM authors",
                authors = Rows::of(chunk.iter().map(row)).into_table("authors"),
                revision,
                now,
            );
            insert.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}
