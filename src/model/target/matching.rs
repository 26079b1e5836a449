//! How two targets relate.
//!
//! No record's id depends on these rules, so they can improve without a migration.

use std::hash::{Hash, Hasher};

use super::{Digest, Target, instruction_set::InstructionSet};

impl Target {
    /// The same kind, and the same options however they are spelt.
    pub fn same_options(&self, other: &Self) -> bool {
        self.same_kind(other) && self.compared == other.compared
    }

    /// A hash that is equal for targets that have the same options.
    ///
    /// It changes when the matching rules do, so store it only with what may then be forgotten.
    pub fn options_digest(&self) -> [u8; 16] {
        let mut digest = Digest::new("options/1").field(&self.kind);
        for (name, value) in &self.compared {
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
        self.same_kind(wanted) && wanted.options_missing_from(self) == 0
    }

    /// The same kind, and both give the same `arch` or `mcpu`.
    pub fn same_arch(&self, other: &Self) -> bool {
        let agree = |name| self.option(name).is_some() && self.option(name) == other.option(name);
        let same_name = self.same_kind(other) && (agree("arch") || agree("mcpu"));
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
        self.options_missing_from(other) + other.options_missing_from(self)
    }

    /// How far apart two numbered architectures are, such as `sm_75` and `sm_86`.
    pub fn arch_distance(&self, other: &Self) -> Option<u32> {
        Some(self.arch_number()?.abs_diff(other.arch_number()?))
    }

    /// How many of this target's options `other` lacks or gives another value.
    fn options_missing_from(&self, other: &Self) -> usize {
        self.compared
            .iter()
            .filter(|(name, value)| other.compared.get(*name) != Some(value))
            .count()
    }

    fn arch_number(&self) -> Option<u32> {
        let arch = self.option("arch").or(self.option("mcpu"))?;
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
