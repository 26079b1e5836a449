//! The parsers, compiled from the main crate's sources, and what each fuzz target asserts of them.

#[path = "../src/formats/mod.rs"]
pub mod formats;
#[path = "../src/formats/tests/harness.rs"]
pub mod harness;
#[path = "../src/model/mod.rs"]
pub mod model;

use base64::{Engine, prelude::BASE64_STANDARD};
use formats::Format;
use harness::{Outcome, check_round_trips, hints};
use model::{Key, Target, json};

/// The input is a file's name, a line break, and its bytes. A MetaSchedule pair is the two files joined.
pub fn files(input: &[u8]) {
    let (name, data) = input.split_at(memchr::memchr(b'\n', input).unwrap_or(0));
    check_round_trips(&Outcome::of(&[], data.get(1..).unwrap_or_default(), &hints(&String::from_utf8_lossy(name))));
}

/// The input is three raw pickles, with `\xfe\xfd` between them, so that mutations need not get past base64.
pub fn pickle(input: &[u8]) {
    let (mut line, mut start) = (String::from("llvm"), 0);
    for end in memchr::memmem::find_iter(input, b"\xfe\xfd").take(2).chain([input.len()]) {
        line.extend(["\t", &BASE64_STANDARD.encode(&input[start..end])]);
        start = end + 2;
    }
    for versions in ["", "\t0.2\t0.16"] {
        check_round_trips(&Outcome::of(&[], format!("{line}{versions}").as_bytes(), &hints("")));
    }
}

/// The input is read as a target, and as a key of every tuner.
pub fn names(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(target) = Target::parse(&text) {
        assert_eq!(target.text(), text);
    }
    let Ok(key) = Key::parse(&text) else { return };
    let canonical = Key::parse(&json::canonical(&text, json::Bools::Distinct).unwrap());
    // The canonical spelling can be the longer one, and so be over the limit.
    if let Ok(canonical) = canonical {
        assert!(canonical == key && canonical.lookup_hash() == key.lookup_hash());
    }
    for tuner in Format::ALL.into_iter().filter_map(Format::tuner) {
        assert!(formats::workload(tuner, key.clone(), "").is_ok_and(|workload| workload.tuner == tuner) || text.len() > 1000);
    }
}
