//! How two targets relate.
//!
//! No record's id depends on these rules, so they can improve without a migration.

use std::{
    hash::{Hash, Hasher},
    iter,
};

use super::{Digest, Reading, Target, TargetOptions, instruction_set::InstructionSet};

impl Target {
    /// The same kind, and the same options however they are spelt.
    pub fn same_options(&self, other: &Self) -> bool {
        self.same_kind(other) && self.compared == other.compared
    }

    /// As [`Self::same_options`], but a tag that TVMs read differently may mean either target.
    ///
    /// This is for what a caller asks. Unlike that test, it cannot sort targets into groups.
    pub fn may_mean(&self, other: &Self) -> bool {
        let is_shared = |options| other.meanings().any(|others| others == options);
        self.same_kind(other) && self.meanings().any(is_shared)
    }

    /// A hash that is equal for targets that have the same options as release 1 read them.
    ///
    /// The ids of stored misses and jobs are made from it.
    pub fn options_digest(&self) -> [u8; 16] {
        let frozen = self.frozen();
        let mut digest = Digest::new("options/1").field(&frozen.kind);
        for (name, value) in &frozen.compared {
            digest = digest.field(name).field(value);
        }
        digest.finish()
    }

    /// Feeds a hasher with exactly what [`Self::same_options`] compares.
    pub fn hash_options(&self, state: &mut impl Hasher) {
        self.kind.hash(state);
        self.compared.hash(state);
    }

    pub fn same_kind(&self, other: &Self) -> bool {
        self.kind == other.kind
    }

    /// The same kind, and at least the options that `wanted` gives.
    pub fn has_options_of(&self, wanted: &Self) -> bool {
        let has_all = |wanted| self.meanings().any(|own| count_missing(wanted, own) == 0);
        self.same_kind(wanted) && wanted.meanings().any(has_all)
    }

    /// The same kind, and both give the same `arch` or `mcpu`.
    pub fn same_arch(&self, other: &Self) -> bool {
        let mut pairs = iter::zip(self.architectures(), other.architectures());
        let agree = pairs.any(|(own, others)| own.is_some() && own == others);
        let same_name = self.same_kind(other) && agree;
        // A CPU's name is not enough, since every instruction set has `-mcpu=generic`.
        same_name && (!self.is_cpu() || self.same_family(other))
    }

    /// The same kind and first key; for CPUs, the same instruction set.
    pub fn same_family(&self, other: &Self) -> bool {
        if !self.same_kind(other) {
            return false;
        }
        if !self.is_cpu() {
            return self.keys.first() == other.keys.first();
        }
        InstructionSet::of(self).agrees_with(&InstructionSet::of(other))
    }

    /// How many options one has that the other lacks or gives another value.
    pub fn option_distance(&self, other: &Self) -> usize {
        count_missing(&self.compared, &other.compared)
            + count_missing(&other.compared, &self.compared)
    }

    /// How far apart two numbered architectures are, such as `sm_75` and `sm_86`.
    pub fn arch_distance(&self, other: &Self) -> Option<u32> {
        Some(self.arch_number()?.abs_diff(other.arch_number()?))
    }

    /// Its `arch` and its `mcpu`, each as the hardware that it names.
    pub(super) fn architectures(&self) -> [Option<&str>; 2] {
        let written = [self.option("arch"), self.option("mcpu")];
        match self.reading {
            Reading::Current => written.map(|name| name.map(without_feature_letter)),
            Reading::Release1 => written,
        }
    }

    /// The compared options under each TVM that reads the text in its own way.
    fn meanings(&self) -> impl Iterator<Item = &TargetOptions> {
        iter::once(&self.compared).chain(&self.later_compared)
    }

    fn arch_number(&self) -> Option<u32> {
        let [arch, cpu] = self.architectures();
        let arch = arch.or(cpu)?;
        if let Some(digits) = arch.strip_prefix("sm_") {
            return digits.parse().ok();
        }
        // AMD's numbers are hexadecimal, as in `gfx90a`.
        u32::from_str_radix(arch.strip_prefix("gfx")?, 16).ok()
    }

    pub fn is_cpu(&self) -> bool {
        matches!(self.kind.as_str(), "llvm" | "c")
    }
}

/// How many of the `wanted` options `found` lacks or gives another value.
fn count_missing(wanted: &TargetOptions, found: &TargetOptions) -> usize {
    let is_missing = |(name, value): &(&String, &String)| found.get(*name) != Some(*value);
    wanted.iter().filter(is_missing).count()
}

/// `sm_90` of `sm_90a`. NVIDIA's letter allows more instructions on the same hardware.
fn without_feature_letter(name: &str) -> &str {
    match name.strip_suffix(|last: char| last.is_ascii_lowercase()) {
        Some(numbered) if numbered.starts_with("sm_") => numbered,
        _ => name,
    }
}
