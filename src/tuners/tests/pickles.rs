//! AutoTVM's pickle lines: they are read as data, and are the same records as its JSON lines.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{harness::*, samples::*};
use crate::{
    model::json::{Bools, canonical},
    text::{FormatError, pickle::Pickle},
};

const JSON_TWIN: &str = "autotvm/tuned.json.log";

fn pickle_as_json(bytes: &[u8]) -> Result<String, FormatError> {
    Pickle::decode(bytes)?.root().json()
}

/// Each line of a JSON log in a spelling that depends only on its value.
fn canonical_lines(log: &str) -> Vec<String> {
    let lines = log
        .lines()
        .map(|line| canonical(line, Bools::Distinct).unwrap());
    lines.collect()
}

#[test]
fn a_pickle_log_and_its_json_twin_export_as_each_other() {
    let pickled = sample(PICKLE);
    let twin = sample(JSON_TWIN);
    assert_eq!(pickled.entries.len(), 126);
    assert_eq!(pickled.ids(), twin.ids());
    let traceback = pickled.first().trial.error_text;
    assert!(traceback.ends_with("['Too large factor for unrolling']"));

    let as_json = export("autotvm", &pickled.records()).data;
    assert_eq!(canonical_lines(&as_json), canonical_lines(&text(JSON_TWIN)));

    let as_pickle = export("autotvm_pickle", &twin.records()).read_back();
    assert_eq!(as_pickle.ids(), twin.ids());
    assert_eq!(as_pickle.first().trial.costs, [1e9]);
}

#[test]
fn the_old_version_goes_to_a_pickle_and_back_too() {
    let old = sample("awkward/mixed-versions.log");

    let pickled = export("autotvm_pickle", &old.records()).read_back();
    assert_eq!(pickled.ids(), old.ids());
    assert_eq!(pickled.first().trial.original.split('\t').count(), 4);

    let again = export("autotvm", &pickled.records()).read_back();
    assert_eq!(again.ids(), old.ids());
    assert!(again.first().trial.original.contains(r#""t": "direct""#));
}

#[test]
fn every_protocol_is_read() {
    let imported = sample("autotvm/protocols.pickle.log");
    assert_refused(&imported, &[]);
    let first = imported.first();
    assert_eq!(imported.ids(), [first.id; 6]);
    let config = first.trial.config;
    assert!(config.starts_with(r#"{"index": 5000000000, "#), "{config}");
    assert!(
        config.contains(r#"["größe", "ot", [0.5, null, true]]"#),
        "{config}"
    );

    let from_python_2 = pickle_as_json(b"(lp0\nS'a\\n\\x41'\np1\naL-5L\naI01\nag1\na.");
    assert_eq!(from_python_2.unwrap(), r#"["a\nA", -5, true, "a\nA"]"#);
}

#[test]
fn a_line_that_names_other_code_is_stored_but_never_handed_on() {
    let log = text(PICKLE);
    let mut fields: Vec<&str> = log.lines().next().unwrap().split('\t').collect();
    let result = b"((cmy_runner\nLostBoard\n(Vboard 3\ntRtI4\nF1.5\nF2.5\nt.";
    let result_field = BASE64_STANDARD.encode(result);
    fields[3] = &result_field;
    let imported = read_as("a.log", fields.join("\t"));
    assert_eq!(imported.first().trial.error_text, "LostBoard: board 3");

    let exported = export("autotvm_pickle", &imported.records());

    assert_one_warning(&exported.summary.warnings, "written anew");
    let again = exported.read_back();
    assert_eq!(again.ids(), imported.ids());
    assert_eq!(again.first().trial.error_text, "");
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
        let FormatError(cause) = pickle_as_json(bytes).unwrap_err();
        assert!(cause.contains(part), "{cause}");
    }
}
