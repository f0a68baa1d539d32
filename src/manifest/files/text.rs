//! A file's bytes as text, for YAML, CSV and JSON alike. Whoever reads the text checks its values.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use yore::code_pages::CP850;

use crate::manifest::limits::{self, FILE_BYTES, MIB};
use crate::model::Diagnostic;

pub const SAY_THE_ENCODING: &str = "save the whole file in one encoding, UTF-8 (in Excel, \"CSV UTF-8\"); or give a CSV param its encoding, such as encoding: windows-1252, or cp850 for \"CSV (MS-DOS)\"";

/// What `encoding:` names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Encoding {
    Standard(&'static encoding_rs::Encoding),
    /// Code page 850, in which Excel saves "CSV (MS-DOS)" in Brazil.
    Dos,
}

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        if ["cp850", "cp-850", "ibm850", "850", "ms-dos"].contains(&name.as_str()) {
            return Some(Self::Dos);
        }
        encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).map(Self::Standard)
    }

    /// The encoding of a file, and its bytes after any byte order mark.
    pub fn of(bytes: &[u8], named: Option<Self>) -> (Self, &[u8]) {
        if let Some((marked, length)) = encoding_rs::Encoding::for_bom(bytes) {
            return (Self::Standard(marked), &bytes[length..]);
        }
        let encoding = match named {
            Some(Self::Standard(wide)) if !wide.is_ascii_compatible() => Self::Standard(wide),
            // One blueprint names the encoding for all tenants, and some of them save UTF-8.
            _ if !bytes.is_ascii() && str::from_utf8(bytes).is_ok() => Self::Standard(UTF_8),
            Some(named) => named,
            None if bytes.is_ascii() => Self::Standard(UTF_8),
            None => {
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                detector.feed(bytes, true);
                Self::Standard(detector.guess(Some(b"br"), Utf8Detection::Allow))
            }
        };
        (encoding, bytes)
    }

    pub fn is_unicode(self) -> bool {
        matches!(self, Self::Standard(encoding) if encoding.output_encoding() == UTF_8)
    }

    /// The text, and whether some bytes were not of this encoding.
    pub fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, bool) {
        match self {
            Self::Standard(encoding) => encoding.decode_without_bom_handling(bytes),
            Self::Dos => (CP850.decode(bytes), false),
        }
    }

    /// `None` if the encoding lacks a character of the text.
    pub fn encode(self, text: &str) -> Option<Cow<'_, [u8]>> {
        let wide = |bytes: fn(u16) -> [u8; 2]| Some(text.encode_utf16().flat_map(bytes).collect());
        match self {
            Self::Standard(encoding) if encoding == UTF_16LE => wide(u16::to_le_bytes),
            Self::Standard(encoding) if encoding == UTF_16BE => wide(u16::to_be_bytes),
            Self::Standard(encoding) => {
                let (bytes, _, is_lossy) = encoding.encode(text);
                (!is_lossy).then_some(bytes)
            }
            Self::Dos => CP850.encode(text).ok(),
        }
    }
}

pub struct FileText {
    /// Every line ends in `\n`.
    pub text: String,
    /// The file is not sound Unicode and nobody named its encoding, so an accent may be wrong.
    pub is_guess: bool,
}

fn unreadable(label: &str, why: &str) -> Diagnostic {
    Diagnostic::new("unreadable-file", format!("cannot read {label}: {why}"))
}

/// Reads the file that messages call `label`.
pub fn read_bytes(path: &Path, label: &str) -> Result<Vec<u8>, Box<Diagnostic>> {
    let failed = |error: io::Error| unreadable(label, &error.to_string());
    let metadata = fs::metadata(path).map_err(failed)?;
    if !metadata.is_file() {
        return Err(unreadable(label, "it is not a file").into());
    }
    if metadata.len() > FILE_BYTES {
        let most = FILE_BYTES / MIB;
        return Err(limits::exceeded(format!("{label} is larger than {most} MiB")).into());
    }
    Ok(fs::read(path).map_err(failed)?)
}

pub fn text_of(
    bytes: &[u8],
    label: &str,
    encoding: Option<Encoding>,
) -> Result<FileText, Box<Diagnostic>> {
    let mut file = decode(bytes, encoding);
    if file.text.contains('\0') {
        let problem = unreadable(label, "it has NUL bytes, so it is not plain text");
        return Err(problem.hint(SAY_THE_ENCODING).into());
    }
    if file.text.contains('\r') {
        file.text = file.text.replace("\r\n", "\n").replace('\r', "\n");
    }
    Ok(file)
}

fn decode(bytes: &[u8], named: Option<Encoding>) -> FileText {
    let (encoding, body) = Encoding::of(bytes, named);
    let (text, is_malformed) = encoding.decode(body);
    FileText {
        text: text.into_owned(),
        is_guess: is_malformed || (named.is_none() && !encoding.is_unicode()),
    }
}
