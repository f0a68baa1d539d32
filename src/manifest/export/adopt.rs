//! One new tenant: the blueprints that suit it best, its files, and the check that they say what was read.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};

use super::names::Naming;
use super::staff::Staff;
use super::tenant::{self, Gaps};
use super::{ExportOptions, File, manifest};
use crate::manifest::fit::tree::{head, same};
use crate::manifest::fit::{Comparison, EntryEdit, Fitter, NewTenant, Part, SheetEdit, mismatches};
use crate::manifest::write::Yaml;
use crate::model::{
    Declared, Desired, Diagnostic, Functions, FunctionsSpec, LiveTenant, Located, Name, Protect,
    Section, TenantContents, TenantSpec, fold,
};

/// The folder of the tenants' files.
const HOME: &str = "tenants";
/// The order of a tenant's first keys.
const FIRST_KEYS: [&str; 8] = [
    "id", "name", "domain", "active", "extends", "admins", "keep", "params",
];

pub struct Newcomer<'a> {
    pub live: &'a LiveTenant,
    pub contents: Option<&'a TenantContents>,
    pub naming: Naming,
    /// All that a manifest can say of it. It may have more than was asked for, in case a blueprint needs it.
    pub spec: TenantSpec,
    pub gaps: Gaps,
}

pub struct Adopted<'a> {
    pub newcomer: &'a Newcomer<'a>,
    pub extends: Vec<String>,
    /// Its CSV files and then its own, so that a run that is cut short leaves no tenant without its people.
    pub files: Vec<File>,
    /// What the files must expand to.
    pub spec: TenantSpec,
    pub comparisons: Vec<Comparison>,
    /// The lines of its own file.
    lines: usize,
    has_exceptions: bool,
}

impl<'a> Newcomer<'a> {
    pub fn new(
        live: &'a LiveTenant,
        contents: Option<&'a TenantContents>,
        naming: Naming,
        staff: &Staff,
        options: &ExportOptions,
    ) -> Self {
        let with_values = options.with_values || options.existing.is_some();
        let (mut spec, gaps) = tenant::draft(live, contents, &naming, staff, with_values);
        if let Some(desired) = options.existing {
            leave_out(&desired.protect, &mut spec);
        }
        Self {
            live,
            contents,
            naming,
            spec,
            gaps,
        }
    }

