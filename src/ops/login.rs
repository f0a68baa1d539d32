//! Makes the link that shows the dashboards as one person sees them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use crate::api::{Api, Cancel, Fault};
use crate::model::{Diagnostic, LiveTenant, Login, Secret, TenantKey, did_you_mean};

/// How the page opens. `None` leaves it as the API's own link has it.
#[derive(Clone, Debug, Default)]
pub struct Landing {
    pub menu: Option<bool>,
    pub desks_icon: Option<bool>,
    /// Such as `/app/report/1`.
    pub route: Option<String>,
}

pub async fn login_url(
    api: &Api,
    key: &TenantKey,
    live: &LiveTenant,
    login: &Login,
    landing: &Landing,
) -> Result<Secret, Box<Diagnostic>> {
    if !live.active {
        let message = (key, " is inactive, so nobody can sign in");
        let hint = "write `active: true` in its manifest, and apply";
        return Err(Box::new(Diagnostic::new("inactive", message).hint(hint)));
    }
    let writer = api.writer(Cancel::default());
    let mut link = writer.login_link(live, login.as_str()).await;
    // The user list tells a typo from a login that the API spells with capitals.
    if link
        .as_ref()
        .is_err_and(|e| matches!(e.fault, Fault::Refused(_)))
        && let Ok(users) = api.reader().users(live).await
    {
        match users.iter().find(|user| Login::new(&user.login) == *login) {
            Some(user) if user.login == login.as_str() => {}
            Some(user) => link = writer.login_link(live, &user.login).await,
            None => {
                let close = did_you_mean(login.as_str(), users.iter().map(|user| &user.login));
                let problem =
                    Diagnostic::new("unknown-name", (format!("no user {login} in "), key));
                let problem = problem.hint("declare them under `users`, and apply");
                return Err(Box::new(problem.maybe_hint(close)));
            }
        }
    }
    let link = link.map_err(|error| error.cannot((format!("sign {login} in to "), key)))?;
    landing.onto(&link).ok_or_else(|| {
        let problem = Diagnostic::new("api-unreadable", "the API's link is not a web address");
        Box::new(problem.hint("check the tenant's `domain`"))
    })
}

impl Landing {
    fn onto(&self, link: &Secret) -> Option<Secret> {
        let mut url = Url::parse(link.expose()).ok()?;
        if !["https", "http"].contains(&url.scheme()) {
            return None;
        }
        let flag = |shown: Option<bool>| shown.map(|shown| u8::from(shown).to_string());
        let mut query: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        for (name, value) in [
            ("showMenu", flag(self.menu)),
            ("showDesksIcon", flag(self.desks_icon)),
            (
                "ref",
                self.route.as_ref().map(|route| STANDARD.encode(route)),
            ),
        ] {
            if let Some(value) = value {
                query.retain(|(other, _)| other != name);
                query.push((name.to_owned(), value));
            }
        }
        if !query.is_empty() {
            url.query_pairs_mut().clear().extend_pairs(query);
        }
        Some(Secret::new(url))
    }
}
