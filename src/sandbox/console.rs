//! What no API call can do: acts in HorusBI's web console, and mishaps on the platform.
//! Tables are named as in a snapshot, `Desk/Name` where two share a name.

use std::time::Duration;

use jiff::Timestamp;

use super::handle::Handle;
use super::product;
use super::server::Error;
use super::state::{
    Accounts, Build, Catalog, Column, Ending, Id, Ids, LoadError, Member, Table, Tenant, after,
    id_where,
};

impl Handle {
    pub fn add_to_admin_group(&self, tenant: &str, login: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, accounts, _| {
            join(tenant, accounts, login, tenant.admin_group)
        })
    }

    pub fn add_to_provider_group(&self, tenant: &str, login: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, accounts, _| {
            join(tenant, accounts, login, tenant.provider_group)
        })
    }

    pub fn set_last_login(&self, tenant: &str, login: &str, at: Timestamp) -> Result<(), Error> {
        self.edit(tenant, |tenant, accounts, _| {
            member(tenant, accounts, login)?.last_login = Some(at);
            Ok(())
        })
    }

    pub fn rename_admin_group(&self, tenant: &str, name: &str) -> Result<(), Error> {
        self.set(tenant, |tenant| {
            tenant.groups.entry(tenant.admin_group).or_default().name = name.into();
        })
    }

    /// Gives every schedule of the tenant this list of `triggers`, in the API's own JSON.
    pub fn set_triggers(&self, tenant: &str, triggers: serde_json::Value) -> Result<(), Error> {
        self.set(tenant, |tenant| {
            for schedule in tenant.catalog.schedules.values_mut() {
                schedule.triggers = Some(triggers.clone());
            }
        })
    }

    /// Sets the `load_type` of the flow that fills `table`.
    pub fn set_load_type(&self, tenant: &str, table: &str, load_type: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, _| {
            let flow = table_named(&mut tenant.catalog, table)?.1.flow.as_mut();
            flow.ok_or_else(|| unknown("flow for", table))?.load_type = load_type.into();
            Ok(())
        })
    }

    pub fn add_desk(&self, tenant: &str, name: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, ids| {
            tenant.catalog.desks.insert(ids.desks.take(), name.into());
            Ok(())
        })
    }

    /// Drops a desk and its apps.
    pub fn drop_desk(&self, tenant: &str, name: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, _| {
            let id = id_where(&tenant.catalog.desks, |desk| desk == name);
            tenant
                .catalog
                .desks
                .remove(&id.ok_or_else(|| unknown("desk", name))?);
            tenant.forget_removed_content();
            Ok(())
        })
    }

    /// Adds a table to the first data desk, with each column's name and type.
    pub fn add_table(
        &self,
        tenant: &str,
        name: &str,
        columns: &[(&str, &str)],
    ) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, ids| {
            let column = |&(name, data_type): &(&str, &str)| Column {
                id: ids.general.take(),
                name: name.into(),
                data_type: data_type.into(),
            };
            let desk = tenant.catalog.data_desks.keys().next();
            let table = Table {
                name: name.into(),
                desk: desk.copied().unwrap_or_default(),
                columns: columns.iter().map(column).collect(),
                ..Table::default()
            };
            tenant.catalog.tables.insert(ids.general.take(), table);
            Ok(())
        })
    }

    /// Drops a table and every grant on it.
    pub fn drop_table(&self, tenant: &str, name: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, _| {
            let (id, _) = table_named(&mut tenant.catalog, name)?;
            tenant.catalog.tables.remove(&id);
            tenant.forget_removed_content();
            Ok(())
        })
    }

    /// Drops a column. Grants go on naming its id.
    pub fn drop_column(&self, tenant: &str, table: &str, name: &str) -> Result<(), Error> {
        self.edit(tenant, |tenant, _, _| {
            let (_, table) = table_named(&mut tenant.catalog, table)?;
            table
                .column_named(name)
                .ok_or_else(|| unknown("column", name))?;
            table.columns.retain(|column| column.name != name);
            Ok(())
        })
    }

    /// Makes version 2, 3 or 4 the product line's current one. The default template stays.
    pub fn set_current_version(&self, version: u32) -> Result<(), Error> {
        let mut templates = product::TEMPLATES.into_iter();
        let template = templates.find(|template| template.version == u64::from(version));
        let template = template.ok_or_else(|| unknown("version", &version.to_string()))?;
        let world = &mut self.lock().world;
        (world.platform.current_template, world.dirty) = (Some(template.id), true);
        Ok(())
    }

    /// Makes the next template, in a create or an apply, stop with only its desks and apps in place.
    pub fn fail_next_template(&self, step: &str) {
        self.lock().world.env.failing_step = Some(step.into());
    }

    /// Marks a tenant's template as stopped at `step`, and leaves its content and data as they are.
    pub fn fail_template(&self, tenant: &str, step: &str) -> Result<(), Error> {
        self.set(tenant, |tenant| {
            tenant.build = Build::Failed { step: step.into() }
        })
    }

    /// Shows the tenant as `provisioning`, with no content, for a while.
    pub fn keep_provisioning(&self, tenant: &str, time: Duration) -> Result<(), Error> {
        self.set(tenant, |tenant| {
            tenant.build = Build::Provisioning {
                until: after(Timestamp::now(), time),
            }
        })
    }

    pub fn set_agent_online(&self, tenant: &str, online: bool) -> Result<(), Error> {
        self.set(tenant, |tenant| tenant.agent.offline = !online)
    }

    /// Makes the tenant's next load end with this `errorCode`.
    pub fn fail_next_load(&self, tenant: &str, code: &str) -> Result<(), Error> {
        let error = LoadError {
            code: code.into(),
            message: "Falha simulada".into(),
        };
        self.set(tenant, |tenant| {
            tenant.next_load = Some(Ending::Fail(error))
        })
    }

    /// Makes the tenant's next load run until [`Self::finish_loads`].
    pub fn hang_next_load(&self, tenant: &str) -> Result<(), Error> {
        self.set(tenant, |tenant| tenant.next_load = Some(Ending::Never))
    }

    /// Ends the tenant's open loads now.
    pub fn finish_loads(&self, tenant: &str) -> Result<(), Error> {
        let now = Timestamp::now();
        self.set(tenant, |tenant| {
            for run in tenant.executions.iter_mut().filter(|run| !run.finished) {
                (run.starts, run.ends) = (run.starts.min(now), Some(now));
            }
        })
    }

    fn set(&self, key: &str, change: impl FnOnce(&mut Tenant)) -> Result<(), Error> {
        self.edit(key, |tenant, _, _| {
            change(tenant);
            Ok(())
        })
    }

    fn edit(
        &self,
        key: &str,
        change: impl FnOnce(&mut Tenant, &Accounts, &mut Ids) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let world = &mut self.lock().world;
        world.dirty = true;
        let tenants = &mut world.platform.tenants;
        let tenant = tenants.with_key(key).and_then(|id| tenants.get_mut(id));
        let tenant = tenant.ok_or_else(|| unknown("tenant", key))?;
        tenant.advance(Timestamp::now());
        change(tenant, &world.platform.accounts, &mut world.platform.ids)
    }
}

fn join(tenant: &mut Tenant, accounts: &Accounts, login: &str, group: Id) -> Result<(), Error> {
    member(tenant, accounts, login)?.groups.insert(group);
    Ok(())
}

fn member<'a>(
    tenant: &'a mut Tenant,
    accounts: &Accounts,
    login: &str,
) -> Result<&'a mut Member, Error> {
    let id = accounts.with_login(login);
    id.and_then(|id| tenant.members.get_mut(&id))
        .ok_or_else(|| unknown("user", login))
}

fn table_named<'a>(catalog: &'a mut Catalog, name: &str) -> Result<(Id, &'a mut Table), Error> {
    let id = id_where(&catalog.tables, |table| catalog.table_label(table) == name);
    id.and_then(|id| Some((id, catalog.tables.get_mut(&id)?)))
        .ok_or_else(|| unknown("table", name))
}

fn unknown(kind: &'static str, name: &str) -> Error {
    Error::Unknown {
        kind,
        name: name.into(),
    }
}
