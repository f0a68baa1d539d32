//! Fits a comment into the hosts' size limit, and folds what would make it long to read.

use itertools::Itertools;

use super::bullet::Bullet;
use crate::render::count;

/// GitHub refuses a comment of 65,536 characters. The rest is for the closing note and for
/// whatever a pipeline puts around the comment.
const LIMIT: usize = 64_000;

/// Room for a section's own headings and tags.
const FRAME: usize = 250;

/// The items of a list that show before its fold.
pub const UNFOLDED: usize = 20;

/// What an item is called when it has to be counted instead of shown.
pub type Noun = (&'static str, &'static str);

/// Sections are filled in order of importance. Once one is cut, those after it get no room.
pub struct Budget {
    left: usize,
    left_out: Vec<(Noun, usize)>,
}

impl Budget {
    pub fn after(start: &str) -> Self {
        Self {
            left: LIMIT.saturating_sub(start.len()),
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

    pub fn leave_out(&mut self, n: usize, noun: Noun) {
        match self.left_out.iter_mut().find(|(known, _)| *known == noun) {
            Some((_, total)) => *total += n,
            None if n > 0 => self.left_out.push((noun, n)),
            None => {}
        }
    }

    /// The first items of one section, as far as they fit. `weight` is how many of `noun` each tells.
    pub fn fit<T>(
        &mut self,
        items: &[T],
        noun: Noun,
        weight: impl Fn(&T) -> usize,
        show: impl Fn(&T) -> String,
    ) -> Vec<String> {
        let mut shown = Vec::new();
        if !items.is_empty() && self.take(FRAME) {
            shown.extend(items.iter().map(show).take_while(|s| self.take(s.len())));
        }
        self.leave_out(items.iter().skip(shown.len()).map(weight).sum(), noun);
        shown
    }

    /// The bullets of several sections that share their room. Where not all fit, the commonest lose
    /// their details first and are left out first, so a one-off never makes way for a repeated line.
    pub fn fit_rarest<const N: usize>(
        &mut self,
        sections: [(&[Bullet], Noun); N],
    ) -> [Vec<String>; N] {
        let mut shown = sections.map(|(bullets, _)| vec![String::new(); bullets.len()]);
        let slots = shown
            .iter_mut()
            .zip(sections)
            .flat_map(|(texts, (bullets, noun))| {
                texts
                    .iter_mut()
                    .zip(bullets)
                    .map(move |(text, bullet)| (text, bullet, noun))
            });
        let mut slots = slots
            .sorted_by_key(|(_, bullet, _)| bullet.count)
            .collect_vec();
        self.take(
            FRAME
                * sections
                    .iter()
                    .filter(|(bullets, _)| !bullets.is_empty())
                    .count(),
        );
        for (text, bullet, noun) in &mut slots {
            let details = if bullet.count == 1 {
                &bullet.details[..]
            } else {
                ""
            };
            match self.take(bullet.head.len() + details.len()) {
                true => **text = [&bullet.head, details].concat(),
                false => self.leave_out(bullet.count, *noun),
            }
        }
        for (text, bullet, _) in slots.iter_mut().filter(|(_, bullet, _)| bullet.count > 1) {
            if self.take(bullet.details.len()) {
                **text += &bullet.details;
            }
        }
        shown.map(|texts| texts.into_iter().filter(|text| !text.is_empty()).collect())
    }

    pub fn closing_note(&self) -> String {
        if self.left_out.is_empty() {
            return String::new();
        }
        let parts = self.left_out.iter();
        let parts = parts.map(|((one, many), n)| count(*n, one, many));
        format!(
            "**Left out, to fit in one comment:** {}. `--format text` and `--format json` show everything.\n",
            parts.format(", ")
        )
    }
}

/// Nothing at all, if there is no body.
pub fn folded(summary: &str, body: &str) -> String {
    match body {
        "" => String::new(),
        _ => format!("<details><summary>{summary}</summary>\n\n{body}\n</details>\n\n"),
    }
}

/// Bullets under a heading, all but the first ones folded.
pub fn list(heading: &str, bullets: &[String]) -> String {
    if bullets.is_empty() {
        return String::new();
    }
    let (first, rest) = bullets.split_at(bullets.len().min(UNFOLDED));
    let rest = folded(&format!("{} more", rest.len()), &rest.concat());
    format!("### {heading}\n\n{}\n{rest}", first.concat())
}
