//! The files of Triton, Inductor and Helion that are explained and not read.

use std::fs;

use super::{harness::*, samples::*};
use crate::{
    testing::repo,
    tuners::{
        Hints,
        unread::UnreadKind::{self, *},
    },
};

const TRITON_HASH: &str = "MG7FALUYQHJDKYD3OTZBYSIZV6WTDOCQH5PRDGV74CX2F4LZSUZQ";
const CODE_HASH: &str = "cmczqw3tqdzlmcqnojvrrhrqdkbjc2jqiea3okshsvoym5szxl5x";
const GRAPH_HASH: &str = "fyxxxnixfple7dqxhxavgaymdevdg676cq6vvoj4yetcjht5gmjf";

#[track_caller]
fn assert_explained(imported: &Imported, kind: UnreadKind) {
    assert!(imported.entries.is_empty(), "{imported:?}");
    let reason = imported.unrecognized.as_deref();
    assert_eq!(
        reason.and_then(UnreadKind::with_reason),
        Some(kind),
        "{imported:?}"
    );
}

#[test]
fn a_file_is_known_by_its_content_whatever_its_name_or_the_chosen_format() {
    for (name, kind) in [
        ("__grp__add_kernel.json", CompiledKernel),
        ("add_kernel.json", CompiledKernel),
        ("artifacts.bin", CompiledGraph),
        ("inductor-timings", InductorTimings),
        ("inductor.best_config", InductorWinner),
        ("inductor-printed.txt", InductorLog),
        ("saved_config.json", HelionConfig),
        ("run.csv", HelionLog),
        ("run.log", HelionLog),
        ("run.meta.jsonl", HelionLog),
        ("run.trace.jsonl", HelionLog),
    ] {
        let bytes = fs::read(repo("tests/data/unread").join(name)).unwrap();
        let as_helion = Hints {
            format: Some(format("helion")),
            ..hints(HELION)
        };
        for hints in [hints(name), hints("stdin"), as_helion] {
            assert_explained(&import(&bytes[..], &hints), kind);
        }
    }
}

#[test]
fn a_file_is_known_by_its_path() {
    for (path, kind) in [
        ("add_kernel.cubin".into(), CompiledKernel),
        ("add_kernel.ttgir".into(), CompiledKernel),
        (format!("{TRITON_HASH}/add_kernel.source"), CompiledKernel),
        (format!("{TRITON_HASH}/cuda_utils.so"), CompiledKernel),
        (format!("mc/{CODE_HASH}.main.cpp"), GeneratedCode),
        (format!("locks/{CODE_HASH}.lock"), GeneratedCode),
        (format!("fxgraph/yx/{GRAPH_HASH}/suhxkobs"), CompiledGraph),
        ("model.pt2".into(), CompiledGraph),
        ("autotune_search_space.add.38.json".into(), HelionLog),
        ("_helion_aot_add_cuda_sm90.py".into(), HelionAheadOfTime),
    ] {
        assert_explained(&read_as(&path, b"\x7fELF\x02\x01"), kind);
    }
}

#[test]
fn a_tuning_file_is_not_taken_for_one() {
    let line = r#"{"tunedb": 1, "tuner": "t", "key": 1, "config": {"block_sizes": [8]}}"#;
    let titled = format!("AUTOTUNE RESULTS OF MONDAY\n{line}");
    let in_hash_folder = format!("fxgraph.d/{TRITON_HASH}/a.log");
    for (path, file) in [
        ("a", line),
        ("a", &titled),
        ("a.source", line),
        (&in_hash_folder, line),
    ] {
        assert_eq!(read_as(path, file).entries.len(), 1, "{path}: {file}");
    }

    let chosen = Hints {
        format: Some(format("tunedb")),
        ..hints("a.ptx")
    };
    assert_eq!(import(line.as_bytes(), &chosen).entries.len(), 1);
}
