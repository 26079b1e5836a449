//! The shared cases: small odd inputs, with the counts, answers and exports that are right.

use std::collections::BTreeMap;

use super::*;
use crate::support::*;

/// Runs one case's commands in the folder of the cases, on a database of its own.
struct Case<'a> {
    name: &'a str,
    folder: &'a Path,
    db: Db,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> Vec<&str> {
    let items = list(value).iter();
    items.map(|word| word.as_str().unwrap()).collect()
}

impl Case<'_> {
    fn run(&self, args: &[&[&str]]) -> Ran {
        let mut command = self.db.command(&args.concat());
        Ran::of(command.current_dir(self.folder), b"")
    }

    fn check_import(&self, import: &Value) {
        if import["before"].is_array() {
            self.run(&[&words(&import["before"])]).exits(0);
        }
        let mut path = import["file"].as_str().unwrap().to_owned();
        if let Some(name) = import["as"].as_str() {
            path = self.db.write(name, read(self.folder.join(path)));
        }
        let ran = self.run(&[&["import", &path, "--json"], &words(&import["flags"])]);
        for count in ["added", "duplicates", "refused"] {
            if !import[count].is_null() {
                assert_eq!(ran.one()[count], import[count], "{}: {ran:?}", self.name);
            }
        }
    }

    fn check_best(&self, query: &Value) {
        let answer = self.run(&[&["best", "--json"], &words(&query["args"])]);
        let record = &answer.one()["record"];
        assert_eq!(record["config"], query["config"], "{}", self.name);
        if let Some(cost) = query["cost"].as_f64() {
            let ratio = record["mean_cost"].as_f64().unwrap() / cost;
            assert!((ratio - 1.0).abs() < 1e-6, "{}: {record}", self.name);
        }
    }

    fn check_export(&self, export: &Value) {
        let is_folder = export["files"].is_object();
        let out = text(&self.db.path("out")) + if is_folder { "/" } else { "" };
        self.run(&[&["export", "-o", &out], &words(&export["args"])])
            .exits(0);
        if is_folder {
            let sizes = |(path, file): (String, String)| (path, sorted_sizes(&file));
            let files = files_below(&self.db.path("out")).into_iter().map(sizes);
            return assert_eq!(Value::from_iter(files), export["files"], "{}", self.name);
        }
        let file = read(out);
        let is_right = match (export["lacks"].as_str(), export["contains"].as_str()) {
            (Some(part), _) => !file.contains(part),
            (_, Some(part)) => file.contains(part),
            _ => file == read(self.folder.join(export["same_as"].as_str().unwrap())),
        };
        assert!(is_right, "{}: {file}", self.name);
    }
}

/// The members of a JSON file that are integers, or null if it has none.
fn sorted_sizes(file: &str) -> Value {
    let members: BTreeMap<String, Value> = serde_json::from_str(file).unwrap();
    let mut sizes: Vec<u64> = members.keys().flat_map(|name| name.parse()).collect();
    sizes.sort();
    Value::from((!sizes.is_empty()).then_some(sizes))
}

#[test]
fn each_case_has_its_right_outcome() {
    let Some(folder) = shared("data/cases") else {
        return;
    };
    let cases: Vec<Value> = serde_json::from_str(&read(folder.join("expected.json"))).unwrap();
    assert!(!cases.is_empty());
    for expected in &cases {
        let case = Case {
            name: expected["name"].as_str().unwrap(),
            folder: &folder,
            db: Db::new(),
        };
        for import in list(&expected["imports"]) {
            case.check_import(import);
        }
        for command in list(&expected["commands"]) {
            case.run(&[&words(command)]).exits(0);
        }
        for query in list(&expected["best"]) {
            case.check_best(query);
        }
        if expected["export"].is_object() {
            case.check_export(&expected["export"]);
        }
        if expected["devices"].is_number() {
            let devices = case.run(&[&["devices", "--json"]]).lines();
            assert_eq!(devices.len(), expected["devices"], "{}", case.name);
        }
    }
}
