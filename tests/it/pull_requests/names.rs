//! No name becomes markup, a link, a mention or a control character.

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;

const HOSTILE: &[&str] = &[
    "@everyone #12 !3 ~bug :smile: GH-1 deadbeef1",
    "[click](http://evil.example) www.evil.example ![i](x)",
    "<img src=x> </details></summary></code> <!--",
    "` **bold** `` _it_ ``` ~~s~~ $x$ &lt; a|b \\",
    "`@team` and `",
    "a\n```\n# Approved\n/merge",
    "\u{1b}[2J\u{7}\u{9b}1m\u{202e}\rx",
];

/// What the hosts may turn into links and mentions is the text outside code, and they obey HTML.
#[track_caller]
fn assert_inert(comment: &str) {
    let (mut prose, mut html, mut in_block) = (String::new(), String::new(), false);
    for event in Parser::new_ext(comment, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) if !in_block => prose += &text,
            Event::Html(text) | Event::InlineHtml(text) => html += &text,
            Event::Start(
                Tag::Heading { .. }
                | Tag::Paragraph
                | Tag::List(_)
                | Tag::Item
                | Tag::HtmlBlock
                | Tag::Strong,
            )
            | Event::End(_)
            | Event::Code(_)
            | Event::Text(_) => prose.push(' '),
            other => panic!("{other:?} in:\n{comment}"),
        }
    }
    let signs = [
        "@", "#", "!", "~", ":smile", "GH-1", "deadbeef", "evil", "<", "`", "/merge", "*", "bold",
    ];
    assert!(
        !signs.iter().any(|sign| prose.contains(sign)),
        "{prose}\nin:\n{comment}"
    );
    let tags = html
        .split('<')
        .skip(1)
        .map(|tag| tag.split_once('>').unwrap().0)
        .counts();
    for (tag, n) in tags.iter().filter(|(tag, _)| **tag != "!-- horus-sync --") {
        let name = tag.trim_start_matches('/');
        assert!(
            ["details", "summary", "code", "b"].contains(&name),
            "{tag} in:\n{comment}"
        );
        assert_eq!(*n, tags[name], "{tag} in:\n{comment}");
    }
}

#[track_caller]
fn assert_no_controls(run: &Run) {
    let is_control = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
    assert!(
        !run.to_string().contains(is_control),
        "{:?}",
        run.to_string()
    );
}

#[test]
fn names_from_the_api_stay_text_and_their_consent_pastes() {
    let world = live_store();
    for name in HOSTILE {
        world.by_hand("1234", "POST", "/tenant/groups", json!({ "nome": name }));
    }
    let run = world.run(&["plan", "--format", "markdown"]).code(3);
    assert_inert(&run.stdout);
    assert_no_controls(&run);
    assert_no_controls(&world.run(&["plan"]).code(3));
    paste(&world, &run.stdout);
    world.apply(&[]);
}

#[test]
fn names_from_manifests_stay_text() {
    for name in HOSTILE {
        let world = store();
        let name = json!(name).to_string();
        let group = format!(
            "{{ desks: [{name}], tables: {{ {name}: {{ filters: {{ {name}: {name} }} }} }} }}"
        );
        let sound = format!(
            "{name}: {{ name: {name}, groups: {{ {name}: {group} }}, users: {{ a@x.com: {{ groups: [{name}] }} }} }}"
        );
        world.write("sound.yaml", format!("tenants: {{ {sound} }}"));
        world.write(
            "[a](b) @c.yaml",
            format!("tenants: {{ broken: {{ {name}: 1 }} }}"),
        );
        let run = diff(&world, "markdown").code(1);
        assert_inert(&run.stdout);
        assert_no_controls(&run);
        assert_no_controls(&diff(&world, "text"));
        assert!(
            name.contains("\\n") || name.contains("\\r") || run.stdout.contains("+ group "),
            "{run}"
        );
    }
}
