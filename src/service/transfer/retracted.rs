//! Tells the user that a file holds retracted or purged records, and how to bring the first back.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use crate::{
    model::RecordId,
    service::Result,
    store::{Store, StoredRecord},
};

/// Up to this many records are named one by one. More are named by their sources.
const NAMED_RECORDS: usize = 20;
/// The most sources that get a warning.
const NAMED_SOURCES: usize = 10;

/// The retracted records that have come again.
#[derive(Default)]
pub struct RetractedEntries {
    count: u64,
    /// How many purged ones have come again too.
    purged: u64,
    /// The first of them. It has one more than can be named, if there are more.
    ids: IndexSet<RecordId>,
    /// The numbers of the sources that they were first stored from.
    sources: BTreeSet<i64>,
}

impl RetractedEntries {
    pub fn note(&mut self, record: &StoredRecord) {
        self.purged += u64::from(record.is_purged);
        if !record.is_retracted {
            return;
        }
        self.count += 1;
        if self.ids.len() <= NAMED_RECORDS {
            self.ids.insert(record.id);
        }
        if self.sources.len() < NAMED_SOURCES {
            self.sources.insert(record.source);
        }
    }

    pub async fn warnings(&self, store: &Store) -> Result<Vec<String>> {
        let mut warnings = self.ways_to_restore(store).await?;
        match self.purged {
            0 => {}
            1 => warnings.push("1 purged record came again, and stays out".into()),
            count => warnings.push(format!("{count} purged records came again, and stay out")),
        }
        Ok(warnings)
    }

    /// Each warning ends in a command that is safe to paste into a shell.
    async fn ways_to_restore(&self, store: &Store) -> Result<Vec<String>> {
        let lead = match self.count {
            0 => return Ok(Vec::new()),
            1 => "1 retracted record came again, and stays hidden".to_owned(),
            count => format!("{count} retracted records came again, and stay hidden"),
        };
        let ids = self.ids.iter().take(NAMED_RECORDS);
        let id_flags = ids.map(|id| format!("--id {id}")).join(" ");
        if self.ids.len() <= NAMED_RECORDS {
            let warning = format!("{lead}; to undo the retraction: tunedb restore {id_flags}");
            return Ok(vec![warning]);
        }

        let names = store.source_names(self.sources.iter().copied()).await?;
        let warning = |name: &String| match shlex::try_quote(name) {
            Ok(source) if !name.is_empty() => format!(
                "{lead}; to bring back all that is retracted of the source that first had them: \
                 tunedb restore --source={source}"
            ),
            _ => format!("{lead}; to bring back the first of them: tunedb restore {id_flags}"),
        };
        Ok(names.iter().map(warning).collect())
    }
}
