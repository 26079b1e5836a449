//! The knobs of an entry, which are its members. An entry that is `null` has none.

use serde_json::Value;

use crate::learning::knobs::{Knob, KnobReader, MemberKnobs};

pub struct EntryKnobs;

impl KnobReader for EntryKnobs {
    fn knobs(&self, config: &Value) -> Vec<Knob> {
        if config.is_null() {
            return Vec::new();
        }
        MemberKnobs.knobs(config)
    }
}
