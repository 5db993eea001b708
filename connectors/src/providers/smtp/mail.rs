//! A mail: written once for a message, then addressed to each recipient.

use std::{borrow::Cow, time::UNIX_EPOCH};

use bellwire_schemas::{Content, Fault, Millis, Verdict};
use lettre::{
    Address,
    message::{
        Mailbox, Mailboxes, MultiPart, SinglePart,
        header::{self, Headers},
    },
};

use super::{
    dkim::{self, Dkim},
    headers,
};
use crate::links::Purpose;
use crate::providers::{Addressee, misconfigured, push::bad_payload, unusable_address};

/// In the text or the HTML, it becomes the recipient's own link.
const LINK_PLACEHOLDER: &str = "%unsubscribe_url%";

pub struct Author {
    pub from: Mailbox,
    pub dkim: Option<Dkim>,
}

pub struct Draft {
    /// The headers that all recipients share.
    head: String,
    /// Absent if it differs for each.
    body: Option<Body>,
}

#[derive(Clone)]
struct Body {
    /// The `Content-` headers.
    head: String,
    /// ASCII, with one line break at its end.
    text: Vec<u8>,
    hash: String,
}

pub struct Mail {
    pub from: Address,
    pub to: Address,
    pub bytes: Vec<u8>,
}

impl Mail {
    pub fn needs_utf8(&self) -> bool {
        [&self.from, &self.to].into_iter().any(|it| !AsRef::<str>::as_ref(it).is_ascii())
    }
}

impl Author {
    pub fn draft(&self, content: &Content) -> Result<Draft, Fault> {
        let texts = [&content.body, &content.html];
        if content.silent || (content.title.is_none() && texts.iter().all(|it| it.is_none())) {
            return Err(bad_payload("a mail needs `title`, `body` or `html`, and is never silent"));
        }
        let mut head = Headers::new();
        head.set(header::From::from(Mailboxes::from(self.from.clone())));
        head.set(header::MIME_VERSION_1_0);
        headers::add_callers(&mut head, content)?;
        let is_personal = texts.into_iter().flatten().any(|it| it.contains(LINK_PLACEHOLDER));
        Ok(Draft { head: head.to_string(), body: (!is_personal).then(|| Body::new(content, "")) })
    }

    pub fn address(&self, draft: &Draft, to: &Addressee, now: Millis) -> Result<Mail, Verdict> {
        let address: Address =
            to.address().parse().map_err(|_| unusable_address("no mail can go to this address"))?;
        let reference = to.reference();
        let link = || {
            let link = to.links.unsubscribe(&reference);
            link.ok_or_else(|| misconfigured("an unsubscribe link needs server.public_url"))
        };
        let body = match &draft.body {
            Some(body) => Cow::Borrowed(body),
            None => Cow::Owned(Body::new(&to.message.content, &link()?)),
        };

        let date =
            httpdate::fmt_http_date(UNIX_EPOCH + now.since(Millis(0))).replace("GMT", "+0000");
        let mut head = format!(
            "{}To: {address}\r\nDate: {date}\r\nMessage-ID: <{}@{}>\r\nX-Bellwire-Reference: {}\r\n{}",
            draft.head,
            to.delivery_id(),
            self.from.email.domain(),
            headers::break_long_word(&to.links.seal(Purpose::Status, &reference)),
            body.head,
        );
        if !to.message.transactional {
            head += &format!(
                "List-Unsubscribe: <{}>\r\nList-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n",
                headers::break_long_word(&link()?)
            );
        }
        let signature =
            self.dkim.as_ref().map(|dkim| dkim.sign(&head, &body.hash, now)).transpose();
        let signature = signature.map_err(|_| misconfigured("the DKIM key could not sign"))?;
        let bytes =
            [signature.unwrap_or_default().as_bytes(), head.as_bytes(), b"\r\n", &body.text]
                .concat();
        Ok(Mail { from: self.from.email.clone(), to: address, bytes })
    }
}

impl Body {
    fn new(content: &Content, link: &str) -> Self {
        // A lone carriage return or a NUL may not travel in a mail.
        let fill = |text: &String| {
            let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "");
            text.replace(LINK_PLACEHOLDER, link)
        };
        let (head, whole) = match (content.body.as_ref().map(fill), content.html.as_ref().map(fill))
        {
            (Some(text), Some(html)) => {
                let both = MultiPart::alternative_plain_html(text, html);
                (both.headers().to_string(), both.formatted())
            }
            (text, html) => {
                let text = || text.or(content.title.as_ref().map(fill)).unwrap_or_default();
                let one = html.map_or_else(|| SinglePart::plain(text()), SinglePart::html);
                (one.headers().to_string(), one.formatted())
            }
        };
        let mut text = &whole[head.len() + "\r\n".len()..];
        while text.ends_with(b"\r\n\r\n") {
            text = &text[..text.len() - 2];
        }
        Self { head, hash: dkim::body_hash(text), text: text.to_vec() }
    }
}
