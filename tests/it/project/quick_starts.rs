//! Follows both quick starts as they are written. What has no `--sandbox` reaches the test's own server.

use std::path::PathBuf;

use super::docs::Page;
use crate::support::{Run, World, copy, repository};

/// Someone who follows a page, one block after another.
struct Reader<'a> {
    world: &'a World,
    folder: PathBuf,
    /// What the latest block of commands printed.
    printed: String,
}

impl Reader<'_> {
    fn follow(world: &World, page: &str) {
        let mut reader = Reader {
            world,
            folder: PathBuf::new(),
            printed: String::new(),
        };
        let blocks = Page::read(page.into()).blocks;
        // Another test checks the plan that the README shows before its first command.
        let first = blocks.iter().position(|(language, _)| language == "sh");
        for (language, text) in &blocks[first.unwrap()..] {
            match language.as_str() {
                "sh" => reader.run(text),
                "diff" => reader.edit(text),
                "yaml" => world.write(&reader.file_named_in(text, "# "), text),
                "text" => {
                    let printed = &reader.printed;
                    assert!(printed.contains(text.trim_end()), "no {text} in {printed}");
                }
                other => panic!("{page} has a block of {other:?}"),
            }
        }
    }

    fn file_named_in(&self, block: &str, prefix: &str) -> String {
        let name = block.lines().next().unwrap().strip_prefix(prefix).unwrap();
        self.folder.join(name).display().to_string()
    }

    /// Each command must succeed, unless a comment such as `# exit 3` follows it.
    fn run(&mut self, commands: &str) {
        self.printed.clear();
        for line in commands.lines() {
            println!("$ {line}");
            let code = line.split_once("# exit ");
            let code = code.map_or(0, |(_, code)| code.parse().unwrap());
            let words = shlex::split(line).unwrap();
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            match &words[..] {
                ["cd", folder] => self.folder.push(folder),
                ["cargo", "test"] => {}
                ["horus-sync", arguments @ ..] | ["cargo", "run", "--", arguments @ ..] => {
                    let mut command = self.world.command(arguments);
                    command.current_dir(self.world.path().join(&self.folder));
                    self.printed += &Run::from(command.output().unwrap()).code(code).stdout;
                }
                _ => panic!("cannot run {line}"),
            }
        }
    }

    fn edit(&self, diff: &str) {
        let without = |sign: char| -> String {
            let lines = diff.split_inclusive('\n').skip(1);
            let kept = lines.filter(|line| !line.starts_with(sign));
            kept.map(|line| &line[1..]).collect()
        };
        let file = self.file_named_in(diff, "--- ");
        self.world.edit(&file, &without('+'), &without('-'));
    }
}

#[test]
fn the_readme_works_as_written() {
    let world = World::new();
    copy(
        &repository().join("examples"),
        &world.path().join("examples"),
    );
    Reader::follow(&world, "README.md");
    assert_eq!(world.sandbox.counts(), (0, 0), "it needs no account");
    assert!(world.read("pages/1234.html").contains("carla@"));
}

#[test]
fn the_first_day_in_portuguese_works_as_written() {
    let world = World::having("users: { ana@x.com: { desks: [Comercial] } }");
    std::fs::remove_file(world.path().join("horus.yaml")).unwrap();
    Reader::follow(&world, "docs/inicio-rapido.md");
    assert!(!world.read("acessos/tenants/1234.yaml").contains("bruno@"));
    assert!(world.read("revisao/1234.html").contains("elisa@"));
    assert!(world.writes().is_empty(), "the last step only reads");
    world
        .run(&["plan", "producao", "--detailed-exitcode"])
        .code(0);
}
