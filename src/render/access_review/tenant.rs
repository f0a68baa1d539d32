//! One tenant's page, for the customer's manager.

use std::collections::BTreeMap;

use askama::Template;
use foldhash::HashMap;
use itertools::{Itertools, chain};

use super::grid::{Grid, grids};
use super::remarks::{self, Topic};
use super::sight::{Sight, Wording, unaccented};
use super::{ASSETS, Assets, Edition, Language, Total, html};
use crate::access::access_review::{AccessReview, Outcome, PastDecision, ReviewedPerson};
use crate::access::{PersonAccess, Rows};
use crate::model::{LastLogin, Login, Name, is_dangling};

/// How many people a card names. The list of people has them all.
const NAMES_ON_A_CARD: usize = 5;

#[derive(Template)]
#[template(path = "tenant.html", config = "src/render/access_review/askama.toml")]
struct Page<'a> {
    assets: &'a Assets,
    edition: Edition,
    lang: Language,
    review: &'a AccessReview<'a>,
    totals: Vec<Total>,
    notices: Vec<String>,
    cards: Vec<Card>,
    people: Vec<PersonRow<'a>>,
    /// The earlier decisions that no row of `people` shows, and the removals that are still to do.
    removals: Vec<&'a PastDecision>,
    grids: Vec<Grid<'a>>,
    long_lists: Vec<String>,
}

struct Card {
    topic: Topic,
    count: usize,
    /// The first few people, each with their place in the list.
    names: Vec<(usize, String)>,
}

struct PersonRow<'a> {
    login: &'a Login,
    /// Their login, where they have no other name.
    name: &'a str,
    groups: &'a [Name],
    /// Each with its heading, such as their apps.
    lists: Vec<(&'static str, String)>,
    /// Each with its tables.
    sights: Vec<(String, Sight)>,
    last_login: LastLoginCell,
    remarks: Vec<(Topic, Vec<String>)>,
    earlier: Option<String>,
}

struct LastLoginCell {
    sort: i64,
    text: String,
    age: String,
}

pub fn tenant_page(review: &AccessReview, edition: Edition) -> askama::Result<String> {
    let lang = edition.lang;
    let mut wording = Wording::new(lang, review.catalogue, review.column_titles);
    let decisions = review.decisions.iter();
    let earlier: HashMap<_, _> = decisions.map(|past| (&past.decision.login, past)).collect();
    let people = review.people.iter().map(|person| {
        let past = earlier.get(&person.access.login).copied();
        PersonRow::new(person, past, &mut wording, edition)
    });
    let people = people.sorted_by_cached_key(|row| (!row.stands_out(), unaccented(row.name)));
    let people = people.collect_vec();
    let removals = review.decisions.iter();
    let removals = removals.filter(|past| past.outcome != Outcome::Kept);
    html(&Page {
        assets: &ASSETS,
        edition,
        lang,
        review,
        totals: totals(review, &people, lang),
        notices: notices(review, lang),
        cards: cards(&people),
        removals: (removals.sorted_by_key(|past| past.outcome != Outcome::NotRemoved)).collect(),
        grids: grids(review, &mut wording),
        long_lists: wording.long_lists(),
        people,
    })
}

fn totals(review: &AccessReview, people: &[PersonRow], lang: Language) -> Vec<Total> {
    let total = |n: Option<usize>, pt, en| Total {
        figure: n.map_or("?".into(), |n| lang.number(n)),
        label: lang.agree(n.unwrap_or(0), pt, en).into(),
    };
    let flagged = people.iter().filter(|row| !row.remarks.is_empty()).count();
    vec![
        total(
            Some(people.len()),
            ["pessoa com acesso", "pessoas com acesso"],
            ["person with access", "people with access"],
        ),
        total(
            Some(flagged),
            ["merece atenção", "merecem atenção"],
            ["needs a look", "need a look"],
        ),
        total(
            review.idle_seats(),
            ["licença sem uso", "licenças sem uso"],
            ["idle seat", "idle seats"],
        ),
        total(
            Some(review.staff),
            [
                "conta do fornecedor, fora desta lista",
                "contas do fornecedor, fora desta lista",
            ],
            [
                "vendor's account, not listed",
                "vendor's accounts, not listed",
            ],
        ),
    ]
}

/// What the whole page cannot tell.
fn notices(review: &AccessReview, lang: Language) -> Vec<String> {
    let since = review.criteria.since.map_or_default(|at| lang.day_of(at));
    let inactive = (!review.active).then(|| {
        say!(
            lang,
            "Este ambiente está desativado. Os acessos abaixo voltam a valer se ele for reativado.",
            "This tenant is inactive. The access below holds again if it is reactivated."
        )
    });
    let no_logins = review.idle_seats().is_none().then(|| {
        say!(
            lang,
            "A plataforma não informou o último acesso de todas as pessoas. Pode haver licenças sem uso que não aparecem aqui.",
            "The platform did not give everyone's last login. There may be idle seats that are not shown here."
        )
    });
    let no_history = review.lacks_history.then(|| {
        say!(
            lang,
            "Não há registro dos acessos em {since}. Por isso, não se sabe quem passou a ver mais desde então.",
            "There is no record of access on {since}. So it is not known who has come to see more since then."
        )
    });
    let every_table = (!review.knows_desk_tables).then(|| {
        say!(
            lang,
            "A plataforma não informa quais tabelas cada Aplicação usa. Por isso, quem tem uma Mesa aparece com todas as tabelas, embora as suas Aplicações possam mostrar menos.",
            "The platform does not say which tables each app reads. So anyone with a desk is listed with every table, though their apps may show less."
        )
    });
    let only_filters = review.shows_only_filters.then(|| {
        say!(
            lang,
            "A plataforma não informa quem pode exportar, quais colunas estão ocultas nem os prazos. Se alguém alterou isso diretamente na plataforma, a mudança não aparece aqui.",
            "The platform does not say who can export, which columns are hidden, or when a grant expires. An edit of these in the platform does not show here."
        )
    });
    chain!(inactive, only_filters, no_logins, no_history, every_table).collect()
}

