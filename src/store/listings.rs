//! Remembers each file's entries in order, and stores only what its records do not say.
//!
//! A file's entries are those of its latest listing, and then the records that it has added since.
//! So most files need no listing. One is written when a file repeats a record, holds a record of
//! another source, or has been rewritten.
//!
//! A file is known by its name, whoever sent it. It may therefore be several rows of `sources`.

use std::{
    collections::BTreeMap,
    ops::{ControlFlow, Range},
};

use prost::encoding::{decode_varint, encode_varint};
use sqlx::{AnyConnection, FromRow};

use super::{
    Error, Result,
    revision::PendingRevision,
    sql::{Sql, columns, sql},
    writer::WriteTransaction,
};
use crate::model::{Revision, RunList, RunSet, Source};

/// How many of a file's own records are read at a time.
const PAGE_RECORDS: usize = 10_000;

/// The entries that one import has read.
#[derive(Debug, Default)]
pub struct FileEntries {
    /// The number of each entry's record.
    pub records: RunList,
    pub last_line: i64,
    /// How many lines of the file come before them. It is 0 if the file was read from its start.
    pub lines_before: i64,
    /// The line of each entry, if there are lines before them.
    pub lines: RunList,
    /// Whether unrelated files have the same name, so that none may replace another.
    pub shares_name: bool,
}

/// A file's entries as they were last listed. It is empty if they never were.
#[derive(Default)]
pub(super) struct Listing {
    pub records: RunList,
    /// It accounts for every record that the file added up to this number.
    pub last_seq: i64,
    last_line: i64,
}

#[derive(FromRow)]
struct ListingRow {
    name: String,
    last_seq: i64,
    last_line: i64,
    #[sqlx(try_from = "i64")]
    kept: usize,
    runs: Vec<u8>,
}

/// A record, and where it was first stored from.
#[derive(FromRow)]
pub(super) struct OwnRecord {
    pub seq: i64,
    pub source: i64,
    pub line: i64,
}

#[derive(FromRow)]
struct FileSourceRow {
    seq: i64,
    last_record: i64,
}

