//! Which format a file or a line is read as, with and without `--format`.

use itertools::Itertools;

use super::{harness::*, samples::*};
use crate::{
    model::Context,
    tuners::{self, Growth, Hints, LineReader},
};

const DOCUMENTS: [&str; 4] = [KERNEL_TUNER, T4, TRITON, VLLM];

fn read_with_format(format_name: &str, name: &str, data: &str) -> Imported {
    let hints = Hints {
        format: Some(format(format_name)),
        ..hints(name)
    };
    import_pair(&companion_of(name), data.as_bytes(), &hints)
}

/// Each record's format, key and config.
fn described(imported: &Imported) -> Vec<String> {
    let records = imported.records().into_iter();
    let described = records.map(|record| {
        let key = record.setup.workload.key.json();
        format!("{} {key} {}", record.setup.format, record.trial.config)
    });
    described.collect()
}

#[test]
fn each_format_has_a_name_of_its_own_that_reads_back_in_any_case() {
    assert!(tuners::formats().map(|format| format.name()).all_unique());
    for format in tuners::formats() {
        assert_eq!(
            tuners::format_named(&format.name().to_uppercase()),
            Ok(format)
        );
    }
    let error = tuners::format_named("csv").unwrap_err();
    assert!(
        error
            .cause
            .contains("autotvm, autotvm_pickle, auto_scheduler")
    );
}

#[test]
fn each_format_names_the_tuner_that_lists_it() {
    for tuner in tuners::all() {
        for format in tuner.formats() {
            assert_eq!(format.tuner(), Some(tuner.name()), "{format}");
        }
    }
}

#[test]
fn a_reader_describes_a_workload_as_its_tuner_does() {
    // MetaSchedule's workloads are described by their modules, and not by their keys.
    for name in SAMPLES.into_iter().filter(|name| *name != META_SCHEDULE) {
        let read = short_sample(name).first().setup.workload.clone();
        let from_key = tuners::workload(&read.tuner, read.key.clone(), "").unwrap();
        assert_eq!(*read, from_key, "{name}");
    }
}

#[test]
fn a_mixed_log_is_detected_line_by_line() {
    let mixed = [AUTOTVM, PICKLE, AUTO_SCHEDULER].map(short_text).concat();
    let records = read_as("a.log", &mixed).records();
    let formats = records.iter().map(|record| &record.setup.format);
    assert_eq!(
        formats.collect_vec(),
        [["autotvm"; 4], ["autotvm_pickle"; 4], ["auto_scheduler"; 4]].concat()
    );

    let one_tuner = read_with_format("autotvm", "a.log", &mixed);
    let of_the_other = [9, 10, 11, 12].map(|line| (line, "a record of auto_scheduler"));
    assert_refused(&one_tuner, &of_the_other);
}

