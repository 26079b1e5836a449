//! `import --workload` is used, or the import says that it is not.

use serde_json::json;

use super::awkward;
use crate::support::{Db, data};

fn warnings_of_flag(path: &str, workload: &str) -> Vec<String> {
    let report = Db::new().import(&[path, "--device", "box", "--workload", workload]);
    let warnings: Vec<String> = serde_json::from_value(report["warnings"].clone()).unwrap();
    let is_of_flag = |warning: &String| warning.contains("--workload");
    warnings.into_iter().filter(is_of_flag).collect()
}

#[test]
fn a_file_that_names_another_workload_warns_once() {
    for path in [
        data("kernel-tuner/cpu-closed.json"),
        awkward("two-devices.log"),
        awkward("tunableop-old-library.csv"),
        awkward("all_failed_kernel.autotune.json"),
        awkward("E=24,N=640,device_name=NVIDIA_H200_NVL.json"),
    ] {
        let warnings = warnings_of_flag(&path, r#"["blur", 64]"#);
        assert_eq!(warnings.len(), 1, "{path}");
        assert!(warnings[0].contains("is not used, since the file names its own"));
    }
}

#[test]
fn a_workload_that_is_used_or_is_the_files_own_needs_no_warning() {
    for (path, workload) in [
        (data("kernel-tuner/cpu-T4.json"), r#"["blur", 64]"#),
        (data("kernel-tuner/cpu-closed.json"), r#"["scale",65536]"#),
        (
            awkward("all_failed_kernel.autotune.json"),
            r#""all_failed_kernel""#,
        ),
    ] {
        assert_eq!(warnings_of_flag(&path, workload), [""; 0], "{path}");
    }
}

#[tokio::test]
async fn caches_with_no_problem_size_compete_only_under_their_own_workloads() {
    for db in Db::on_both_engines().await {
        let runs = [
            (r#"["blur", 64]"#, 32, 0.01),
            (r#"["blur", 4096]"#, 64, 5.0),
        ];
        for (workload, block, millis) in runs {
            let cache = json!({
                "device_name": "gpu",
                "kernel_name": "blur",
                "tune_params_keys": ["block"],
                "cache": {block.to_string(): {"block": block, "time": millis}},
            });
            db.import(&[
                &db.write("cache.json", cache.to_string()),
                "--workload",
                workload,
            ]);
        }
        for (workload, block, _) in runs {
            let answer = db.json(&["best", "--workload", workload]).exits(0).one();
            assert_eq!(answer["record"]["config"], json!({"block": block}));
        }
    }
}
