//! What someone sees of a table, in words that a store owner understands: "somente a loja 12".

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::civil::{DateTime, Time};
use rust_decimal::Decimal;
use unicode_normalization::UnicodeNormalization;

use super::Language;
use super::language::series;
use crate::access::Rows;
use crate::model::{
    Catalogue, ColumnKind, ColumnTitles, Filter, Index, Name, Test, Text, Values, fold,
};

/// A longer list is written out once, at the end of the page.
const LONGEST_LIST: usize = 20;
const START_OF_LIST: usize = 5;

/// Common columns by their Portuguese article, each in the singular and the plural. No rule gives a
/// noun's gender, so any other column gets the wording "em que Coluna é 12", which needs none.
const NOUNS: [(&str, &str); 2] = [
    (
        "a",
        "área/áreas carteira/carteiras categoria/categorias cidade/cidades conta/contas \
         empresa/empresas equipe/equipes escola/escolas fazenda/fazendas filial/filiais \
         franquia/franquias loja/lojas marca/marcas obra/obras região/regiões regional/regionais \
         unidade/unidades",
    ),
    (
        "o",
        "ano/anos canal/canais cliente/clientes contrato/contratos departamento/departamentos \
         estado/estados fornecedor/fornecedores gerente/gerentes país/países produto/produtos \
         projeto/projetos representante/representantes setor/setores supervisor/supervisores \
         vendedor/vendedores",
    ),
];

/// Lower case with no accents, as people expect names to be matched and sorted.
pub fn unaccented(text: &str) -> String {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    fold(text).nfd().filter(|c| !is_accent(c)).collect()
}

/// One line of what someone sees.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sight {
    pub rows: String,
    /// The class that colours it.
    pub tone: &'static str,
    /// Hidden columns and export.
    pub extras: Vec<String>,
}

/// Words the filters of one page, and collects its long lists.
pub struct Wording<'a> {
    pub lang: Language,
    catalogue: &'a Catalogue,
    titles: &'a ColumnTitles,
    /// Many people share their filters.
    worded: HashMap<(Name, Vec<Filter>), String>,
    nouns: HashMap<String, (&'static str, &'static str, &'static str)>,
    /// Each with its number and its values.
    long_lists: HashMap<(Values, ColumnKind), (usize, Vec<String>)>,
}

impl<'a> Wording<'a> {
    pub fn new(lang: Language, catalogue: &'a Catalogue, titles: &'a ColumnTitles) -> Self {
        let nouns = NOUNS.iter().flat_map(|(article, nouns)| {
            let pairs = nouns.split(' ').filter_map(|pair| pair.split_once('/'));
            pairs.map(|(one, many)| (unaccented(one), (*article, one, many)))
        });
        Self {
            lang,
            catalogue,
            titles,
            worded: HashMap::default(),
            nouns: nouns.collect(),
            long_lists: HashMap::default(),
        }
    }

    /// The lists that were too long for their lines, in the order of their numbers.
    pub fn long_lists(self) -> Vec<String> {
        let lists = self.long_lists.into_values().sorted();
        lists.map(|(_, values)| values.join(", ")).collect()
    }

    /// Where grants are not known, only the most that someone may see can be told.
    pub fn sight(
        &mut self,
        table: &Name,
        (rows, hidden, export): (&Rows, &[Name], bool),
        is_known: bool,
    ) -> Sight {
        let (lang, text) = (self.lang, self.rows(table, rows));
        let mut extras = Vec::new();
        let (rows, tone) = match rows {
            Rows::NoAccess | Rows::None => (text, "nothing"),
            Rows::All if !is_known => {
                let text = say!(
                    lang,
                    "não se sabe; talvez todas as linhas",
                    "not known; perhaps all rows"
                );
                (text, "unknown")
            }
            Rows::Where(_) if !is_known => {
                (say!(lang, "{text}, ou menos", "{text}, or less"), "unknown")
            }
            Rows::All => (text, "everything"),
            Rows::Where(_) => (text, "filtered"),
        };
        if is_known && tone != "nothing" {
            if !hidden.is_empty() {
                let words = lang.agree(
                    hidden.len(),
                    ["não vê a coluna", "não vê as colunas"],
                    ["cannot see the column", "cannot see the columns"],
                );
                extras.push(format!("{words} {}", self.columns(table, hidden)));
            }
            extras.extend(export.then(|| say!(lang, "pode exportar", "can export")));
        }
        Sight { rows, tone, extras }
    }

