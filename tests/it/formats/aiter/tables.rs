//! Which rows win, and which an export writes.

use super::*;
use crate::v1 as pb;

const NAME: &str = "a8w8_blockscale_tuned_gemm.csv";

fn moe(extra: Value) -> Value {
    let mut columns = json!({
        "token": 8, "model_dim": 1024, "inter_dim": 192, "expert": 16, "topk": 2,
        "act_type": "ActivationType.Silu", "dtype": "torch.bfloat16",
        "q_dtype_a": "torch.float4_e2m1fn_x2", "q_dtype_w": "torch.float4_e2m1fn_x2",
        "q_type": "QuantType.per_1x32", "use_g1u1": true, "doweight_stage1": false,
    });
    let members = columns.as_object_mut().unwrap();
    members.extend(extra.as_object().unwrap().clone());
    json!(["tuned_fmoe", columns])
}

fn export_fails(db: &Db, flags: &[&str]) -> String {
    let args = [&["export", "--format", "aiter"], flags].concat();
    db.run(&args).exits(1).stderr
}

#[test]
fn a_time_is_a_winners_a_placeholder_or_a_failure() {
    let db = Db::new();
    let times = ["2.5", "0", "", "-1", "inf"].iter().zip(1..);
    let lines = times.map(|(us, m)| format!("gfx942,304,{m},640,2048,8,0,{us},kernel,0.0"));
    let lines = Vec::from_iter(lines);
    let file = table(&db, NAME, &Vec::from_iter(lines.iter().map(String::as_str)));
    db.import(&[&file]);

    assert_eq!(
        statuses(&db),
        ["timed", "untimed", "untimed", "failed", "failed"]
    );
    let own = rows(&read(&file));
    assert_eq!(rows(&exported(&db, "aiter", &[])), own[..3]);
    assert_eq!(rows(&exported(&db, "aiter", &["--source", &file])), own);
}

#[test]
fn a_somewhat_wrong_row_stands_as_a_chosen_winner_and_fails_as_a_candidate() {
    let winners = [
        "gfx942,304,16,640,2048,1,0,1.5,loose,0.06",
        "gfx942,304,32,640,2048,2,0,1.5,broken,0.51",
        "gfx942,304,64,640,2048,3,0,1.5,right,0.05",
    ];
    let db = Db::new();
    let report = db.import(&[&table(&db, NAME, &winners)]);
    assert_eq!(statuses(&db), ["timed", "failed", "timed"]);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("1 of the winners"),
        "{report}"
    );

    let db = Db::new();
    db.import(&[&table(&db, "a8w8_blockscale_profile_gemm.csv", &winners)]);
    assert_eq!(statuses(&db), ["failed", "failed", "timed"]);

    // Only the last row shows that these are trials.
    let trials = [&winners[..], &["gfx942,304,16,640,2048,4,0,9.5,right,0.0"]].concat();
    let db = Db::new();
    let file = table(&db, NAME, &trials);
    db.import(&[&file]);
    assert_eq!(statuses(&db), ["failed", "failed", "timed", "timed"]);
    assert_eq!(column(&db.json(&["records"]).lines(), "line"), [2, 3, 4, 5]);
    assert_eq!(rows(&exported(&db, "aiter", &[])), rows(&read(&file))[2..]);

    db.run(&[
        "export", "--format", "aiter", "--source", &file, "-o", "out/",
    ])
    .exits(0);
    assert_eq!(
        read(db.path("out/a8w8_blockscale_profile_gemm.csv")),
        read(&file)
    );
}

#[tokio::test]
async fn stages_fallbacks_and_whole_winners_do_not_compete() {
    for db in Db::on_both_engines().await {
        let [winners, trials] = ["toy_tuned_fmoe", "profile_fmoe"].map(sample);
        assert_eq!(counts(&db.import(&[&winners, &trials])), [8, 0, 0]);

        for (extra, seconds) in [
            (json!({}), 18.75e-6),
            (json!({"_tag": "flydsl_fallback"}), 15.5e-6),
            (json!({"stage": "stage1"}), 12.5e-6),
            (json!({"stage": "stage2"}), 6.25e-6),
        ] {
            let answer = best(&db, &moe(extra), "gfx950_256", &[]);
            assert_eq!(answer["record"]["mean_cost"], seconds, "{answer}");
        }

        let ran = db
            .run(&["export", "--format", "aiter", "-o", "node/"])
            .exits(0);
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains("AITER_CONFIG_FMOE="));
        assert_eq!(fs::read_dir(db.path("node")).unwrap().count(), 1);
        assert_eq!(
            rows(&read(db.path("node/tuned_fmoe.csv"))),
            rows(&read(&winners))
        );
        assert_eq!(
            exported(&db, "aiter", &["--source", &trials]),
            read(&trials)
        );
        assert!(export_fails(&db, &["--name", "stage1"]).contains("one stage"));
    }
}

