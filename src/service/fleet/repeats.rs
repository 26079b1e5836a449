//! Remembers which lookups missed lately, in a fixed amount of memory.
//!
//! It tells a miss that keeps coming from the shapes of a sweep, which each come at one time. It
//! has to remember far more of them than could be stored, so it keeps only hashes.

/// A lookup is forgotten when another takes its slot, so after about this many others.
const SLOTS: usize = 1 << 18;

#[derive(Default)]
pub struct Repeats {
    /// It stays empty until the first miss.
    slots: Vec<Slot>,
    /// Counts the flushes.
    round: u32,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    fingerprint: u32,
    first_round: u32,
}

impl Repeats {
    /// Notes a lookup by its hash, and says whether it was noted in an earlier round.
    pub fn note(&mut self, hash: u64) -> bool {
        self.slots.resize(SLOTS, Slot::default());
        let fingerprint = (hash >> 32) as u32;
        let slot = &mut self.slots[hash as usize % SLOTS];
        if slot.fingerprint != fingerprint {
            *slot = Slot {
                fingerprint,
                first_round: self.round,
            };
        }
        slot.first_round != self.round
    }

    pub fn next_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }
}
