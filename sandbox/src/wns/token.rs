//! Microsoft's two token endpoints. Neither takes the other's client or scope.

use bytes::Bytes;
use http::{Method, Response};
use serde_json::json;

use super::Wns;
use crate::{
    Answer, Credentials, Script,
    form::Form,
    oauth::refusal,
    provider::{Request, Verdict, ensure, json_reply},
};

#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Classic,
    AppSdk { is_known_tenant: bool },
}

impl Wns {
    pub fn flow(&self, path: &str) -> Option<Flow> {
        if path == "/accesstoken.srf" {
            return Some(Flow::Classic);
        }
        let tenant = path.strip_suffix("/oauth2/v2.0/token")?.strip_prefix('/')?;
        Some(Flow::AppSdk { is_known_tenant: tenant == self.account.tenant })
    }

    pub fn exchange(
        &self,
        flow: Flow,
        request: &Request,
        script: &Script,
        now: i64,
    ) -> anyhow::Result<Response<Bytes>> {
        let objection = self.check_grant(flow, request, script.wns.credentials).err();
        if let Some(answer) = script.wns_oauth.answer.as_ref().or(objection.as_deref()) {
            return Ok(refusal(answer));
        }
        let is_classic = matches!(flow, Flow::Classic);
        let seconds =
            script.wns_oauth.expires_in_s.unwrap_or(if is_classic { 86_400 } else { 86_399 });
        let token = self.leases.grant(now, seconds)?;
        Ok(json_reply(if is_classic {
            json!({"access_token": token, "token_type": "bearer", "expires_in": seconds})
        } else {
            json!({"access_token": token, "token_type": "Bearer", "expires_in": seconds.to_string()})
        }))
    }

    fn check_grant(&self, flow: Flow, request: &Request, scripted: Option<Credentials>) -> Verdict {
        let refusal =
            |status, error, description| move || Answer::new(status, error).message(description);
        let (client_id, scope, bad_secret_status) = match flow {
            Flow::Classic => (self.account.client_id, "notify.windows.com", 400),
            Flow::AppSdk { is_known_tenant } => {
                ensure(is_known_tenant, refusal(400, "invalid_request", "Tenant not found."))?;
                (self.account.app_sdk_client_id, "https://wns.windows.com/.default", 401)
            }
        };
        let form = Form::of(request);
        ensure(
            request.head.method == Method::POST,
            refusal(400, "invalid_request", "The endpoint only accepts POST."),
        )?;
        ensure(
            form.get("grant_type") == Some("client_credentials"),
            refusal(400, "unsupported_grant_type", "Invalid grant type."),
        )?;
        ensure(
            form.get("client_id") == Some(client_id),
            refusal(400, "invalid_client", "Invalid client id."),
        )?;
        let bad_secret = |description| refusal(bad_secret_status, "invalid_client", description);
        ensure(
            scripted != Some(Credentials::Expired),
            bad_secret("The client secret has expired."),
        )?;
        ensure(
            scripted.is_none() && form.get("client_secret") == Some(&self.account.client_secret),
            bad_secret("Invalid client secret."),
        )?;
        // Microsoft's own example ends the scope with a slash.
        let given = form.get("scope").map(|scope| scope.trim_end_matches('/'));
        ensure(given == Some(scope), refusal(400, "invalid_scope", "The scope is not valid."))
    }
}