    /// The shortest way to write it: with one of the `choices` of blueprints, or with none.
    pub fn adopt(
        &'a self,
        fitter: &Fitter,
        choices: &[Vec<String>],
        options: &ExportOptions,
    ) -> Adopted<'a> {
        let fitted = choices.iter().filter(|extends| !extends.is_empty());
        let fitted = fitted.map(|extends| self.fit(fitter, extends, options));
        let fitted = fitted.filter_map(|(one, is_sound)| is_sound.then_some(one));
        let best = fitted
            .take_while_inclusive(|one| one.has_exceptions)
            .min_by_key(|one| one.lines);
        // Written plainly, each entry takes a line at least.
        let entries = self.spec.groups.entries.len() + self.spec.users.entries.len();
        let plain = || self.fit(fitter, &[], options).0;
        match best {
            Some(best) if !best.has_exceptions || best.lines <= entries => best,
            Some(best) => std::cmp::min_by_key(best, plain(), |one| one.lines),
            None => plain(),
        }
    }

    /// The tenant with these blueprints, and whether that says what was read.
    fn fit(
        &'a self,
        fitter: &Fitter,
        extends: &[String],
        options: &ExportOptions,
    ) -> (Adopted<'a>, bool) {
        let Naming { key, stem, .. } = &self.naming;
        let tenant = NewTenant {
            key,
            extends,
            own_file: &|param| format!("../{}/{stem}.csv", super::names::slug(param)),
            key_is_a_file_name: self.naming.is_a_file_name(),
        };
        let (mut spec, mut is_sound) = (self.spec.clone(), true);
        let fit = fitter.fit_new(&tenant, &mut spec, |base, spec| {
            self.take_values(base, spec, options);
            self.take_settings(base, spec, options);
            is_sound = !self.would_remove_something(base, spec);
        });

        let keys = fit.entry.into_iter().filter_map(|edit| match edit {
            EntryEdit::Set(path, value) => Some((path.concat(), value)),
            EntryEdit::Remove(_) => None,
        });
        let blueprints = Yaml::texts(extends).filled();
        let mut keys = chain(blueprints.map(|list| ("extends".into(), list)), keys).collect_vec();
        let rank = |key: &str| FIRST_KEYS.iter().position(|first| *first == key);
        keys.sort_by_key(|(key, _)| rank(key).unwrap_or(FIRST_KEYS.len()));
        let has_exceptions = keys.iter().any(|(key, _)| rank(key).is_none());
        // A tenant's key is the one text in which nothing is a placeholder.
        let entry = Yaml::Map(vec![(key.to_string(), Yaml::Map(keys))]);
        let text = manifest("tenants", Some(entry));
        let lines = text.lines().count();
        let sheets = fit
            .sheets
            .iter()
            .map(|edit| (fitter.path_of(&edit.sheet, HOME), csv_text(edit)));
        let adopted = Adopted {
            newcomer: self,
            extends: extends.to_vec(),
            files: chain(sheets, [(format!("{HOME}/{stem}.yaml").into(), text)]).collect(),
            spec,
            comparisons: fit.comparisons,
            lines,
            has_exceptions,
        };
        (adopted, is_sound && fit.unfit.is_empty())
    }

    /// Keeps the values that were asked for and those that a blueprint writes. What a blueprint takes
    /// for a secret stays one.
    fn take_values(&self, base: &TenantSpec, spec: &mut TenantSpec, options: &ExportOptions) {
        let variables = &mut spec.variables.entries;
        if !options.with_values {
            variables.retain(|name, _| base.variables.get(name).is_some());
            spec.credentials
                .retain(|name, _| base.credentials.contains_key(name));
        }
        for (name, entry) in &base.variables.entries {
            let is_secret = entry
                .present()
                .is_some_and(|one| one.secrets().next().is_some());
            if is_secret && self.may_have_variable(name) {
                variables.insert(name.clone(), entry.clone());
            }
        }
        let has_all =
            |live: &BTreeMap<Name, _>| live.keys().all(|name| variables.contains_key(name));
        spec.variables.whole = (options.with_values || base.variables.whole)
            && self.live.variables.as_ref().is_some_and(has_all);
        spec.credentials.retain(|name, fields| {
            let mut inherited = base
                .credentials
                .get(name)
                .into_iter()
                .flat_map(|all| all.iter());
            inherited.all(|(field, value)| {
                if value.secret().is_some() {
                    fields.value.insert(field.clone(), value.clone());
                }
                fields.contains_key(field)
            })
        });
    }

    fn may_have_variable(&self, name: &Name) -> bool {
        (self.live.variables.as_ref()).is_none_or(|live| live.contains_key(name))
    }

    /// A default that is otherwise left out must be written where a blueprint says something else.
    fn take_settings(&self, base: &TenantSpec, spec: &mut TenantSpec, options: &ExportOptions) {
        (spec.template, spec.agent) = (base.template.clone(), base.agent.clone());
        spec.keeps_edits_at = base.keeps_edits_at.clone();
        spec.active = spec.active.or(base.active.map(|_| true));
        if base.domain.is_some() {
            spec.domain = self.live.domain.clone();
        }
        if let (Some(Located { at, .. }), None) = (base.admins.clone(), &spec.admins) {
            let value = BTreeSet::new();
            spec.admins = Some(Located { value, at });
        }
        for (name, entry) in &mut spec.groups.entries {
            let Declared::Present(group) = &mut entry.value else {
                continue;
            };
            let live = self
                .contents
                .and_then(|contents| contents.state.groups.get(name));
            let has_none = live.is_some_and(|live| live.functions == Some(Functions::default()));
            match base
                .groups
                .get(name)
                .is_some_and(|group| group.functions.is_some())
            {
                true if has_none => group.functions = Some(FunctionsSpec::default()),
                false if !options.with_functions => group.functions = None,
                _ => {}
            }
        }
    }

    /// A tenant drops what it inherits with `deleted: true`. That must not hit something that it has
    /// and that was only left out, such as a protected variable.
    fn would_remove_something(&self, base: &TenantSpec, spec: &TenantSpec) -> bool {
        /// `left_out` is `None` where nothing is known.
        fn hits<'a, K: AsRef<str> + Ord, T>(
            inherited: &Section<K, T>,
            left_out: Option<impl Iterator<Item = &'a (impl AsRef<str> + 'a)>>,
        ) -> bool {
            let names: Option<BTreeSet<_>> =
                left_out.map(|all| all.map(|name| fold(name.as_ref())).collect());
            let is_hit = |name: &K| {
                names
                    .as_ref()
                    .is_none_or(|all| !all.is_empty() && all.contains(&fold(name.as_ref())))
            };
            inherited.present().any(|(name, _)| is_hit(name))
        }
        let state = self.contents.map(|contents| &contents.state);
        let variables = self.live.variables.as_ref();
        let variables = variables.map(|live| {
            live.keys()
                .filter(|name| spec.variables.get(name).is_none())
        });
        let groups = state.map(|state| {
            let left_out = state
                .groups
                .iter()
                .filter(|(label, _)| spec.groups.get(label).is_none());
            left_out.map(|(_, group)| &group.name)
        });
        let users = state.map(|state| {
            state
                .users
                .keys()
                .filter(|login| spec.users.get(login).is_none())
        });
        hits(&base.variables, variables) || hits(&base.groups, groups) || hits(&base.users, users)
    }
}