#[test]
fn a_line_reads_the_same_after_a_line_of_any_other_format() {
    let first_line = |text: String| {
        let mut records = text.lines().filter(|line| !line.starts_with('#'));
        records.next().unwrap().to_owned()
    };
    let mut lines = vec![
        first_line(text(AUTOTVM)),
        first_line(text("awkward/mixed-versions.log")),
        first_line(text(AUTO_SCHEDULER)),
        first_line(export("tunedb", &sample(AUTOTVM).records()).data),
    ];
    // With a member in front, no format is sure of a line until it has parsed it.
    let unusual = lines[..3]
        .iter()
        .map(|line| line.replacen('{', r#"{"note": 1, "#, 1));
    lines.extend(unusual.collect_vec());
    lines.push(first_line(text(PICKLE)));

    for (first, second) in lines.iter().cartesian_product(&lines) {
        let alone = [first, second].map(|line| read_as("a.log", line).first().id);
        assert_eq!(read_as("a.log", format!("{first}\n{second}")).ids(), alone);

        let mut reader = LineReader::new(None, "");
        let sent = [first, second].map(|line| reader.read(line, None).unwrap().measurement.id);
        assert_eq!(sent, alone);
    }
}

#[test]
fn the_chosen_format_reads_a_document_whatever_its_first_member() {
    // All but the first of these have the name of some format's entries.
    let first_members = [
        r#""note": 1"#,
        r#""cache": {}"#,
        r#""results": []"#,
        r#""16": 1"#,
    ];
    for name in DOCUMENTS {
        let clean = sample(name);
        let format_name = &clean.first().setup.format;
        let one_line = text(name).replace('\n', " ");
        let own_entries = match name {
            KERNEL_TUNER => "cache",
            T4 => "results",
            VLLM => "16",
            _ => "configs_timings",
        };
        for member in first_members
            .iter()
            .filter(|member| !member.contains(own_entries))
        {
            let data = one_line.replacen('{', &format!("{{{member}, "), 1);
            let imported = read_with_format(format_name, name, &data);
            assert_refused(&imported, &[]);
            assert_eq!(imported.ids(), clean.ids(), "{name} with {member}");
        }
    }
}

#[test]
fn the_chosen_format_reads_a_line_that_starts_like_a_document() {
    let line = r#"{"key": 1, "tunedb": 1, "tuner": "mine", "config": 2, "costs": [0.5]}"#;
    assert_eq!(read_with_format("tunedb", "a", line).entries.len(), 1);
}

#[test]
fn a_file_of_another_tuner_is_refused_with_both_names() {
    for (wanted, name) in tuners::formats().cartesian_product(SAMPLES) {
        let tuner = short_sample(name).first().setup.workload.tuner.clone();
        if wanted.tuner() == Some(tuner.as_str()) || wanted.tuner() == Some("toy") {
            continue;
        }
        let imported = read_with_format(wanted.name(), name, &short_text(name));
        let expected = format!("this is a record of {tuner}, but the format was given as {wanted}");
        assert!(imported.entries.is_empty(), "{name} as {wanted}");
        let reason = imported.refused.first().map(|(_, reason)| reason);
        assert_eq!(reason, Some(&expected), "{name}: {imported:?}");
    }
}

#[test]
fn a_log_in_an_unusual_order_is_no_document_either() {
    let line = crate::testing::json_lines(&text(AUTOTVM))[0].to_string();
    assert!(line.starts_with(r#"{"config""#));
    let imported = read_with_format("triton", "a.log", &line);
    assert_refused(
        &imported,
        &[(1, "a line of a log, but the format was given as triton")],
    );
}

#[test]
fn a_log_is_read_as_a_log_under_a_documents_file_name() {
    let line = crate::testing::json_lines(&text(AUTOTVM))[0].to_string();
    let records = read_as("E=8,N=64.log", &line).records();
    assert_eq!(records.len(), 1);
    assert_eq!(records[0].setup.format, "autotvm");
}

#[test]
fn a_document_known_only_by_its_name_is_refused_as_what_it_is() {
    let configs = r#"{"512": {"USE_TMA": false}}"#;
    let imported = read_with_format("autotvm", "E=8,N=64,device_name=H200.json", configs);
    assert_refused(&imported, &[(1, "a record of vllm_moe")]);
}

#[test]
fn a_context_sent_as_a_record_does_not_affect_the_next() {
    let row = "GemmTunableOp_Half_NN,nn_1_2_3,Default,0.5";
    let context = Context::new("Validator,PT_VERSION,2.5\n").unwrap();
    let mut reader = LineReader::new(None, "");
    assert!(
        reader
            .read("Validator,PT_VERSION,9.9", Some(&context))
            .is_err()
    );
    let entry = reader.read(row, Some(&context)).unwrap();
    assert_eq!(entry.measurement.setup.toolchain, "PT_VERSION=2.5");
}

#[test]
fn each_file_is_followed_in_a_way_that_is_safe_for_its_format() {
    for (name, expected) in [
        (AUTOTVM, Growth::Lines),
        (PICKLE, Growth::Lines),
        (AUTO_SCHEDULER, Growth::Lines),
        (META_SCHEDULE, Growth::Lines),
        (TUNABLEOP, Growth::Rows),
        (KERNEL_TUNER, Growth::Whole),
        (VLLM, Growth::Whole),
    ] {
        assert_eq!(
            tuners::growth(name, short_text(name).as_bytes()),
            expected,
            "{name}"
        );
    }
    // These lines hold AutoTVM's, but may need a context from an earlier line.
    let own = export("tunedb", &sample(AUTOTVM).records()).data;
    assert_eq!(tuners::growth("a", own.as_bytes()), Growth::Whole);
}

#[test]
fn a_new_format_may_find_its_columns_by_name() {
    let table = "seconds,toy_size,tile\n0.5,64,8\n0.25,64\n";
    let imported = read_as("a.csv", table);
    assert_eq!(
        described(&imported),
        [r#"toy_table ["toy", 64] {"tile": 8}"#]
    );
    assert_refused(&imported, &[(3, "the row has no tile")]);
}

#[test]
fn a_new_format_may_be_known_by_its_files_name_alone() {
    let config = r#"{"any_knob": 8}"#;
    assert_eq!(
        described(&read_as("runs/64.toy_winner", config)),
        [r#"toy_winner ["toy", 64] {"any_knob": 8}"#]
    );
    assert!(read_as("runs/64.json", config).unrecognized.is_some());

    let by_size = r#"{"32": {"BLOCK_SIZE_M": 4}}"#;
    assert_eq!(
        described(&read_as("TOY=1,N=2.json.gz", by_size)),
        [r#"toy_winners ["toy", 32] {"BLOCK_SIZE_M": 4}"#]
    );
    assert_eq!(
        read_as("E=1,N=2.json", by_size).first().setup.format,
        "vllm_moe"
    );
}
