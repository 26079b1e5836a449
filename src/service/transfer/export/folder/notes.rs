//! Sums up what the writers of a folder's files say: their warnings, and how to use the files.
//!
//! There may be very many files, so only so much is kept.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use crate::{
    service::{Error, Result},
    tuners::{Summary, Usage, layout},
};

/// With those about the choice, a reply has at most 100.
const WARNINGS: usize = 80;
const USAGES: usize = 500;
/// How many paths are named of a variable that takes only one.
const NAMED_PATHS: usize = 10;

/// An environment variable that makes a tuner read a folder.
#[derive(Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    /// They start at the folder. The variable's value is all of them, joined by colons.
    pub paths: Vec<String>,
    /// Its value, if it has no paths.
    pub value: String,
}

#[derive(Default)]
pub struct Notes {
    /// Each with the first file that it is about, and the number of others.
    warnings: IndexMap<String, (String, u64)>,
    unlisted_warnings: u64,
    usages: Vec<Usage>,
    has_unlisted_usage: bool,
    settings: IndexSet<(&'static str, &'static str)>,
}

impl Notes {
    pub fn add(&mut self, summary: Summary) -> Result<()> {
        for warning in summary.warnings {
            self.warn(&summary.file_name, warning);
        }
        self.settings.extend(summary.settings);

        let Some(usage) = summary.usage.filter(|usage| !self.usages.contains(usage)) else {
            return Ok(());
        };
        if let Usage::Variable { path, .. } | Usage::ListVariable { path, .. } = &usage
            && !path.is_empty()
        {
            layout::check_inside(path).map_err(Error::Precondition)?;
        }
        if self.usages.len() < USAGES {
            self.usages.push(usage);
        } else {
            self.has_unlisted_usage = true;
        }
        Ok(())
    }

    pub fn warn(&mut self, path: &str, warning: String) {
        if let Some((_, others)) = self.warnings.get_mut(&warning) {
            *others += 1;
        } else if self.warnings.len() < WARNINGS {
            self.warnings.insert(warning, (path.to_owned(), 0));
        } else {
            self.unlisted_warnings += 1;
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let with_files = |(warning, (path, others)): (&String, &(String, u64))| match others {
            // These are about files that were not written.
            0 if path.is_empty() => warning.clone(),
            _ if path.is_empty() => format!("{} files: {warning}", others + 1),
            0 => format!("{path}: {warning}"),
            _ => format!("{path} and {others} more: {warning}"),
        };
        let mut warnings = self.warnings.iter().map(with_files).collect_vec();
        if self.unlisted_warnings > 0 {
            let count = self.unlisted_warnings;
            warnings.push(format!("{count} more warnings about files are not shown"));
        }
        if self.has_unlisted_usage {
            warnings.push(format!(
                "the files need more than {USAGES} different settings, and only the first are given"
            ));
        }
        warnings
    }

    /// The variables to set, and advice on what they cannot do.
    pub fn instructions(&self) -> (Vec<Variable>, Vec<String>) {
        let mut advice = Vec::new();
        let mut paths_by_variable: IndexMap<(&String, bool), Vec<String>> = IndexMap::new();
        for usage in &self.usages {
            let (name, path, is_list) = match usage {
                Usage::Variable { name, path } => (name, path, false),
                Usage::ListVariable { name, path } => (name, path, true),
                Usage::Advice(sentence) => {
                    advice.push(sentence.clone());
                    continue;
                }
            };
            let paths = paths_by_variable.entry((name, is_list)).or_default();
            paths.push(path.clone());
        }

        let mut variables = Vec::new();
        for ((name, is_list), paths) in paths_by_variable {
            if is_list || paths.len() == 1 {
                let (name, value) = (name.clone(), String::new());
                variables.push(Variable { name, paths, value });
            } else {
                advice.push(choose_one(name, &paths));
            }
        }
        variables.extend(self.settings.iter().map(|&(name, value)| Variable {
            name: name.into(),
            paths: Vec::new(),
            value: value.into(),
        }));
        (variables, advice)
    }
}

fn choose_one(name: &str, paths: &[String]) -> String {
    let shown = |path: &String| format!("FOLDER/{path}");
    let mut listed = paths.iter().take(NAMED_PATHS).map(shown).join(", ");
    if paths.len() > NAMED_PATHS {
        listed += &format!(" and {} more", paths.len() - NAMED_PATHS);
    }
    format!("{name} takes one path, so set it to the one of these that suits the node: {listed}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_takes_every_path_and_another_variable_only_one() {
        let mut notes = Notes::default();
        for path in ["a", "b", "a"] {
            let variable = |name: &str, path: &str| Usage::Variable {
                name: name.into(),
                path: path.into(),
            };
            let list = Usage::ListVariable {
                name: "LIST".into(),
                path: path.into(),
            };
            for usage in [variable("ROOT", ""), variable("ONE", path), list] {
                let usage = Some(usage);
                let summary = Summary {
                    usage,
                    ..Summary::default()
                };
                notes.add(summary).unwrap();
            }
        }

        let (variables, advice) = notes.instructions();

        let shown = |variable: &Variable| format!("{}={}", variable.name, variable.paths.join(":"));
        assert_eq!(variables.iter().map(shown).join(" "), "ROOT= LIST=a:b");
        assert_eq!(advice, [choose_one("ONE", &["a".into(), "b".into()])]);
    }

    #[test]
    fn equal_warnings_are_joined_and_the_rest_are_counted() {
        let mut notes = Notes::default();
        for number in 0..1000 {
            notes.warn(&number.to_string(), "the same".into());
            notes.warn(&number.to_string(), format!("its own, {number}"));
        }

        let warnings = notes.warnings();

        assert_eq!(warnings[0], "0 and 999 more: the same");
        assert_eq!(warnings[2], "1: its own, 1");
        assert_eq!(warnings.len(), WARNINGS + 1);
        assert!(warnings[WARNINGS].starts_with("921 more"));
    }
}
