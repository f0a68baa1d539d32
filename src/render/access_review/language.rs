//! The pages' two languages. Each phrase stands beside its translation, so neither is forgotten.

use std::fmt::Display;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::model::day_of;

/// `format!` with a Portuguese and an English text.
macro_rules! say {
    ($lang:expr, $pt:literal, $en:literal) => {
        match $lang {
            $crate::render::access_review::Language::Portuguese => format!($pt),
            $crate::render::access_review::Language::English => format!($en),
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    #[value(name = "pt-BR", alias = "pt")]
    Portuguese,
    #[value(name = "en")]
    English,
}

impl Language {
    pub(super) fn pick<T>(self, portuguese: T, english: T) -> T {
        match self {
            Self::Portuguese => portuguese,
            Self::English => english,
        }
    }

    /// English names the month, since its readers disagree on `03/04`.
    pub(super) fn date(self, day: Date) -> String {
        day.strftime(self.pick("%d/%m/%Y", "%-d %b %Y")).to_string()
    }

    pub(super) fn day_of(self, time: Timestamp) -> String {
        self.date(day_of(time))
    }

    pub(super) fn time(self, time: Timestamp) -> String {
        let (day, hour) = (self.day_of(time), time.strftime("%H:%M"));
        say!(self, "{day}, às {hour} (UTC)", "{day}, {hour} UTC")
    }

    pub(super) fn number(self, n: usize) -> String {
        match n / 1000 {
            0 => n.to_string(),
            high => format!(
                "{}{}{:03}",
                self.number(high),
                self.pick('.', ','),
                n % 1000
            ),
        }
    }

    /// The singular or the plural.
    pub(super) fn agree<'w>(self, n: usize, pt: [&'w str; 2], en: [&'w str; 2]) -> &'w str {
        self.pick(pt, en)[usize::from(n != 1)]
    }

    pub(super) fn count(self, n: usize, pt: [&str; 2], en: [&str; 2]) -> String {
        format!("{} {}", self.number(n), self.agree(n, pt, en))
    }

    pub(super) fn people(self, n: usize) -> String {
        self.count(n, ["pessoa", "pessoas"], ["person", "people"])
    }

    /// "a, b e c".
    pub(super) fn and(self, items: impl IntoIterator<Item = impl Display>) -> String {
        series(items, self.pick("e", "and"))
    }
}

/// "a, b `word` c".
pub(super) fn series(items: impl IntoIterator<Item = impl Display>, word: &str) -> String {
    match items.into_iter().collect_vec().as_slice() {
        [] => String::new(),
        [only] => only.to_string(),
        [first @ .., last] => format!("{} {word} {last}", first.iter().format(", ")),
    }
}
