//! Trees to typed values. A reader notes each problem and reads on, so that all are told at once.

mod datamart;
mod date;
mod grant;
mod holder;
pub mod keys;
mod policy;
mod root;
mod scalar;
mod tenant;
mod value;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

pub use self::datamart::datamarts_can_express;
use self::keys::Keys;
pub use self::scalar::is_deleted;
pub use self::value::MASK;
use super::limits::{self, PROBLEMS};
use super::node::{Case, Entry, Fault, Node, Value};
use crate::model::{Diagnostic, Name, Place, Text, Values, did_you_mean};

#[derive(Default)]
pub struct Reader {
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Counts repeats too, so a caller can tell whether a step went wrong.
    pub failures: usize,
    /// Reading a blueprint, generator or policy alone: placeholders and gaps are not yet wrong.
    partial: bool,
    told: HashSet<(&'static str, String, u32, u32, Option<u32>)>,
    names: HashMap<Text, Name>,
    /// Long lists of filter values by address, each with its node so that the address stays taken.
    lists: HashMap<usize, (Node, Values)>,
}

impl Reader {
    pub fn partial() -> Self {
        Self {
            partial: true,
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.problems.len() > PROBLEMS
    }

    /// Notes a problem, unless it is known: one line is read again for each alias, row and layer.
    pub fn report(&mut self, problem: Diagnostic) {
        self.failures += 1;
        if self.is_full() || !self.is_news(&problem) {
            return;
        }
        self.problems.push(match self.problems.len() {
            PROBLEMS => limits::exceeded(format!("only the first {PROBLEMS} problems are listed")),
            _ => problem,
        });
    }

    pub fn report_all(&mut self, problems: impl IntoIterator<Item = Diagnostic>) {
        problems
            .into_iter()
            .for_each(|problem| self.report(problem));
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.len() < PROBLEMS && self.is_news(&warning) {
            self.warnings.push(warning);
        }
    }

    fn is_news(&mut self, problem: &Diagnostic) -> bool {
        problem.at.as_ref().is_none_or(|at| {
            let row = at.row.as_ref().map(|row| row.line);
            let path = at.source.path.clone();
            (self.told).insert((problem.code, path, at.line, at.column, row))
        })
    }

    /// Reports a problem with `node`. It gives `None` so that a reader of one value can end on it.
    pub fn fail<T>(
        &mut self,
        node: &Node,
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Option<T> {
        self.reject(node, code, message, hint);
        None
    }

    pub fn reject(
        &mut self,
        node: &Node,
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        if !node.is_fault() {
            self.report(
                Diagnostic::new(code, message.into())
                    .at(&node.at)
                    .hint(hint),
            );
        }
    }

    /// Reports every [`Value::Fault`] in a tree as it was parsed, whether or not it is read later.
    pub fn faults(&mut self, key: &Node, node: &Node) {
        if !node.faulty || self.is_full() {
            return;
        }
        let problem = match &node.value {
            Value::List(items) => return items.iter().for_each(|item| self.faults(item, item)),
            Value::Map(entries) => return entries.iter().for_each(|(k, v)| self.faults(k, v)),
            Value::Text(_) | Value::Fault(Fault::Reported) => return,
            Value::Fault(Fault::Null) if key.is_fault() => {
                Diagnostic::new("no-value", "a list item has no value")
                    .hint("drop it; for the text null, use quotes")
            }
            Value::Fault(Fault::Null) => {
                Diagnostic::new("no-value", format!("{} has no value", key.quoted())).hint(
                    "write a value, {} or [], or drop the key; quote null, ~ and text that starts with #",
                )
            }
            Value::Fault(Fault::Tag) => Diagnostic::new("syntax", "YAML tags are not supported")
                .hint("quote a value that starts with !"),
            Value::Fault(Fault::Merge) => Diagnostic::new("syntax", "<< takes maps, and only once")
                .hint("write <<: *one or <<: [*one, *two]"),
        };
        self.report(problem.at(&key.at));
    }

    pub fn twice(&mut self, key: &Node, first: &Place) {
        let message = format!("{} is written twice", key.quoted());
        let problem = Diagnostic::new("duplicate-key", message).at(&key.at);
        self.report(
            problem
                .also("first written here", first)
                .hint("keep one of them"),
        );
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

    fn map<'a>(&mut self, node: &'a Node, what: &str) -> &'a [Entry] {
        if !node.is_map() {
            let hint = "write key: value pairs, or {} for none";
            self.reject(
                node,
                "wrong-type",
                format!("expected a map of {what}"),
                hint,
            );
        }
        node.entries()
    }

    /// The value of each of `keys`, in their order.
    pub fn fields<'a, const N: usize>(
        &mut self,
        node: impl Into<Option<&'a Node>>,
        keys: &Keys<N>,
    ) -> [Option<&'a Node>; N] {
        let mut found: [Option<&Entry>; N] = [None; N];
        let entries = node.into().map_or(&[][..], |node| match node.is_map() {
            true => node.entries(),
            false => self.map(node, &format!("the keys of {}", keys.0)),
        });
        for entry @ (key, _) in entries {
            let index = keys.1.iter().position(|known| *known == key.as_str());
            match index.and_then(|index| found.get_mut(index)) {
                Some(Some((first, _))) => self.twice(key, &first.at),
                Some(slot) => *slot = Some(entry),
                None if self.partial && key.dynamic => {}
                None => self.unknown(
                    key,
                    "unknown-key",
                    &format!("{} has no key", keys.0),
                    &keys.1,
                ),
            }
        }
        found.map(|entry| entry.map(|(_, value)| value))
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

    /// Reports what a finished value lacks, which another layer may still bring to a partial one.
    pub fn incomplete<T>(&mut self, node: &Node, message: &str, hint: &str) -> Option<T> {
        if !self.partial && node.is_map() {
            self.reject(node, "missing-key", message, hint);
        }
        None
    }
}
