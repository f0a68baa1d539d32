//! The manifests, commands and links in the docs.

use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{check_commands, files, read};
use crate::support::{World, repository, today};

#[derive(Default)]
pub struct Page {
    path: PathBuf,
    /// Each with its language.
    pub blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let (text, mut page) = (read(&path), Self::default());
        let mut inside = String::new();
        let mut language = String::new();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    (language, inside) = (info.into_string(), String::new());
                }
                Event::Start(Tag::Heading { .. }) => inside.clear(),
                Event::Text(text) | Event::Code(text) => inside += &text,
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.push((language.clone(), inside.clone()))
                }
                Event::End(TagEnd::Heading(_)) => {
                    let mut anchor = inside.to_lowercase().replace(' ', "-");
                    anchor.retain(|c| c.is_alphanumeric() || "-_".contains(c));
                    page.anchors.push(anchor);
                }
                Event::Start(Tag::Link { dest_url, .. }) => page.links.push(dest_url.into_string()),
                _ => {}
            }
        }
        Self { path, ..page }
    }
}

fn pages() -> impl Iterator<Item = Page> {
    files(&repository(), "md").into_iter().map(Page::read)
}

fn blocks(languages: &[&str]) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for Page { path, blocks, .. } in pages() {
        let wanted = blocks
            .into_iter()
            .filter(|(language, _)| languages.contains(&&**language));
        found.extend(wanted.map(|(_, text)| (path.clone(), text)));
    }
    assert!(!found.is_empty());
    found
}

/// A whole manifest is fenced as `yaml`, and a fragment as `yml`.
#[test]
fn every_manifest_is_valid() {
    let world = World::new();
    for (page, manifest) in blocks(&["yaml"]) {
        println!("{}:\n{manifest}", page.display());
        world.write("horus.yaml", &manifest);
        if manifest.contains("tenants:") {
            world.run(&["validate"]).code(0);
        } else {
            // With no tenant, no policy's selector can match.
            let desired = horus_sync::manifest::load(world.path(), today());
            assert!(
                desired.fatal.is_empty() && desired.problems.is_empty(),
                "{desired:?}"
            );
        }
    }
}

#[test]
fn every_command_parses() {
    let shell = blocks(&["sh", "console"]).into_iter();
    assert!(shell.map(|(_, text)| check_commands(&text)).sum::<usize>() > 0);
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                file => page.path.parent().unwrap().join(file),
            };
            let has_anchor = || {
                Page::read(target.clone())
                    .anchors
                    .iter()
                    .any(|a| a == anchor)
            };
            let is_there = target.exists() && (anchor.is_empty() || has_anchor());
            assert!(is_there, "{}: {link}", page.path.display());
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read("README.md".into());
    for page in files(&repository().join("docs"), "md") {
        let link = page.strip_prefix(repository()).unwrap().to_str().unwrap();
        assert!(readme.links.iter().any(|own| own == link), "{link}");
    }
}
