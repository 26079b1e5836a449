//! Files as people really save them, and as crashes leave them.

use std::{
    io::{self, Read, Write},
    ops::ControlFlow,
};

use flate2::{Compression, write::GzEncoder};

use super::{harness::*, samples::*};
use crate::{
    model::limits::CONTEXT_BYTES,
    testing::json_lines,
    tuners::{self, Hints},
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

/// Each way to save a text, with its name.
fn ways_to_save(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let marked = format!("\u{feff}{clean}");
    let spaced = clean.replace('\n', "\n\t\n");
    let with_note = clean.replacen('\n', "\n# note\n", 1);
    let (start, end) = clean.as_bytes().split_at(clean.len() / 2);
    vec![
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("CR", clean.replace('\n', "\r").into()),
        ("CRLF after a comment", format!("# run 1\r\n{clean}").into()),
        ("a byte-order mark", marked.clone().into()),
        ("a mark at a joint", format!("# run 1\n{marked}").into()),
        (
            "UTF-16LE",
            utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        ),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("blank lines", format!("\n \n{spaced}\n\n").into()),
        ("comments", format!("# run 1\n{with_note}\n  # end").into()),
        ("gzip in two members", [gzip(start), gzip(end)].concat()),
    ]
}

#[test]
fn the_way_a_file_is_saved_does_not_count() {
    for name in SAMPLES {
        let clean = short_text(name);
        let expected = read_as(name, &clean).ids();
        assert!(!expected.is_empty(), "{name}");

        for (way, bytes) in ways_to_save(&clean) {
            let imported = read_as(name, bytes);
            assert_eq!(imported.refused, [], "{name} with {way}");
            assert_eq!(imported.ids(), expected, "{name} with {way}");
        }

        let titled = read_as(name, format!("Results of Monday\n\n{clean}"));
        assert_eq!(titled.ids(), expected, "{name} with a title");
        // Only a table with a header shows where its title ends.
        if name == AITER {
            assert_refused(&titled, &[]);
            assert_one_warning(&titled.warnings, "above the header");
        } else {
            assert_refused(&titled, &[(1, "not a record")]);
        }
    }
}

#[test]
fn a_spreadsheets_csv_gives_the_clean_rows() {
    let clean = text(TUNABLEOP);
    let on_each_line = |change: fn(&str) -> String| -> String {
        clean.lines().map(|line| change(line) + "\r\n").collect()
    };
    let with_semicolons = clean.replace(',', ";").replace("0.011", "0,011");
    let in_other_case = clean
        .replace("Validator", "VALIDATOR")
        .replace("PT_VERSION", "pt_version");
    for saved in [
        format!("sep=;\n{with_semicolons}"),
        clean.replace(',', "\t").replace("0.011", "1,1E-02"),
        clean.replace("0.011", "\"0,011\""),
        in_other_case.replace(',', " , "),
        on_each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        on_each_line(|line| format!("\"{line}\";;")),
        on_each_line(|line| format!("{line},,\r\n,,,,")),
    ] {
        let imported = read_as("a.csv", &saved);
        assert_eq!(imported.refused, [], "{saved}");
        assert_eq!(imported.ids(), sample(TUNABLEOP).ids(), "{saved}");
        let exported = export("tunableop", &imported.records());
        assert_eq!(exported.data.replace("1.1E-02", "0.011"), clean);
    }
}

#[test]
fn a_comma_that_could_mean_two_things_is_refused() {
    let with_time = |time| read_as("a.csv", text(TUNABLEOP).replace("0.011", time));
    assert_refused(&with_time("0,011"), &[(4, "decimal comma")]);
    assert_refused(&with_time("\"1,011\""), &[(4, "decimals or thousands")]);
}

#[test]
fn a_misspelt_word_is_never_taken_for_a_failure() {
    let untidy = text(T4).replace("\"correct\"", "\" Correct\"");
    assert_eq!(read_as(T4, untidy).ids(), sample(T4).ids());

    let misspelt = text(T4).replacen("\"correct\"", "\"corect\"", 1);
    assert_refused(&read_as(T4, misspelt), &[(1, "is not one of correct,")]);

    let own = r#"{"tunedb": 1, "tuner": "mine", "key": 1, "config": 2, "cost": [0.5]}"#;
    assert_refused(&read_as("a", own), &[(1, "unknown field `cost`")]);
}

#[test]
fn a_torn_entry_in_the_middle_of_a_cache_costs_only_itself() {
    let whole = text(KERNEL_TUNER);
    let torn_index = whole
        .lines()
        .position(|line| line.starts_with("\"64,2\""))
        .unwrap();
    for kept_bytes in [3, 7, 9, 14, 40, 120] {
        let mut lines: Vec<&str> = whole.lines().collect();
        lines[torn_index] = &lines[torn_index][..kept_bytes];

        let imported = read_as(KERNEL_TUNER, lines.join("\n"));

        // If it is cut right after its brace, it looks like the start of an indented entry.
        if !lines[torn_index].ends_with('{') {
            assert_eq!(imported.entries.len(), 5, "{kept_bytes}");
        }
        let (refused_line, _) = imported.refused[0];
        assert_eq!(refused_line, torn_index as u64 + 1, "{kept_bytes}");
    }
}

#[test]
fn a_cache_that_is_still_being_written_is_whole_so_far() {
    let one_entry = text("kernel-tuner/cpu-unclosed.json");
    let (no_entry, _) = one_entry.split_once("\n\"64,1\"").unwrap();
    for (data, count) in [(one_entry.as_str(), 1), (no_entry, 0)] {
        let imported = read_as("cache.json", data);
        assert_eq!(imported.entries.len(), count);
        assert_eq!(imported.refused, []);
        assert_eq!(imported.unrecognized, None);
    }
}

#[test]
fn damaged_gzip_keeps_what_came_before() {
    let log = text("autotvm/tuned.json.log");
    let packed = gzip(log.as_bytes());

    let cut = read_as("a.log.gz", &packed[..packed.len() / 2]);
    assert!(cut.entries.len() > 10);
    assert!(read_as("a.log", &log).ids().starts_with(&cut.ids()));
    let next_line = cut.entries.len() as u64 + 1;
    assert_refused(&cut, &[(next_line, "gzip data is cut short")]);

    let damaged = read_as("a.log.gz", b"\x1f\x8bnot really gzip");
    assert_refused(&damaged, &[(1, "gzip data is damaged")]);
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

    let packed = gzip(text(AUTOTVM).as_bytes());
    let starts: [&[u8]; 4] = [
        b"",
        b"{\"input\"",
        &packed[..20],
        &packed[..packed.len() - 20],
    ];
    for start in starts {
        let mut data = start.chain(Broken);
        let mut sink = |_| ControlFlow::Continue(());
        let result = tuners::read(&mut io::empty(), &mut data, &Hints::default(), &mut sink);
        assert_eq!(result.unwrap_err().to_string(), "the client left");
    }
}

#[test]
fn an_endless_line_costs_only_itself() {
    let endless = io::repeat(b'x').take(CONTEXT_BYTES as u64 + 1);
    let rest = format!("\n{}", text(AUTOTVM));
    let hints = Hints {
        line_offset: 10,
        ..hints("")
    };

    let imported = import(endless.chain(rest.as_bytes()), &hints);

    assert_refused(&imported, &[(11, "longer than the limit")]);
    assert_eq!(imported.entries[0].line, 12);
}

#[track_caller]
fn assert_unrecognized(data: impl AsRef<[u8]>, part: &str) {
    let imported = read_as("file", data);
    assert_refused(&imported, &[]);
    let reason = imported.unrecognized.unwrap();
    assert!(reason.contains(part), "{reason}");
}

#[test]
fn other_files_are_unrecognized_and_say_what_they_are() {
    assert_unrecognized("", "empty");
    assert_unrecognized("# only a comment\n", "empty");
    assert_unrecognized(
        "Notes\n\nSome words about GemmTunableOp_Half, and a tab\tor two\n",
        "not a supported format",
    );
    assert_unrecognized(
        "{\n \"name\": \"x\",\n \"results\": [1, 2],\n \"cache\": {\"a\": 1}\n}\n",
        "not any supported tuner's",
    );
    assert_unrecognized(
        "{\"input\": \"a prompt\", \"result\": \"an answer\"}\n",
        "not a supported format",
    );
    assert_unrecognized(b"PK\x03\x04....", "zip archive");
    assert_unrecognized(b"\x7fELF\x02\x01\x01\0\xff\xfe\n\x80", "not UTF-8");

    let log = text(AUTOTVM);
    assert_unrecognized(
        utf16(&log, u16::to_be_bytes),
        "UTF-16 text with no byte-order mark",
    );
    let indented = format!("{:#}", json_lines(&log)[0]);
    assert_unrecognized(indented, "spread over several lines");
}

#[test]
fn text_that_starts_like_a_binary_file_is_still_text() {
    let imported = read_as("a.log", format!("SQLite kernels\n{}", text(AUTOTVM)));
    assert_eq!(imported.ids(), sample(AUTOTVM).ids());
}

/// A line of the sample's record file that did not fail.
fn schedule_line() -> String {
    text(META_SCHEDULE).lines().nth(3).unwrap().into()
}

#[test]
fn a_bad_workload_line_keeps_its_place() {
    let module = companion_of(META_SCHEDULE);
    let torn_then_whole = format!("{}\n\n{module}", &module[..20]);
    let of_module = |index| schedule_line().replacen("[0,", &format!("[{index},"), 1);
    let records = [0, 1, 2].map(of_module).join("\n");

    let imported = import_pair(&torn_then_whole, records.as_bytes(), &hints(""));

    assert_refused(
        &imported,
        &[
            (1, "workload 0 of database_workload.json is bad: incomplete"),
            (3, "has only 2"),
        ],
    );
    assert_eq!(imported.entries[0].line, 2);
    assert_eq!(
        imported.ids(),
        read_as(META_SCHEDULE, schedule_line()).ids()
    );
}

#[test]
fn either_file_of_a_pair_asks_for_the_other_unless_they_are_joined() {
    let module = companion_of(META_SCHEDULE);
    let record = schedule_line();
    assert_refused(
        &read_as("a", &record),
        &[(1, "needs database_workload.json")],
    );
    assert_refused(
        &read_as("a", &module),
        &[(0, "the records are in database_tuning_record.json")],
    );
    assert_eq!(
        read_as("a", module + &record).ids(),
        read_as(META_SCHEDULE, &record).ids()
    );
}
