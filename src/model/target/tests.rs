//! Targets against TVM's own reading of them, and the rules by which they compare.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{Target, TargetOptions};
use crate::{
    model::{Digest, RuleBook},
    testing::shared_lines,
};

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

const H100_OPTIONS: &str = "-l2_cache_size_bytes=52428800 -max_shared_memory_per_block=49152 \
                            -max_threads_per_block=1024 -registers_per_block=65536";

#[test]
fn every_tag_is_read_and_is_in_one_table() {
    let lines = include_str!("tags.tsv").lines();
    let lines = lines.chain(include_str!("later_tags.tsv").lines());
    let mut names = HashSet::new();
    for line in lines {
        let (name, words) = line.split_once('\t').unwrap();
        assert!(names.insert(name), "{name} is listed twice");
        assert!(target(name).same_options(&target(words)), "{name}");
        assert!(!target(name).is_unknown_tag(), "{name}");
        assert_eq!(target(name).device(), None, "{name}");
    }
    assert!(target("acme/widget").is_unknown_tag());
}

#[test]
fn a_later_tag_is_hashed_as_a_kind_with_no_options() {
    let as_kind = |kind| Digest::new("target/1").field(kind).field("").finish();
    for line in include_str!("later_tags.tsv").lines() {
        let (name, _) = line.split_once('\t').unwrap();
        assert_eq!(target(name).digest(), as_kind(name), "{name}");
        let no_options = Digest::new("options/1").field(name).finish();
        assert_eq!(target(name).options_digest(), no_options, "{name}");

        let host_only = Digest::new("target/1").field("c").field("cpu");
        let with_host = target(&format!("c -host={name}"));
        assert_eq!(with_host.digest(), host_only.field(as_kind(name)).finish());
    }
}

#[test]
fn the_h100s_tag_means_either_arch_and_the_two_stay_apart() {
    let [plain, lettered] =
        ["sm_90", "sm_90a"].map(|arch| target(&format!("cuda -arch={arch} {H100_OPTIONS}")));
    for text in ["nvidia/nvidia-h100", r#"{"tag": "nvidia/nvidia-h100"}"#] {
        let tag = target(text);
        for spelt_out in [&plain, &lettered] {
            assert!(tag.may_mean(spelt_out) && spelt_out.may_mean(&tag));
            assert!(tag.has_options_of(spelt_out) && spelt_out.has_options_of(&tag));
        }
        assert!(tag.same_options(&plain));
    }
    assert!(!plain.may_mean(&lettered) && !plain.has_options_of(&lettered));
    let overridden = target(r#"{"tag": "nvidia/nvidia-h100", "arch": "sm_90"}"#);
    assert!(!overridden.may_mean(&lettered));
}

#[test]
fn only_nvidias_letter_is_no_part_of_an_architecture() {
    for (left, right, distance) in [
        ("cuda -arch=sm_90", "cuda -arch=sm_90a", 0),
        ("cuda -arch=sm_100f", "cuda -arch=sm_90a", 10),
        ("nvptx -mcpu=sm_100a", "nvptx -mcpu=sm_100f", 0),
        ("rocm -mcpu=gfx90a", "rocm -mcpu=gfx90c", 2),
    ] {
        let (left, right) = (target(left), target(right));
        assert_eq!(left.arch_distance(&right), Some(distance), "{left:?}");
        assert_eq!(left.same_arch(&right), distance == 0, "{left:?}");
    }
}

#[test]
fn release_1s_revisions_know_none_of_the_later_rules() {
    let book = Arc::new(RuleBook::new(5, Vec::new(), Vec::new()));
    let h100 = format!("cuda -arch=sm_90a {H100_OPTIONS}");
    type Test = fn(&Target, &Target) -> bool;
    let cases: [(&str, &str, Test); 5] = [
        (
            "opencl",
            "opencl -texture_depth_limit=2048",
            Target::same_options,
        ),
        (
            "webgpu",
            "webgpu -supports_subgroups=false",
            Target::same_options,
        ),
        ("nvidia/nvidia-b100", "cuda", Target::same_kind),
        ("nvidia/nvidia-h100", &h100, Target::may_mean),
        ("cuda -arch=sm_90", "cuda -arch=sm_90a", Target::same_arch),
    ];
    for (left, right, test) in cases {
        for (revision, holds) in [(5, false), (6, true)] {
            let seen = |text| Arc::new(target(text)).seen_by(&book.at(revision));
            assert_eq!(
                test(&seen(left), &seen(right)),
                holds,
                "{left} at {revision}"
            );
        }
    }
}
