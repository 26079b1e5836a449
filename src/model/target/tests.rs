use serde_json::Value;

use super::Target;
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
            let text = case["target"].as_str().unwrap();
            let parsed = Target::parse(text);
            let expected = match case["error"].as_str() {
                None => &case,
                Some(_) if case["in_log"]["kind"].is_string() => &case["in_log"],
                Some("empty" | "unknown_kind" | "unknown_attribute") => {
                    assert_eq!(
                        parsed.unwrap().text(),
                        text,
                        "what is unknown to us is kept"
                    );
                    continue;
                }
                Some(class) => {
                    assert!(parsed.is_err(), "{text:?} must be refused as {class}");
                    continue;
                }
            };
            let parsed = parsed.unwrap();
            assert_eq!(parsed.kind, expected["kind"], "{text}");
            assert_eq!(Value::from(parsed.keys()), expected["keys"], "{text}");
            assert_eq!(
                parsed.model().unwrap_or("unknown"),
                expected["model"],
                "{text}"
            );
            assert_eq!(
                parsed.option("device").unwrap_or(""),
                expected["device"],
                "{text}"
            );
            assert_eq!(
                parsed.host.is_some(),
                expected["host"].is_string(),
                "{text}"
            );

            // TVM's own string for it has the same options, but for what it took from the reading machine.
            let mut canonical = target(expected["canonical"].as_str().unwrap());
            canonical.compared.retain(|name, _| {
                parsed.options.contains_key(name) || !["arch", "mcpu"].contains(&&**name)
            });
            assert_eq!(parsed.compared, canonical.compared, "{text}");
        }
    }
}

#[test]
fn nothing_is_invented() {
    for text in ["cuda", "rocm -model=gfx906", "llvm"] {
        assert_eq!(target(text).compared, super::Options::new(), "{text}");
    }
}

#[test]
fn options_compare_without_regard_to_spelling() {
    for (a, b) in [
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
        assert!(target(a).same_options(&target(b)), "{a} and {b}");
    }
    for (a, b) in [
        ("llvm", "c"),
        ("cuda", "cuda -max_num_threads=512"),
        ("tpu -cores=2", "tpu -cores=4"),
    ] {
        assert!(!target(a).same_options(&target(b)), "{a} and {b}");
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
    assert!(
        !target("llvm -mcpu=generic")
            .same_arch(&target("llvm -mcpu=generic -mtriple=aarch64-linux-gnu"))
    );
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
            Ok(parsed) => assert!(
                parsed.text() == text
                    && parsed.same_options(&parsed)
                    && parsed.same_family(&parsed)
            ),
            Err(invalid) => assert_eq!(invalid.field, "target"),
        }
    }
}
