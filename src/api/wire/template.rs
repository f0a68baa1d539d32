//! Applying a template to a tenant, previewing what a mirror prunes, and reloading afterwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{AgentId, FlowId, LoadContext, Name, Pruned, Reload, TableId, TemplateId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    pub template_id: TemplateId,
    #[serde(rename = "espelhar", skip_serializing_if = "std::ops::Not::not")]
    pub mirror: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

/// The template is in place once this arrives, so no part of it may fail the parse.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    #[serde(default)]
    reload_plan: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Emptied {
    table_id: TableId,
    table_name: Option<Name>,
    /// Null for a table that no flow fills.
    #[serde(deserialize_with = "Option::deserialize")]
    flow_id: Option<FlowId>,
    token_id: Option<AgentId>,
}

impl Applied {
    /// `None` stands for an item, or a whole plan, that cannot be read.
    pub fn reloads(self) -> Vec<Option<Reload>> {
        let Value::Array(items) = self.reload_plan else {
            return vec![None];
        };
        let reload = |item| match serde_json::from_value::<Emptied>(item) {
            Err(_) => Some(None),
            Ok(emptied) => emptied.flow_id.map(|flow| {
                Some(Reload {
                    table: emptied.table_id,
                    flow,
                    name: emptied.table_name,
                    agent: emptied.token_id,
                    sent_after: None,
                })
            }),
        };
        items.into_iter().filter_map(reload).collect()
    }
}

/// The vendor does not document this answer, so every list in it but `reloadPlan` is taken to be
/// of things that go.
#[derive(Deserialize)]
pub struct Preview(BTreeMap<String, Value>);

impl Preview {
    /// `None` if it holds no such list, or one whose items have no name.
    pub fn pruned(&self) -> Option<Vec<Pruned>> {
        let mut lists = Vec::new();
        for (key, value) in &self.0 {
            gather(key, value, &mut lists);
        }
        let items = lists
            .iter()
            .flat_map(|(key, items)| items.iter().map(|item| pruned(key, item)));
        let mut all = items.collect::<Option<Vec<_>>>()?;
        all.sort();
        (!lists.is_empty()).then_some(all)
    }
}

fn gather<'a>(key: &'a str, value: &'a Value, lists: &mut Vec<(&'a str, &'a [Value])>) {
    match value {
        _ if key == "reloadPlan" => {}
        Value::Array(items) => lists.push((key, items)),
        Value::Object(fields) => fields.iter().for_each(|(k, v)| gather(k, v, lists)),
        _ => {}
    }
}

fn pruned(list: &str, item: &Value) -> Option<Pruned> {
    let names = [item, &item["nome"], &item["name"]];
    Some(Pruned {
        kind: Name::new(item["type"].as_str().unwrap_or(list)),
        name: Name::new(names.into_iter().find_map(Value::as_str)?),
        id: item["id"].as_u64(),
    })
}

#[derive(Serialize)]
pub struct Batch {
    items: Vec<BatchItem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BatchItem {
    flow_id: FlowId,
    token_id: Option<AgentId>,
    context: LoadContext,
}

impl Batch {
    /// The tables are empty, so whatever a flow usually loads, it loads everything now.
    pub fn new(reloads: &[Reload]) -> Self {
        let item = |reload: &Reload| BatchItem {
            flow_id: reload.flow,
            token_id: reload.agent,
            context: LoadContext::total(),
        };
        Self {
            items: reloads.iter().map(item).collect(),
        }
    }
}

#[derive(Deserialize)]
pub struct Enqueued {
    results: Vec<ByAgent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ByAgent {
    token_id: AgentId,
    status: String,
}

impl Enqueued {
    pub fn agents(self) -> Vec<AgentId> {
        let took = self.results.into_iter().filter(|r| r.status == "enqueued");
        took.map(|result| result.token_id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(json: &str) -> Option<String> {
        let preview: Preview = serde_json::from_str(json).unwrap();
        Some(itertools::join(preview.pruned()?, ", "))
    }

    #[test]
    fn a_preview_that_cannot_be_read_is_not_an_empty_one() {
        let nested = r#"{"poda":{"apps":[{"id":1,"nome":"A"}],"flows":["B"]},"reloadPlan":[{}]}"#;
        assert_eq!(shown(nested).unwrap(), "apps A, flows B");
        assert_eq!(shown(r#"{"pruned":[]}"#).unwrap(), "");
        assert_eq!(shown(r#"{"success":true,"reloadPlan":[]}"#), None);
        assert_eq!(shown(r#"{"pruned":[7]}"#), None);
    }
}
