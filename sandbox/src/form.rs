//! The fields of a URL-encoded form or query.

use std::borrow::Cow;

use url::form_urlencoded;

use crate::provider::Request;

pub(crate) const MEDIA_TYPE: &str = "application/x-www-form-urlencoded";

pub(crate) struct Form<'a>(pub Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Form<'a> {
    pub fn parse(encoded: &'a [u8]) -> Self {
        Self(form_urlencoded::parse(encoded).collect())
    }

    /// A body of another media type has no fields.
    pub fn of(request: &'a Request) -> Self {
        Self::parse(if request.has_media_type(MEDIA_TYPE) { &request.body } else { &[] })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| &**value)
    }
}
