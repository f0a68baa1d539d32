//! Globs over names, logins and tenant keys, matched without regard to case.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::str::FromStr;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;
use smallvec::SmallVec;

use super::{Located, fold};

pub type Patterns = PatternList<Located<Pattern>>;

/// A list this short is faster to go through than to look up.
const FEW: usize = 8;

/// Things that each have a pattern. A long list is indexed, so that a text is tried only against
/// the patterns that start and end as it does.
#[derive(Clone, Debug)]
pub struct PatternList<T> {
    items: Box<[T]>,
    index: Option<Box<ByEnds>>,
}

/// The positions of patterns by their plain start and end.
#[derive(Clone, Debug, Default)]
struct ByEnds {
    /// How long a start and an end are, in bytes.
    lengths: BTreeSet<(usize, usize)>,
    positions: HashMap<u64, Vec<usize>>,
}

fn key_of(start: &[u8], end: &[u8]) -> u64 {
    FixedState::default().hash_one((start, end))
}

impl<T: AsRef<Pattern>> FromIterator<T> for PatternList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let items: Box<[T]> = items.into_iter().collect();
        let index = (items.len() > FEW).then(|| {
            let mut index = ByEnds::default();
            for (at, item) in items.iter().enumerate() {
                let (start, end) = item.as_ref().ends();
                index.lengths.insert((start.len(), end.len()));
                let key = key_of(start.as_bytes(), end.as_bytes());
                index.positions.entry(key).or_default().push(at);
            }
            Box::new(index)
        });
        Self { items, index }
    }
}

impl<T: AsRef<Pattern>> PatternList<T> {
    /// The items whose pattern matches `text`, in their order.
    pub fn matching(&self, text: &str) -> SmallVec<&T, 2> {
        if self.items.is_empty() {
            return SmallVec::new();
        }
        let text = folded(text);
        let matches = |item: &&T| item.as_ref().matches_folded(&text);
        let Some(index) = &self.index else {
            return self.items.iter().filter(matches).collect();
        };
        let bytes = text.as_bytes();
        let candidates = index.lengths.iter().filter_map(|&(start, end)| {
            let end = bytes.get(bytes.len().checked_sub(end)?..)?;
            index.positions.get(&key_of(bytes.get(..start)?, end))
        });
        let candidates = candidates.flatten().sorted().map(|&at| &self.items[at]);
        candidates.filter(matches).collect()
    }

    pub fn matches(&self, text: &str) -> bool {
        !self.matching(text).is_empty()
    }
}

impl<T> Default for PatternList<T> {
    fn default() -> Self {
        let items = Box::default();
        Self { items, index: None }
    }
}

impl<T: PartialEq> PartialEq for PatternList<T> {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl<T> Deref for PatternList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<'a, T> IntoIterator for &'a PatternList<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.items.iter()
    }
}

impl AsRef<Self> for Pattern {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl AsRef<Pattern> for Located<Pattern> {
    fn as_ref(&self) -> &Pattern {
        &self.value
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    written: Box<str>,
    /// `None` where that is how it is written.
    folded: Option<Box<str>>,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Name,
    /// Only `*` is special. A policy may make one of these for each row, too many to compile.
    Stars,
    Glob(Box<GlobMatcher>),
}

/// As [`fold`], which most logins need not go through.
fn folded(text: &str) -> Cow<'_, str> {
    match text
        .bytes()
        .all(|b| b.is_ascii_graphic() && !b.is_ascii_uppercase())
    {
        true => text.into(),
        false => fold(text).into(),
    }
}

impl Pattern {
    /// A pattern in which only `*` is special.
    pub fn stars_only(text: &str) -> Self {
        let written = text.trim();
        Self {
            written: written.into(),
            folded: Some(folded(written))
                .filter(|folded| folded != written)
                .map(Box::from),
            form: if text.contains('*') {
                Form::Stars
            } else {
                Form::Name
            },
        }
    }

    /// A name always matches itself, even one such as `Loja [centro]`.
    pub fn matches(&self, text: &str) -> bool {
        self.matches_folded(&folded(text))
    }

    pub(super) fn matches_folded(&self, text: &str) -> bool {
        match &self.form {
            Form::Name => text == self.folded(),
            Form::Stars => fits_stars(self.folded(), text).is_some(),
            Form::Glob(glob) => text == self.folded() || glob.is_match(text),
        }
    }

    /// What every text that it matches starts with, and what it ends with.
    fn ends(&self) -> (&str, &str) {
        const SPECIAL: [char; 6] = ['*', '?', '[', ']', '{', '}'];
        let text = self.folded();
        let (start, end) = (text.split(SPECIAL).next(), text.rsplit(SPECIAL).next());
        (start.unwrap_or_default(), end.unwrap_or_default())
    }

    pub fn is_glob(&self) -> bool {
        !matches!(self.form, Form::Name)
    }

