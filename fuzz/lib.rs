//! What each fuzz target asserts of tunedb's parsers.
//!
//! The main crate exports no parser, so the layers that hold them are compiled again here from the
//! same sources. They use no other layer, and neither gRPC nor SQL.

// The layers are public only here, so the rules for a public API do not apply.
#[allow(clippy::len_without_is_empty)]
#[path = "../src"]
pub mod layers {
    pub mod learning;
    pub mod model;
    pub mod text;
    pub mod tuners;
}

#[path = "../src/tuners/tests/harness.rs"]
pub mod harness;

use base64::{Engine, prelude::BASE64_STANDARD};
use harness::{check_round_trips, hints, import, import_pair};
// The layers name each other from the crate's root.
pub use layers::*;
use model::{Key, Target, json};

/// Stands between the pickles, or the files, of one input.
const SEPARATOR: &[u8] = b"\xfe\xfd";
/// A key of up to this length cannot state enough tensors to pass a limit.
const SHORT_KEY_BYTES: usize = 1000;

/// The input is a file's path, a line break, and its bytes. A companion and a separator may come
/// before those.
pub fn files(input: &[u8]) {
    let name_length = memchr::memchr(b'\n', input).unwrap_or(0);
    let name = String::from_utf8_lossy(&input[..name_length]);
    let data = input.get(name_length + 1..).unwrap_or_default();
    let (companion, data) = match memchr::memmem::find(data, SEPARATOR) {
        Some(end) => (&data[..end], &data[end + SEPARATOR.len()..]),
        None => (&[][..], data),
    };
    let companion = String::from_utf8_lossy(companion);
    check_round_trips(&import_pair(&companion, data, &hints(&name)));
}

/// The input is the three pickles of a line, raw, so that mutations need not get past base64.
pub fn pickle(input: &[u8]) {
    let mut fields = vec![String::from("llvm")];
    let mut start = 0;
    let separators = memchr::memmem::find_iter(input, SEPARATOR).take(2);
    for end in separators.chain([input.len()]) {
        fields.push(BASE64_STANDARD.encode(&input[start..end]));
        start = end + SEPARATOR.len();
    }

    let old_line = fields.join("\t");
    let current_line = format!("{old_line}\t0.2\t0.16");
    for line in [old_line, current_line] {
        check_round_trips(&import(line.as_bytes(), &hints("")));
    }
}

/// The input is read as a target, and as a key of every tuner.
pub fn names(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(target) = Target::parse(&text) {
        assert_eq!(target.text(), text);
    }
    let Ok(key) = Key::parse(&text) else { return };

    // The canonical spelling can be the longer one, and so be over the limit.
    let spelling = json::canonical(&text, json::Bools::Distinct).unwrap();
    if let Ok(canonical) = Key::parse(&spelling) {
        assert!(canonical == key);
        assert!(canonical.lookup_hash() == key.lookup_hash());
    }

    for tuner in tuners::all() {
        match tuners::workload(tuner.name(), key.clone(), "") {
            Ok(workload) => assert_eq!(workload.tuner, tuner.name()),
            Err(error) => assert!(text.len() > SHORT_KEY_BYTES, "{error}"),
        }
    }
}
