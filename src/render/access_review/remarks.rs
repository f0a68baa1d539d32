//! What a page says of a finding, a doubt or an earlier decision.

use itertools::Itertools;

use super::sight::Wording;
use super::{Edition, Language};
use crate::access::access_review::{
    Doubt, Expiry, Finding, FindingKind, Gain, NOTICE_DAYS, Outcome, PastDecision,
};
use crate::access::{Comparison, Difference, Rows, Verdict};

/// A reason to look at someone. The page starts with a card for each, and can be filtered by one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    NotRemoved,
    Uncertain,
    Found(FindingKind),
}

impl Topic {
    pub fn tag(self) -> &'static str {
        match self {
            Self::NotRemoved => "not-removed",
            Self::Uncertain => "uncertain",
            Self::Found(kind) => kind.as_str(),
        }
    }

    /// The class that colours it.
    pub fn tone(self) -> &'static str {
        use FindingKind::{Admin, AllRows, Changed, Expiring, Idle, NeverSignedIn, NoAccess};
        match self {
            Self::NotRemoved => "urgent",
            Self::Uncertain => "unknown",
            Self::Found(Admin | AllRows | Changed | Expiring) => "wide",
            Self::Found(Idle | NeverSignedIn | NoAccess) => "unused",
        }
    }

    pub fn title(self, lang: Language) -> &'static str {
        let Self::Found(kind) = self else {
            return match self {
                Self::NotRemoved => lang.pick("Remoção pendente", "Removal pending"),
                _ => lang.pick("Acesso não confirmado", "Access not confirmed"),
            };
        };
        match kind {
            FindingKind::Admin => lang.pick("Administrador", "Administrator"),
            FindingKind::AllRows => lang.pick("Vê todas as linhas", "Sees all rows"),
            FindingKind::Changed => lang.pick("Passou a ver mais", "Sees more than before"),
            FindingKind::Expiring => lang.pick("Prazo próximo", "Expires soon"),
            FindingKind::Idle => lang.pick("Deixou de entrar", "Stopped signing in"),
            FindingKind::NeverSignedIn => lang.pick("Nunca entrou", "Never signed in"),
            FindingKind::NoAccess => lang.pick("Sem painel ou sem dados", "No dashboard or data"),
        }
    }

    pub fn meaning(self, Edition { lang, criteria, .. }: Edition) -> String {
        let days = lang.count(criteria.idle_days.into(), ["dia", "dias"], ["day", "days"]);
        let since = criteria.since.map_or_default(|time| lang.day_of(time));
        match self {
            Self::NotRemoved => say!(
                lang,
                "Uma revisão anterior pediu a remoção, e a pessoa ainda tem acesso.",
                "An earlier review asked for their removal, and they still have access."
            ),
            Self::Uncertain => say!(
                lang,
                "Não foi possível confirmar tudo o que a pessoa vê. Na dúvida, pergunte ao fornecedor.",
                "Not all that they see could be confirmed. If in doubt, ask your vendor."
            ),
            Self::Found(FindingKind::Admin) => say!(
                lang,
                "Vê todos os dados e pode alterar o acesso das outras pessoas.",
                "They see all data, and can change other people's access."
            ),
            Self::Found(FindingKind::AllRows) => say!(
                lang,
                "Vê uma tabela inteira, da qual outras pessoas veem só uma parte. Precisa ver tudo?",
                "They see a whole table of which others see only a part. Do they need it all?"
            ),
            Self::Found(FindingKind::Changed) => say!(
                lang,
                "Vê mais do que via em {since}. A mudança era esperada?",
                "They see more than on {since}. Was that expected?"
            ),
            Self::Found(FindingKind::Expiring) => say!(
                lang,
                "O acesso termina, diminui ou aumenta nos próximos {NOTICE_DAYS} dias.",
                "Their access ends, narrows or widens in the next {NOTICE_DAYS} days."
            ),
            Self::Found(FindingKind::Idle) => say!(
                lang,
                "Ocupa uma licença e não entra há {days} ou mais. Ainda precisa do acesso?",
                "They hold a seat, and have not signed in for {days} or more. Do they still need it?"
            ),
            Self::Found(FindingKind::NeverSignedIn) => say!(
                lang,
                "Ocupa uma licença e nunca usou o acesso.",
                "They hold a seat, and have never used it."
            ),
            Self::Found(FindingKind::NoAccess) => say!(
                lang,
                "Não tem Aplicação para abrir, ou tem filtros que não deixam nenhuma linha.",
                "They have no app to open, or filters that leave no row."
            ),
        }
    }
}

