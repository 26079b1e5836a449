//! The workloads that a ban is about, whether they are stored yet or not.

use super::{Key, LookupHash, Workload};

#[derive(Debug, Clone)]
pub enum BanScope {
    Workload(WorkloadScope),
    /// Those whose name contains this text, which is in lower case.
    Name(String),
}

/// One workload, in every spelling of its key.
#[derive(Debug, Clone)]
pub struct WorkloadScope {
    pub key: Key,
    /// Empty for any.
    pub tuner: String,
    /// `None` for any.
    pub variant: Option<String>,
}

impl BanScope {
    pub fn covers(&self, workload: &Workload) -> bool {
        match self {
            Self::Workload(scope) => scope.covers(workload),
            Self::Name(part) => workload.name.to_lowercase().contains(part),
        }
    }

    /// Whether the two are about the same name, or this is about all of the other's workload.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Workload(own), Self::Workload(other)) => own.includes(other),
            (Self::Name(own), Self::Name(other)) => own == other,
            _ => false,
        }
    }
}

impl WorkloadScope {
    pub fn of(workload: &Workload) -> Self {
        Self {
            key: workload.key.clone(),
            tuner: workload.tuner.clone(),
            variant: Some(workload.variant.clone()),
        }
    }

    /// The lookup hash of every workload that it covers.
    pub fn lookup_hash(&self) -> LookupHash {
        self.key.lookup_hash()
    }

    fn covers(&self, workload: &Workload) -> bool {
        self.allows(&workload.tuner, Some(&workload.variant)) && self.has_key_of(workload)
    }

    fn includes(&self, other: &Self) -> bool {
        // A tuner may take two keys for one, so the other's key is read as its tuner's.
        let has_its_key = match Workload::new(&other.tuner, other.key.clone(), "") {
            Ok(workload) => self.has_key_of(&workload),
            Err(_) => self.key == other.key,
        };
        self.allows(&other.tuner, other.variant.as_ref()) && has_its_key
    }

    fn allows(&self, tuner: &str, variant: Option<&String>) -> bool {
        let has_tuner = self.tuner.is_empty() || self.tuner == tuner;
        let has_variant = self.variant.is_none() || self.variant.as_ref() == variant;
        has_tuner && has_variant
    }

    fn has_key_of(&self, workload: &Workload) -> bool {
        workload.answers_to(&self.key) && workload.key.lookup_hash() == self.lookup_hash()
    }
}
