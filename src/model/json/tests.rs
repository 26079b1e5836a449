//! The canonical spelling, and the agreement of its two writers.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::value::RawValue;

use super::*;
use crate::model::limits::JSON_DEPTH;

/// Some of these are plain JSON, and some only look like it.
const SCALARS: [&str; 11] = [
    "0",
    "-7",
    "120",
    "true",
    "false",
    "null",
    r#""é,]""#,
    r#""\"]""#,
    "1.0",
    "-0",
    "1e2",
];

fn any_json(random: &mut Rng, depth: u8) -> String {
    let kind = random.u8(..depth);
    let count = random.usize(..4);
    match kind {
        0 => random.choice(SCALARS).unwrap().into(),
        1 => {
            let members = ["b", "a", "ab"][..count]
                .iter()
                .map(|name| format!(r#""{name}": {}"#, any_json(random, depth - 1)))
                .join(", ");
            format!("{{{members}}}")
        }
        _ => {
            let items = (0..count).map(|_| any_json(random, depth - 1)).join(",");
            format!("[{items}]")
        }
    }
}

/// JSON texts, of which half have one stray character, each with a way to read booleans.
fn random_cases() -> impl Iterator<Item = (String, Bools)> {
    let mut random = Rng::with_seed(1);
    (0..30_000).map(move |_| {
        let mut text = any_json(&mut random, 4);
        if random.bool() {
            let at = text.floor_char_boundary(random.usize(..=text.len()));
            let stray = random.choice(*b"0-,:[]{}\" \n").unwrap();
            text.insert(at, stray.into());
        }
        let bools = random.choice([Bools::Distinct, Bools::AsNumbers]).unwrap();
        (text, bools)
    })
}

#[test]
fn spelling_does_not_count() {
    let text = concat!(
        r#" {"b": [8.0, -0.0, 1e2, 0.00150, "\u0041,"], "#,
        r#""a": {"y": null, "x": true}, "c": [], "d": {}} "#,
    );
    let expected = r#"{"a":{"x":true,"y":null},"b":[8,0,100,1.5e-3,"A,"],"c":[],"d":{}}"#;
    assert_eq!(canonical(text, Bools::Distinct).unwrap(), expected);
    assert_eq!(
        canonical("[true, false]", Bools::AsNumbers).unwrap(),
        "[1,0]"
    );
}

#[test]
fn the_fast_path_agrees_with_the_full_parser() {
    let mut plain_texts = 0;
    for (text, bools) in random_cases() {
        if let Some(fast) = plain::rewrite(&text, bools) {
            assert_eq!(Some(fast), canonical::rewrite(&text, bools).ok(), "{text}");
            plain_texts += 1;
        }
    }
    assert!(plain_texts > 5000);
}

#[test]
fn a_member_is_found_where_the_full_parser_finds_it() {
    for (text, bools) in random_cases() {
        let Ok(object) = canonical(&text, bools) else {
            continue;
        };
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(&object).unwrap_or_default();
        let expected = members.get("b").map(|value| value.get());
        assert_eq!(member(&object, "b"), expected, "{text}");
    }
}

#[test]
fn large_integers_keep_every_digit() {
    let text = "[9007199254740993,18446744073709551615]";
    assert_eq!(canonical(text, Bools::Distinct).unwrap(), text);
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(canonical(&nested(JSON_DEPTH), Bools::Distinct).is_ok());
    let error = canonical(&nested(100_000), Bools::Distinct).unwrap_err();
    assert!(error.to_string().contains("limit of 64"), "{error}");
}

#[test]
fn compacting_leaves_strings_alone() {
    assert_eq!(
        compact("[ \"a \\\" b\\\\\" ,\n 1.0 ]"),
        r#"["a \" b\\",1.0]"#
    );
}
