//! Targets against TVM's own reading of them, and the rules by which they compare.

use serde_json::Value;

use super::{Target, TargetOptions};
use crate::testing::shared_lines;

fn target(text: &str) -> Target {
    Target::parse(text).unwrap()
}

#[test]
fn targets_are_read_as_tvm_reads_them() {
    for file in ["expected/targets.jsonl", "expected/target-tags.jsonl"] {
        let Some(cases) = shared_lines(file) else {
            return;
        };
        for case in cases {
            check_case(&case);
        }
    }
}

/// Holds one target to what TVM made of it, or to TVM's reason for refusing it.
fn check_case(case: &Value) {
    let text = case["target"].as_str().unwrap();
    let in_log = &case["in_log"];
    match case["error"].as_str() {
        None => assert_read_as(text, case),
        // TVM refuses some targets as they stand, but reads them from a log.
        Some(_) if in_log["kind"].is_string() => assert_read_as(text, in_log),
        Some("empty" | "unknown_kind" | "unknown_attribute") => {
            assert_eq!(target(text).text(), text, "what is unknown to us is kept");
        }
        Some(class) => assert!(
            Target::parse(text).is_err(),
            "{text:?} must be refused as {class}"
        ),
    }
}

fn assert_read_as(text: &str, expected: &Value) {
    let parsed = target(text);
    let model = parsed.model().unwrap_or("unknown");
    let device = parsed.option("device").unwrap_or("");
    assert_eq!(parsed.kind, expected["kind"], "{text}");
    assert_eq!(Value::from(parsed.keys()), expected["keys"], "{text}");
    assert_eq!(model, expected["model"], "{text}");
    assert_eq!(device, expected["device"], "{text}");
    assert_eq!(
        parsed.host.is_some(),
        expected["host"].is_string(),
        "{text}"
    );

    // TVM's own spelling has the same options, and those that it took from the machine it ran on.
    let mut tvms_options = target(expected["canonical"].as_str().unwrap()).compared;
    for from_machine in ["arch", "mcpu"] {
        if parsed.option(from_machine).is_none() {
            tvms_options.remove(from_machine);
        }
    }
    assert_eq!(parsed.compared, tvms_options, "{text}");
}

#[test]
fn nothing_is_invented() {
    for text in ["cuda", "rocm -model=gfx906", "llvm"] {
        assert_eq!(target(text).compared, TargetOptions::new(), "{text}");
    }
}

#[test]
fn options_compare_without_regard_to_spelling() {
    for (left, right) in [
        (
            "llvm -mcpu=znver3 -keys=cpu ",
            "llvm -link-params=0 --mcpu znver3 -model=box",
        ),
        (
            "llvm -mtriple=x86_64-conda-linux-gnu",
            "llvm -target=x86_64-linux-gnu",
        ),
        (
            "llvm -mattr=+a,+b -fast-math",
            r#"{"kind": "llvm", "mattr": ["+b", "+a"], "fast-math": true, "tag": ""}"#,
        ),
        (
            "cuda -arch=sm_75",
            "cuda -keys=cuda,gpu -arch=sm_75 -max_num_threads=1024 -thread_warp_size=32",
        ),
        ("cuda -arch=sm_75", "cuda\u{a0}-arch=sm_75"),
        ("nvidia/nvidia-t4", r#"{"tag": "nvidia/nvidia-t4"}"#),
    ] {
        assert!(
            target(left).same_options(&target(right)),
            "{left} and {right}"
        );
    }
    for (left, right) in [
        ("llvm", "c"),
        ("cuda", "cuda -max_num_threads=512"),
        ("tpu -cores=2", "tpu -cores=4"),
    ] {
        assert!(
            !target(left).same_options(&target(right)),
            "{left} and {right}"
        );
    }
}

#[test]
fn a_cpu_family_is_an_instruction_set() {
    let x86 = target("llvm");
    assert!(x86.same_family(&target("llvm -mcpu=skylake-avx512 -keys=x86,cpu")));
    for arm in [
        "llvm -device=arm_cpu",
        "llvm -mcpu=cortex-a72",
        "llvm -keys=cpu -mtriple=aarch64-linux-gnu",
    ] {
        assert!(!x86.same_family(&target(arm)), "{arm}");
        assert!(
            target("llvm -mtriple=arm64-apple-darwin").same_family(&target(arm)),
            "{arm}"
        );
    }
    let generic_arm = target("llvm -mcpu=generic -mtriple=aarch64-linux-gnu");
    assert!(!target("llvm -mcpu=generic").same_arch(&generic_arm));
    assert!(!target("opencl").same_family(&target("opencl -device=mali")));
}

#[test]
fn any_text_is_parsed_or_refused() {
    let pieces = [
        "llvm",
        "cuda",
        " ",
        "-",
        "=",
        "'",
        "\\",
        ",",
        "{",
        "}",
        "\"kind\":",
        "\"c\"",
        "-host=",
        "-mtriple=",
        "é",
        "a/b",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..10))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        match Target::parse(&text) {
            Ok(parsed) => {
                assert_eq!(parsed.text(), text);
                assert!(parsed.same_options(&parsed), "{text}");
                assert!(parsed.same_family(&parsed), "{text}");
            }
            Err(invalid) => assert_eq!(invalid.field, "target"),
        }
    }
}
