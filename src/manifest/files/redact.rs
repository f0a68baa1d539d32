//! Which lines could hold a literal secret. It works on text, since the file may not parse, and it
//! errs towards hiding: a line hidden in vain only costs an error its excerpt.

use std::collections::BTreeSet;

/// Credential fields that say where to connect, and as whom.
const PLAIN_FIELDS: [&str; 5] = ["hostname", "host", "port", "database", "username"];

/// `text` with each doubtful line left empty, so that line numbers stay.
pub fn shown(text: &str) -> String {
    let (shown, sources) = blank(text, &BTreeSet::new());
    match sources.is_empty() {
        true => shown,
        false => blank(text, &sources).0,
    }
}

/// Also returns the anchors and params that secret lines use. Lines that name `sources` are hidden too.
fn blank<'a>(text: &'a str, sources: &BTreeSet<&str>) -> (String, BTreeSet<&'a str>) {
    let mut shown = String::with_capacity(text.len());
    let mut referred = BTreeSet::new();
    // The indents of the secret key, and of the `credentials:`, that the line lies under.
    let (mut secret, mut credentials) = (None, None);
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let leaves = |block: &mut usize| indent <= *block && starts_with_key(content);
        secret.take_if(leaves);
        credentials.take_if(leaves);
        let is_source = || !sources.is_empty() && names(line).any(|name| sources.contains(name));
        if secret.is_none() && (names_secret(content) || is_source()) {
            secret = Some(indent);
        }
        if credentials.is_none() && content.contains("credentials") && !content.starts_with('#') {
            credentials = Some(indent);
        }
        if secret.is_some() {
            let references = line.split("${").skip(1).chain(line.split(" *").skip(1));
            let names = references.filter_map(|rest| names(rest).next());
            referred.extend(names.filter(|name| !["tenant", "each"].contains(name)));
        } else if credentials.is_none() || is_plain_field(content) {
            shown.push_str(line);
        }
        shown.push('\n');
    }
    (shown, referred)
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == '-'));
    parts.filter(|name| !name.is_empty())
}

fn starts_with_key(content: &str) -> bool {
    !content.starts_with(['#', '-']) && (content.contains(": ") || content.ends_with(':'))
}

/// Field names are free-form, so under `credentials` only what is known to be harmless is shown.
fn is_plain_field(content: &str) -> bool {
    content.split_once(':').is_some_and(|(key, value)| {
        let value = value.trim();
        let plain = PLAIN_FIELDS.contains(&key) && !value.contains([':', '=', ',', '#']);
        value.is_empty() || plain || is_reference(value)
    })
}

/// Exactly `{ secret: NAME }`.
fn is_reference(value: &str) -> bool {
    let inner = value.strip_prefix('{').and_then(|v| v.strip_suffix('}'));
    let name = inner.and_then(|inner| inner.trim().strip_prefix("secret: "));
    name.is_some_and(|name| {
        let name = name.trim().trim_matches('"').replace("${tenant}", "");
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn names_secret(content: &str) -> bool {
    let harmless = || {
        content.split_once(": ").is_some_and(|(key, value)| {
            names(key).eq([key]) && (is_reference(value.trim()) || value.trim() == "dedicated")
        })
    };
    (is_secret_name(content) || has_url_password(content)) && !harmless()
}

fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    words.filter(|word| word.len() > 1)
}

fn holds(word: &[u8], part: &str) -> bool {
    let mut windows = word.windows(part.len());
    windows.any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

fn is_one_of(word: &[u8], known: &[&str]) -> bool {
    known
        .iter()
        .any(|k| word.eq_ignore_ascii_case(k.as_bytes()))
}

/// The set of a word's letters, one bit each. A typo changes only one or two bits.
const fn letters(word: &[u8]) -> u32 {
    match word {
        [] => 0,
        [first, rest @ ..] => 1 << (*first & 31) | letters(rest),
    }
}

/// `password` or `senha`, however it is cased, shortened or mistyped.
fn spells_password(word: &[u8]) -> bool {
    let off = |other: u32| (letters(word) ^ other).count_ones();
    match (word.first().map(u8::to_ascii_lowercase), word.len()) {
        (Some(b's'), length) if (4..=6).contains(&length) => off(const { letters(b"senha") }) <= 1,
        (Some(b'p'), 2..=5) => is_one_of(word, &["pw", "pwd", "psw", "pswd", "pass", "passw"]),
        (first, 6..=10) => {
            off(const { letters(b"password") }) <= 1 + u32::from(first == Some(b'p'))
        }
        _ => false,
    }
}

fn means_password(word: &[u8]) -> bool {
    spells_password(word)
        || ["passw", "passph", "senha", "pwd"]
            .iter()
            .any(|p| holds(word, p))
}

/// Whether `text` is only the word "password" or "senha", which is safe to show.
pub fn is_password_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic()) && spells_password(text.as_bytes())
}

pub fn is_password_name(name: &str) -> bool {
    words(name).any(means_password)
}

/// Whether some word of `name` speaks of a password, key or token.
pub fn is_secret_name(name: &str) -> bool {
    const PARTS: [&str; 6] = ["secret", "segredo", "token", "key", "chave", "authoriz"];
    const WORDS: [&str; 7] = ["agent", "agente", "agnet", "agnt", "auth", "bearer", "pin"];
    words(name).any(|word| {
        means_password(word) || is_one_of(word, &WORDS) || PARTS.iter().any(|p| holds(word, p))
    })
}

/// `scheme://user:password@host`, or Oracle's `user/password@host`.
fn has_url_password(text: &str) -> bool {
    let mut before_at = text.split('@').rev().skip(1);
    before_at.any(|before| {
        let word = before.rsplit([' ', '"', '\'']).next().unwrap_or(before);
        let account = word.rsplit("://").next().unwrap_or(word);
        account.contains('/') || (account.contains(':') && word.contains("://"))
    })
}

/// Whether a value, such as a connection string, carries a secret inside it.
pub fn embeds_secret(value: &str) -> bool {
    let mut before_equals = value.split('=').rev().skip(1);
    has_url_password(value)
        || value.contains("PRIVATE KEY")
        || value.starts_with("Bearer ")
        || before_equals.any(|before| names(before).last().is_some_and(is_secret_name))
}
