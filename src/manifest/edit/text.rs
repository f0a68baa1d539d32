//! A file's text as the readers see it, and the way back from a changed text to the file's bytes.

use std::ops::Range;

use super::Uneditable;
use crate::manifest::files::Encoding;

/// Puts `text` in the place of `range`.
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { range, text }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    pub fn delete(range: Range<usize>) -> Self {
        Self::replace(range, "")
    }
}

pub struct EditableText {
    /// Every line ends in `\n`, the last one too. Splices refer to this text.
    pub text: String,
    /// The file as it was decoded, with a line end added if its last line had none.
    original: String,
    /// For each character of `original` that `text` lacks: where it would stand in `text`, and how
    /// many bytes are missing up to there.
    skipped: Vec<(usize, usize)>,
    line_end: &'static str,
    ends_open: bool,
    byte_order_mark: Vec<u8>,
    encoding: Encoding,
}

impl EditableText {
    /// The characters for which `is_unseen` holds stay in the file, and are left out of `text`.
    pub fn new(
        bytes: &[u8],
        named: Option<Encoding>,
        is_unseen: fn(char) -> bool,
    ) -> Result<Self, Uneditable> {
        let (encoding, body) = Encoding::of(bytes, named);
        let mut original = encoding.decode(body).0.into_owned();
        if encoding.encode(&original).as_deref() != Some(body) {
            return Err(Uneditable::MixedEncoding);
        }
        let line_end = match original.find(['\r', '\n']).map(|at| &original[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) if rest.starts_with('\r') => "\r",
            _ => "\n",
        };
        let ends_open = !original.ends_with(['\r', '\n']);
        if ends_open {
            original.push_str(line_end);
        }
        let (mut text, mut skipped) = (String::with_capacity(original.len()), Vec::new());
        for (at, c) in original.char_indices() {
            if is_unseen(c) || original[at..].starts_with("\r\n") {
                skipped.push((text.len(), at + c.len_utf8() - text.len()));
            } else {
                text.push(if c == '\r' { '\n' } else { c });
            }
        }
        Ok(Self {
            text,
            original,
            skipped,
            line_end,
            ends_open,
            byte_order_mark: bytes[..bytes.len() - body.len()].to_vec(),
            encoding,
        })
    }

    /// A skipped character belongs to the one after it, as `\r` does to `\n`.
    fn in_original(&self, at: usize) -> usize {
        let before = self.skipped.partition_point(|(place, _)| *place < at);
        at + self.skipped[..before].last().map_or(0, |(_, bytes)| *bytes)
    }

    /// The file's new bytes. Insertions at one place keep their order, and deletions may overlap.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Result<Vec<u8>, Uneditable> {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let (mut edited, mut done) = (String::with_capacity(self.original.len()), 0);
        for Splice { range, text } in splices {
            let start = self.in_original(range.start).max(done);
            edited.push_str(&self.original[done..start]);
            edited.push_str(&text.replace('\n', self.line_end));
            done = self.in_original(range.end).max(start);
        }
        edited.push_str(&self.original[done..]);
        let edited = match self.ends_open {
            true => edited.strip_suffix(self.line_end).unwrap_or(&edited),
            false => &edited,
        };
        let body = self.encoding.encode(edited);
        Ok([
            &self.byte_order_mark[..],
            &body.ok_or(Uneditable::Character)?,
        ]
        .concat())
    }
}

/// Where the line that holds `at` starts.
pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Where the line after the one that holds `at` starts.
pub fn next_line(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
}
