//! Pickle is data.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{harness::*, *};
use crate::{
    model::json::{Bools, canonical},
    text::pickle::Pickle,
};

fn json(bytes: &[u8]) -> Result<String, String> {
    Pickle::decode(bytes)
        .and_then(|pickle| pickle.root().json())
        .map_err(|fault| fault.0)
}

#[test]
fn a_pickle_log_and_its_json_twin_export_as_each_other() {
    let (pickled, twin) = (
        sample("autotvm/tuned.pickle.log"),
        sample("autotvm/tuned.json.log"),
    );
    assert_eq!((pickled.entries.len(), pickled.ids()), (126, twin.ids()));
    assert!(
        pickled.records()[0]
            .trial
            .error_text
            .ends_with("['Too large factor for unrolling']")
    );

    let as_json = export("autotvm", false, &pickled.records()).unwrap().0.data;
    let by_value = |log: &str| {
        log.lines()
            .map(|line| canonical(line, Bools::Distinct).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        by_value(&String::from_utf8(as_json).unwrap()),
        by_value(&text("autotvm/tuned.json.log"))
    );
    let as_pickle = read_back(&export("autotvm_pickle", false, &twin.records()).unwrap());
    assert_eq!(as_pickle.ids(), twin.ids());
    assert_eq!(as_pickle.records()[0].trial.costs, [1e9]);
}

#[test]
fn version_one_crosses_over_too() {
    let old = sample("awkward/mixed-versions.log");
    let pickled = read_back(&export("autotvm_pickle", false, &old.records()).unwrap());
    assert_eq!(pickled.records()[0].trial.original.split('\t').count(), 4);
    let again = read_back(&export("autotvm", false, &pickled.records()).unwrap());
    assert_eq!((pickled.ids(), again.ids()), (old.ids(), old.ids()));
    assert!(
        again.records()[0]
            .trial
            .original
            .contains(r#""t": "direct""#)
    );
}

#[test]
fn every_protocol_is_read() {
    let pickles = text("autotvm/protocols.pickle.log");
    let outcome = read_as("a.log", &pickles);
    assert_refused(&outcome, &[]);
    assert_eq!(outcome.ids(), [outcome.ids()[0]; 6]);
    let config = &outcome.records()[0].trial.config;
    assert!(
        config.starts_with(r#"{"index": 5000000000, "#)
            && config.contains(r#"["größe", "ot", [0.5, null, true]]"#),
        "{config}"
    );

    assert_eq!(
        json(b"(lp0\nS'a\\n\\x41'\np1\naL-5L\naI01\nag1\na.").unwrap(),
        r#"["a\nA", -5, true, "a\nA"]"#
    );
}

#[test]
fn a_line_that_names_other_code_is_stored_but_never_handed_on() {
    let line = short_text(SAMPLES[1]).lines().next().unwrap().to_owned();
    let mut fields: Vec<&str> = line.split('\t').collect();
    let result =
        BASE64_STANDARD.encode(b"((cmy_runner\nLostBoard\n(Vboard 3\ntRtI4\nF1.5\nF2.5\nt.");
    fields[3] = &result;
    let outcome = read_as("a.log", fields.join("\t"));
    assert_eq!(outcome.records()[0].trial.error_text, "LostBoard: board 3");

    let exported = export("autotvm_pickle", false, &outcome.records()).unwrap();
    assert!(exported.1.warnings[0].contains("written anew"));
    let again = read_back(&exported);
    assert_eq!(
        (again.ids(), &*again.records()[0].trial.error_text),
        (outcome.ids(), "")
    );
}

#[test]
fn depth_and_size_are_bounded() {
    let deep = [&b"N"[..], &[0x85; 100_000], b"."].concat();
    let holds_itself = b"]q\0h\0a.";
    let doubling = [&b"N"[..], &b"2\x86".repeat(60), b"."].concat();
    for (bytes, part) in [
        (&deep[..], "nested deeper"),
        (holds_itself, "nested deeper"),
        (&doubling, "unfolds to more"),
        (b"\x8d\xff\xff\xff\xff\xff\xff\xff\x7f.", "cut short"),
        (b"Nr\xff\xff\xff\xffh\x01.", "never stored"),
        (b"Pid\n.", "opcode 0x50"),
    ] {
        assert!(json(bytes).unwrap_err().contains(part), "{part}");
    }
}
