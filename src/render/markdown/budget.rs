//! Fits a comment into the hosts' size limit, most important part first.

use crate::render::count;

/// GitHub refuses a comment of 65,536 characters. The rest is for the closing note and for
/// whatever a pipeline puts around the comment.
const LIMIT: usize = 64_000;

/// Sections are filled in order of importance. Once one is cut, those after it get no room.
pub struct Budget {
    left: usize,
    left_out: Vec<(usize, &'static str, &'static str)>,
}

/// What an item is called when it has to be counted instead of shown.
pub type Noun = (&'static str, &'static str);

impl Budget {
    pub fn new() -> Self {
        Self {
            left: LIMIT,
            left_out: Vec::new(),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }

    pub fn take(&mut self, size: usize) -> bool {
        let fits = size < self.left;
        self.left = if fits { self.left - size } else { 0 };
        fits
    }

    pub fn leave_out(&mut self, n: usize, (one, many): Noun) {
        match self.left_out.iter_mut().find(|(_, noun, _)| *noun == one) {
            Some((total, ..)) => *total += n,
            None if n > 0 => self.left_out.push((n, one, many)),
            None => {}
        }
    }

    /// The items that fit between `open` and `close`; nothing at all if none does.
    pub fn section(
        &mut self,
        (open, close): (&str, &str),
        noun: Noun,
        items: impl ExactSizeIterator<Item = String>,
    ) -> String {
        let total = items.len();
        let framed = total > 0 && self.take(open.len() + close.len());
        let shown: Vec<String> = items
            .take_while(|item| framed && self.take(item.len()))
            .collect();
        self.leave_out(total - shown.len(), noun);
        match shown.is_empty() {
            true => String::new(),
            false => format!("{open}{}{close}", shown.concat()),
        }
    }

    pub fn closing_note(&self) -> String {
        let parts = self
            .left_out
            .iter()
            .map(|(n, one, many)| count(*n, one, many));
        let parts: Vec<String> = parts.collect();
        match parts.is_empty() {
            true => String::new(),
            false => format!(
                "**Left out, to fit in one comment:** {}. `--format text` and `--format json` show everything.\n",
                parts.join(", ")
            ),
        }
    }
}
