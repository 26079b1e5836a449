//! The benchmark of growth has an operation for every RPC and every page.

use std::fs;

use crate::support::repo;

/// The RPCs that have no operation, each with the reason.
const UNMEASURED: [(&str, &str); 2] = [
    ("DescribeTensor", "it reads nothing that is stored"),
    ("GetFileLayout", "it reads nothing that is stored"),
];
const OPERATIONS: &str = "benches/peers/axes/operations";

fn text_of_folder(folder: &str) -> String {
    let files = fs::read_dir(repo(folder)).unwrap();
    files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

#[test]
fn every_rpc_has_a_row_or_a_reason_for_having_none() {
    let protos = text_of_folder("proto/tunedb/v1");
    let operations = text_of_folder(OPERATIONS);
    let rpcs = protos
        .lines()
        .filter_map(|line| line.trim().strip_prefix("rpc ")?.split('(').next());
    // A row's title starts with the RPC that it times.
    let mut without_row: Vec<_> = rpcs
        .filter(|rpc| !operations.contains(&format!("\"`{rpc}`")))
        .collect();
    without_row.sort();
    assert_eq!(
        without_row,
        UNMEASURED.map(|(rpc, _reason)| rpc),
        "give a new RPC an operation in {OPERATIONS}, or a reason in {}",
        file!()
    );
}

#[test]
fn every_page_has_a_row() {
    let router = fs::read_to_string(repo("src/web/mod.rs")).unwrap();
    let operations = text_of_folder(OPERATIONS)
        .replace("DEEP", "{id}")
        .replace("SHALLOW", "{id}")
        .replace('?', "\"");
    let routes = router.lines().filter(|line| line.contains("get(pages::"));
    let paths: Vec<_> = routes.filter_map(|line| line.split('"').nth(1)).collect();
    assert!(paths.contains(&"/workloads"), "only {paths:?} were found");
    for path in paths {
        assert!(
            operations.contains(&format!("(\"{path}\"")),
            "add {path} to PAGES in {OPERATIONS}"
        );
    }
}