#[test]
fn merged_tables_have_one_row_for_each_key_under_a_header_for_all() {
    let db = Db::new();
    let old = "cu_num,M,N,K,kernelId,splitK,us,kernelName\n\
               304,16,640,2048,1,0,3.5,fast\n304,32,640,2048,1,0,9.5,slow\n";
    let new = "gfx,cu_num,M,N,K,q_dtype_w,libtype,kernelId,splitK,waves,us,kernelName\n\
               gfx942,304,16,640,2048,torch.int8,asm,2,0,4,4.5,slow\n\
               gfx942,304,32,640,2048,torch.int8,asm,2,0,4,5.5,fast\n\
               gfx950,256,32,640,2048,torch.int8,asm,3,0,8,1.5,other\n";
    db.write("in/old/a8w8_tuned_gemm.csv", old);
    db.write("in/recent/a8w8_tuned_gemm.csv", new);
    let report = db.import(&["in"]);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .ends_with("part of the config: waves")
    );

    let merged = "gfx,cu_num,M,N,K,q_dtype_w,libtype,kernelId,splitK,waves,us,kernelName\n\
                  gfx942,304,16,640,2048,torch.int8,ck,1,0,0,3.5,fast\n\
                  gfx942,304,32,640,2048,torch.int8,asm,2,0,4,5.5,fast\n\
                  gfx950,256,32,640,2048,torch.int8,asm,3,0,8,1.5,other\n";
    for flags in [&[][..], &["--best"], &["--source", "in"]] {
        assert_eq!(exported(&db, "aiter", flags), merged, "{flags:?}");
    }

    let key = r#"["a8w8_tuned_gemm", {"M": 16, "N": 640, "K": 2048, "q_dtype_w": "torch.int8"}]"#;
    let config = r#"{"kernelId": 1, "splitK": 0, "kernelName": "fast"}"#;
    db.run(&[
        "ban",
        "--workload",
        key,
        "--config",
        config,
        "--reason",
        "wrong",
    ])
    .exits(0);
    assert!(exported(&db, "aiter", &[]).contains("16,640,2048,torch.int8,asm,2,0,4,4.5,slow"));

    db.import(&[&sample(BLOCKSCALE)]);
    assert!(export_fails(&db, &[]).contains("export to a folder"));
}

#[test]
fn a_label_is_only_for_rows_that_name_no_device() {
    let db = Db::new();
    let oldest = "M,N,K,kernelId,splitK,us,kernelName\n8,640,2048,1,0,3.5,kernel\n";
    let file = db.write(NAME, oldest);
    assert!(
        db.run(&["import", &file])
            .exits(3)
            .stderr
            .contains("--device")
    );

    let report = db.import(&[&file, &sample(BLOCKSCALE), "--device", "gfx942_80"]);
    assert!(
        report["warnings"][0].as_str().unwrap().contains("keep it"),
        "{report}"
    );
    assert_eq!(best(&db, &gemm(8), "gfx942_80", &[])["found"], true);
    assert_eq!(best(&db, &gemm(16), "gfx942_80", &[])["found"], false);
    assert_eq!(best(&db, &gemm(16), "gfx942_304", &[])["found"], true);

    assert_eq!(exported(&db, "aiter", &["--source", &file]), oldest);
    let labelled = exported(&db, "aiter", &["--device", "gfx942_80"]);
    assert!(
        labelled.ends_with("\ngfx942,80,8,640,2048,1,0,3.5,kernel\n"),
        "{labelled}"
    );
}

#[test]
fn borrowed_rows_name_the_new_device_and_keep_no_times() {
    let db = Db::new();
    db.import(&[&sample(BLOCKSCALE)]);
    let closest = |device| ["--best", "--policy", "closest", "--device", device];

    let lent = rows(&exported(&db, "aiter", &closest("gfx942_80")));
    let mut wanted = rows(&read(sample(BLOCKSCALE)));
    for row in &mut wanted {
        row.insert("cu_num".into(), "80".into());
        row.retain(|name, _| !["us", "tflops", "bw"].contains(&name.as_str()));
    }
    assert_eq!(lent, wanted);

    assert!(export_fails(&db, &closest("MI308X")).contains("devices alias"));
    db.run(&["devices", "alias", "MI308X", "gfx942_80"])
        .exits(0);
    assert_eq!(rows(&exported(&db, "aiter", &closest("MI308X"))), wanted);
}

#[test]
fn a_kernels_number_stays_with_its_build() {
    let db = Db::new();
    db.import(&[&sample(BLOCKSCALE), "--toolchain", "aiter 0.1.7"]);
    let flags = ["--policy", "closest", "--toolchain", "aiter 0.1.9"];
    assert_eq!(best(&db, &gemm(16), "gfx942_304", &flags)["found"], false);

    let later = table(&db, NAME, &["gfx942,304,8,640,2048,8,0,1.5,kernel,0.0"]);
    db.import(&[&later, "--toolchain", "aiter 0.1.9"]);
    assert!(export_fails(&db, &[]).contains("--toolchain"));
    assert_eq!(exported(&db, "aiter", &flags[2..]), read(&later));
}

#[tokio::test]
async fn a_workload_has_tensors_and_its_nearest_shape_lends_first() {
    let db = Db::new();
    db.import(&[&sample(BLOCKSCALE), &sample("toy_tuned_fmoe")]);
    let server = db.serve(&[]).await;
    let moe_tensors = [
        "[8, 1024]bfloat16",
        "[16, 384, 1024]float4_e2m1fn",
        "[16, 1024, 192]float4_e2m1fn",
    ];
    for (key, wanted) in [
        (gemm(16), ["[16, 2048]", "[640, 2048]", "[16, 640]"]),
        (moe(json!({})), moe_tensors),
    ] {
        let request = pb::GetWorkloadRequest {
            workload: workload(&key.to_string()).map(|named| pb::WorkloadRef {
                tuner: "aiter".into(),
                ..named
            }),
            ..Default::default()
        };
        let reply = server.catalog().get_workload(request).await.unwrap();
        let tensors = reply.into_inner().workload.unwrap().tensors;
        let shown = tensors
            .iter()
            .map(|one| format!("{:?}{}", one.shape, one.dtype));
        assert_eq!(Vec::from_iter(shown), wanted);
    }

    let key = gemm(56).to_string();
    let args = [
        "suggest",
        "--tuner",
        "aiter",
        "--workload",
        &key,
        "--device",
        "gfx942_304",
    ];
    assert_eq!(db.json(&args).exits(0).lines()[0]["config"]["kernelId"], 3);
}
