//! Real upgrades, against a plain reading of the same files.

use std::{collections::HashMap, fs::File, io::read_to_string, path::Path};

use flate2::read::GzDecoder;
use serde_json::json;

use super::{assert_near, compare, values};
use crate::support::*;

/// The lowest time of each line `key=solver:milliseconds,...;solver:...`, in seconds.
fn lowest_times(folder: &Path, build: &str) -> HashMap<String, f64> {
    let file = File::open(folder.join(format!("gfx942130.HIP.{build}.ufdb.txt.gz"))).unwrap();
    let time = |item: &str| {
        item.split([':', ','])
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let lowest = |line: &str| {
        let (key, items) = line.split_once('=').unwrap();
        let milliseconds = items.split(';').map(time).reduce(f64::min).unwrap();
        (key.to_owned(), milliseconds / 1000.0)
    };
    let text = read_to_string(GzDecoder::new(file)).unwrap();
    text.lines().map(lowest).collect()
}

#[tokio::test]
async fn a_miopen_upgrade_has_the_ratios_that_its_files_show() {
    let Some(folder) = shared("data/miopen") else {
        return;
    };
    let (old, new) = ("3_5_2_807283e5978", "3_5_2_9d056e8e328");
    let (before, after) = (lowest_times(&folder, old), lowest_times(&folder, new));
    let mut ratios = Vec::from_iter(before.iter().map(|(key, time)| after[key] / time));
    ratios.sort_by(|a, b| b.total_cmp(a));
    let slower = ratios.iter().filter(|&&ratio| ratio > 1.1).count();
    let faster = ratios.iter().filter(|&&ratio| ratio < 1.0 / 1.1).count();
    assert_eq!((ratios.len(), slower, faster), (758, 57, 17));
    let mean_log = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;

    for db in Db::on_both_engines().await {
        db.import(&[&text(&folder)]);
        for device in ["", " --device gfx942130"] {
            let (rows, summary) = compare(
                &db,
                &format!("toolchain {old} {new} --threshold 10%{device}"),
            );
            let counts = values(
                &summary,
                &["/compared", "/slower", "/faster", "/only_before"],
            );
            assert_eq!(counts, json!([ratios.len(), slower, faster, 0]));
            assert_near(&summary["ratio"], mean_log.exp());
            for (row, &ratio) in rows.iter().zip(&ratios) {
                assert_near(&row["ratio"], ratio);
            }
        }

        // The other device has only the new build, so that is the one that is compared.
        let (rows, summary) = compare(&db, "device gfx942130 gfx950100");
        assert!(summary["compared"].as_u64().unwrap() > 800);
        for row in rows.iter().filter(|row| !row["ratio"].is_null()) {
            assert_eq!(
                row["before_winner"]["toolchain"],
                row["after_winner"]["toolchain"]
            );
        }
    }
}

#[test]
fn a_tunableop_upgrade_shows_by_parts_of_the_toolchains_and_by_files() {
    let Some(folder) = shared("data/tunableop") else {
        return;
    };
    let db = Db::new();
    let files = ["gfx1151-pt2.9.1-earlier.csv", "gfx1151-pt2.11.csv"];
    for file in files {
        db.import(&[&text(&folder.join(file))]);
    }
    let (rows, _) = compare(&db, "toolchain 2.9.1 2.11");
    let microseconds = |side: &str| format!("{:.2}", rows[0][side].as_f64().unwrap() * 1e6);
    assert_eq!(["before", "after"].map(microseconds), ["12.84", "39.60"]);
    assert_eq!(compare(&db, &format!("source {}", files.join(" "))).0, rows);
}
