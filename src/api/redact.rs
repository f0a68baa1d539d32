//! The server's own words, made safe to show. A server may echo the request, or what it stores.
//!
//! Text that resembles a secret is withheld whole: an echo may be cut short or escaped, so
//! replacing exact matches would leave parts of it.

use foldhash::HashSet;

use crate::model::Secret;

const WITHHELD: &str = "(its message is not shown, since it may hold a secret)";
const MOST_CHARS: usize = 300;
/// So many letters and digits in a row, shared with a secret, count as an echo of it.
const SHARED_RUN: usize = 8;
/// A run of letters and digits this long is no word, so it may be a token or an encoded body.
const OPAQUE_RUN: usize = 28;

/// The values that a message must not repeat.
pub(super) struct Redactor<'a>(pub Vec<&'a Secret>);

impl Redactor<'_> {
    pub fn message(&self, text: &str) -> Option<String> {
        // What follows a brace or a header's name is a dump, not a sentence.
        let lower = text.to_ascii_lowercase();
        let dumps = ["{", "[\"", "authorization", "bearer "];
        let end = dumps.iter().filter_map(|dump| lower.find(dump)).min();
        let sentence = text.get(..end.unwrap_or(text.len()))?;
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let examined: String = sentence.chars().take(2 * MOST_CHARS).collect();
        let shown: String = examined.chars().take(MOST_CHARS).map(printable).collect();
        let mut words = shown.split(|c: char| !c.is_ascii_alphanumeric());
        if words.any(|word| word.len() >= OPAQUE_RUN)
            || self.is_echoed_in(&examined)
            || has_password(&examined)
        {
            return Some(WITHHELD.to_owned());
        }
        let more = if shown.len() < text.len() { " …" } else { "" };
        let shown = shown.trim();
        (!shown.is_empty()).then(|| format!("{shown}{more}"))
    }

    /// A code such as `USER_NOT_FOUND`, a step or a status: one short word.
    pub fn code(&self, text: &str) -> Option<String> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let word = (1..=64).contains(&text.len()) && text.chars().all(plain);
        (word && !self.is_echoed_in(text)).then(|| text.to_owned())
    }

    fn is_echoed_in(&self, text: &str) -> bool {
        let letters = bare(text);
        let runs: HashSet<&[u8]> = letters.windows(SHARED_RUN).collect();
        self.0.iter().any(|secret| {
            let value = secret.expose().trim();
            let own = bare(value);
            match own.len() {
                SHARED_RUN.. => own.windows(SHARED_RUN).any(|run| runs.contains(run)),
                length @ 4.. => letters.windows(length).any(|run| run == own),
                _ => !value.is_empty() && stands_alone(value, text),
            }
        })
    }
}

/// An agent's error may quote a connection string whose password this run was never given.
fn has_password(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut names = text.split('=').rev().skip(1).map(str::trim_end);
    let words = ["password", "pwd", "senha", "secret", "token", "key"];
    let mut hosts = text
        .split("://")
        .skip(1)
        .filter_map(|rest| rest.split(' ').next());
    names.any(|name| words.iter().any(|word| name.ends_with(word)))
        || hosts.any(|host| host.contains('@'))
}

/// Letters and digits only, which no quoting changes.
fn bare(text: &str) -> Vec<u8> {
    let letters = text.bytes().filter(u8::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}

fn stands_alone(value: &str, text: &str) -> bool {
    text.match_indices(value).any(|(start, _)| {
        let (before, rest) = text.split_at(start);
        let after = rest.strip_prefix(value).unwrap_or_default();
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(secret: &str, text: &str) -> String {
        let secret = Secret::new(secret);
        Redactor(vec![&secret]).message(text).unwrap_or_default()
    }

    #[test]
    fn an_echo_is_withheld_however_it_is_cut_or_quoted() {
        for (secret, text) in [
            ("correct-horse-battery", "bad value correct-horse-battery"),
            ("correct-horse-battery", "bad value CORRECT-HOR..."),
            ("a\"b\\cd1", r#"bad value a\"b\\cd1"#),
            ("42", "bad value '42'"),
            ("other", "cannot open Host=db;Password = hunter2"),
            ("other", "cannot open postgres://me:hunter2@db/erp"),
            ("пароль", "bad value пароль"),
            ("other", "got Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5LXN0YXBsZQ=="),
        ] {
            assert_eq!(shown(secret, text), WITHHELD, "{text}");
        }
    }

    #[test]
    fn a_harmless_message_is_kept_without_its_dump_or_control_characters() {
        let missing = "Grupo 421 não encontrado";
        assert_eq!(shown("42", missing), missing);
        assert_eq!(shown("", "one\u{1b}two"), "one two");
        let dump = r#"Inválido: {"password":"unknown-to-us"}"#;
        assert_eq!(shown("42", dump), "Inválido: …");
    }
}
