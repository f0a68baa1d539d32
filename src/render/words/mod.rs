//! The phrases that the formats share. They hold users' text as it is; each format escapes it.

mod access;
mod changes;
mod guards;
mod lists;
mod summary;
mod writes;

use std::borrow::Cow;
use std::fmt::Write;

pub use self::access::*;
pub use self::changes::*;
pub use self::guards::*;
pub use self::summary::*;
pub use self::writes::*;

/// Spells out control characters and those that reorder text, so that a name cannot redraw a screen.
pub fn clean(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// The text where it applies, and nothing otherwise.
pub fn only_if(applies: bool, text: &str) -> &str {
    if applies { text } else { "" }
}

/// "1 person", "2 people".
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}
