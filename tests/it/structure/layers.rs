//! Each folder of `src/` uses only the layers below its own, as `docs/architecture.md` lists them.

use std::{collections::HashMap, fs};

use super::source::product_modules;
use crate::support::repo;

/// The row of the table that each folder is in. The top row is 0.
fn rows_by_folder() -> HashMap<String, usize> {
    let page = fs::read_to_string(repo("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Layer"));
    let rows = table.skip(2).take_while(|line| !line.is_empty());

    let mut rows_by_folder = HashMap::new();
    for (number, row) in rows.enumerate() {
        let first_cell = row.split('|').nth(1).unwrap();
        for folder in first_cell.split(',') {
            rows_by_folder.insert(folder.trim_matches([' ', '`']).to_owned(), number);
        }
    }
    rows_by_folder
}

#[test]
fn dependencies_point_down() {
    let rows = rows_by_folder();
    let row_of = |folder: &String| match rows.get(folder) {
        Some(row) => *row,
        None => panic!("docs/architecture.md does not list {folder}"),
    };

    let mut checked = 0;
    for module in product_modules() {
        let Some(own) = module.path.first() else {
            continue;
        };
        for path in module.uses() {
            let used = &path[0];
            if used != own {
                assert!(row_of(used) > row_of(own), "{} uses {used}", module.file);
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "only {checked} uses were found");
}
