//! Files as people really save them, and as crashes leave them.

use std::io::{self, Read, Write};

use flate2::write::GzEncoder;

use super::{harness::*, *};
use crate::{model::limits::CONTEXT_BYTES, tuners::Hints};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_way_a_file_is_saved_does_not_count() {
    for name in SAMPLES {
        let (clean, marked) = (short_text(name), format!("\u{feff}{}", short_text(name)));
        let expected = read_as(name, &clean).ids();
        assert!(!expected.is_empty(), "{name}");
        let halves = clean.as_bytes().split_at(clean.len() / 2);
        for (way, bytes) in [
            ("CRLF", clean.replace('\n', "\r\n").into_bytes()),
            ("CR", clean.replace('\n', "\r").into_bytes()),
            ("byte-order mark", marked.clone().into_bytes()),
            (
                "UTF-16LE",
                utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
            ),
            ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
            (
                "blank lines",
                format!("\n \n{}\n\n", clean.replace('\n', "\n\t\n")).into_bytes(),
            ),
            (
                "comments",
                format!(
                    "# run 1\n{}\n  # end",
                    clean.replacen('\n', "\n# note\n", 1)
                )
                .into_bytes(),
            ),
            (
                "CRLF after a comment",
                format!("# run 1\r\n{clean}").into_bytes(),
            ),
            (
                "a mark at a joint",
                format!("# run 1\n{marked}").into_bytes(),
            ),
            (
                "gzip in two members",
                [gzip(halves.0), gzip(halves.1)].concat(),
            ),
        ] {
            let outcome = read_as(name, bytes);
            assert_eq!(
                (outcome.ids(), outcome.refused),
                (expected.clone(), Vec::new()),
                "{name} with {way}"
            );
        }
        let titled = read_as(name, format!("Results of Monday\n\n{clean}"));
        assert_eq!(titled.ids(), expected, "{name} with a title");
        assert_refused(&titled, &[(1, "not a record")]);
    }
}

#[test]
fn a_spreadsheets_csv_gives_the_clean_rows() {
    let clean = text("awkward/tunableop-old-library.csv");
    let each_line = |change: &dyn Fn(&str) -> String| {
        clean
            .lines()
            .map(|line| change(line) + "\r\n")
            .collect::<String>()
    };
    for saved in [
        format!(
            "sep=;\n{}",
            clean.replace(',', ";").replace("0.011", "0,011")
        ),
        clean.replace(',', "\t").replace("0.011", "1,1E-02"),
        clean.replace("0.011", "\"0,011\""),
        clean
            .replace(',', " , ")
            .replace("Validator", "VALIDATOR")
            .replace("PT_VERSION", "pt_version"),
        each_line(&|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(&|line| format!("\"{line}\";;")),
        each_line(&|line| format!("{line},,\r\n,,,,")),
    ] {
        let outcome = read_as("a.csv", &saved);
        assert_eq!(
            (outcome.ids(), &outcome.refused),
            (read_as("a.csv", &clean).ids(), &Vec::new()),
            "{saved}"
        );
        let exported = export("tunableop", false, &outcome.records())
            .unwrap()
            .0
            .data;
        assert_eq!(
            String::from_utf8(exported)
                .unwrap()
                .replace("1.1E-02", "0.011"),
            clean
        );
    }
    assert_refused(
        &read_as("a.csv", clean.replace("0.011", "0,011")),
        &[(4, "decimal comma")],
    );
    assert_refused(
        &read_as("a.csv", clean.replace("0.011", "\"1,011\"")),
        &[(4, "decimals or thousands")],
    );
}

#[test]
fn a_misspelt_word_is_never_taken_for_a_failure() {
    let name = "kernel-tuner/cpu-T4.json";
    assert_eq!(
        read_as(name, text(name).replace("\"correct\"", "\" Correct\"")).ids(),
        sample(name).ids()
    );
    assert_refused(
        &read_as(name, text(name).replacen("\"correct\"", "\"corect\"", 1)),
        &[(1, "is not one of correct,")],
    );
    let own = r#"{"tunedb": 1, "tuner": "mine", "key": 1, "config": 2, "cost": [0.5]}"#;
    assert_refused(&read_as("a", own), &[(1, "unknown field `cost`")]);
}

#[test]
fn a_torn_entry_in_the_middle_of_a_cache_costs_only_itself() {
    let name = "kernel-tuner/cpu-closed.json";
    let whole = text(name);
    let torn = whole
        .lines()
        .position(|line| line.starts_with("\"64,2\""))
        .unwrap();
    for kept in [3, 7, 9, 14, 40, 120] {
        let lines = whole
            .lines()
            .enumerate()
            .map(|(at, line)| if at == torn { &line[..kept] } else { line });
        let outcome = read_as(name, lines.collect::<Vec<_>>().join("\n"));
        // Cut right after its brace, it looks like the start of an indented entry.
        if kept != 9 {
            assert_eq!(outcome.entries.len(), 5, "{kept}");
        }
        assert_eq!(outcome.refused[0].0, torn as u64 + 1, "{kept}");
    }
}

#[test]
fn a_cache_that_is_still_being_written_is_whole_so_far() {
    let running = text("kernel-tuner/cpu-unclosed.json");
    for (data, count) in [
        (&running[..], 1),
        (&running[..running.find("\n\"64,1\"").unwrap()], 0),
    ] {
        let outcome = read_as("cache.json", data);
        assert_eq!(
            (outcome.entries.len(), outcome.refused, outcome.unrecognized),
            (count, Vec::new(), None)
        );
    }
}

#[test]
fn damaged_gzip_keeps_what_came_before() {
    let log = text("autotvm/tuned.json.log");
    let (packed, all) = (gzip(log.as_bytes()), read_as("a.log", &log).ids());
    let cut = read_as("a.log.gz", &packed[..packed.len() / 2]);
    assert!(cut.entries.len() > 10 && all.starts_with(&cut.ids()));
    assert_refused(
        &cut,
        &[(cut.entries.len() as u64 + 1, "gzip data is cut short")],
    );
    assert_refused(
        &read_as("a.log.gz", b"\x1f\x8bnot really gzip"),
        &[(1, "gzip data is damaged")],
    );
}

#[test]
fn a_failing_reader_is_an_error_and_not_damage() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the client left",
            ))
        }
    }
    let packed = gzip(text(SAMPLES[0]).as_bytes());
    for start in [
        &b""[..],
        b"{\"input\"",
        &packed[..20],
        &packed[..packed.len() - 20],
    ] {
        let mut sink = |_| std::ops::ControlFlow::Continue(());
        let error = crate::tuners::read(
            &mut io::empty(),
            &mut start.chain(Broken),
            &Hints::default(),
            &mut sink,
        );
        assert_eq!(error.unwrap_err().to_string(), "the client left");
    }
}