    /// The form in which two spellings of it are equal.
    pub fn folded(&self) -> &str {
        self.folded.as_ref().unwrap_or(&self.written)
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

fn fits_stars(pattern: &str, text: &str) -> Option<()> {
    let mut parts = pattern.split('*');
    let rest = text.strip_prefix(parts.next()?)?;
    let rest = rest.strip_suffix(parts.next_back()?)?;
    parts
        .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        .map(drop)
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pattern = Self::stars_only(text);
        if text.contains(['?', '[', '{']) {
            let glob = GlobBuilder::new(pattern.folded())
                .backslash_escape(false)
                .build();
            let glob = glob.map_err(|error| format!("{text} is not a glob: {}", error.kind()))?;
            pattern.form = Form::Glob(glob.compile_matcher().into());
        }
        Ok(pattern)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// A list of names, indexed so that a pattern tries only those that start or end as it does.
pub struct Directory<'a> {
    names: Vec<Cow<'a, str>>,
    /// Positions in `names`, in the order of the names read forwards, and read backwards.
    by_start: Vec<usize>,
    by_end: OnceCell<Vec<usize>>,
}

impl<'a> FromIterator<&'a str> for Directory<'a> {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names: Vec<_> = names.into_iter().map(folded).collect();
        let mut by_start: Vec<_> = (0..names.len()).collect();
        by_start.sort_by_key(|&at| &names[at]);
        Self {
            names,
            by_start,
            by_end: OnceCell::new(),
        }
    }
}

impl Directory<'_> {
    /// The positions of the names that `pattern` matches.
    pub fn matching(&self, pattern: &Pattern) -> impl Iterator<Item = usize> {
        let candidates = self.candidates(pattern).iter().copied();
        candidates.filter(|&at| pattern.matches_folded(&self.names[at]))
    }

    pub fn has(&self, pattern: &Pattern) -> bool {
        self.matching(pattern).next().is_some()
    }

    /// A test of whether one of `patterns` matches the name at a position.
    pub fn test(&self, patterns: &Patterns) -> impl Fn(usize) -> bool {
        |at| patterns.matches(&self.names[at])
    }

    /// The positions of the names that `pattern` may match.
    pub fn candidates(&self, pattern: &Pattern) -> &[usize] {
        let (name, text) = (|at: &usize| &*self.names[*at], pattern.folded());
        if !pattern.is_glob() {
            return run(&self.by_start, |at| name(at) < text, |at| name(at) == text);
        }
        let (start, end) = pattern.ends();
        let backwards = |at: &usize| name(at).bytes().rev();
        let by_end = self.by_end.get_or_init(|| {
            let mut all = self.by_start.clone();
            all.sort_by(|a, b| backwards(a).cmp(backwards(b)));
            all
        });
        let starting = run(
            &self.by_start,
            |at| name(at) < start,
            |at| name(at).starts_with(start),
        );
        let ending = run(
            by_end,
            |at| backwards(at).lt(end.bytes().rev()),
            |at| name(at).ends_with(end),
        );
        std::cmp::min_by_key(starting, ending, |run| run.len())
    }
}

/// The part of a sorted list that follows what `is_before`, for as long as it `fits`.
fn run(
    sorted: &[usize],
    is_before: impl Fn(&usize) -> bool,
    fits: impl Fn(&usize) -> bool,
) -> &[usize] {
    let rest = &sorted[sorted.partition_point(is_before)..];
    &rest[..rest.partition_point(fits)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_and_a_list_find_what_the_glob_library_matches() {
        let names = [
            "Loja 1",
            "loja 12",
            "Loja 121",
            "Lojas",
            "a",
            "aa",
            "aba",
            "SÃO Paulo",
            "x@a.br",
        ];
        let directory: Directory = names.into_iter().collect();
        let texts = [
            "loja 1",
            "Loja *",
            "*1",
            "l*1*1",
            "a*a",
            "*",
            "são*",
            "*@*.br",
            "Loja 1?",
            "{a,lojas}",
            "z*",
        ];
        let list: PatternList<Pattern> = texts.iter().map(|text| text.parse().unwrap()).collect();
        assert!(list.index.is_some());
        for text in texts {
            let glob = GlobBuilder::new(&fold(text))
                .build()
                .unwrap()
                .compile_matcher();
            let expected: Vec<_> = (0..names.len())
                .filter(|&at| glob.is_match(fold(names[at])))
                .collect();
            let mut found: Vec<_> = directory.matching(&text.parse().unwrap()).collect();
            found.sort_unstable();
            assert_eq!(found, expected, "{text}");
            let is_listed =
                |at: &usize| list.matching(names[*at]).iter().any(|p| p.as_str() == text);
            assert_eq!(
                (0..names.len()).filter(is_listed).collect_vec(),
                expected,
                "{text}"
            );
        }
    }
}
