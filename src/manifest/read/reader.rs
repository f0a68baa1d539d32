//! Reads keys, lists and single values. It notes each problem and goes on, so that one run reports all.

use std::str::FromStr;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::civil::Date;
use smallvec::SmallVec;

use super::grant::Sense;
use crate::manifest::limits::{self, PROBLEMS};
use crate::manifest::node::{Case, Content, Entry, Flaw, Node};
use crate::manifest::schema::FixedMap;
use crate::model::{
    Diagnostic, Located, Login, Message, Name, Pattern, Patterns, Place, Spot, Text, Values, dates,
    did_you_mean, fold,
};

/// A problem's code, file, line, column and row.
type ProblemKey = (&'static str, String, u32, u32, Option<Spot>);

#[derive(Default)]
pub struct TreeReader {
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// How many problems were reported, repeats included, so a caller can tell whether a step failed.
    pub failures: usize,
    /// Reading a blueprint, generator or policy alone: placeholders and gaps are not yet wrong.
    pub(super) partial: bool,
    /// The day by which an `until` is judged. With none, no `until` is past.
    pub today: Option<Date>,
    /// The people that it has read whose `until` is past.
    pub past_until: BTreeSet<Login>,
    reported: HashSet<ProblemKey>,
    warned: HashSet<ProblemKey>,
    names: HashMap<Text, Name>,
    /// Long lists of filter values by address, each with its node so that the address stays taken.
    pub(super) lists: HashMap<(usize, Sense), (Node, Values)>,
}

impl TreeReader {
    pub fn partial() -> Self {
        Self {
            partial: true,
            ..Self::default()
        }
    }

    pub fn on(today: impl Into<Option<Date>>) -> Self {
        Self {
            today: today.into(),
            ..Self::default()
        }
    }

    /// Whether a user's entry has one `until`, which is past beyond doubt.
    pub fn has_left(&self, entry: &Node) -> bool {
        let until = entry.all("until").exactly_one().ok();
        let days = until.map_or_default(|node| dates(node.as_str()));
        matches!(days[..], [last] if Some(last) < self.today && !means_no_date(last))
    }

    pub fn is_full(&self) -> bool {
        self.problems.len() > PROBLEMS
    }

    /// Notes a problem, unless it is known: one line is read again for each alias, row and layer.
    pub fn report(&mut self, problem: Diagnostic) {
        self.failures += 1;
        if self.is_full() || !is_news(&mut self.reported, &problem) {
            return;
        }
        self.problems.push(match self.problems.len() {
            PROBLEMS => limits::exceeded(format!("only the first {PROBLEMS} problems are listed")),
            _ => problem,
        });
    }

    /// Reports a problem or, where it is not an error, warns of it.
    pub(super) fn report_or_warn(&mut self, is_error: bool, problem: Diagnostic) {
        match is_error {
            true => self.report(problem),
            false => self.warn(problem),
        }
    }

    pub fn report_all(&mut self, problems: impl IntoIterator<Item = Diagnostic>) {
        for problem in problems {
            self.report(problem);
        }
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        let is_error = problem_key(&warning).is_some_and(|key| self.reported.contains(&key));
        if self.warnings.len() < PROBLEMS && !is_error && is_news(&mut self.warned, &warning) {
            self.warnings.push(warning);
        }
    }

    /// Reports a problem with `node`. It gives `None` so that a reader of one value can end on it.
    pub fn fail<T>(
        &mut self,
        node: &Node,
        code: &'static str,
        message: impl Into<Message>,
        hint: impl Into<String>,
    ) -> Option<T> {
        self.reject(node, code, message, hint);
        None
    }

    pub fn reject(
        &mut self,
        node: &Node,
        code: &'static str,
        message: impl Into<Message>,
        hint: impl Into<String>,
    ) {
        if !node.is_flaw() {
            self.report(node.problem(code, message).hint(hint));
        }
    }

    /// Reports every [`Content::Flaw`] in a tree as it was parsed, whether or not it is read later.
    pub fn report_flaws(&mut self, key: &Node, node: &Node) {
        if !node.flawed || self.is_full() {
            return;
        }
        let problem = match &node.value {
            Content::List(items) => return items.iter().for_each(|item| self.report_flaws(item, item)),
            Content::Map(entries) => return entries.iter().for_each(|(k, v)| self.report_flaws(k, v)),
            Content::Text(_) | Content::Flaw(Flaw::Reported) => return,
            Content::Flaw(Flaw::Null) if key.is_flaw() => {
                Diagnostic::new("no-value", "a list item has no value")
                    .hint("remove it; for the text null, use quotes")
            }
            Content::Flaw(Flaw::Null) => {
                Diagnostic::new("no-value", format!("{} has no value", key.quoted())).hint(
                    "write a value, {} or [], or remove the key; quote null, ~ and text that starts with #",
                )
            }
            Content::Flaw(Flaw::Tag) => Diagnostic::new("syntax", "YAML tags are not supported")
                .hint("quote a value that starts with !"),
            Content::Flaw(Flaw::Merge) => Diagnostic::new("syntax", "<< takes maps, and only once")
                .hint("write <<: *one or <<: [*one, *two]"),
        };
        self.report(problem.at(&key.at));
    }

    /// Warns of a `{ deleted: true }` under `key` that finds nothing inherited to drop.
    pub fn check_override(&mut self, key: &Node) {
        if !key.overrides && key.at.row.is_none() {
            let message = format!(
                "{} is marked as deleted, and no blueprint or generator brings it",
                key.quoted()
            );
            let warning = key.problem("unused-override", message);
            self.warn(warning.hint("remove the entry or, if it was renamed, write the new name"));
        }
    }

    pub fn twice(&mut self, key: &Node, first: &Place) {
        let message = format!("{} is written twice", key.quoted());
        let problem = key
            .problem("duplicate-key", message)
            .hint("keep one of them");
        self.report(problem.also("first written here", first));
    }

    /// The entries of a map whose keys are names, without its duplicates and empty keys.
    pub fn entries<'a>(
        &mut self,
        node: impl Into<Option<&'a Node>>,
        case: Case,
    ) -> SmallVec<&'a Entry, 4> {
        let all = node.into().map_or(&[][..], |node| self.map(node, "names"));
        let mut firsts = HashMap::<_, &Place>::default();
        let mut entries = SmallVec::with_capacity(all.len());
        for entry @ (key, _) in all {
            let name = case.key(key);
            if name.is_empty() {
                self.reject(key, "empty-value", "a name is empty", "write the name");
            } else if all.len() == 1 {
                entries.push(entry);
            } else if let Some(first) = firsts.get(&name) {
                self.twice(key, first);
            } else {
                firsts.insert(name, &key.at);
                entries.push(entry);
            }
        }
        entries
    }

    pub(super) fn map<'a>(&mut self, node: &'a Node, what: &str) -> &'a [Entry] {
        if !node.is_map() {
            let hint = "write key: value pairs, or {} for none";
            let message = format!("expected a map of {what}");
            self.reject(node, "wrong-type", message, hint);
        }
        node.entries()
    }

    /// What is written under each key of `M`.
    pub fn fields<'a, M: FixedMap>(&mut self, node: impl Into<Option<&'a Node>>) -> M::Given<'a> {
        let mut given = M::Given::default();
        let entries = node.into().map_or(&[][..], |node| match node.is_map() {
            true => node.entries(),
            false => self.map(node, &format!("the keys of {}", M::CALLED)),
        });
        for (key, value) in entries {
            let index = M::KEYS.iter().position(|known| *known == key.as_str());
            match index.and_then(|index| M::slot(&mut given, index)) {
                Some(slot @ None) => *slot = Some(value),
                Some(_) => {
                    let first = entries.iter().find(|(k, _)| k.as_str() == key.as_str());
                    self.twice(key, first.map_or(&key.at, |(first, _)| &first.at));
                }
                None if self.partial && key.dynamic => {}
                None => {
                    let what = format!("{} has no key", M::CALLED);
                    self.unknown(key, "unknown-key", &what, M::KEYS);
                }
            }
        }
        given
    }

    /// The problem with a file whose `format` this program does not read.
    pub fn newer_format(&mut self, top: &Node, what: &str, known: u64) -> Option<Diagnostic> {
        let node = top.get("format")?;
        let format = self.number(node).filter(|format| *format != known)?;
        let message = format!("{what} has format {format}, and this program reads format {known}");
        let problem = node.problem("newer-format", message);
        Some(problem.hint("upgrade horus-sync"))
    }

    /// How many problems and warnings it has so far.
    pub fn told(&self) -> usize {
        self.problems.len() + self.warnings.len()
    }

    /// Reports that `node` is none of the `known` words.
    pub fn unknown(&mut self, node: &Node, code: &'static str, what: &str, known: &[&str]) {
        if self.is_full() {
            self.failures += 1;
            return;
        }
        let written = node.quoted();
        let hint = did_you_mean(&written, known).unwrap_or_else(|| match known.len() {
            0 => "there are none".into(),
            1..=20 => format!("the choices are {}", known.join(", ")),
            _ => "check the spelling".into(),
        });
        self.reject(node, code, format!("{what} {written}"), hint);
    }

    /// Reports a missing key, except in a layer that is read alone: another layer may bring the key.
    pub fn incomplete<T>(&mut self, node: &Node, message: &str, hint: &str) -> Option<T> {
        if !self.partial && node.is_map() {
            self.reject(node, "missing-key", message, hint);
        }
        None
    }

    /// `None` also for a placeholder that is yet to be filled in.
    pub fn text<'a>(&mut self, node: &'a Node) -> Option<&'a Text> {
        self.check_cut(node, false);
        match node.text() {
            Some(_) if self.partial && node.dynamic => None,
            Some(text) => Some(text),
            None => {
                let hint = "quote text that starts with [ or {, or that holds \": \"";
                self.fail(node, "wrong-type", "expected one value", hint)
            }
        }
    }

    /// YAML ends a value at ` #`. In a filter, that would change who sees what, so it is an error.
    pub fn check_cut(&mut self, node: &Node, in_filter: bool) {
        if node.cut {
            let message = format!(
                "the value ends at {}, because # starts a comment",
                node.quoted()
            );
            let hint = "put the whole value in quotes; for a comment, put two spaces before the #";
            self.report_or_warn(in_filter, node.problem("cut-value", message).hint(hint));
        }
    }

    pub fn filled<'a>(&mut self, node: &'a Node) -> Option<&'a Text> {
        match self.text(node)? {
            text if text.trim().is_empty() => {
                self.fail(node, "empty-value", "the value is empty", "fill it in")
            }
            text => Some(text),
        }
    }

    pub fn name(&mut self, node: &Node) -> Option<Located<Name>> {
        self.filled(node)?;
        Some(self.key(node))
    }

    /// The name that a key spells. Equal names share their text.
    pub fn key(&mut self, key: &Node) -> Located<Name> {
        if let Some(name) = self.names.get(key.as_str()) {
            return key.locate(name.clone());
        }
        let name = Name::new(key.as_str());
        self.names
            .extend(key.text().map(|text| (text.clone(), name.clone())));
        key.locate(name)
    }

    /// Sorted and distinct. A list that is left out is empty.
    pub fn names<'a>(&mut self, node: impl Into<Option<&'a Node>>) -> Vec<Located<Name>> {
        let mut names = self.each(node, Self::name);
        names.sort_by(|a, b| a.value.cmp(&b.value));
        names.dedup();
        names
    }

    pub fn each<'a, T>(
        &mut self,
        node: impl Into<Option<&'a Node>>,
        mut read: impl FnMut(&mut Self, &'a Node) -> Option<T>,
    ) -> Vec<T> {
        let items = node.into().map_or(&[][..], Node::items);
        let mut values = Vec::with_capacity(items.len());
        values.extend(items.iter().filter_map(|item| read(self, item)));
        values
    }

    /// A list of words out of `known`.
    pub fn choices(
        &mut self,
        node: Option<&Node>,
        what: &str,
        known: &[&'static str],
    ) -> Vec<&'static str> {
        self.each(node, |reader, item| reader.choice(item, what, known))
    }

    /// One word out of `known`.
    pub fn choice(
        &mut self,
        node: &Node,
        what: &str,
        known: &[&'static str],
    ) -> Option<&'static str> {
        let text = self.text(node)?;
        let choice = known.iter().find(|known| **known == text.trim());
        if choice.is_none() {
            self.unknown(node, "invalid-value", what, known);
        }
        choice.copied()
    }

    pub fn boolean<'a>(&mut self, node: impl Into<Option<&'a Node>>) -> Option<bool> {
        let node = node.into()?;
        self.text(node)?;
        truth(node).or_else(|| self.invalid(node, "true or false", "write true or false"))
    }

    pub fn number(&mut self, node: &Node) -> Option<u64> {
        let number = self.text(node)?.trim().parse().ok();
        number.or_else(|| self.invalid(node, "a whole number", "write digits only"))
    }

    pub fn date(&mut self, node: &Node) -> Option<Date> {
        match dates(self.text(node)?)[..] {
            [date] => Some(date),
            [one, other] => {
                let message = format!("{} could be read two ways", node.quoted());
                let hint = format!("write {one} or {other}");
                self.fail(node, "ambiguous-date", message, hint)
            }
            _ => self.invalid(node, "a date", "write it as 2030-12-31 or 31/12/2030"),
        }
    }

    pub(super) fn last_day(&mut self, node: &Node) -> Option<Date> {
        let day = self.date(node)?;
        if means_no_date(day) {
            let message = format!("{} is how some databases write \"no date\"", node.quoted());
            let hint = "leave it empty for someone who stays, or write their real last day";
            return self.fail(node, "invalid-value", message, hint);
        }
        Some(day)
    }

    pub fn patterns(&mut self, node: Option<&Node>) -> Patterns {
        Patterns::from_iter(self.each(node, |reader, item| {
            let text = reader.filled(item)?;
            reader.pattern(item, text)
        }))
    }

    /// `text` is what `node` says.
    pub fn pattern(&mut self, node: &Node, text: &str) -> Option<Located<Pattern>> {
        let hint = "close every [ and {, or write them as [[] and [{]";
        match Pattern::from_str(text) {
            Ok(pattern) => Some(node.locate(pattern)),
            Err(_) => self.invalid(node, "a glob", hint),
        }
    }

    fn invalid<T>(&mut self, node: &Node, what: &str, hint: &str) -> Option<T> {
        let message = match node.as_str() {
            "" => format!("expected {what}, and the value is empty"),
            _ => format!("{} is not {what}", node.quoted()),
        };
        self.fail(node, "invalid-value", message, hint)
    }
}

/// Such as 1899-12-30 or 1970-01-01. As a last day, it would remove everyone who has none.
fn means_no_date(day: Date) -> bool {
    day.year() <= 1970
}

fn problem_key(problem: &Diagnostic) -> Option<ProblemKey> {
    let at = problem.at.as_ref()?;
    let row = at.row.as_ref().map(|row| row.spot());
    let file = at.source.path.clone();
    Some((problem.code, file, at.line, at.column, row))
}

fn is_news(known: &mut HashSet<ProblemKey>, problem: &Diagnostic) -> bool {
    problem_key(problem).is_none_or(|key| known.insert(key))
}

/// Whether an entry says `deleted: true`, once and beyond doubt.
pub fn is_deleted(entry: &Node) -> bool {
    entry.all("deleted").exactly_one().ok().and_then(truth) == Some(true)
}

fn truth(node: &Node) -> Option<bool> {
    let from_row = node.at.row.is_some();
    match fold(node.as_str()).as_str() {
        "true" => Some(true),
        "false" => Some(false),
        // As spreadsheets and SQL exports write them.
        "verdadeiro" | "sim" | "1" if from_row => Some(true),
        "falso" | "não" | "nao" | "0" if from_row => Some(false),
        _ => None,
    }
}