fn cards(people: &[PersonRow]) -> Vec<Card> {
    let mut cards = BTreeMap::new();
    for (place, row) in people.iter().enumerate() {
        for &(topic, _) in &row.remarks {
            let card = cards.entry(topic).or_insert_with(|| Card {
                topic,
                count: 0,
                names: Vec::new(),
            });
            card.count += 1;
            if card.count <= NAMES_ON_A_CARD {
                card.names.push((place, row.name.to_owned()));
            }
        }
    }
    cards.into_values().collect()
}

impl<'a> PersonRow<'a> {
    /// A doubt alone does not count, since an API that hides grants gives one to everyone.
    fn stands_out(&self) -> bool {
        (self.remarks.iter()).any(|(topic, _)| *topic != Topic::Uncertain)
    }

    fn new(
        person: &'a ReviewedPerson,
        past: Option<&PastDecision>,
        wording: &mut Wording,
        edition: Edition,
    ) -> Self {
        let (access, lang) = (&person.access, edition.lang);
        let pending = past.filter(|past| past.outcome == Outcome::NotRemoved);
        let doubts = person.doubts.iter().map(|one| remarks::doubt(lang, *one));
        let uncertain = (!person.doubts.is_empty()).then(|| (Topic::Uncertain, doubts.collect()));
        let found = (person.findings.iter()).map(|finding| {
            (
                Topic::Found(finding.kind()),
                remarks::finding(wording, finding),
            )
        });
        let remarks = chain!(
            pending.map(|_| (Topic::NotRemoved, Vec::new())),
            uncertain,
            found
        );
        Self {
            login: &access.login,
            name: (access.name.as_ref().map(Name::as_str))
                .filter(|name| !name.is_empty())
                .unwrap_or(access.login.as_str()),
            groups: &access.groups,
            remarks: remarks.collect(),
            lists: lists(person, wording),
            sights: sights(access, wording),
            last_login: last_login(access.last_login, edition),
            earlier: past.map(|past| remarks::decision(lang, past)),
        }
    }
}

fn lists(person: &ReviewedPerson, wording: &Wording) -> Vec<(&'static str, String)> {
    let (access, lang) = (&person.access, wording.lang);
    let list = |names: Vec<String>, pt, en| {
        let heading = lang.agree(names.len(), pt, en);
        (!names.is_empty()).then(|| (heading, names.join(", ")))
    };
    let mut desks = access.desk_names();
    desks.retain(|desk| !access.admin && !is_dangling(desk));
    let desks = desks.iter().map(ToString::to_string).collect();
    let apps = wording.apps(if access.admin { &[] } else { &access.apps });
    let lists = chain!(
        list(desks, ["Mesa", "Mesas"], ["Desk", "Desks"]),
        list(apps, ["Aplicação", "Aplicações"], ["App", "Apps"]),
        list(
            person.owns.iter().map(ToString::to_string).collect(),
            [
                "Libera o acesso ao datamart",
                "Libera o acesso aos datamarts"
            ],
            ["Grants access to datamart", "Grants access to datamarts"]
        ),
    );
    lists.collect()
}

/// A line for each filtered table. The others share a line where they are alike.
fn sights(person: &PersonAccess, wording: &mut Wording) -> Vec<(String, Sight)> {
    let lang = wording.lang;
    if person.admin {
        let everything = Sight {
            rows: say!(lang, "todas as linhas e colunas", "all rows and columns"),
            tone: "everything",
            extras: vec![say!(lang, "pode exportar", "can export")],
        };
        let tables = say!(lang, "Todas as Aplicações e tabelas", "Every app and table");
        return vec![(tables, everything)];
    }
    let (mut lines, mut shared) = (Vec::new(), HashMap::<_, Vec<_>>::default());
    for seen in &person.tables {
        let parts = (&seen.rows, seen.hidden.as_slice(), seen.export);
        let sight = wording.sight(&seen.table, parts, person.is_known);
        match seen.rows {
            Rows::Where(_) => lines.push((wording.table(&seen.table), sight)),
            Rows::NoAccess | Rows::None | Rows::All => {
                shared.entry(sight).or_default().push(&seen.table);
            }
        }
    }
    let shared = shared.into_iter().map(|(sight, tables)| {
        (
            wording.tables(tables).into_iter().sorted().join(", "),
            sight,
        )
    });
    lines.extend(shared.sorted_by(|a, b| a.0.cmp(&b.0)));
    lines
}

fn last_login(last: LastLogin, Edition { lang, criteria, .. }: Edition) -> LastLoginCell {
    let (sort, text, age) = match last {
        LastLogin::Unknown => (0, say!(lang, "Não informado", "Not known"), String::new()),
        LastLogin::Never => (1, say!(lang, "Nunca", "Never"), String::new()),
        LastLogin::At(time) => {
            let age = match usize::try_from(criteria.days_since(time)).unwrap_or(0) {
                0 => say!(lang, "hoje", "today"),
                1 => say!(lang, "ontem", "yesterday"),
                days => {
                    let days = lang.number(days);
                    say!(lang, "há {days} dias", "{days} days ago")
                }
            };
            (time.as_second(), lang.day_of(time), age)
        }
    };
    LastLoginCell { sort, text, age }
}
