//! Reads the product's Rust source as tokens, without what only tests compile.

use std::fs;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::support::repo;

/// A path from the crate's root, such as `["tuners", "Format"]`.
pub type ItemPath = Vec<String>;

/// One file of product code.
pub struct Module {
    /// Empty for `src/lib.rs`.
    pub path: ItemPath,
    /// Its path in the checkout.
    pub file: String,
    pub tokens: Vec<TokenTree>,
}

/// Every file that is part of the product, found by following `mod` lines as the compiler does.
pub fn product_modules() -> Vec<Module> {
    let mut modules = Vec::new();
    let mut unread = vec![ItemPath::new()];
    while let Some(path) = unread.pop() {
        let file = file_of(&path);
        let code = fs::read_to_string(repo(&file)).unwrap();
        let module = Module::parse(path, file, &code);
        for child in module.children() {
            unread.push([module.path.clone(), vec![child]].concat());
        }
        modules.push(module);
    }
    assert!(modules.len() > 100, "only {} were found", modules.len());
    modules
}

fn file_of(path: &ItemPath) -> String {
    if path.is_empty() {
        return "src/lib.rs".into();
    }
    let stem = format!("src/{}", path.join("/"));
    let in_folder = format!("{stem}/mod.rs");
    if repo(&in_folder).exists() {
        in_folder
    } else {
        format!("{stem}.rs")
    }
}

impl Module {
    pub fn parse(path: ItemPath, file: String, code: &str) -> Self {
        let tokens = without_tests(code.parse().unwrap());
        Self { path, file, tokens }
    }

    /// The modules that it declares with `mod NAME;`.
    pub fn children(&self) -> Vec<String> {
        let declarations = self.tokens.windows(3);
        declarations
            .filter(|tokens| is(&tokens[0], "mod") && is(&tokens[2], ";"))
            .map(|tokens| tokens[1].to_string())
            .collect()
    }

    /// Every path by which it names something of this crate, in `use` lines or anywhere else.
    pub fn uses(&self) -> Vec<ItemPath> {
        self.paths_in(&self.tokens)
    }

    /// The paths of its `pub use` lines.
    pub fn re_exports(&self) -> Vec<ItemPath> {
        let mut paths = Vec::new();
        for (position, pair) in self.tokens.windows(2).enumerate() {
            if is(&pair[0], "pub") && is(&pair[1], "use") {
                let mut statements = self.tokens[position..].split(|token| is(token, ";"));
                paths.extend(self.paths_in(statements.next().unwrap()));
            }
        }
        paths
    }

    fn paths_in(&self, tokens: &[TokenTree]) -> Vec<ItemPath> {
        let children = self.children();
        let mut paths = Vec::new();
        for written in written_paths(tokens) {
            let first = &written[0];
            let is_ours = ["crate", "super", "self"].contains(&first.as_str());
            if is_ours || children.contains(first) {
                paths.push(self.resolve(written));
            }
        }
        paths
    }

    fn resolve(&self, written: Vec<String>) -> ItemPath {
        let mut path = self.path.clone();
        for name in written {
            match name.as_str() {
                "crate" => path.clear(),
                "super" => path.truncate(path.len() - 1),
                "self" => {}
                _ => path.push(name),
            }
        }
        path
    }
}

pub fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// The tokens inside a pair of brackets of any kind; none if the token is something else.
pub fn inside(token: &TokenTree) -> Vec<TokenTree> {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().collect(),
        _ => Vec::new(),
    }
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Drops each item, field or list entry that is marked `#[cfg(test)]`.
fn without_tests(stream: TokenStream) -> Vec<TokenTree> {
    let mut kept = Vec::new();
    let mut tokens = stream.into_iter();
    while let Some(token) = tokens.next() {
        let TokenTree::Group(group) = &token else {
            kept.push(token);
            continue;
        };
        if token.to_string().replace(' ', "") == "[cfg(test)]" {
            // The attribute's `#`.
            kept.pop();
            tokens.find(|token| is(token, ";") || is(token, ",") || is_block(token));
        } else {
            let inner = without_tests(group.stream()).into_iter().collect();
            kept.push(proc_macro2::Group::new(group.delimiter(), inner).into());
        }
    }
    kept
}

/// Every `a::b::c` in the tokens, at any depth. `a::{b, c}` counts as `a::b` and `a::c`.
fn written_paths(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    let mut rest = tokens;
    while let Some(first) = rest.first() {
        if matches!(first, TokenTree::Ident(_)) && starts_with_colons(&rest[1..]) {
            paths.extend(take_path(&mut rest));
        } else {
            paths.extend(written_paths(&inside(first)));
            rest = &rest[1..];
        }
    }
    paths
}

fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [first, second, ..] if is(first, ":") && is(second, ":"))
}

/// Takes one path from the start of `rest`. It gives several if the path ends in braces.
fn take_path(rest: &mut &[TokenTree]) -> Vec<Vec<String>> {
    let first = &rest[0];
    *rest = &rest[1..];
    if is_block(first) {
        let entries = inside(first);
        let entries = entries.split(|token| is(token, ","));
        return entries
            .filter(|entry| !entry.is_empty())
            .flat_map(|mut entry| take_path(&mut entry))
            .collect();
    }
    if !starts_with_colons(rest) {
        return vec![vec![first.to_string()]];
    }
    *rest = &rest[2..];
    let mut paths = take_path(rest);
    for path in &mut paths {
        path.insert(0, first.to_string());
    }
    paths
}

#[test]
fn finds_paths_however_they_are_written_and_leaves_out_tests() {
    let code = "
        mod child;
        use super::{b::{C, D}, e};
        use std::fs;
        fn f() { println!(\"{}\", crate::g::H); child::i(); }
        #[cfg(test)]
        mod tests { use crate::j; }
    ";
    let module = Module::parse(vec!["top".into(), "a".into()], String::new(), code);

    let uses: Vec<String> = module.uses().iter().map(|path| path.join("::")).collect();

    let expected = [
        "top::b::C",
        "top::b::D",
        "top::e",
        "g::H",
        "top::a::child::i",
    ];
    assert_eq!(uses, expected);
}
