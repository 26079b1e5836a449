//! Seeded property tests of each parser. The targets in `fuzz/` search for breaches of the same properties.

use std::io::{self, Read};

use fastrand::Rng;
use serde_json::Value;

use super::{harness::*, *};
use crate::{
    model::{Key, Target},
    text::{csv_row::CsvRow, lenient_json, pickle, python_json},
};

const SPLICES: [&str; 16] = [
    "\"", "\\", "{", "}", "[", "]", ",", ":", "\n", "\t", "NaN", "-inf", "null", "1e999", "\\x",
    "é",
];

fn mutated(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = (start + random.usize(..12)).min(bytes.len());
        match random.u8(..5) {
            0 => bytes.truncate(start),
            1 => bytes.insert(start, random.u8(..)),
            2 => _ = bytes.drain(start..end),
            _ => _ = bytes.splice(start..end, SPLICES[random.usize(..SPLICES.len())].bytes()),
        }
    }
    bytes
}

fn any_text(random: &mut Rng) -> String {
    (0..random.usize(..5))
        .map(|_| SPLICES[random.usize(..SPLICES.len())])
        .collect()
}

fn any_json(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 7 }) {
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

/// Every sample, and all of them in our own format.
fn files() -> Vec<(&'static str, String)> {
    let firsts: Vec<_> = SAMPLES
        .iter()
        .map(|name| read_as(name, short_text(name)).records().remove(0))
        .collect();
    let own = String::from_utf8(export("tunedb", false, &firsts).unwrap().0.data).unwrap();
    SAMPLES
        .into_iter()
        .map(|name| (name, short_text(name)))
        .chain([("all.jsonl", own)])
        .collect()
}

#[test]
fn whatever_is_read_from_a_damaged_file_can_be_written_and_read_again() {
    let mut random = Rng::with_seed(1);
    for (name, file) in files() {
        let mut kept = 0;
        for _ in 0..60 {
            let outcome = read_as(name, mutated(&mut random, file.as_bytes()));
            check_round_trips(&outcome);
            kept += outcome.entries.len();
        }
        assert!(
            kept > 0,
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
            let outcome = read_as(name, &file.as_bytes()[..random.usize(..file.len())]);
            let doubted = outcome
                .warnings
                .iter()
                .any(|warning| warning.contains("cut short"));
            assert!(
                all.starts_with(&outcome.ids()) || doubted,
                "{name}: {outcome:?}"
            );
        }
    }
}

#[test]
fn how_the_bytes_arrive_does_not_count() {
    struct Trickle<'a>(&'a [u8], Rng);
    impl Read for Trickle<'_> {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let count = self.1.usize(1..300).min(out.len());
            self.0.read(&mut out[..count])
        }
    }
    for (seed, (name, file)) in (0..)
        .zip(files())
        .filter(|(_, file)| !file.0.ends_with(RECORD_FILE))
    {
        let file = format!(
            "\u{feff}# 🚀{}\r\n{}",
            "🚀".repeat(200),
            file.replace('\n', "\r\n")
        );
        let lines = |outcome: Outcome| {
            (
                outcome.ids(),
                outcome
                    .entries
                    .iter()
                    .map(|entry| entry.line)
                    .collect::<Vec<_>>(),
            )
        };
        for bytes in [
            file.clone().into_bytes(),
            file.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            let trickled = Outcome::of(&[], Trickle(&bytes, Rng::with_seed(seed)), &hints(name));
            assert_eq!(lines(trickled), lines(read_as(name, &file)), "{name}");
        }
    }
}

#[test]
fn any_value_survives_pickling_mending_and_spacing() {
    let mut random = Rng::with_seed(3);
    for _ in 0..2000 {
        let value = any_json(&mut random, 3);
        let text = format!("{value:#}");
        assert_eq!(lenient_json::mend(&text), text);
        assert_eq!(
            serde_json::from_str::<Value>(&python_json::spaced(&text)).unwrap(),
            value
        );

        let encoded = pickle::Encoder::base64(|out| out.json(&text)).unwrap();
        let bytes = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap();
        let decoded = pickle::Pickle::decode(&bytes)
            .unwrap()
            .root()
            .json()
            .unwrap();
        assert_eq!(serde_json::from_str::<Value>(&decoded).unwrap(), value);

        if let Ok(text) = pickle::Pickle::decode(&mutated(&mut random, &bytes))
            .and_then(|pickle| pickle.root().json())
        {
            serde_json::from_str::<serde::de::IgnoredAny>(&lenient_json::mend(&text)).unwrap();
        }
    }
}

#[test]
fn any_cells_survive_quoting() {
    let mut random = Rng::with_seed(4);
    for _ in 0..2000 {
        let cells = [
            "first".into(),
            format!("<{}>", any_text(&mut random)),
            format!("<{}>", any_text(&mut random)),
        ];
        let quoted = cells
            .clone()
            .map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")));
        assert_eq!(
            CsvRow::split(&quoted.join([",", ";", "\t"][random.usize(..3)]))
                .unwrap()
                .cells,
            cells
        );
    }
}

#[test]
fn any_target_or_key_is_refused_or_keeps_its_meaning() {
    let mut random = Rng::with_seed(5);
    let texts = [
        "llvm -keys=cpu -link-params=0 -host='c -system-lib' -mattr=+a,+b",
        r#"{"kind":"cuda","host":{"kind":"c"}}"#,
    ];
    for _ in 0..2000 {
        let text = texts[random.usize(..2)];
        let text = String::from_utf8_lossy(&mutated(&mut random, text.as_bytes())).into_owned();
        if let Ok(target) = Target::parse(&text) {
            assert_eq!(
                Target::parse(&format!(" {text}")).unwrap().keys(),
                target.keys()
            );
        }
        let value = any_json(&mut random, 3);
        assert_eq!(
            Key::parse(&format!("{value:#}")).unwrap(),
            Key::parse(&value.to_string()).unwrap()
        );
    }
}
