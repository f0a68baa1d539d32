//! The fields that the vendor's pages describe, so that `doctor` can name any other.

use serde_json::Value;

/// The reads that are looked at, each with the shape of its `data`.
pub const ENDPOINTS: [(&str, &str); 10] = [
    ("/tenants", "tenant"),
    ("/tenants/templates", "template"),
    ("/tenant", "tenant"),
    ("/tenant/users", "user"),
    ("/tenant/groups", "group"),
    ("/tenant/tables", "table"),
    ("/tenant/credentials", "credential"),
    ("/tenant/flows", "flow"),
    ("/tenant/etl-schedules", "schedule"),
    ("/tenant/datamart", "datamart"),
];

/// A shape's fields. `field:shape` holds that shape, or a list of them. No other field is looked
/// into, since its keys may be a customer's data.
fn fields(shape: &str) -> &'static str {
    match shape {
        "reply" => "status success data pagination:pagination",
        "pagination" => "page page_size total",
        "tenant" => {
            "id nome external_id token dominio ativo status statusDetail development_variables \
             config bi_desks:desk dw_desks:desk bi_apps:app dw_tables:table sys_users_tenants:link"
        }
        "desk" | "line" => "id nome",
        "app" => "id nome deskId",
        "link" => "ultimo_login user:user",
        "template" => "id nome versao status linha:line vigente",
        "user" => {
            "id login nome ultimo_login groups bi_desks apps_deny tables:grant \
             table_restrictions:restriction"
        }
        "group" => "id nome users bi_desks apps_deny tables:grant table_restrictions:restriction",
        "grant" => "tableId filters:filter allow_export hidden_columns show_unlinked expires_in",
        "filter" => "column:filter_column operator value",
        "filter_column" => "column_id",
        "restriction" => "tableId filters",
        "table" => {
            "id nome deskId columns:column ultima_carga status_ultima_carga linhas_ultima_carga"
        }
        "column" => "id column_name data_type label column_type",
        "credential" => "id nome type agentId filled fields",
        "flow" => "id nome deskId tableId load_type versao",
        "schedule" => "id nome ativo flows triggers:trigger",
        "trigger" => "type period start_time end_time start_when",
        "datamart" => "id nome dm_tables:member owners:owner",
        "member" => "tableId table:table",
        "owner" => "userId user:user",
        _ => "",
    }
}

/// Each field of `reply` that is not described, with the shape that holds it.
pub fn unknown_fields(reply: &Value, shape: &'static str) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    look(reply, "reply", &mut found);
    look(&reply["data"], shape, &mut found);
    found
}

fn look(value: &Value, shape: &'static str, found: &mut Vec<(&'static str, String)>) {
    for item in value.as_array().into_iter().flatten() {
        look(item, shape, found);
    }
    let described = fields(shape).split_whitespace();
    let described = described.map(|field| field.split_once(':').unwrap_or((field, "")));
    for (key, child) in value.as_object().into_iter().flatten() {
        match described.clone().find(|(name, _)| name == key) {
            Some((_, "")) => {}
            Some((_, inner)) => look(child, inner, found),
            None => found.push((shape, key.clone())),
        }
    }
}
