//! Modules import only what the table in `docs/contributing.md` allows.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{files, read};
use crate::support::repository;

/// The other modules that a file at this depth under `src` names.
fn imports(source: &str, depth: usize) -> impl Iterator<Item = &str> {
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let code = source.lines().filter(|line| !line.trim().starts_with("//"));
    code.flat_map(move |line| {
        let paths = roots
            .iter()
            .flat_map(|root| line.split(root.as_str()).skip(1));
        let first = |path| {
            str::split(path, |c: char| !c.is_alphanumeric())
                .next()
                .unwrap()
        };
        paths.map(first).collect_vec()
    })
}

#[test]
fn imports_follow_the_table() {
    let page = read("docs/contributing.md");
    let lines = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module |"));
    let rows = lines
        .take_while(|line| !line.is_empty())
        .filter_map(|line| {
            let (module, rest) = line.strip_prefix("| `")?.split_once('`')?;
            Some((module, rest.rsplit('|').nth(1)?.trim()))
        });
    let table: BTreeMap<_, _> = rows.collect();
    let library = read("src/lib.rs");
    let modules = library
        .lines()
        .filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    assert_eq!(modules.collect_vec(), table.keys().copied().collect_vec());

    for (module, allowed) in table.into_iter().filter(|(_, allowed)| *allowed != "all") {
        let source = repository().join("src");
        for file in files(&source.join(module), "rs") {
            let parts = file.strip_prefix(&source).unwrap().iter();
            let depth = parts.filter(|part| *part != "mod.rs").count();
            let text = read(&file);
            // An inline test module is one level deeper than its file.
            let code = text.split("#[cfg(test)]").next().unwrap();
            for used in imports(code, depth).filter(|used| *used != module) {
                let is_allowed = allowed.contains(&format!("`{used}`"));
                assert!(is_allowed, "{} uses crate::{used}", file.display());
            }
        }
    }
}
