//! FlashInfer's autotune cache. Its own loader reads our exports in `python/tests/pytorch`.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::support::*;

const KEY: &str = "('demo::moe', 'MoERunner', ((16, 512), (0,), (-1, 8)), ())";
const TOOLCHAIN: &str =
    "flashinfer=0.6.16 cuda=13.0 cublas=13.1.1 cudnn=91900 cudnn_frontend=1.26.0";

fn sample(name: &str) -> String {
    read(data(&format!("flashinfer/{name}")))
}

fn store() -> BTreeMap<String, String> {
    files_below(Path::new(&data("flashinfer/store")))
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn best(db: &Db, key: &str, flags: &[&str]) -> Value {
    let key = json!(key).to_string();
    let answer = db.json(&[&["best", "--workload", &key], flags].concat());
    answer.one()
}

#[test]
fn a_failure_is_left_out_of_a_cache() {
    let db = Db::new();
    db.import(&[&data("flashinfer/timed.json")]);
    let whole = exported(&db, "flashinfer", &[]);
    let failure = json!({
        "tunedb": 1, "tuner": "flashinfer", "key": KEY, "label": "other", "error_no": 1,
        "config": {"runner": "MoERunner", "tactic": 3},
    });
    db.import(&[&db.write("failed.jsonl", failure.to_string())]);

    assert_eq!(exported(&db, "flashinfer", &[]), whole);
}

/// Writes the files into the folder `in`, and imports that.
fn import_files(db: &Db, files: &BTreeMap<String, String>) -> Value {
    for (path, text) in files {
        db.write(&format!("in/{path}"), text);
    }
    db.import(&["in"])
}

fn exported_files(db: &Db, flags: &[&str]) -> BTreeMap<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let out = format!("{}/out/", text(folder.path()));
    exported(db, "flashinfer", &[flags, &["-o", &out]].concat());
    files_below(Path::new(&out))
}

#[test]
fn the_real_caches_agree_with_a_plain_reader_and_come_back_under_their_names() {
    let Some(folder) = shared("data/flashinfer") else {
        return;
    };
    let db = Db::new();
    assert_eq!(counts(&db.import(&[&text(&folder)])), [84, 0, 0]);

    let files = exported_files(&db, &[]);
    assert_eq!(files.len(), 4);
    for (name, file) in files {
        let cache = parsed(&read(folder.join(&name)));
        assert_eq!(parsed(&file), cache, "{name}");

        // Two of the files differ only in the model's settings, which their names start with.
        let (model, _) = name.split_once(",device_name").unwrap();
        let metadata = |name: &str| cache["_metadata"][name].as_str().unwrap();
        let toolchain = ["flashinfer", "cuda", "cublas", "cudnn", "cudnn_frontend"]
            .map(|library| format!("{library}={}", metadata(&format!("{library}_version"))))
            .join(" ");
        let flags = [
            "--device",
            metadata("gpu"),
            "--toolchain",
            &toolchain,
            "--code",
            model,
        ];
        let entries = cache.as_object().unwrap().iter();
        let (queries, expected): (Vec<Value>, Vec<Value>) = entries
            .filter(|(key, _)| *key != "_metadata")
            .map(|(key, value)| {
                (
                    json!({"workload": key}),
                    json!({"runner": value[0], "tactic": value[1]}),
                )
            })
            .unzip();
        let records = column(&db.best_of(&queries, &flags), "record");
        assert_eq!(column(&records, "config"), expected, "{name}");
    }
}

#[tokio::test]
async fn each_layout_comes_back_as_it_came() {
    for db in Db::on_both_engines().await {
        assert_eq!(
            counts(&db.import(&[&data("flashinfer/timed.json")])),
            [3, 0, 0]
        );
        assert_eq!(exported(&db, "flashinfer", &[]), sample("timed.json"));
    }
    for db in Db::on_both_engines().await {
        assert_eq!(counts(&import_files(&db, &store())), [3, 0, 0]);
        assert_eq!(exported_files(&db, &[]), store());
    }
}

#[test]
fn the_entries_of_a_store_in_an_archive_find_their_manifest() {
    let db = Db::new();
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_dir_all("node", data("flashinfer/store"))
        .unwrap();
    let path = db.write("cache.tar", archive.into_inner().unwrap());

    let report = db.import(&[&path]);

    assert_eq!(
        (counts(&report), &report["warnings"]),
        ([3, 0, 0], &json!([]))
    );
    assert_eq!(exported_files(&db, &[]), store());
}

#[test]
fn a_file_survives_a_trip_through_the_other_layout() {
    let [first, second] = [Db::new(), Db::new()];
    first.import(&[&data("flashinfer/untimed.json")]);
    import_files(&second, &exported_files(&first, &["--dialect", "v2"]));

    let file = exported(&second, "flashinfer", &[]);

    assert_eq!(parsed(&file), parsed(&sample("untimed.json")));
    assert_eq!(counts(&first.import(&[&first.write_new(file)])), [0, 3, 0]);
}

#[test]
fn the_default_tactic_wins_and_a_later_search_replaces_a_faster_one() {
    let db = Db::new();
    let key = "('demo::gemm', 'DemoRunner', ((1, 32), (0,)), (torch.bfloat16, True, 'é'))";
    let winner = || {
        let record = best(&db, key, &["--device", "NVIDIA_H200"])["record"].take();
        (
            record["config"]["tactic"].clone(),
            record["mean_cost"].clone(),
        )
    };
    db.import(&[&data("flashinfer/timed.json")]);
    assert_eq!(winner(), (json!(-1), json!(0.25e-3)));

    let mut cache = parsed(&sample("timed.json"));
    cache[key][1] = json!(3);
    cache[key][3]["time_ms"] = json!(0.5);
    db.import(&[&db.write_new(cache.to_string())]);

    assert_eq!(winner(), (json!(3), json!(0.5e-3)));
    assert_eq!(parsed(&exported(&db, "flashinfer", &[]))[key], cache[key]);
}