/// What a finding means for one person, where its title does not say it all.
pub fn finding(wording: &mut Wording, finding: &Finding) -> Vec<String> {
    let lang = wording.lang;
    match finding {
        Finding::Admin | Finding::NeverSignedIn | Finding::Idle => Vec::new(),
        Finding::AllRows(tables) => {
            let tables = lang.and(wording.tables(tables));
            vec![say!(lang, "Em {tables}.", "In {tables}.")]
        }
        Finding::Changed(Gain::Joined) => {
            vec![say!(
                lang,
                "Não tinha acesso antes.",
                "Had no access before."
            )]
        }
        Finding::Changed(Gain::Compared(found)) => {
            let gains = gains(wording, found);
            vec![match found.verdict {
                _ if gains.is_empty() => say!(
                    lang,
                    "Talvez. Faltam dados para comparar com o acesso de antes.",
                    "Perhaps. Too little is known to compare with their earlier access."
                ),
                Verdict::Unknown => say!(lang, "Talvez: {gains}.", "Perhaps: {gains}."),
                _ => say!(lang, "Agora: {gains}.", "Now: {gains}."),
            }]
        }
        Finding::Expiring(all) => all.iter().map(|one| expiry(wording, one)).collect(),
        Finding::NoAccess {
            has_dashboard,
            empty,
        } => {
            let tables = lang.and(wording.tables(empty));
            let no_app = (!has_dashboard)
                .then(|| say!(lang, "Não tem nenhuma Aplicação.", "They have no app."));
            let no_row = (!empty.is_empty()).then(|| {
                say!(
                    lang,
                    "Os filtros não deixam nenhuma linha em {tables}.",
                    "Their filters leave no row in {tables}."
                )
            });
            no_app.into_iter().chain(no_row).collect()
        }
    }
}

fn expiry(wording: &mut Wording, expiry: &Expiry) -> String {
    let lang = wording.lang;
    match expiry {
        Expiry::Overdue => say!(
            lang,
            "A remoção já foi pedida e ainda não foi feita.",
            "Their removal has been asked for, and not yet made."
        ),
        Expiry::Leaves { last_day } => {
            let day = lang.date(*last_day);
            say!(lang, "Tem acesso até {day}.", "Has access until {day}.")
        }
        Expiry::Grant { last_day, effect } => {
            let (day, gains) = (lang.date(*last_day), gains(wording, effect));
            let tables = effect.differences.iter().filter_map(Difference::table);
            let tables = lang.and(wording.tables(tables.unique()));
            match effect.verdict {
                Verdict::Narrower => say!(
                    lang,
                    "Depois de {day}, perde acesso em {tables}.",
                    "After {day}, loses access in {tables}."
                ),
                Verdict::Wider | Verdict::Mixed => say!(
                    lang,
                    "Depois de {day}, passa a ver mais: {gains}.",
                    "After {day}, sees more: {gains}."
                ),
                Verdict::Unknown => say!(
                    lang,
                    "Uma liberação vence em {day}, e depois disso a pessoa pode ver mais.",
                    "A grant expires on {day}, and they may see more after that."
                ),
            }
        }
    }
}

/// Unlinked tables come with almost any lost filter, so they are told only where nothing else is.
fn gains(wording: &mut Wording, found: &Comparison) -> String {
    let is_minor = |one: &&Difference| matches!(one, Difference::Unlinked { .. });
    let (minor, major): (Vec<_>, Vec<_>) = found.differences.iter().partition(is_minor);
    let mut told = [major, minor].into_iter().map(|differences| {
        let each = differences.into_iter().filter_map(|one| gain(wording, one));
        each.unique().join("; ")
    });
    told.find(|text| !text.is_empty()).unwrap_or_default()
}

