//! Turns a search into conditions on a row `s` that has a device.

use super::{selection::push_device_condition, sql::Sql};
use crate::model::{Search, WorkloadId};

/// Fewer digits would fit too many ids by chance.
const ID_DIGITS: usize = 4;

/// SQL for the parts of a row that a search looks at.
pub(super) struct Searched {
    pub id: &'static str,
    pub tuner: &'static str,
    pub name: &'static str,
    /// Whatever else a word may be part of.
    pub text: &'static str,
}

pub(super) fn push_search(
    sql: &mut Sql,
    search: &Search,
    Searched {
        id,
        tuner,
        name,
        text,
    }: &Searched,
) {
    push_device_condition(sql, &search.device);
    if !search.tuner.is_empty() {
        // A lookup that named no tuner may be any tuner's.
        sql.push(&format!(" AND {tuner} IN ('', "))
            .bind(&search.tuner)
            .push(")");
    }
    if !search.operator.is_empty() {
        sql.push(&format!(" AND {name} = ")).bind(&search.operator);
    }
    for word in &search.words {
        push_contains(
            sql.push(" AND ("),
            &format!("{name} || ' ' || {tuner} || ' ' || s.device || ' ' || {text}"),
            word,
        );
        if let Some(ids) = WorkloadId::starting_with(word).filter(|_| word.len() >= ID_DIGITS) {
            sql.push(&format!(" OR {id} BETWEEN "))
                .bind(*ids.start() as i64)
                .push(" AND ")
                .bind(*ids.end() as i64);
        }
        sql.push(")");
    }
}

/// Appends a test that the SQL expression `text` contains `word`, in any case.
pub(super) fn push_contains(sql: &mut Sql, text: &str, word: &str) {
    let literal = word
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    sql.push(&format!("lower({text}) LIKE lower("))
        .bind(format!("%{literal}%"))
        .push(") ESCAPE '!'");
}