#[test]
fn every_rank_gets_its_cache_back_in_its_engines_folder() {
    let mut files = BTreeMap::new();
    for rank in 0..2 {
        let vllm =
            format!("flashinfer_autotune_cache/0.6.16/100a/3f9a11/autotune_configs_dp0_rank{rank}");
        let sglang = format!("flashinfer/autotune/0.6.16/sm100/77bc02/rank_tp{rank}_pp0_dp0");
        for path in [vllm, sglang] {
            files.insert(format!("{path}.json"), sample("untimed.json"));
        }
        let root = format!("flashinfer/autotune/managed/5d00e1/rank_tp{rank}_pp0_dp0");
        files.extend(
            store()
                .into_iter()
                .map(|(path, text)| (format!("{root}/{path}"), text)),
        );
    }
    let db = Db::new();
    assert_eq!(counts(&import_files(&db, &files)), [18, 0, 0]);
    assert_eq!(counts(&db.import(&["in"])), [0, 18, 0]);

    assert_eq!(exported_files(&db, &[]), files);
    assert_eq!(exported_files(&db, &["--best"]), files);
    let ran = db
        .run(&["export", "--format", "flashinfer", "-o", "out/"])
        .exits(0);
    let printed = ran.stdout + &ran.stderr;
    assert!(printed.contains("VLLM_CACHE_ROOT=") && printed.contains("SGLANG_CACHE_DIR="));

    // One answer for each workload would fill only one rank's file, so it gets no rank's name.
    let closest = ["--best", "--policy", "closest", "--device", "NVIDIA B200"];
    let answers = exported_files(&db, &closest);
    assert!(!answers.is_empty() && answers.keys().all(|path| !path.contains("rank")));
}

#[test]
fn a_tactic_is_lent_to_another_gpu_but_never_to_other_versions() {
    let db = Db::new();
    let name = "model,tp=8,device_name=NVIDIA_B200,cudnn=91900.json";
    db.import(&[&db.write(name, sample("untimed.json"))]);
    let other = TOOLCHAIN.replace("91900", "92000");
    let on = |toolchain| ["--device", "NVIDIA GB200", "--toolchain", toolchain];
    let closest = |toolchain| [&on(toolchain)[..], &["--policy", "closest"]].concat();

    assert_eq!(best(&db, KEY, &closest(TOOLCHAIN))["found"], true);
    assert_eq!(best(&db, KEY, &closest(&other))["found"], false);

    let new_shape = json!(KEY.replace("16", "8")).to_string();
    let suggest = ["suggest", "--tuner", "flashinfer", "--workload", &new_shape];
    let suggested = |toolchain| db.json(&[&suggest[..], &on(toolchain)].concat()).lines();
    assert_eq!(suggested(TOOLCHAIN)[0]["config"]["tactic"], json!([8, 21]));
    assert_eq!(suggested(&other), [] as [Value; 0]);

    let borrowed = exported_files(&db, &[&closest(TOOLCHAIN)[..], &["--best"]].concat());
    let for_new_gpu = |text: &str| text.replace("B200", "GB200");
    let expected = (for_new_gpu(name), for_new_gpu(&sample("untimed.json")));
    assert_eq!(borrowed, [expected].into());
    let export = ["export", "--format", "flashinfer", "--best", "-o", "none/"];
    db.run(&[&export[..], &closest(&other)].concat()).exits(1);
    assert!(!db.path("none").exists());
}

#[test]
fn an_entry_that_flashinfer_would_not_use_is_refused_with_the_cause() {
    let mut files = store();
    let (path, entry) = files.pop_first().unwrap();
    let (manifest_path, manifest) = files.pop_last().unwrap();
    let misnamed = format!("{}{}.json", &path[..path.len() - 29], "0".repeat(24));
    let other_schema = manifest.replace("\"v2\"", "\"v3\"");
    for (path, entry, manifest, cause) in [
        (&path, &*entry, None, "needs the manifest.json"),
        (&path, &entry[..60], Some(&*manifest), "incomplete"),
        (&path, &entry, Some(&manifest[..40]), "bad manifest.json"),
        (&path, &entry, Some(&other_schema), "schema \"v3\""),
        (&misnamed, &entry, Some(&manifest), "its key belongs in"),
    ] {
        let db = Db::new();
        db.write(path, entry);
        if let Some(manifest) = manifest {
            db.write(&manifest_path, manifest);
        }
        let report = db.json(&["import", "v2"]).exits(3).one();
        assert_eq!(counts(&report), [0, 0, 1], "{cause}");
        assert!(
            report["problems"][0]["reason"]
                .as_str()
                .unwrap()
                .contains(cause),
            "{report}"
        );
    }
}

#[test]
fn a_wildcard_is_kept_in_a_file_and_cannot_name_a_store() {
    let db = Db::new();
    let file = sample("untimed.json").replace("13.1.1", "*");
    db.import(&[&db.write_new(&file)]);

    assert_eq!(exported(&db, "flashinfer", &[]), file);
    let export = [
        "export",
        "--format",
        "flashinfer",
        "--dialect",
        "v2",
        "-o",
        "out/",
    ];
    assert!(db.run(&export).exits(1).stderr.contains("exact versions"));
}
