//! Recognises values that a spreadsheet, a mail program or a wrong encoding has changed.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use crate::model::fold;

/// Marks that come with pasted text and that nobody sees, such as those of writing direction.
pub fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
    ) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

pub fn visible(text: &str) -> Cow<'_, str> {
    match !text.is_ascii() && text.contains(is_invisible) {
        true => text.replace(is_invisible, "").into(),
        false => text.into(),
    }
}

/// An empty cell, or what database exports write for one.
pub fn is_null(text: &str) -> bool {
    ["", "NULL", "null", "[NULL]", "\\N"].contains(&text)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A long number cut to `1,23457E+13`, or a formula's error in any language, such as `#NULO!`.
pub fn is_mangled(text: &str) -> bool {
    if let Some(error) = text.strip_prefix('#') {
        let is_shouted = error.ends_with(['!', '?']) && !error.contains(char::is_lowercase);
        return is_shouted
            || error == "GETTING_DATA"
            || error.starts_with("N/")
            || error.starts_with("###");
    }
    if let Some(("Err" | "Erro", code)) = text.split_once(':') {
        return is_digits(code);
    }
    text.split_once('+').is_some_and(|(number, exponent)| {
        let number = number.trim_start_matches('-').strip_suffix(['E', 'e']);
        is_digits(exponent) && number.is_some_and(|number| number.split([',', '.']).all(is_digits))
    })
}

/// The digits of `="007"` or `'007`, which is how an export asks a spreadsheet to keep the zeros.
pub fn unguarded(text: &str) -> &str {
    let formula = text
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'));
    let digits = formula.or_else(|| text.strip_prefix('\''));
    digits.filter(|digits| is_digits(digits)).unwrap_or(text)
}

/// A whole number that was given decimals, such as `12.0` or `12,00`.
pub fn has_zero_decimals(text: &str) -> bool {
    let parts = text.split_once(['.', ',']);
    parts.is_some_and(|(whole, decimals)| is_digits(whole) && ["0", "00"].contains(&decimals))
}

pub fn without_zero_decimals(text: &str) -> &str {
    let whole = text.split(['.', ',']).next();
    whole.filter(|_| has_zero_decimals(text)).unwrap_or(text)
}

/// Whether the text shows signs of a wrong encoding. Where the encoding `is_guess`, so does any
/// character that a name in Brazil would not have.
pub fn is_garbled(text: &str, is_guess: bool) -> bool {
    const USUAL: &str = "áàâãäçéèêëíìîïñóòôõöúùûüýßªº°§€–—‘’“”´…\u{a0}";
    let is_lost = |c: char| matches!(c, char::REPLACEMENT_CHARACTER | '\u{80}'..='\u{9f}');
    let is_unusual = |c: char| !c.is_ascii() && !c.to_lowercase().all(|c| USUAL.contains(c));
    // UTF-8 that was read as Windows-1252 turns `ã` into `Ã£`.
    let is_misread_utf8 = || {
        let (bytes, _, is_lossy) = WINDOWS_1252.encode(text);
        !is_lossy && str::from_utf8(&bytes).is_ok()
    };
    !text.is_ascii()
        && (text.contains(is_lost)
            || (is_guess && text.contains(is_unusual))
            || (text.contains(['Ã', 'Â', 'â']) && is_misread_utf8()))
}

/// The login in lower case, without what a mail program puts around an address: `mailto:`, a name
/// and angle brackets, quotes, or a last `;`.
pub fn plain_login(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'@' | b'.' | b'_' | b'-');
    if text.bytes().all(is_plain) && !text.ends_with('.') {
        return text.into();
    }
    let folded = fold(&visible(text).replace(['\u{200c}', '\u{200d}'], ""));
    let bare = folded.trim_end_matches(['.', ',', ';', ' ']);
    let bracketed = bare.strip_suffix('>').and_then(|rest| rest.split_once('<'));
    let (name, address) = bracketed.unwrap_or(("", bare));
    let address = address.trim_matches(['"', '\'', ' ']);
    let address = address.trim_start_matches("mailto:").trim_start();
    let is_alone = !name.contains('@') || name.trim_matches(['"', '\'', ' ']) == address;
    match is_alone && login_form(address) > LoginForm::Word {
        true => address.to_owned().into(),
        false => folded.into(),
    }
}

/// What a login looks like, from the least to the most like an e-mail address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoginForm {
    /// Several logins, a broken address, or the label of a totals row.
    Broken,
    Word,
    /// An address whose domain has no dot.
    ShortAddress,
    Address,
}

pub fn login_form(login: &str) -> LoginForm {
    const TOTALS: [&str; 6] = ["total", "totais", "totals", "subtotal", "soma", "sum"];
    // Letters past Latin-1 are look-alikes, such as the Cyrillic `а`.
    let is_fit = |c: char| match c.is_ascii() {
        true => c.is_ascii_graphic() && !"@,;:<>()[]\"\\?".contains(c),
        false => c.is_alphabetic() && c <= 'ÿ',
    };
    let is_part = |part: &str| part.chars().all(is_fit) && !part.split('.').any(str::is_empty);
    let is_user = |user: &str| {
        is_part(user) && user.starts_with(|c: char| c.is_alphanumeric() || "_+".contains(c))
    };
    let is_domain = |domain: &str| {
        is_part(domain)
            && domain
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let is_stray = |c: char| c.is_whitespace() || ",;<>".contains(c);
    match login.split_once('@') {
        Some((user, domain)) if !is_user(user) || !is_domain(domain) => LoginForm::Broken,
        Some((_, domain)) if domain.contains('.') => LoginForm::Address,
        Some(_) => LoginForm::ShortAddress,
        None if login.contains(is_stray) => LoginForm::Broken,
        None if TOTALS.contains(&login.trim_end_matches(':')) => LoginForm::Broken,
        None => LoginForm::Word,
    }
}