/// Takes out the groups that the root file protects, and the people whom it removes everywhere.
fn leave_out(protect: &Protect, spec: &mut TenantSpec) {
    spec.groups.entries.retain(|name, _| !protect.group(name));
    for login in &protect.offboard {
        spec.users.entries.remove(&login.value);
    }
    for entry in spec.users.entries.values_mut() {
        if let Declared::Present(user) = &mut entry.value
            && let Some(groups) = &mut user.groups
        {
            groups.retain(|name| !protect.group(name));
        }
    }
}

fn csv_text(edit: &SheetEdit) -> String {
    let sheet = &edit.sheet;
    let used = edit
        .columns
        .iter()
        .map(|name| (sheet.heading(name), Some(name)));
    let ruled = chain(sheet.split.keys(), sheet.pad.keys()).map(|heading| (heading.clone(), None));
    let columns = chain(used, ruled)
        .unique_by(|(heading, _)| heading.clone())
        .collect_vec();
    let rows = edit.add.iter().map(|cells| {
        let cell = |name: Option<_>| {
            name.and_then(|name| cells.get(name))
                .map_or("", String::as_str)
        };
        columns.iter().map(|(_, name)| cell(*name)).collect_vec()
    });
    let mut text = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut text);
    for row in chain(
        [columns.iter().map(|(heading, _)| &**heading).collect()],
        rows,
    ) {
        // Writing to memory does not fail, and the text is read back before it is saved.
        _ = writer.write_record(row);
    }
    drop(writer);
    String::from_utf8_lossy_owned(text)
}

/// Fitting gives a tenant every param of its blueprints, so this one is a policy's. HorusBI does
/// not have its value, and a guess could weaken the policy.
pub fn needs_a_param(problem: &Diagnostic) -> bool {
    problem.code == "unknown-param"
}

impl Adopted<'_> {
    /// Whether its files, as the loader reads them, say what was read from HorusBI.
    pub fn check(&self, loaded: &Desired) -> Result<(), Box<Diagnostic>> {
        let (key, wanted) = (&self.newcomer.naming.key, &self.spec);
        let why = match loaded.tenants.get(key) {
            None => "the tenant would be missing".to_owned(),
            Some(tenant)
                if let Some(problem) = tenant.problems.iter().find(|one| !needs_a_param(one)) =>
            {
                problem.to_string()
            }
            Some(tenant) => {
                let got = &*tenant.spec;
                let is_alike = same(Some(&head(got, got)), Some(&head(wanted, got)))
                    && Part::ALL
                        .iter()
                        .all(|part| part.is_whole(got) == part.is_whole(wanted));
                match mismatches(got, wanted).first() {
                    Some((part, name)) => format!("{name} would differ under {}", part.key()),
                    None if is_alike => return Ok(()),
                    None => "its settings would differ".into(),
                }
            }
        };
        let message = (
            key,
            format!(" is not imported, because no manifest could say what it has: {why}"),
        );
        Err(Diagnostic::new("import-failed", message).into())
    }
}
