//! Gives each feature a column of the dataset, and each column a name.
//!
//! Columns are numbered from 0 in the order in which they are first needed.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::row::ColumnValue;
use crate::learning::knobs::{ColumnRule, Feature};

/// What the features in one column have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
enum ColumnKey {
    Name(String),
    Position(usize),
}

#[derive(Debug, Default)]
pub struct FeatureColumns {
    /// Each column's name, or `None` if it holds features of several names.
    names: IndexMap<ColumnKey, Option<String>>,
}

impl FeatureColumns {
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Puts one config's features in their columns, and gives those that are not 0, in order.
    pub fn arrange(&mut self, features: Vec<Feature>, rule: ColumnRule) -> Vec<ColumnValue> {
        let mut values = Vec::with_capacity(features.len());
        for (position, Feature { name, value }) in features.into_iter().enumerate() {
            let key = match rule {
                ColumnRule::ByName => ColumnKey::Name(name.clone()),
                ColumnRule::ByPosition => ColumnKey::Position(position),
            };
            let column = self.column(key, name);
            if value != 0.0 {
                values.push(ColumnValue { column, value });
            }
        }
        values.sort_by_key(|value| value.column);
        // Two features of one config can have the same name, if long names were cut.
        values.dedup_by_key(|value| value.column);
        values
    }

    /// Names that XGBoost accepts: all different, and without `[`, `]` or `<`.
    pub fn into_names(self) -> Vec<String> {
        let is_forbidden = |letter: char| letter.is_control() || "[]<".contains(letter);
        let mut taken = HashSet::new();
        let mut names = Vec::new();
        for (column, name) in self.names.into_values().enumerate() {
            let mut name = match name {
                Some(name) => name.replace(is_forbidden, "_"),
                None => format!("column_{column}"),
            };
            while taken.contains(&name) {
                name = format!("{name}_{column}");
            }
            taken.insert(name.clone());
            names.push(name);
        }
        names
    }

    fn column(&mut self, key: ColumnKey, name: String) -> u32 {
        let column = match self.names.get_full_mut(&key) {
            Some((column, _, known_name)) => {
                if known_name.as_ref() != Some(&name) {
                    *known_name = None;
                }
                column
            }
            None => {
                let (column, _) = self.names.insert_full(key, Some(name));
                column
            }
        };
        column as u32
    }
}
