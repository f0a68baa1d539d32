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

    /// The bullets of one section, as far as they fit.
    pub fn fit(&mut self, bullets: impl IntoIterator<Item = Bullet>, noun: Noun) -> Vec<String> {
        let [shown] = self.share([(bullets.into_iter().collect(), noun)]);
        shown
    }

    /// The bullets of several sections that share their room. Where not all fit, the commonest lose
    /// their details first and are left out first, so a one-off never makes way for a repeated line.
    pub fn share<const N: usize>(
        &mut self,
        mut sections: [(Vec<Bullet>, Noun); N],
    ) -> [Vec<String>; N] {
        let mut all = Vec::new();
        for (bullets, noun) in sections.iter_mut().filter(|(all, _)| !all.is_empty()) {
            self.take(FRAME);
            all.extend(bullets.iter_mut().map(|bullet| (bullet, *noun)));
        }
        all.sort_by_key(|(bullet, _)| bullet.count);
        for (bullet, noun) in &mut all {
            if bullet.count == 1 {
                bullet.head += &std::mem::take(&mut bullet.details);
            }
            if !self.take(bullet.head.len()) {
                bullet.head.clear();
                self.leave_out(bullet.count, *noun);
            }
        }
        for (bullet, _) in all {
            if self.take(bullet.details.len()) {
                bullet.head += &bullet.details;
            }
        }
        sections.map(|(bullets, _)| {
            let texts = bullets.into_iter().map(|bullet| bullet.head);
            texts.filter(|text| !text.is_empty()).collect()
        })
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

/// Nothing at all, if there is no body.
pub fn headed(heading: &str, body: String) -> String {
    match body.trim() {
        "" => String::new(),
        _ => format!("### {heading}\n\n{body}"),
    }
}

/// Bullets under a heading, all but the first ones folded.
pub fn list(heading: &str, bullets: &[String]) -> String {
    let (first, rest) = bullets.split_at(bullets.len().min(UNFOLDED));
    let rest = folded(&format!("{} more", rest.len()), &rest.concat());
    headed(heading, format!("{}\n{rest}", first.concat()))
}
