//! A named set of workloads with counts, such as the kernels of one network.

use std::{collections::HashSet, sync::Arc};

use indexmap::{IndexMap, map::Entry};

use super::{
    Digest, Invalid, Target, Workload, WorkloadId, checked_text,
    limits::{NAME_BYTES, SUITE_BYTES, SUITE_COUNT, SUITE_WORKLOADS},
};

/// A suite without its entries.
#[derive(Debug, Clone, PartialEq)]
pub struct Suite {
    /// A hash of its name and entries, so a replacement has another.
    pub id: i64,
    pub name: String,
    /// Empty unless it was made from a source.
    pub source: String,
    pub workloads: usize,
    /// The sum of the counts.
    pub calls: u64,
    pub create_time: f64,
}

impl Suite {
    pub fn new(name: &str, source: &str, entries: &[SuiteEntry], create_time: f64) -> Self {
        let mut digest = Digest::new("suite/1").field(name);
        for entry in entries {
            digest = digest
                .field(entry.workload.id.0.to_be_bytes())
                .field([u8::from(entry.any_variant)])
                .field(entry.count.to_be_bytes())
                .field(entry.target.text())
                .field(&entry.code);
        }
        Self {
            id: digest.finish_u64().cast_signed(),
            name: name.into(),
            source: source.into(),
            workloads: entries.len(),
            calls: entries.iter().map(|entry| entry.count).sum(),
            create_time,
        }
    }

    /// Reads the required name in `field`.
    pub fn parse_name(field: &str, text: &str) -> Result<String, Invalid> {
        match checked_text(field, text, NAME_BYTES)? {
            "" => Err(Invalid::new(field, "is required")),
            name => Ok(name.into()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct SuiteEntry {
    /// It need not be stored. Its tuner is empty if nobody named one.
    pub workload: Arc<Workload>,
    /// Whether nobody named its variant, so that a workload of any variant may answer.
    pub any_variant: bool,
    /// How often one run calls it.
    pub count: u64,
    /// What it was looked up for. It is used where a query or a job names no target.
    pub target: Arc<Target>,
    /// Likewise for a query or a job that names no code.
    pub code: String,
}

impl SuiteEntry {
    /// An entry that is exactly this workload, on any target.
    pub fn of(workload: Arc<Workload>, count: u64) -> Self {
        Self {
            workload,
            any_variant: false,
            count,
            target: Arc::default(),
            code: String::new(),
        }
    }

    /// The size of its key, target and names together.
    pub fn text_bytes(&self) -> usize {
        self.workload.text_bytes() + self.target.text().len() + self.code.len()
    }
}

/// Gathers a suite's entries: one for each workload, in the order of first mention.
#[derive(Default)]
pub struct SuiteEntries {
    by_workload: IndexMap<WorkloadId, SuiteEntry>,
    text_bytes: usize,
}

/// What the count of a workload is that a list has more than once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RepeatedCount {
    Sum,
    Largest,
}

impl SuiteEntries {
    /// A repeat takes away a target or a code that it does not share.
    pub fn add(&mut self, new: SuiteEntry, repeated: RepeatedCount) -> Result<(), Invalid> {
        let count = match self.by_workload.entry(new.workload.joined_id()) {
            Entry::Vacant(free) => {
                self.text_bytes += new.text_bytes();
                free.insert(new).count
            }
            Entry::Occupied(known) => {
                let known = known.into_mut();
                if !known.target.same_options(&new.target) {
                    known.target = Arc::default();
                }
                if known.code != new.code {
                    known.code.clear();
                }
                known.count = match repeated {
                    RepeatedCount::Sum => known.count.saturating_add(new.count),
                    RepeatedCount::Largest => known.count.max(new.count),
                };
                known.count
            }
        };
        Invalid::check_limit("count", count as usize, SUITE_COUNT, "calls")?;
        check_size(self.by_workload.len(), self.text_bytes)
    }

    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    pub fn into_list(self) -> Vec<SuiteEntry> {
        self.by_workload.into_values().collect()
    }
}

fn check_size(workloads: usize, text_bytes: usize) -> Result<(), Invalid> {
    let limit = if workloads > SUITE_WORKLOADS {
        format!("{SUITE_WORKLOADS} workloads")
    } else if text_bytes > SUITE_BYTES {
        format!("{SUITE_BYTES} bytes of keys, names and targets")
    } else {
        return Ok(());
    };
    Err(Invalid::new(
        "suite",
        format!("would pass the limit of {limit}"),
    ))
}

/// What a workload's count is in a suite that is made from records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Counting {
    /// As `Entries` for one file that lists layers, and else as `One`.
    #[default]
    Auto,
    Entries,
    One,
}

/// Makes a suite's entries from the records of a file, a folder or a run.
#[derive(Default)]
pub struct RecordedWorkloads {
    by_workload: IndexMap<WorkloadId, Appearances>,
    /// Each workload with each of the caller's numbers for a target and device.
    machines: HashSet<(WorkloadId, u64)>,
    has_failure: bool,
    text_bytes: usize,
}

struct Appearances {
    workload: Arc<Workload>,
    records: u64,
    /// With the repeats of a record.
    entries: u64,
}

/// One distinct record.
pub struct Appearance<'a> {
    pub workload: &'a Arc<Workload>,
    /// Any number that tells the workload's targets and devices apart.
    pub machine: u64,
    pub has_failed: bool,
    /// How often its file has it.
    pub entries: u64,
}

impl RecordedWorkloads {
    pub fn add(&mut self, record: Appearance) -> Result<(), Invalid> {
        let id = record.workload.joined_id();
        let known = self.by_workload.entry(id).or_insert_with(|| {
            self.text_bytes += record.workload.key.json().len();
            Appearances {
                workload: record.workload.clone(),
                records: 0,
                entries: 0,
            }
        });
        known.records += 1;
        known.entries += record.entries;
        self.machines.insert((id, record.machine));
        self.has_failure |= record.has_failed;
        check_size(self.by_workload.len(), self.text_bytes)
    }

