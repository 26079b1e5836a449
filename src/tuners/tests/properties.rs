//! Seeded property tests of each parser. The targets in `fuzz/` check the same properties.

use std::io::{self, Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{harness::*, samples::*};
use crate::{
    model::{Key, Target},
    text::{
        FormatError,
        csv_row::CsvRow,
        lenient_json,
        pickle::{Encoder, Pickle},
        python_json,
    },
};

/// Texts that mean something to one parser or another.
const AWKWARD_TEXTS: [&str; 16] = [
    "\"", "\\", "{", "}", "[", "]", ",", ":", "\n", "\t", "NaN", "-inf", "null", "1e999", "\\x",
    "é",
];

fn awkward_text(random: &mut Rng) -> &'static str {
    AWKWARD_TEXTS[random.usize(..AWKWARD_TEXTS.len())]
}

/// The bytes with one to three cuts, insertions, gaps or replacements.
fn mutated(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..12)).min(bytes.len());
        match random.u8(..5) {
            0 => bytes.truncate(start),
            1 => bytes.insert(start, random.u8(..)),
            2 => drop(bytes.drain(start..end)),
            _ => drop(bytes.splice(start..end, awkward_text(random).bytes())),
        }
    }
    bytes
}

fn any_text(random: &mut Rng) -> String {
    (0..random.usize(..5))
        .map(|_| awkward_text(random))
        .collect()
}

fn any_json(random: &mut Rng, depth: usize) -> Value {
    // The last two kinds hold other values.
    let kinds = if depth == 0 { 5 } else { 7 };
    match random.u8(..kinds) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => (random.i64(..) >> random.u8(..64)).into(),
        3 => f64::from_bits(random.u64(..)).into(),
        4 => any_text(random).into(),
        5 => (0..random.usize(..4))
            .map(|_| any_json(random, depth - 1))
            .collect(),
        _ => (0..random.usize(..4))
            .map(|_| (any_text(random), any_json(random, depth - 1)))
            .collect(),
    }
}

/// The name and text of every sample, and of a file in tunedb's format with a record of each.
fn files() -> Vec<(&'static str, String)> {
    let mut files = Vec::from(SAMPLES.map(|name| (name, short_text(name))));
    let first_records = SAMPLES.map(|name| short_sample(name).first());
    files.push(("all.jsonl", export("tunedb", &first_records).data));
    files
}

#[test]
fn whatever_is_read_from_a_damaged_file_can_be_written_and_read_again() {
    let mut random = Rng::with_seed(1);
    for (name, file) in files() {
        let mut records = 0;
        for _ in 0..60 {
            let imported = read_as(name, mutated(&mut random, file.as_bytes()));
            check_round_trips(&imported);
            records += imported.entries.len();
        }
        assert!(
            records > 0,
            "no record of {name} survived, so nothing was checked"
        );
    }
}

#[test]
fn a_file_cut_anywhere_gives_its_first_records_or_says_why_not() {
    let mut random = Rng::with_seed(2);
    for (name, file) in files() {
        let all = read_as(name, &file).ids();
        for _ in 0..60 {
            let cut = read_as(name, &file.as_bytes()[..random.usize(..file.len())]);
            let has_warned = cut.warnings.iter().any(|text| text.contains("cut short"));
            assert!(all.starts_with(&cut.ids()) || has_warned, "{name}: {cut:?}");
        }
    }
}

/// Gives its bytes a few at a time.
struct Trickle<'a> {
    bytes: &'a [u8],
    random: Rng,
}

impl Read for Trickle<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.random.usize(1..300).min(out.len());
        self.bytes.read(&mut out[..count])
    }
}

fn lines(imported: &Imported) -> Vec<u64> {
    imported.entries.iter().map(|entry| entry.line).collect()
}

#[test]
fn how_the_bytes_arrive_does_not_count() {
    for (seed, (name, file)) in (0..).zip(files()) {
        // Some read is then sure to end inside a character.
        let comment = "🚀".repeat(201);
        let file = format!("\u{feff}# {comment}\r\n{}", file.replace('\n', "\r\n"));
        let expected = read_as(name, &file);
        assert!(!expected.entries.is_empty(), "{name}");

        let utf16: Vec<u8> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [file.as_bytes(), &utf16] {
            let random = Rng::with_seed(seed);
            let trickled =
                import_pair(&companion_of(name), Trickle { bytes, random }, &hints(name));
            assert_eq!(trickled.ids(), expected.ids(), "{name}");
            assert_eq!(lines(&trickled), lines(&expected), "{name}");
        }
    }
}

fn pickle_as_json(bytes: &[u8]) -> Result<String, FormatError> {
    Pickle::decode(bytes)?.root().json()
}

#[test]
fn any_value_survives_pickling_mending_and_spacing() {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let mut random = Rng::with_seed(3);
    for _ in 0..2000 {
        let value = any_json(&mut random, 3);
        let text = format!("{value:#}");
        assert_eq!(lenient_json::mend(&text), text);
        assert_eq!(parsed(&python_json::spaced(&text)), value);

        let encoded = Encoder::base64(|out| out.json(&text)).unwrap();
        let pickle = BASE64_STANDARD.decode(encoded).unwrap();
        assert_eq!(parsed(&pickle_as_json(&pickle).unwrap()), value);

        // A damaged pickle is refused, or gives JSON.
        if let Ok(text) = pickle_as_json(&mutated(&mut random, &pickle)) {
            serde_json::from_str::<IgnoredAny>(&lenient_json::mend(&text)).unwrap();
        }
    }
}

#[test]
fn any_cells_survive_quoting() {
    let mut random = Rng::with_seed(4);
    for _ in 0..2000 {
        let mut any_cell = || format!("<{}>", any_text(&mut random));
        let cells = ["first".into(), any_cell(), any_cell()];
        let quoted = cells
            .each_ref()
            .map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")));
        let separator = [",", ";", "\t"][random.usize(..3)];
        assert_eq!(CsvRow::split(&quoted.join(separator)).unwrap().cells, cells);
    }
}

#[test]
fn any_target_or_key_is_refused_or_keeps_its_meaning() {
    let targets = [
        "llvm -keys=cpu -link-params=0 -host='c -system-lib' -mattr=+a,+b",
        r#"{"kind":"cuda","host":{"kind":"c"}}"#,
    ];
    let mut random = Rng::with_seed(5);
    for _ in 0..2000 {
        let whole = targets[random.usize(..targets.len())];
        let bytes = mutated(&mut random, whole.as_bytes());
        let text = String::from_utf8_lossy(&bytes);
        if let Ok(target) = Target::parse(&text) {
            let padded = Target::parse(&format!(" {text}")).unwrap();
            assert_eq!(padded.keys(), target.keys());
        }

        let value = any_json(&mut random, 3);
        let indented = Key::parse(&format!("{value:#}")).unwrap();
        assert_eq!(indented, Key::parse(&value.to_string()).unwrap());
    }
}
