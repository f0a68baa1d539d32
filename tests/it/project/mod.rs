//! Holds the docs, the help and the layout of the source to the product.

mod docs;
mod help;
mod imports;
mod quick_starts;
mod stored;

use std::fs;
use std::path::{Path, PathBuf};

/// The files under `folder` with this extension, at any depth.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = ignore::Walk::new(folder).map(|entry| entry.unwrap().into_path());
    let found: Vec<_> = entries
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect();
    assert!(!found.is_empty(), "no .{extension} in {}", folder.display());
    found
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(crate::support::repository().join(path)).unwrap()
}

/// Asserts that each `horus-sync` command in these lines of shell is one that the program takes,
/// and returns how many there are.
#[track_caller]
fn check_commands(shell: &str) -> usize {
    use clap::Parser;
    let joined = shell.replace("\\\n", " ");
    let commands = joined.lines().flat_map(|line| line.split("&&"));
    let commands = commands.filter_map(|line| {
        let words = shlex::split(line)?.into_iter();
        let words = words.skip_while(|word| word == "$" || word.contains('='));
        let words: Vec<_> = words
            .take_while(|w| !w.starts_with(['>', '|', '&']))
            .collect();
        (words.first()? == "horus-sync").then_some(words)
    });
    let commands: Vec<_> = commands.collect();
    for words in &commands {
        if let Err(error) = horus_sync::cli::Cli::try_parse_from(words) {
            assert!(!error.use_stderr(), "{}: {error}", words.join(" "));
        }
    }
    commands.len()
}