impl WriteTransaction<'_> {
    /// Lists the file's entries, unless they are known already. `source_seq` is a free number.
    pub async fn list_entries(
        &mut self,
        pending: &mut PendingRevision,
        source: &Source,
        source_seq: i64,
        read: &FileEntries,
    ) -> Result<()> {
        let query = sql!(
            "SELECT seq, last_record FROM sources WHERE name = {name}",
            name = &source.name
        );
        let sources: Vec<FileSourceRow> = query.fetch_all(&mut self.transaction).await?;
        let seqs: Vec<i64> = sources.iter().map(|source| source.seq).collect();
        let listings = read_listings(&mut self.transaction, &seqs, pending.revision).await?;
        let listed = listings.into_values().next().unwrap_or_default();

        let mut known = listed.records.clone();
        // The entries before those that were read.
        let mut entries = RunList::default();
        if read.lines_before > 0 {
            entries = known.clone();
        }
        let last_record = sources.iter().map(|source| source.last_record).max();
        let unlisted = (listed.last_seq, last_record.unwrap_or(0));
        let read_entries = read.records.numbers().count();
        let mut added = 0;
        for_each_own_record(&mut self.transaction, &seqs, unlisted, |own| {
            if own.line > 0 {
                known.push(own.seq);
                added += 1;
            }
            if (1..=read.lines_before).contains(&own.line) {
                entries.push(own.seq);
            }
            // The whole file has been read, and it lacks a record that it once added. The rest of
            // those, which may be millions, would change nothing below.
            if read.lines_before == 0 && added > read_entries {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })
        .await?;
        entries.append(&read.after(&listed));

        if entries == known || (read.shares_name && !holds_all(&entries, &known)) {
            return Ok(());
        }
        let listing = Listing {
            records: entries,
            last_seq: source_seq,
            last_line: read.last_line,
        };
        let source = self.intern_source(source, source_seq).await?;
        self.save_listing(pending, source, &listing, &listed).await
    }

    /// Stores only the runs that follow what the two listings share, since files mostly grow.
    async fn save_listing(
        &mut self,
        pending: &mut PendingRevision,
        source: i64,
        listing: &Listing,
        previous: &Listing,
    ) -> Result<()> {
        let runs = listing.records.runs();
        let pairs = runs.iter().zip(previous.records.runs());
        let kept = pairs.take_while(|(new, old)| new == old).count();
        let bytes = encode_runs(&runs[kept..]);

        let revision = pending.revision;
        self.insert_new("listings", &[bytes], |bytes| {
            columns![
                source = source,
                revision = revision,
                last_seq = listing.last_seq,
                last_line = listing.last_line,
                kept = kept,
                runs = bytes.as_slice(),
            ]
        })
        .await?;
        pending.note_other_change();
        Ok(())
    }

    /// Notes the last record that each of some sources has added from a line of a file.
    pub async fn save_last_records(&mut self, by_source: BTreeMap<i64, i64>) -> Result<()> {
        for (source, record) in by_source {
            let update = sql!(
                "UPDATE sources SET last_record = {record} WHERE seq = {source}",
                record,
                source,
            );
            update.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}

impl FileEntries {
    /// The records of the entries, without those of a part of the file that has been sent before.
    fn after(&self, listed: &Listing) -> RunList {
        let lines = self.lines.numbers();
        let resent = lines.take_while(|&line| line <= listed.last_line).count();
        self.records.numbers().skip(resent).collect()
    }
}

fn holds_all(list: &RunList, wanted: &RunList) -> bool {
    let held = RunSet::of([list]);
    wanted.numbers().all(|record| held.contains(record))
}

/// The listing at `revision` of each file that has one, by its name. `sources` are the files' rows.
pub(super) async fn read_listings(
    connection: &mut AnyConnection,
    sources: &[i64],
    revision: Revision,
) -> Result<BTreeMap<String, Listing>> {
    let query = sql!(
        "SELECT f.name, l.last_seq, l.last_line, l.kept, l.runs
         FROM listings l JOIN sources f ON f.seq = l.source
         WHERE l.source IN {sources} AND l.revision <= {revision} ORDER BY l.revision",
        sources = Sql::list(sources.iter().copied()),
        revision,
    );
    let mut by_name: BTreeMap<String, Listing> = BTreeMap::new();
    for row in query.fetch_all::<ListingRow>(connection).await? {
        let listing = by_name.entry(row.name).or_default();
        listing.last_seq = row.last_seq;
        listing.last_line = row.last_line;
        listing.records.keep_first_runs(row.kept);

        let mut bytes = row.runs.as_slice();
        while !bytes.is_empty() {
            let first = take_number(&mut bytes)?;
            let count = take_number(&mut bytes)?;
            listing.records.push_run(first..first + count);
        }
    }
    Ok(by_name)
}

/// The column `runs`: for each run, its first number and its length.
pub(super) fn encode_runs<'a>(runs: impl IntoIterator<Item = &'a Range<i64>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for run in runs {
        encode_varint(run.start.cast_unsigned(), &mut bytes);
        encode_varint((run.end - run.start).cast_unsigned(), &mut bytes);
    }
    bytes
}

fn take_number(bytes: &mut &[u8]) -> Result<i64> {
    let number = decode_varint(bytes).map_err(|_| Error::damaged("a file's listing"))?;
    Ok(number.cast_signed())
}

/// Visits in order the records first stored from `sources`, after one number and up to another.
pub(super) async fn for_each_own_record(
    connection: &mut AnyConnection,
    sources: &[i64],
    (after, last): (i64, i64),
    mut visit: impl FnMut(OwnRecord) -> ControlFlow<()>,
) -> Result<()> {
    // A source has the number of its first record, so no earlier record has to be looked at.
    let first_source = sources.iter().copied().min().unwrap_or(i64::MAX);
    let mut after = after.max(first_source - 1);
    while after < last {
        let query = sql!(
            "SELECT seq, source, line FROM records
             WHERE seq > {after} AND seq <= {last} AND source IN {sources}
             ORDER BY seq LIMIT {PAGE_RECORDS}",
            after,
            last,
            sources = Sql::list(sources.iter().copied()),
            PAGE_RECORDS,
        );
        let page: Vec<OwnRecord> = query.plan_afresh().fetch_all(connection).await?;
        after = page.get(PAGE_RECORDS - 1).map_or(last, |own| own.seq);
        if page.into_iter().try_for_each(&mut visit).is_break() {
            break;
        }
    }
    Ok(())
}