fn gain(wording: &mut Wording, difference: &Difference) -> Option<String> {
    let lang = wording.lang;
    let name = difference.table().map_or_default(|t| wording.table(t));
    Some(match difference {
        Difference::Rows {
            table,
            before,
            after: after @ (Rows::All | Rows::Where(_)),
        } => {
            let (before, after) = (wording.rows(table, before), wording.rows(table, after));
            say!(
                lang,
                "{name}, {after} (antes, {before})",
                "{name}, {after} (before, {before})"
            )
        }
        Difference::Columns {
            table,
            columns,
            on: true,
        } => {
            let word = lang.agree(columns.len(), ["coluna", "colunas"], ["column", "columns"]);
            let columns = wording.columns(table, columns);
            say!(
                lang,
                "{word} {columns} em {name}",
                "{word} {columns} in {name}"
            )
        }
        Difference::Export { on: true, .. } => {
            say!(lang, "exportação de {name}", "export of {name}")
        }
        Difference::Unlinked { on: true, .. } => say!(
            lang,
            "tabelas sem ligação com {name}",
            "tables that are not linked to {name}"
        ),
        Difference::Linked { .. } => {
            say!(lang, "tabelas ligadas a {name}", "tables linked to {name}")
        }
        Difference::OtherTables {
            tables, on: true, ..
        } => {
            let tables = lang.and(wording.tables(tables));
            say!(lang, "todas as linhas de {tables}", "all rows of {tables}")
        }
        Difference::Apps { apps, on: true } => {
            let word = lang.agree(apps.len(), ["Aplicação", "Aplicações"], ["app", "apps"]);
            format!("{word} {}", lang.and(wording.apps(apps)))
        }
        Difference::Admin { on: true } => say!(lang, "acesso de administrador", "administrator"),
        Difference::Under(_, difference) => return gain(wording, difference),
        Difference::Rows { .. }
        | Difference::Columns { .. }
        | Difference::Export { .. }
        | Difference::Unlinked { .. }
        | Difference::OtherTables { .. }
        | Difference::Apps { .. }
        | Difference::Desks { .. }
        | Difference::Unreadable { .. }
        | Difference::Admin { .. }
        | Difference::Powers { .. }
        | Difference::Unlimited => return None,
    })
}

pub fn doubt(lang: Language, doubt: Doubt) -> String {
    match doubt {
        Doubt::HiddenGrants => say!(
            lang,
            "A plataforma não informa os filtros, as colunas ocultas, a exportação nem os prazos.",
            "The platform does not show their filters, hidden columns, export or expiry."
        ),
        Doubt::FromReceipt => say!(
            lang,
            "Estas são as regras que o fornecedor enviou. Se alguém as alterou depois, a mudança pode não aparecer.",
            "These are the rules that the vendor sent. A later edit may not show."
        ),
        Doubt::Disputed => say!(
            lang,
            "Tem uma liberação própria e outra do grupo no mesmo datamart. Pode ver menos do que está listado.",
            "They and their group each have a grant in one datamart. They may see less than is listed."
        ),
        Doubt::UnreadableFilter => say!(
            lang,
            "Não se sabe quais linhas um dos filtros deixa passar.",
            "It is not known which rows one of their filters lets through."
        ),
    }
}

/// "Manter, por Ana em 03/02/2027: sai em março".
pub fn decision(lang: Language, past: &PastDecision) -> String {
    let decision = &past.decision;
    let mut text = choice(lang, past).to_owned();
    if !decision.reviewer.is_empty() {
        let reviewer = &decision.reviewer;
        text += &say!(lang, ", por {reviewer}", ", by {reviewer}");
    }
    if let Some(day) = decision.date.map(|day| lang.date(day)) {
        text += &say!(lang, ", em {day}", ", on {day}");
    }
    if !decision.note.is_empty() {
        text += &format!(": “{}”", decision.note);
    }
    text
}

fn choice(lang: Language, past: &PastDecision) -> &'static str {
    match past.decision.is_removal() {
        true => lang.pick("Remover", "Remove"),
        false => lang.pick("Manter", "Keep"),
    }
}

/// The words, and the class that colours them.
pub fn outcome(lang: Language, outcome: Outcome) -> (&'static str, &'static str) {
    match outcome {
        Outcome::Kept => (lang.pick("Tem acesso", "Has access"), "unused"),
        Outcome::Left => (lang.pick("Saiu depois", "Has left since"), "unused"),
        Outcome::Removed => (lang.pick("Remoção feita", "Removed"), "done"),
        Outcome::NotRemoved => (lang.pick("Ainda tem acesso", "Still has access"), "urgent"),
    }
}
