//! Envelopes and errors, in their current and their older forms.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Env, Request};
use crate::sandbox::options::{Forms, Quirk};
use crate::sandbox::state::Id;

const QUOTA: &str = "USER_QUOTA_EXCEEDED";

pub struct Reply {
    pub status: u16,
    /// JSON.
    pub body: Vec<u8>,
}

/// A handler's answer: the JSON of a success, or why not.
pub type Outcome = Result<Vec<u8>, Refusal>;

/// A success with exactly this body.
pub fn bare(body: impl Serialize) -> Outcome {
    serde_json::to_vec(&body).map_err(|_| Refusal::internal())
}

/// A success in the `status` and `data` envelope.
pub fn data(data: impl Serialize) -> Outcome {
    page(data, None)
}

pub fn page(data: impl Serialize, pagination: Option<Value>) -> Outcome {
    #[derive(Serialize)]
    struct Envelope<T> {
        status: &'static str,
        data: T,
        #[serde(skip_serializing_if = "Option::is_none")]
        pagination: Option<Value>,
    }
    bare(Envelope {
        status: "success",
        data,
        pagination,
    })
}

pub fn done() -> Outcome {
    bare(json!({ "success": true }))
}

pub fn created(id: Id, env: &Env) -> Outcome {
    if env.has(Quirk::NoIds) {
        done()
    } else {
        bare(json!({ "success": true, "id": id }))
    }
}

pub struct Refusal {
    status: u16,
    code: &'static str,
    message: String,
    /// The paths of the fields at fault.
    fields: Vec<String>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            fields: Vec::new(),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "VALIDATION_ERROR", message)
    }

    pub fn invalid_grants(fields: Vec<String>) -> Self {
        let message = format!("Liberação de tabela inválida: {}", fields.join(", "));
        Self {
            fields,
            ..Self::new(400, "TABLE_ACCESS_INVALID", message)
        }
    }

    pub fn not_found(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(404, code, message)
    }

    pub fn no_route() -> Self {
        Self::not_found("NOT_FOUND", "Rota não encontrada")
    }

    pub fn no_tenant() -> Self {
        Self::not_found("TENANT_NOT_FOUND", "Tenant not found")
    }

    pub fn no_seat(seats: usize) -> Self {
        Self::new(409, QUOTA, format!("Limite de {seats} usuário(s) atingido"))
    }

    pub fn bad_token() -> Self {
        Self::new(401, "UNAUTHORIZED", "Token de acesso inválido")
    }

    pub fn internal() -> Self {
        Self::new(500, "INTERNAL_ERROR", "Erro interno")
    }

    /// Whatever stands in front of the API never fails in the `legacy` form.
    pub fn reply(&self, request: &Request, forms: &Forms, legacy: bool) -> Reply {
        let message = format!("{}{}", self.message, request.echo(forms));
        let flagged = [
            "/tenant/users",
            "/tenant/groups",
            "/tenant/login",
            "/tenant/templates",
        ];
        let mut body = if flagged.iter().any(|start| request.path.starts_with(start)) {
            json!({ "success": false, "message": message })
        } else {
            json!({ "status": "error", "message": message })
        };
        let mut status = self.status;
        if legacy && self.code == QUOTA {
            (status, body) = (500, json!({ "error": message }));
        } else if legacy && self.status != 401 {
            status = 200;
        } else {
            body["code"] = self.code.into();
            if !self.fields.is_empty() {
                let error = |field| json!({ "field": field, "message": "Valor inválido" });
                body["errors"] = self.fields.iter().map(error).collect();
            }
        }
        Reply {
            status,
            body: body.to_string().into_bytes(),
        }
    }
}

impl Request<'_> {
    /// What a careless server adds to its error messages.
    pub fn echo(&self, forms: &Forms) -> String {
        if !forms.has(Quirk::EchoingErrors) {
            return String::new();
        }
        let body = String::from_utf8_lossy(self.body);
        format!(" (Authorization: Bearer {}; body: {body})", self.token)
    }
}

pub fn finish(outcome: Outcome, request: &Request, forms: &Forms) -> Reply {
    let mut reply = match outcome {
        Ok(body) => Reply { status: 200, body },
        Err(refusal) => refusal.reply(request, forms, forms.has(Quirk::LegacyErrors)),
    };
    if forms.has(Quirk::ExtraFields)
        && let Ok(mut body) = serde_json::from_slice(&reply.body)
    {
        add_extra_fields(&mut body);
        reply.body = body.to_string().into_bytes();
    }
    reply
}

fn add_extra_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_extra_fields),
        Value::Object(object) => {
            for (key, child) in object.iter_mut() {
                // The keys of these objects are the customer's data.
                let free_form =
                    ["fields", "development_variables", "config"].contains(&key.as_str());
                if !(free_form && child.is_object()) {
                    add_extra_fields(child);
                }
            }
            object.insert("novidade".into(), json!({ "desde": 2027, "itens": [null] }));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
