//! The one list of what is checked or assumed of the API. `doctor` reports on each entry, and the
//! tables of `docs/api-assumptions.md` are made from it.

use self::Method::{Eyes, Reads, Scratch, Vendor};

#[derive(Debug)]
pub struct Check {
    pub id: &'static str,
    pub topic: Topic,
    pub method: Method,
    /// What is true when the check holds.
    pub statement: &'static str,
    /// What it means for the user when it does not.
    pub consequence: &'static str,
    /// Whether `apply` is unsafe then.
    pub is_vital: bool,
    /// For the vendor, for as long as the check is untested.
    pub question: Option<Question>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Connection,
    /// The vendor's pages allow several answers, and the client handles them all.
    Form,
    Assumption,
}

/// What it takes to settle a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Reads,
    /// Writes to a tenant with no real people.
    Scratch,
    /// Someone looks at the dashboards.
    Eyes,
    Vendor,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Question {
    pub en: &'static str,
    #[serde(rename = "pt-BR")]
    pub pt: &'static str,
}

/// What one run of `doctor` found out about one check. It names no customer and no person.
#[derive(Clone, Debug)]
pub struct Finding {
    pub check: &'static Check,
    /// `None` is untested.
    pub holds: Option<bool>,
    /// What was seen, or why nothing was.
    pub seen: String,
    pub is_unsafe: bool,
}

/// What the receipts hold of `doctor`'s results, as far as it changes a plan. `None` is untested.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerFacts {
    pub stores_filters: Option<bool>,
    pub keeps_overrides: Option<bool>,
    pub shows_overrides: Option<bool>,
}

impl ServerFacts {
    /// Whether sending a tenant's variables may remove overrides of this one that nobody can see.
    pub fn may_lose_overrides(self, variable: &super::LiveVariable) -> bool {
        let are_hidden = variable.is_bare || self.shows_overrides != Some(true);
        // Overrides that cannot be read cannot be shown to survive either.
        let are_kept = self
            .keeps_overrides
            .unwrap_or(self.shows_overrides != Some(false));
        variable.overrides_hidden && are_hidden && !are_kept
    }
}

impl Check {
    const fn new(id: &'static str, topic: Topic, method: Method) -> Self {
        Self {
            id,
            topic,
            method,
            statement: "",
            consequence: "",
            is_vital: false,
            question: None,
        }
    }

    const fn says(self, statement: &'static str) -> Self {
        Self { statement, ..self }
    }

    const fn or_else(self, consequence: &'static str) -> Self {
        Self {
            consequence,
            ..self
        }
    }

    const fn vital(self) -> Self {
        Self {
            is_vital: true,
            ..self
        }
    }

    const fn ask(self, en: &'static str, pt: &'static str) -> Self {
        let question = Some(Question { en, pt });
        Self { question, ..self }
    }
}

const fn connection(id: &'static str) -> Check {
    Check::new(id, Topic::Connection, Reads).vital()
}

const fn form(id: &'static str, method: Method) -> Check {
    Check::new(id, Topic::Form, method)
}

const fn assumption(id: &'static str, method: Method) -> Check {
    Check::new(id, Topic::Assumption, method)
}

/// Gives each check a name, and lists them all in `ALL`.
macro_rules! checks {
    ($($name:ident = $check:expr;)*) => {
        $(pub static $name: Check = $check;)*
        pub static ALL: &[&Check] = &[$(&$name),*];
    };
}

