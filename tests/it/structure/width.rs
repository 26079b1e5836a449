//! Lines fit in 100 columns. rustfmt does not see to that in comments, strings or macros.

use std::fs;

use walkdir::WalkDir;

use crate::support::repo;

const COLUMNS: usize = 100;
const FOLDERS: [&str; 5] = ["src", "tests/it", "benches", "fuzz/fuzz_targets", "proto"];

#[test]
fn no_line_of_rust_or_protobuf_is_too_wide() {
    let mut too_wide = Vec::new();
    for entry in FOLDERS.iter().flat_map(|folder| WalkDir::new(repo(folder))) {
        let path = entry.unwrap().into_path();
        let extension = path.extension().unwrap_or_default();
        if extension != "rs" && extension != "proto" {
            continue;
        }
        for (index, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
            if line.chars().count() > COLUMNS {
                too_wide.push(format!("{}:{}", path.display(), index + 1));
            }
        }
    }
    assert!(too_wide.is_empty(), "{too_wide:#?}");
}
