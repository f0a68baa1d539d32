//! Globs over names, logins and tenant keys, matched without regard to case.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::str::FromStr;

use foldhash::HashSet;
use globset::{GlobBuilder, GlobMatcher};

use super::{Located, fold};

pub type Patterns = Vec<Located<Pattern>>;

pub fn any_match(patterns: &Patterns, text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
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
        // A longer list is looked up once, and not matched against each name that is asked about.
        const FEW: usize = 8;
        let all = patterns.iter().flat_map(|pattern| self.matching(pattern));
        let found: Option<HashSet<usize>> = (patterns.len() > FEW).then(|| all.collect());
        move |at| match &found {
            Some(found) => found.contains(&at),
            None => patterns
                .iter()
                .any(|pattern| pattern.matches_folded(&self.names[at])),
        }
    }

    /// The positions of the names that `pattern` may match.
    pub fn candidates(&self, pattern: &Pattern) -> &[usize] {
        const SPECIAL: [char; 6] = ['*', '?', '[', ']', '{', '}'];
        let (name, text) = (|at: &usize| &*self.names[*at], pattern.folded());
        let start = text.split(SPECIAL).next().unwrap_or_default();
        if !pattern.is_glob() {
            return run(&self.by_start, |at| name(at) < text, |at| name(at) == text);
        }
        let end = text.rsplit(SPECIAL).next().unwrap_or_default();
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
    fn a_directory_finds_what_the_glob_library_matches() {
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
        for text in [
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
        ] {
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
        }
    }
}
