//! Turns a search into a condition on a row `s` that has a device: a series, a miss or a job.

use itertools::Itertools;

use super::{
    conditions::{contains, id_in_range},
    device_names::{UNDERSCORED, device_condition, has_one_of},
    sql::{Sql, SqlText, sql},
};
use crate::model::{Device, Rules, Search, WorkloadId};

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
    pub fn condition(&self, search: &Search, rules: &Rules) -> Sql {
        // Every field is named, so that a new one cannot be ignored.
        let Search {
            words,
            tuner,
            operator,
            device,
        } = search;
        let mut conditions = vec![device_condition(device, rules)];
        if !tuner.is_empty() {
            // A lookup that named no tuner may be any tuner's.
            let column = self.tuner;
            conditions.push(sql!("{column} IN ('', {tuner})", column, tuner));
        }
        if !operator.is_empty() {
            let column = self.name;
            conditions.push(sql!("{column} = {operator}", column, operator));
        }
        conditions.extend(words.iter().map(|word| self.has_word(word, rules)));
        Sql::all(conditions)
    }

    fn has_word(&self, word: &str, rules: &Rules) -> Sql {
        let text = sql!(
            "{name} || ' ' || {tuner} || ' ' || s.device || ' ' || {UNDERSCORED} || ' ' ||
             {other_text}",
            name = self.name,
            tuner = self.tuner,
            UNDERSCORED,
            other_text = self.other_text,
        );
        let mut is_found = contains_in_any_case(text, word);
        if let Some(ids) = WorkloadId::starting_with(word)
            && word.len() >= ID_DIGITS
        {
            is_found = either(is_found, id_in_range(self.workload_id, &ids));
        }
        let aliased = aliased_with_word(word, rules);
        if !aliased.is_empty() {
            is_found = either(is_found, has_one_of(&aliased));
        }
        is_found
    }
}

/// SQL's `lower` may change only ASCII letters, so the word's other letters are lowered one by one.
pub(super) fn contains_in_any_case(mut text: Sql, word: &str) -> Sql {
    let lowercase: String = word.chars().flat_map(char::to_lowercase).collect();
    let cased = word.chars().filter(|letter| !letter.is_ascii());
    for capital in cased.flat_map(char::to_uppercase).unique() {
        let small = capital.to_lowercase().to_string();
        if !capital.is_ascii() && capital.is_uppercase() {
            let capital = capital.to_string();
            text = sql!("replace({text}, {capital}, {small})", text, capital, small);
        }
    }
    contains(text, &lowercase)
}

fn either(first: Sql, second: Sql) -> Sql {
    sql!("({first} OR {second})", first, second)
}

/// The device names that have an alias which contains the word.
fn aliased_with_word(word: &str, rules: &Rules) -> Vec<Device> {
    let word = word.to_lowercase();
    let has_word = |alias: &Device| alias.underscored().contains(&word);
    let aliased = rules.aliased();
    aliased
        .filter(|name| name.aliases().any(has_word))
        .collect()
}