#[test]
fn an_endless_line_costs_only_itself() {
    let log = text(SAMPLES[0]);
    let data = io::repeat(b'x')
        .take(CONTEXT_BYTES as u64 + 1)
        .chain(&b"\n"[..])
        .chain(log.as_bytes());
    let outcome = Outcome::of(
        &[],
        data,
        &Hints {
            line_offset: 10,
            ..hints("")
        },
    );
    assert_refused(&outcome, &[(11, "longer than the limit")]);
    assert_eq!(outcome.entries[0].line, 12);
}

#[test]
fn other_files_are_unrecognized_and_say_what_they_are() {
    let indented = format!("{:#}", crate::testing::json_lines(&text(SAMPLES[0]))[0]);
    for (data, part) in [
        (&b""[..], "empty"),
        (b"# only a comment\n", "empty"),
        (
            b"Notes\n\nSome words about GemmTunableOp_Half, and a tab\tor two\n",
            "not a supported format",
        ),
        (
            b"{\n \"name\": \"x\",\n \"results\": [1, 2],\n \"cache\": {\"a\": 1}\n}\n",
            "not any supported tuner's",
        ),
        (
            b"{\"input\": \"a prompt\", \"result\": \"an answer\"}\n",
            "not a supported format",
        ),
        (b"PK\x03\x04....", "zip archive"),
        (
            &utf16(&text(SAMPLES[0]), u16::to_be_bytes),
            "UTF-16 text with no byte-order mark",
        ),
        (b"\x7fELF\x02\x01\x01\0\xff\xfe\n\x80", "not UTF-8"),
        (indented.as_bytes(), "spread over several lines"),
    ] {
        let outcome = read_as("file", data);
        assert_refused(&outcome, &[]);
        assert!(
            outcome
                .unrecognized
                .as_ref()
                .is_some_and(|reason| reason.contains(part)),
            "{outcome:?}"
        );
    }
}

#[test]
fn text_that_starts_like_a_binary_file_is_still_text() {
    let outcome = read_as("a.log", format!("SQLite kernels\n{}", text(SAMPLES[0])));
    assert_eq!(outcome.ids(), sample(SAMPLES[0]).ids());
}

#[test]
fn a_bad_workload_line_keeps_its_place() {
    let module = text("awkward/metaschedule-placeholder/database_workload.json");
    let record = text(SAMPLES[3]).lines().nth(3).unwrap().to_owned();
    let records = [0, 1, 2]
        .map(|index| record.replacen("[0,", &format!("[{index},"), 1))
        .join("\n");
    let outcome = Outcome::of(
        format!("{}\n\n{module}", &module[..20]).as_bytes(),
        records.as_bytes(),
        &hints(""),
    );
    assert_refused(
        &outcome,
        &[
            (1, "workload 0 of database_workload.json is bad: incomplete"),
            (3, "has only 2"),
        ],
    );
    assert_eq!(outcome.entries[0].line, 2);

    assert_refused(
        &read_as("a", &record),
        &[(1, "needs database_workload.json")],
    );
    assert_refused(
        &read_as("a", &module),
        &[(0, "the records are in database_tuning_record.json")],
    );
    assert_eq!(read_as("a", module + &record).ids(), outcome.ids());
}