    /// Notes that a record of this workload, which has been added, is in its file once more.
    pub fn add_repeat(&mut self, workload: &Workload) {
        if let Some(known) = self.by_workload.get_mut(&workload.joined_id()) {
            known.entries += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_workload.is_empty()
    }

    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    pub fn into_entries(self, counting: Counting) -> Vec<SuiteEntry> {
        let counts_entries = match counting {
            Counting::Auto => self.lists_layers(),
            Counting::Entries => true,
            Counting::One => false,
        };
        let entry = |known: Appearances| {
            let count = if counts_entries { known.entries } else { 1 };
            SuiteEntry::of(known.workload, count)
        };
        self.by_workload.into_values().map(entry).collect()
    }

    /// Whether the entries are the layers of a network, as a graph tuner writes them.
    ///
    /// A log of trials has many records of a workload, and repeats one only by accident. A list of
    /// layers repeats the same record for equal layers, though a few of them may get other configs.
    fn lists_layers(&self) -> bool {
        let workloads = || self.by_workload.values();
        let has_repeat = workloads().any(|known| known.entries > known.records);
        let with_one_record = workloads().filter(|known| known.records == 1).count();
        let most_have_one_record = 2 * with_one_record > self.by_workload.len();
        let each_has_one_machine = self.machines.len() == self.by_workload.len();
        has_repeat && most_have_one_record && each_has_one_machine && !self.has_failure
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::Key;

    fn workload(name: &str) -> Arc<Workload> {
        let key = Key::parse(&format!("{name:?}")).unwrap();
        Arc::new(Workload::new("mine", key, "").unwrap())
    }

    /// Each word is an entry: a workload's letter and a config's digit. After those, `!` is a
    /// failure and `@` another device.
    fn counts(file: &str, counting: Counting) -> String {
        let mut recorded = RecordedWorkloads::default();
        for record in file.split(' ').unique() {
            let appearance = Appearance {
                workload: &workload(&record[..1]),
                machine: record.ends_with('@').into(),
                has_failed: record.ends_with('!'),
                entries: file.split(' ').filter(|entry| *entry == record).count() as u64,
            };
            recorded.add(appearance).unwrap();
        }
        let entries = recorded.into_entries(counting);
        entries.iter().map(|entry| entry.count).join(" ")
    }

    #[test]
    fn entries_count_only_in_a_file_that_lists_layers() {
        let cases = [
            ("a1 b1 b1 c1", "1 2 1"),
            // Equal layers may get different configs.
            ("a1 b1 b1 b2 c1", "1 3 1"),
            ("a1 a2 a3 b1 b2", "1 1"),
            ("a1 a2 b1 b2 a1 a2 b1 b2", "1 1"),
            ("a1 a1 b1 b2", "1 1"),
            ("a1 b1 b2 c1", "1 1 1"),
            ("a1 b1 b1 c1!", "1 1 1"),
            ("a1 b1 b1 c1 c1@", "1 1 1"),
        ];
        for (file, wanted) in cases {
            assert_eq!(counts(file, Counting::Auto), wanted, "{file}");
        }
        assert_eq!(counts("a1 a2 a2 b1", Counting::Entries), "3 1");
        assert_eq!(counts("a1 b1 b1 c1", Counting::One), "1 1 1");
    }
}