    pub fn rows(&mut self, table: &Name, rows: &Rows) -> String {
        let filters = match rows {
            Rows::NoAccess => return say!(self.lang, "sem acesso", "no access"),
            Rows::None => return say!(self.lang, "nenhuma linha", "no rows"),
            Rows::All => return say!(self.lang, "todas as linhas", "all rows"),
            Rows::Where(filters) => filters,
        };
        let key = (table.clone(), filters.clone());
        if let Some(text) = self.worded.get(&key) {
            return text.clone();
        }
        let text = self.filters(table, filters);
        self.worded.insert(key, text.clone());
        text
    }

    pub fn tables<'n>(&self, labels: impl IntoIterator<Item = &'n Name>) -> Vec<String> {
        let labels = labels.into_iter();
        labels.map(|label| self.table(label)).collect()
    }

    pub fn table(&self, label: &Name) -> String {
        with_desk(&self.catalogue.tables, label)
    }

    pub fn apps(&self, labels: &[Name]) -> Vec<String> {
        let names = labels
            .iter()
            .map(|app| with_desk(&self.catalogue.apps, app));
        names
            .sorted_by_cached_key(|name| unaccented(name))
            .collect()
    }

    pub fn columns(&self, table: &Name, columns: &[Name]) -> String {
        (self.lang).and(columns.iter().map(|column| self.title(table, column)))
    }

    fn title(&self, table: &Name, column: &Name) -> String {
        let table = self.catalogue.tables.get(table);
        let ids = table.and_then(|table| Some((table.id, table.columns.get(column)?.id)));
        match ids {
            Some(ids) => self.titles.get(&ids).unwrap_or(column).to_string(),
            None => say!(
                self.lang,
                "uma coluna que não existe mais",
                "a column that no longer exists"
            ),
        }
    }

    /// Every filter must hold. So only one is told as a noun: two would read as either of them.
    fn filters(&mut self, table: &Name, filters: &[Filter]) -> String {
        let lang = self.lang;
        let (mut noun, mut conditions) = (None, Vec::new());
        for filter in self.with_lists_joined(table, filters) {
            let (title, kind) = (self.title(table, &filter.column), self.kind(table, &filter));
            let known = self.nouns.get(&unaccented(&title)).copied();
            match known.filter(|_| noun.is_none() && filter.lists_values()) {
                Some((article, one, many)) => {
                    let values = self.values(&filter.test, kind, lang.pick("e", "and"));
                    noun = Some(match filter.test.values().count() {
                        1 => say!(lang, "{article} {one} {values}", "{title} {values}"),
                        _ => say!(lang, "{article}s {many} {values}", "{title} {values}"),
                    });
                }
                None => conditions.push(self.condition(&title, &filter.test, kind)),
            }
        }
        let conditions = conditions.join(lang.pick(" e ", " and "));
        match noun {
            Some(noun) if conditions.is_empty() => say!(lang, "somente {noun}", "only {noun}"),
            Some(noun) => say!(
                lang,
                "somente {noun}, nas linhas em que {conditions}",
                "only {noun}, in the rows where {conditions}"
            ),
            None => say!(
                lang,
                "somente as linhas em que {conditions}",
                "only the rows where {conditions}"
            ),
        }
    }

    fn kind(&self, table: &Name, filter: &Filter) -> ColumnKind {
        let table = self.catalogue.tables.get(table);
        table.map_or_default(|table| table.kind_of(&filter.column))
    }

    /// Two lists on one column become the values that are in both.
    fn with_lists_joined(&self, table: &Name, filters: &[Filter]) -> Vec<Filter> {
        let (lists, others): (Vec<_>, Vec<_>) =
            filters.iter().cloned().partition(Filter::lists_values);
        let joined = lists.into_iter().coalesce(|one, other| {
            let kind = self.kind(table, &one);
            if one.column != other.column || kind == ColumnKind::Unknown {
                return Err((one, other));
            }
            let allowed: HashSet<_> = other.test.values().map(|v| kind.canonical(v)).collect();
            let both = (one.test.values()).filter(|value| allowed.contains(&kind.canonical(value)));
            Ok(Filter {
                test: Test::In(both.cloned().collect()),
                column: one.column,
            })
        });
        joined.chain(others).collect()
    }

    fn condition(&mut self, title: &str, test: &Test, kind: ColumnKind) -> String {
        let lang = self.lang;
        let value = |text: &Text| value(lang, text, kind);
        let bound = |of_dates: [&str; 2], of_others: [&str; 2], text: &Text| {
            let [pt, en] = if kind == ColumnKind::Date {
                of_dates
            } else {
                of_others
            };
            let text = value(text);
            say!(lang, "é {pt} {text}", "is {en} {text}")
        };
        let rest = match test {
            Test::Eq(_) | Test::In(_) => {
                let values = self.values(test, kind, lang.pick("ou", "or"));
                say!(lang, "é {values}", "is {values}")
            }
            Test::Ne(_) | Test::NotIn(_) => {
                let values = self.values(test, kind, lang.pick("nem", "or"));
                say!(lang, "não é {values}", "is not {values}")
            }
            Test::Gt(v) => bound(["posterior a", "after"], ["maior que", "over"], v),
            Test::Lt(v) => bound(["anterior a", "before"], ["menor que", "under"], v),
            Test::Gte(v) => bound(["a partir de", "on or after"], ["no mínimo", "at least"], v),
            Test::Lte(v) => bound(["até", "on or before"], ["no máximo", "at most"], v),
            Test::Between(low, high) | Test::NotBetween(low, high) => {
                let (low, high) = (value(low), value(high));
                match test {
                    Test::Between(..) => {
                        say!(lang, "vai de {low} a {high}", "is from {low} to {high}")
                    }
                    _ => say!(
                        lang,
                        "está fora da faixa de {low} a {high}",
                        "is outside {low} to {high}"
                    ),
                }
            }
            Test::Like(pattern) => like(lang, pattern, true),
            Test::NotLike(pattern) => like(lang, pattern, false),
            Test::IsNull => say!(lang, "está em branco", "is blank"),
            Test::IsNotNull => say!(lang, "não está em branco", "is not blank"),
            Test::Other(_) => say!(
                lang,
                "passa por um filtro que não pôde ser lido",
                "passes a filter that could not be read"
            ),
        };
        format!("{title} {rest}")
    }

    /// In the order of numbers where they are numbers, so that 2 comes before 10.
    fn values(&mut self, test: &Test, kind: ColumnKind, last_word: &str) -> String {
        let lang = self.lang;
        let spell = || {
            let sorted = (test.values()).sorted_by_cached_key(|text| text.parse::<Decimal>().ok());
            sorted.map(|text| value(lang, text, kind)).collect_vec()
        };
        let list = match test {
            Test::In(list) | Test::NotIn(list) if list.as_slice().len() > LONGEST_LIST => list,
            _ => return series(spell(), last_word),
        };
        let next = self.long_lists.len() + 1;
        let known = self.long_lists.entry((list.clone(), kind));
        let (number, all) = known.or_insert_with(|| (next, spell()));
        let start = all.iter().take(START_OF_LIST).join(", ");
        let more = lang.number(all.len() - START_OF_LIST);
        say!(
            lang,
            "{start} {last_word} outros {more} valores (lista {number}, no fim da página)",
            "{start} {last_word} {more} other values (list {number}, at the end of the page)"
        )
    }
}