checks! {
    ADDRESS = connection("address")
        .says("The API answers at this address, through the proxy if there is one.")
        .or_else("No command can use the API.");
    CERTIFICATE = connection("certificate")
        .says("This machine trusts the server's certificate.")
        .or_else("No token is sent, so no command can use the API.");
    TOKEN = connection("token")
        .says("The API accepts the token.")
        .or_else("No command can use the API.");
    CLOCK = connection("clock")
        .says("This machine's clock is within five minutes of the server's.")
        .or_else("Last days, consents and receipts are judged at the wrong time. Correct the clock.");

    GRANTS_READABLE = form("grants-readable", Reads)
        .says("Users and groups show their grants in `tables`.")
        .or_else("`import` cannot copy the grants, and plans take them from the receipts. The first write of a tenant's grants needs consent to `blind-write`.")
        .ask(
            "Which versions show `tables` on read?",
            "Quais versões da API devolvem `tables` na leitura de usuários e grupos?",
        );
    UNFILTERED_GRANTS_SHOWN = form("unfiltered-grants-shown", Scratch)
        .says("A grant that has no filter is listed too.")
        .or_else("Nobody notices when such a grant is added or removed in the console.");
    NUMBERS_KEPT = form("numbers-kept", Scratch)
        .says("A filter's value on a number column is read back as it was written.")
        .or_else("Nothing changes for you: such values are compared as numbers.");
    VARIABLES_LISTED = form("variables-listed", Reads)
        .says("Variables are read as a list, and not as an object.")
        .or_else("No read can show `agent_overrides`. See `overrides-readable`.");
    OVERRIDES_READABLE = form("overrides-readable", Scratch)
        .says("Reads show a variable's `agent_overrides`.")
        .or_else("Overrides that were set in the console cannot be seen. Unless `overrides-kept` holds, sending a tenant's variables needs consent to `blind-write`.")
        .ask(
            "Does any read show `agent_overrides`?",
            "Alguma leitura devolve `agent_overrides`?",
        );
    SECRETS_PROTECTED = form("secrets-protected", Scratch)
        .says("The value of a variable that is sent with `is_secret` cannot be read.")
        .or_else("Anyone who has a token can read your secret variables. Plans warn with `unprotected-secret`.");
    LOGINS_IGNORE_CASE = form("logins-ignore-case", Scratch)
        .says("Logins that differ only in letter case are one account.")
        .or_else("A person may have two accounts. A tenant stops if it has two for a login that you declare.");
    CREATED_IDS = form("created-ids", Scratch)
        .says("The answer to a creation has the new id.")
        .or_else("`apply` reads a list once more to find the id.");
    ERROR_CODES = form("error-codes", Reads)
        .says("An error has an HTTP status of its own and a code.")
        .or_else("This is an older version of the API. Errors are still recognised, and have fewer hints.");
    QUERY_FILTERS = form("query-filters", Reads)
        .says("The list of tenants can be narrowed by `external_id`.")
        .or_else("A run for one tenant reads the whole list, which is slower.");
    PAGING = form("paging", Reads)
        .says("The list of tenants comes in pages, with a total.")
        .or_else("The list comes whole, and no total shows that it is complete.");
    INACTIVE_READABLE = form("inactive-readable", Reads)
        .says("The token of an inactive tenant is accepted.")
        .or_else("The people of an inactive tenant cannot be imported, reviewed or removed until it is active again.");
    STATUSES_KNOWN = form("statuses-known", Reads)
        .says("Every tenant has a status that the vendor's pages describe.")
        .or_else("A tenant with another status is treated as ready.");
    FIELDS_DOCUMENTED = form("fields-documented", Reads)
        .says("Answers hold only fields that the vendor's pages describe.")
        .or_else("Those fields are ignored. If one of them is about access, reports miss it, so ask the vendor what they mean.");

    FILTERS_STORED = assumption("filters-stored", Scratch)
        .says("The grants in a write of a user or a group are stored.")
        .or_else("People would get desks without their filters, so `apply` sends no filter to this address.")
        .vital()
        .ask(
            "Which versions take `tables` in a write?",
            "Quais versões da API aceitam `tables` na criação e na edição de usuários e grupos?",
        );
    INVALID_GRANT_REFUSED = assumption("invalid-grant-refused", Scratch)
        .says("A server refuses a grant on a table that does not exist if, and only if, it stores grants.")
        .or_else("Where reads show no grants, this is the only test of `filters-stored`, and it gives the wrong answer.")
        .ask(
            "Is every `tables` that passes validation also stored?",
            "Todo `tables` que passa pela validação é gravado?",
        );
    WRITES_ATOMIC = assumption("writes-atomic", Scratch)
        .says("A write that fails leaves nothing behind.")
        .or_else("After a failed write, someone may have a desk without their filter until `apply` repairs it. Where reads show no grants, that can last until the next `apply`.")
        .vital()
        .ask(
            "Is the write of a user or a group one transaction?",
            "A gravação de um usuário ou de um grupo acontece em uma única transação?",
        );
    READS_FRESH = assumption("reads-fresh", Scratch)
        .says("A read shows a write within four seconds.")
        .or_else("`apply` reports writes as lost, and may create a group or a datamart twice. A run that starts from an old read can send its writes in an unsafe order.")
        .vital()
        .ask(
            "Are reads served from a replica or a cache?",
            "As leituras vêm de uma réplica ou de um cache?",
        );
    ADMIN_GROUP = assumption("admin-group", Scratch)
        .says("The admin group is named `Administradores`, or else it is the oldest group.")
        .or_else("Its members see everything, while reports and policies treat them as limited. Give that name to the admin group, and to no other.")
        .vital()
        .ask(
            "Is the admin group marked in any way?",
            "Há alguma marca que identifique o grupo de administrador na API?",
        );
    GROUPS_LISTED = assumption("groups-listed", Scratch)
        .says("A user's group that the list of groups lacks is one of the provider's.")
        .or_else("The next change of that user's groups takes them out of it, so they lose its filters with no risk shown. If a manifest declares the group, a second one is created.")
        .vital()
        .ask(
            "Can any group but the provider's be missing from `GET /tenant/groups`?",
            "Além dos grupos invisíveis do Cliente, algum grupo pode faltar em `GET /tenant/groups`?",
        );
    MEMBERSHIPS_LISTED = assumption("memberships-listed", Reads)
        .says("A user's `groups` lists all their groups.")
        .or_else("Reports leave the missing group out. The next change of that user's groups takes them out of it, and they lose its filters.")
        .vital()
        .ask(
            "Can a membership be missing from a user's `groups`?",
            "Algum grupo de um usuário pode faltar no campo `groups` dele?",
        );
    OLD_RIGHTS_REPLACED = assumption("old-rights-replaced", Scratch)
        .says("A removed user who is added again has only the lists that are sent then.")
        .or_else("Someone who comes back sees what they saw before, until `apply` repairs it.")
        .vital()
        .ask(
            "Which rights return when a removed user is linked again?",
            "Quais permissões voltam quando um usuário removido é vinculado de novo?",
        );
    OPERATORS_ACCEPTED = assumption("operators-accepted", Scratch)
        .says("All 14 operators are accepted: `IS NULL` with no value, and `BETWEEN` with a list of two.")
        .or_else("A write that uses such an operator fails. Use another in your filters.")
        .ask(
            "What is the format of `value` for `IS NULL` and `BETWEEN`?",
            "Qual é o formato de `value` para `IS NULL` e para `BETWEEN`?",
        );
    SQL_STABLE = assumption("sql-stable", Scratch)
        .says("Grants that are shown as SQL keep their text until they change.")
        .or_else("Receipts stop matching, so plans ask for consent to `blind-write` when nothing was edited.");
    OVERRIDES_KEPT = assumption("overrides-kept", Scratch)
        .says("A variable that is sent without `agent_overrides` keeps them.")
        .or_else("Overrides that reads show are sent again, so they are safe. Where reads do not show them, sending a tenant's variables needs consent to `blind-write`.")
        .ask(
            "Does a variable that is sent without `agent_overrides` keep them?",
            "Uma variável enviada sem `agent_overrides` mantém os valores por agente?",
        );
    CONFIG_KEPT = assumption("config-kept", Scratch)
        .says("`PUT /tenants` leaves alone what is not sent, `config` included.")
        .or_else("Each update of a tenant loses those settings. Leave `name`, `domain`, `active` and `variables` out of the manifests.")
        .vital()
        .ask(
            "Does `PUT /tenants` keep `config` when it is not sent?",
            "O `PUT /tenants` mantém `config` quando o campo não é enviado?",
        );
    FILTERS_ANDED = assumption("filters-anded", Eyes)
        .says("A person's own filters and those of all their groups apply together.")
        .or_else("People see more than reports say. Risks and policies miss it, and the order of writes is not safe.")
        .vital()
        .ask(
            "Are the filters of a user and of all their groups always ANDed?",
            "Os filtros do usuário e os de todos os grupos dele sempre valem juntos (AND)?",
        );
    DATAMART_FILTERS_ANDED = assumption("datamart-filters-anded", Eyes)
        .says("A datamart's filters apply together with every other filter.")
        .or_else("People who have a datamart grant see more than reports say.")
        .vital()
        .ask(
            "Is a datamart's filter ANDed with those in `tables`? Does a user's datamart grant replace their group's?",
            "O filtro de um Datamart vale junto (AND) com os de `tables`? A liberação do usuário no Datamart substitui a do grupo?",
        );
    CONTRADICTION_EMPTY = assumption("contradiction-empty", Eyes)
        .says("Two filters on one column that contradict each other match no row.")
        .or_else("`apply` and `upgrade` close a table in this way between two writes. People would see its rows then, and go on seeing them if the run stops.")
        .vital()
        .ask(
            "Are several filters on one column all applied?",
            "Vários filtros na mesma coluna são todos aplicados?",
        );
    OPERATORS_APPLIED = assumption("operators-applied", Eyes)
        .says("Each operator selects the rows that it selects in SQL.")
        .or_else("People see other rows than reports say.")
        .vital()
        .ask(
            "Does `BETWEEN` include both ends?",
            "O `BETWEEN` inclui os dois extremos?",
        );
    EXPIRY_INCLUSIVE = assumption("expiry-inclusive", Eyes)
        .says("`expires_in` is the last day of a grant, and a datamart grant ends at midnight in Brasília.")
        .or_else("A filter ends up to a day early, and whoever keeps a desk then sees all rows.")
        .vital()
        .ask(
            "In which time zone does `expires_in` count, and is that day included?",
            "Em qual fuso horário vale `expires_in`? A liberação ainda vale nesse dia?",
        );
    DESK_SHOWS_ALL = assumption("desk-shows-all", Eyes)
        .says("A desk shows all rows of a table on which the person has no grant.")
        .or_else("Reports say that people see more than they do, so a policy or `why` may say yes where the person sees nothing.")
        .ask(
            "What does someone see who has a desk and no grant on its table?",
            "O que vê quem tem a Mesa, mas nenhuma liberação na tabela?",
        );
    REQUESTS_END = assumption("requests-end", Vendor)
        .says("A request has ended within twice the timeout.")
        .or_else("A group or a datamart may be created twice, which stops the tenant. The API cannot delete a datamart.")
        .ask(
            "How long can a request run? Is there an idempotency key?",
            "Quanto tempo uma requisição pode durar? Existe chave de idempotência?",
        );
    CREDENTIAL_FIELDS = assumption("credential-fields", Vendor)
        .says("A credential hides only `password` and what it masks with `******`.")
        .or_else("Another hidden field is a change in every plan. Write it as a secret.")
        .ask(
            "Which fields does each type of database have, and which are secret?",
            "Quais campos tem cada tipo de conexão, e quais deles são secretos?",
        );
    RATE_LIMITS = assumption("rate-limits", Vendor)
        .says("16 requests at a time are welcome.")
        .or_else("The API answers 429, and the run slows down.")
        .ask(
            "What are the rate limits? Do they count for each token, or for the whole client?",
            "Quais são os limites de requisições? Eles valem por token ou por Cliente?",
        );
}
