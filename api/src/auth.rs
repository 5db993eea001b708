//! Who is calling, and for which service they may act.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
};
use bellwire_schemas::{Digest, Name, Reason, Rejection, check_name};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api, ApiSettings, Limits,
    problem::Problem,
    settings::{ContactRight, HookOrigin},
};

/// The holder of a known key. A route that takes this argument answers 401 to anyone else.
#[derive(Clone)]
pub struct Caller {
    /// `None` for the admin key.
    pub service: Option<Name>,
    /// Cancelled when the key leaves the configuration.
    pub revoked: CancellationToken,
    /// This key's share of the receipt streams.
    pub streams: Arc<Semaphore>,
    /// And of the stagings, exports and operators' jobs.
    transfers: Arc<Semaphore>,
    hooks: Arc<[HookOrigin]>,
    contacts: Arc<[ContactRight]>,
}

/// The holder of the admin key. Any other key gets a 403.
pub struct Admin(pub Caller);

#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Signed {
    /// The person who is acting, for the record.
    pub by: Option<String>,
}

impl Caller {
    /// The key is always named, since anyone can claim to be anyone.
    pub fn actor(&self, by: Option<String>) -> Result<Name, Rejection> {
        let key = self.name();
        match by.as_deref().map(str::trim).filter(|by| !by.is_empty()) {
            Some(by) => check_name("by", by).map(|()| format!("{by} ({key})").into()),
            None => Ok(key.into()),
        }
    }

    /// Held for as long as a staging, an export or a job lasts.
    pub fn seats(&self, api: &Api) -> Result<[OwnedSemaphorePermit; 2], Problem> {
        let seat = |seats: &Arc<Semaphore>, whose: &str| {
            seats.clone().try_acquire_owned().map_err(|_| {
                Problem::unavailable(format_args!("{whose} has too many long calls open"))
            })
        };
        Ok([seat(&self.transfers, "this key")?, seat(&api.transfers, "this server")?])
    }

    /// For the record of who gave an order.
    pub fn name(&self) -> &str {
        self.service.as_deref().unwrap_or("admin")
    }

    /// The one service that a call is confined to, given the one that it names. Only the admin
    /// key, naming none, gets `None`.
    pub fn scope<'a>(&'a self, named: Option<&'a str>) -> Result<Option<&'a str>, Rejection> {
        match (self.service.as_deref(), named) {
            (Some(own), Some(named)) if own != named => {
                let problem = format_args!("this key acts only for service `{own}`");
                Err(Rejection::new(Reason::NotAllowed, "service", problem))
            }
            (own, named) => Ok(own.or(named)),
        }
    }

    /// The service that the caller acts for, given a `service` field that may be empty.
    pub fn acting_for(&self, named: &str) -> Result<Name, Rejection> {
        let service = self.scope(Some(named).filter(|it| !it.is_empty()))?;
        service.map(Name::from).ok_or_else(|| {
            Rejection::invalid("service", "required with the admin key, which implies none")
        })
    }

    pub fn check_right(&self, right: ContactRight) -> Result<(), Rejection> {
        match &self.service {
            Some(service) if !self.contacts.contains(&right) => {
                let right = format!("{right:?}").to_lowercase();
                let problem = format_args!(
                    "use the admin key, or add \"{right}\" to services.{service}.contacts"
                );
                Err(Rejection::new(Reason::NotAllowed, "", problem))
            }
            _ => Ok(()),
        }
    }

    /// The server calls this URL from inside its network, so a service may not name just any.
    pub fn check_hook(&self, field: &str, url: &str) -> Result<(), Rejection> {
        match &self.service {
            Some(service) if !self.hooks.iter().any(|origin| origin.covers(url)) => {
                let problem = format_args!(
                    "use the admin key, or list the URL's origin in services.{service}.hooks"
                );
                Err(Rejection::new(Reason::NotAllowed, field, problem))
            }
            _ => Ok(()),
        }
    }
}

/// Digests, so that a comparison takes the same time whatever a key's length.
pub struct Keys(Vec<(Digest, Caller)>);

impl Keys {
    pub fn new(settings: &ApiSettings, limits: &Limits) -> Self {
        let known = settings.keys().map(|(service, key)| {
            let own = service.map(|name| settings.services[name].clone()).unwrap_or_default();
            let caller = Caller {
                service: service.cloned(),
                revoked: CancellationToken::new(),
                streams: Arc::new(Semaphore::new(limits.streams_per_key)),
                transfers: Arc::new(Semaphore::new(limits.transfers_per_key)),
                hooks: own.hooks.into(),
                contacts: own.contacts.into(),
            };
            (digest(key), caller)
        });
        Self(known.collect())
    }

    /// A key that stays keeps its open streams, and their count. Any other is revoked.
    pub fn replace(&mut self, mut new: Self) {
        for (digest, old) in self.0.drain(..) {
            match new.0.iter_mut().find(|(its, it)| *its == digest && it.service == old.service) {
                Some((_, same)) => {
                    (same.revoked, same.streams, same.transfers) =
                        (old.revoked, old.streams, old.transfers);
                }
                None => old.revoked.cancel(),
            }
        }
        *self = new;
    }

    fn holder(&self, key: &str) -> Option<&Caller> {
        let given = digest(key);
        // A fold, since `find` would stop early.
        self.0.iter().fold(
            None,
            |found, (known, caller)| {
                if known.0.ct_eq(&given.0).into() { Some(caller) } else { found }
            },
        )
    }
}

fn digest(key: &str) -> Digest {
    Digest::of_parts(&[key.as_bytes()])
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let refuse = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
        let (_, key) = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refuse("give a key in the header `Authorization: Bearer KEY`"))?;
        let caller = api.keys.read().holder(key.trim()).cloned();
        caller.ok_or_else(|| refuse("the key is not in this server's configuration"))
    }
}

impl FromRequestParts<Arc<Api>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        match Caller::from_request_parts(parts, api).await? {
            caller @ Caller { service: None, .. } => Ok(Self(caller)),
            _ => Err(Problem::new(StatusCode::FORBIDDEN, "this needs the admin key")),
        }
    }
}
