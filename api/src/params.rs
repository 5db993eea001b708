//! Path and query parameters, whose faults are problems that name the parameter.

use std::{error::Error, iter};

use axum::{
    extract::{self, FromRequestParts, path::ErrorKind, rejection::PathRejection},
    http::request::Parts,
};
use bellwire_schemas::Rejection;
use serde::{
    Deserialize,
    de::{DeserializeOwned, value},
};

use crate::problem::Problem;

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let read = extract::Path::from_request_parts(parts, state).await;
        read.map(|path| Self(path.0)).map_err(|refusal| {
            if let PathRejection::FailedToDeserializePathParams(failure) = &refusal
                && let ErrorKind::InvalidUtf8InPathParam { key } = failure.kind()
            {
                return Rejection::invalid(key, "must be percent-encoded UTF-8").into();
            }
            Problem::new(refusal.status(), refusal.body_text())
        })
    }
}

/// From 1 to 10,000; 100 by default.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(try_from = "usize")]
pub struct Limit(pub usize);

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<usize> for Limit {
    type Error = &'static str;

    fn try_from(limit: usize) -> Result<Self, Self::Error> {
        (1..=10_000).contains(&limit).then_some(Self(limit)).ok_or("expected 1 to 10000")
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(|refusal| {
            let located = iter::successors(refusal.source(), |&cause| cause.source())
                .find_map(|cause| cause.downcast_ref::<serde_path_to_error::Error<value::Error>>())
                .and_then(|error| Some((error.path().iter().next()?, error.inner())));
            match located {
                Some((name, problem)) => Rejection::invalid(name.to_string(), problem).into(),
                None => Rejection::invalid("", refusal.body_text()).into(),
            }
        })
    }
}
