//! Variables and credentials, for `--with-values`. Whatever looks like a secret stays on the server.

use std::collections::BTreeMap;

use super::tenant::{Draft, Gap};
use crate::manifest::files::redact;
use crate::manifest::read::MASK;
use crate::model::{
    CredentialSpec, Declared, LiveTenant, LiveVariable, Located, Name, Secret, Section,
    TenantContents, ValueSpec, VariableSpec,
};

const SECRET_VARIABLE: Gap = (
    "protected, or like a secret",
    "keep: [variables]; declare each as { secret: NAME } to manage it",
);
const SECRET_CREDENTIAL: Gap = (
    "a field is masked, or like a secret",
    "nothing on that credential; declare the field as { secret: NAME } to manage it",
);

impl Draft<'_> {
    pub fn variables(&mut self, live: &LiveTenant) -> Section<Name, VariableSpec> {
        let mut section = Section {
            entries: BTreeMap::new(),
            whole: true,
        };
        for (name, variable) in live.variables.iter().flatten() {
            match self.or_leave(variable_spec(name, variable), SECRET_VARIABLE, name) {
                Some(spec) => drop(
                    section
                        .entries
                        .insert(name.clone(), self.put(Declared::Present(spec))),
                ),
                None => section.whole = false,
            }
        }
        section.whole &= live.variables.is_some();
        section
    }

    /// A declared credential's fields are replaced together, so it is written whole or not at all.
    pub fn credentials(
        &mut self,
        contents: &TenantContents,
    ) -> BTreeMap<Name, Located<CredentialSpec>> {
        let filled = contents
            .credentials
            .iter()
            .filter(|(_, credential)| credential.filled);
        let specs = filled.filter_map(|(label, credential)| {
            let fields = credential.fields.iter();
            let fields =
                fields.map(|(field, value)| Some((field.clone(), literal(field, value.as_ref())?)));
            let fields = self.or_leave(fields.collect(), SECRET_CREDENTIAL, label)?;
            Some((label.clone(), self.put(fields)))
        });
        specs.collect()
    }
}

fn variable_spec(name: &Name, variable: &LiveVariable) -> Option<VariableSpec> {
    let overrides = variable.overrides.iter();
    let overrides = overrides.map(|(agent, value)| Some((*agent, literal(name, value.as_ref())?)));
    Some(VariableSpec {
        value: literal(name, variable.value.as_ref())?,
        overrides: overrides.collect::<Option<_>>()?,
    })
}

fn literal(name: &Name, value: Option<&Secret>) -> Option<ValueSpec> {
    let (name, value) = (name.as_str(), value?.expose());
    let doubtful = name.is_empty()
        || redact::is_secret_name(name)
        || redact::embeds_secret(value)
        || value.contains(MASK)
        || looks_random(value);
    (!doubtful).then(|| ValueSpec::Text(value.into()))
}

/// Holds a long run of letters mixed with digits, as a key or token does under any name.
fn looks_random(value: &str) -> bool {
    let is_uuid = value.len() == 36 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_uuid
        || runs.any(|run| {
            run.len() >= 16 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic)
        })
}
