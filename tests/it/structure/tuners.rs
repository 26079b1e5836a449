//! All that is known about a tuner is in its own file or folder under `src/tuners`.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenTree;

use super::source::{ItemPath, Module, inside, is, product_modules};

/// The file that holds the list of tuners.
const LIST: &str = "mod.rs";
/// Ids are frozen, so the rules that feed them are kept apart from code that may change.
const ID_RULES: &str = "src/model/id_rules.rs";
/// Other spellings by which code could name a tuner.
const NICKNAMES: [&str; 3] = ["ansor", "sglang", "vllm"];

fn list_module(modules: &[Module]) -> &Module {
    let mut modules = modules.iter();
    modules.find(|module| module.path == ["tuners"]).unwrap()
}

/// The tuners' modules, as `static TUNERS` names them.
fn tuner_modules(modules: &[Module]) -> BTreeSet<String> {
    let list = list_module(modules);
    let mut statements = list.tokens.split(|token| is(token, ";"));
    let is_the_list = |statement: &&[TokenTree]| statement.iter().any(|token| is(token, "TUNERS"));
    let entries = inside(statements.find(is_the_list).unwrap().last().unwrap());

    let children = list.children();
    let words = entries.iter().map(TokenTree::to_string);
    let tuners: BTreeSet<String> = words.filter(|word| children.contains(word)).collect();
    assert!(tuners.len() >= 7, "only {tuners:?} were found");
    tuners
}

/// In lower case and with only letters and digits, so that `MetaSchedule` is `meta_schedule`.
fn squeezed(text: &str) -> String {
    let letters = text.chars().filter(char::is_ascii_alphanumeric);
    letters.collect::<String>().to_lowercase()
}

/// Every identifier and literal. Doc comments count only if `with_docs`.
fn words(tokens: &[TokenTree], with_docs: bool) -> Vec<String> {
    let is_doc = matches!(tokens, [first, second, _] if is(first, "doc") && is(second, "="));
    if is_doc && !with_docs {
        return Vec::new();
    }
    let mut found = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Group(_) => found.extend(words(&inside(token), with_docs)),
            _ => found.push(token.to_string()),
        }
    }
    found
}

#[test]
fn no_tuner_is_named_outside_its_folder_and_the_id_rules() {
    let modules = product_modules();
    let mut names: Vec<String> = tuner_modules(&modules).into_iter().collect();
    // This one is the name of tunedb's own format, and an everyday word.
    names.retain(|name| name != "native");
    names.extend(NICKNAMES.map(String::from));

    let mut found = Vec::new();
    for module in &modules {
        if module.file.starts_with("src/tuners/") {
            continue;
        }
        // The command line's doc comments are its help text.
        let with_docs = module.file.starts_with("src/cli/");
        for word in words(&module.tokens, with_docs) {
            // This everyday word has a tuner's name in it.
            let text = squeezed(&word).replace("waiter", "");
            if names.iter().any(|name| text.contains(&squeezed(name))) {
                found.push((module.file.as_str(), word));
            }
        }
    }

    let (in_id_rules, elsewhere): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(file, _)| *file == ID_RULES);
    assert!(!in_id_rules.is_empty(), "the search finds nothing at all");
    assert!(elsewhere.is_empty(), "{elsewhere:#?}");
}

/// What each file or folder directly under `src/tuners` uses of the others.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn imports(modules: &[Module]) -> Imports {
    let list = list_module(modules);
    let children = list.children();
    let re_exports = list.re_exports();
    // A name that the list only passes on belongs to the file that defines it.
    let home_of = |path: &ItemPath| {
        let Some(name) = path.get(1) else {
            return LIST.to_owned();
        };
        let re_export = re_exports.iter().find(|path| path.last() == Some(name));
        match re_export {
            _ if children.contains(name) => name.clone(),
            Some(path) => path[1].clone(),
            None => LIST.to_owned(),
        }
    };

    let is_in_tuners = |path: &ItemPath| path.first().is_some_and(|top| top == "tuners");
    let mut imports = Imports::new();
    for module in modules.iter().filter(|module| is_in_tuners(&module.path)) {
        let own = home_of(&module.path);
        let mut paths = module.uses();
        if own == LIST {
            for re_export in &re_exports {
                paths.remove(paths.iter().position(|path| path == re_export).unwrap());
            }
        }
        let used = paths.iter().filter(|path| is_in_tuners(path)).map(home_of);
        let others = used.filter(|home| *home != own);
        imports.entry(own.clone()).or_default().extend(others);
    }
    imports
}

/// The files that are part of a circle, or that depend on one.
fn in_circles(mut imports: Imports) -> Imports {
    // Keep taking away a file that uses none of those that are left.
    loop {
        let uses_none = |used: &BTreeSet<String>| !used.iter().any(|to| imports.contains_key(to));
        let Some((file, _)) = imports.iter().find(|(_, used)| uses_none(used)) else {
            return imports;
        };
        imports.remove(&file.clone());
    }
}

#[test]
fn no_files_of_tuners_import_each_other_in_a_circle() {
    let modules = product_modules();
    let mut imports = imports(&modules);
    assert_eq!(in_circles(imports.clone()), Imports::new());

    // The check can fail: a tuner that used the list would close a circle.
    let tuner = tuner_modules(&modules).pop_first().unwrap();
    imports.get_mut(&tuner).unwrap().insert(LIST.into());
    assert!(in_circles(imports).contains_key(&tuner));
}

#[test]
fn only_the_list_imports_a_tuners_files() {
    let modules = product_modules();
    let tuners = tuner_modules(&modules);
    for (file, used) in imports(&modules) {
        let used_tuners: Vec<_> = used.intersection(&tuners).collect();
        assert!(
            file == LIST || used_tuners.is_empty(),
            "{file} uses {used_tuners:?}"
        );
    }
}
