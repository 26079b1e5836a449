//! Turns a search into a condition on a row `s` that has a device: a series, a miss or a job.

use super::{
    conditions::{contains, device_condition, id_in_range},
    sql::{Sql, SqlText, sql},
};
use crate::model::{Search, WorkloadId};

/// A shorter word is not taken for the start of an id, because it would fit too many by chance.
const ID_DIGITS: usize = 4;

/// SQL for the parts of a row that a search looks at.
pub(super) struct SearchedColumns {
    pub workload_id: SqlText,
    pub tuner: SqlText,
    pub name: SqlText,
    /// Whatever else a word may be part of.
    pub other_text: SqlText,
}

impl SearchedColumns {
    /// Holds for the rows that the search finds.
    pub fn condition(&self, search: &Search) -> Sql {
        // Every field is named, so that a new one cannot be ignored.
        let Search {
            words,
            tuner,
            operator,
            device,
        } = search;
        let mut conditions = vec![device_condition(device)];
        if !tuner.is_empty() {
            // A lookup that named no tuner may be any tuner's.
            let column = self.tuner;
            conditions.push(sql!("{column} IN ('', {tuner})", column, tuner));
        }
        if !operator.is_empty() {
            let column = self.name;
            conditions.push(sql!("{column} = {operator}", column, operator));
        }
        conditions.extend(words.iter().map(|word| self.has_word(word)));
        Sql::all(conditions)
    }

    fn has_word(&self, word: &str) -> Sql {
        let text = sql!(
            "{name} || ' ' || {tuner} || ' ' || s.device || ' ' || {other_text}",
            name = self.name,
            tuner = self.tuner,
            other_text = self.other_text,
        );
        let is_in_text = contains(text, word);
        match WorkloadId::starting_with(word) {
            Some(ids) if word.len() >= ID_DIGITS => {
                let starts_id = id_in_range(self.workload_id, &ids);
                sql!("({is_in_text} OR {starts_id})", is_in_text, starts_id)
            }
            _ => is_in_text,
        }
    }
}
