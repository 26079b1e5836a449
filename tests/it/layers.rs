//! Each folder of `src/` uses only the layers below its own, as `docs/architecture.md` lists them.

use std::fs;

use crate::support::repo;

/// The folders of each row of the table, from the top.
fn layers() -> Vec<Vec<String>> {
    let page = fs::read_to_string(repo("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer"))
        .skip(2)
        .take_while(|line| !line.is_empty());
    rows.map(|row| {
        row.split('|')
            .nth(1)
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2)
            .map(Into::into)
            .collect()
    })
    .collect()
}

/// The first name of each path from `crate`, also inside braces.
fn used(code: &str) -> Vec<String> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut top) = (0, String::new());
        for c in path.chars() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if depth == 0 && !c.is_alphanumeric() {
                break;
            }
            top.extend((depth <= 1 && c != '{').then_some(c));
        }
        names.extend(
            top.split(',')
                .map(|item| item.trim().split(':').next().unwrap().to_owned()),
        );
    }
    names
}

#[test]
fn dependencies_point_down() {
    let layers = layers();
    let layer = |name: &str| {
        layers
            .iter()
            .position(|layer| layer.iter().any(|folder| folder == name))
    };
    let mut checked = 0;
    for file in walkdir::WalkDir::new(repo("src"))
        .min_depth(2)
        .into_iter()
        .map(Result::unwrap)
    {
        let path = file
            .path()
            .strip_prefix(repo("src"))
            .unwrap()
            .to_str()
            .unwrap();
        let own = path.split('/').next().unwrap();
        // Tests may make their samples with any layer.
        if !path.ends_with(".rs") || path.contains("tests") || path.ends_with("samples.rs") {
            continue;
        }
        let own_layer =
            layer(own).unwrap_or_else(|| panic!("docs/architecture.md does not list {own}"));
        let code = fs::read_to_string(file.path()).unwrap();
        for name in used(&code).iter().filter(|name| *name != own) {
            assert!(
                layer(name).is_none_or(|other| other > own_layer),
                "src/{path} uses {name}"
            );
            checked += usize::from(layer(name).is_some());
        }
    }
    assert!(checked > 100, "only {checked} uses were found");
}
