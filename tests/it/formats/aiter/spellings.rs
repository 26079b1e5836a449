//! Files as people name and save them, and damaged ones.

use super::*;

const BF16: &str = "toy_bf16_tuned_gemm";

fn each_line(file: &str, change: impl Fn(&str) -> String) -> String {
    file.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let clean = read(sample(BF16));
    let (header, body) = clean.split_once('\n').unwrap();
    let semicolons = clean.replace(',', ";");
    let variants = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("Tuned on Monday\nby us, again\n\n{clean},,,\n"),
        format!("{}\n{body}", header.to_uppercase()),
        format!(
            "{header}\n{}",
            body.replace(",16,", ",16.0,").replace(",12,", ",12.0,")
        ),
        format!(
            "sep=;\n{}",
            semicolons
                .replace("4.25", "4,25")
                .replace("0.0125", "0,0125")
        ),
        format!("{header}\n{clean}"),
        format!(
            "{}\n{body}",
            header.replace('_', " ").replace("Name", " Name")
        ),
        clean.replace(',', "\t"),
        clean.replace(',', " , "),
        clean.replace("True", "TRUE").replace("False", "FALSE"),
        each_line(&clean, |line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(&clean, |line| format!("\"{line}\"")),
        each_line(&clean, |line| format!("{line},,")),
        format!(",{header}\n{}", each_line(body, |line| format!("7,{line}"))),
    ];
    for variant in variants {
        let db = Db::new();
        db.import(&[&db.write("bf16_tuned_gemm.csv", &variant)]);
        assert_eq!(exported(&db, "aiter", &[]), clean, "{variant}");
    }

    let db = Db::new();
    db.import(&[&sample(BF16)]);
    let reversed = each_line(&clean, |line| Vec::from_iter(line.rsplit(',')).join(","));
    assert_eq!(
        counts(&db.import(&[&db.write("any.csv", reversed)])),
        [0, 2, 0]
    );
}

#[test]
fn a_bad_row_costs_only_itself_and_says_why() {
    let db = Db::new();
    let rows = [
        "gfx942,304,16,640,2048,8,0,1.5",
        "gfx942,304,16,640,2048,8,0,1.5,kernel",
        "gfx942,304,16,640,2048,8,0,1,5,kernel,0.0",
        "gfx942,304,16.5,640,2048,8,0,1.5,kernel,0.0",
        "gfx942,304,16,640,\"2,000\",8,0,1.5,kernel,0.0",
        "gfx942,304,,640,2048,8,0,1.5,kernel,0.0",
        "gfx942,304,16,640,2048,8,0,fast,kernel,0.0",
        "gfx942,304,16,640,2048,8,0,1.5,\"kernel,0.0",
        "MI300X,304,16,640,2048,8,0,1.5,kernel,0.0",
        "gfx942,304,16,640,2048,,,1.5,,0.0",
        "gfx942,304,16,640,2048,8,0,1.5,kernel,0.0",
    ];
    let file = table(&db, "a8w8_tuned_gemm.csv", &rows);
    let report = db.json(&["import", &file]).exits(3).one();
    let problems = [
        (2, "ends before its kernelName"),
        (3, "ends before its errRatio"),
        (4, "decimal comma"),
        (5, "M is \"16.5\""),
        (6, "K is \"2,000\""),
        (7, "M has no value"),
        (8, "us: \"fast\" is not a number"),
        (9, "quote is not closed"),
        (10, "gfx is \"MI300X\""),
        (11, "names no kernel"),
    ];
    assert_problems(&report, &problems);
    assert_eq!(report["added"], 1);
}

#[test]
fn the_family_comes_from_the_name_the_folder_or_the_caller() {
    let row = ["gfx942,304,16,640,2048,8,0,1.5,kernel,0.0"];
    let shuffled = "a8w8_blockscale_bpreshuffle_tuned_gemm";
    let cases: [(&str, &[&str], &str); 7] = [
        ("llama_a8w8_blockscale_tuned_gemm_tp8.csv", &[], BLOCKSCALE),
        (
            "A8W8_Blockscale_Bpreshuffle_Tuned_Gemm (1).csv",
            &[],
            shuffled,
        ),
        (
            "a8w8_blockscale_bpreshuffle_tuned_gemm/llama.csv",
            &[],
            shuffled,
        ),
        (
            "a8w8_blockscale_tuned_gemm/a8w8_tuned_gemm.csv",
            &[],
            "a8w8_tuned_gemm",
        ),
        ("profile_a8w8_blockscale.csv", &[], BLOCKSCALE),
        (
            "bf16_tuned_batched_gemm.csv",
            &[],
            "bf16_tuned_batched_gemm",
        ),
        (
            "mine.csv",
            &["--workload", "\"a2w2_tuned_gemm\""],
            "a2w2_tuned_gemm",
        ),
    ];
    for (name, flags, family) in cases {
        let db = Db::new();
        let report = db.import(&[&[table(&db, name, &row).as_str()], flags].concat());
        assert_eq!(report["warnings"], json!([]), "{name}");
        assert_eq!(
            db.json(&["records"]).one()["workload_name"],
            family,
            "{name}"
        );
    }

    // Another family's rows must not be taken for those of one that is named much like it.
    let db = Db::new();
    let file = table(&db, "a8w8_blockscale_cktile_tuned_gemm.csv", &row);
    let report = db.json(&["import", &file]).exits(3).one();
    assert_problems(&report, &[(1, "which of aiter's families")]);
    assert_eq!(report["added"], 0);
}

#[test]
fn another_programs_table_of_sizes_is_passed_over() {
    let db = Db::new();
    db.write("runs/speeds.csv", "M,N,K,seconds\n1,2,3,0.5\n");
    table(
        &db,
        "runs/a8w8_tuned_gemm.csv",
        &["gfx942,304,16,640,2048,8,0,1.5,kernel,0.0"],
    );
    let report = db.import(&["runs"]);
    assert_eq!(counts(&report), [1, 0, 0]);
    assert_eq!(report["skipped"], json!(["runs/speeds.csv"]));
}