/// "Resumo (Comercial)" for the label `Comercial/Resumo`.
fn with_desk<T>(index: &Index<T>, label: &Name) -> String {
    let split = index.desk_of(label).and_then(|desk| {
        let name = label.as_str().strip_prefix(desk.as_str())?;
        Some(format!("{} ({desk})", name.strip_prefix('/')?))
    });
    split.unwrap_or_else(|| label.to_string())
}

/// A value as its reader would write it, in quotes where it could be read as more than one.
fn value(lang: Language, text: &str, kind: ColumnKind) -> String {
    let canonical = kind.canonical(text);
    let is_plain = |c: char| c.is_alphanumeric() || "-_./@".contains(c);
    match kind {
        ColumnKind::Date if let Ok(at) = canonical.parse::<DateTime>() => match at.time() {
            time if time == Time::midnight() => lang.date(at.date()),
            time => format!("{} {time}", lang.date(at.date())),
        },
        ColumnKind::Number if canonical.parse::<Decimal>().is_ok() => {
            canonical.replace('.', lang.pick(",", "."))
        }
        _ if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        _ => format!("“{text}”"),
    }
}

fn like(lang: Language, pattern: &str, holds: bool) -> String {
    let text = pattern.trim_matches('%');
    let not = if holds { "" } else { "não " };
    let does = |yes, no| if holds { yes } else { no };
    let (pt, en) = match (pattern.starts_with('%'), pattern.ends_with('%')) {
        (true, _) if text.is_empty() => {
            let has = does("has any", "has no");
            return say!(lang, "{not}tem algum valor", "{has} value");
        }
        _ if text.contains(['%', '_', '\\']) => {
            let fits = does("fits", "does not fit");
            return say!(
                lang,
                "{not}segue o padrão “{pattern}” (% é qualquer texto, e _ é um caractere)",
                "{fits} the pattern “{pattern}” (% is any text, and _ is one character)"
            );
        }
        (true, true) => ("contém", does("contains", "does not contain")),
        (false, true) => ("começa com", does("starts with", "does not start with")),
        (true, false) => ("termina com", does("ends with", "does not end with")),
        (false, false) => ("é", does("is", "is not")),
    };
    say!(lang, "{not}{pt} “{text}”", "{en} “{text}”")
}
