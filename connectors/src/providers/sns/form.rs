//! A `Publish` request's body, in the query protocol. All but the recipient's part is encoded once.

use aws_sdk_sns::{
    operation::publish::builders::PublishInputBuilder, types::MessageAttributeValue,
};
use bytes::Bytes;
use url::form_urlencoded::Serializer;

#[derive(Clone)]
pub struct Form {
    text: String,
    attributes: usize,
}

/// Adds an attribute of type `String`.
pub fn with_attribute(input: PublishInputBuilder, name: &str, text: &str) -> PublishInputBuilder {
    let value = MessageAttributeValue::builder().data_type("String").string_value(text).build();
    input.message_attributes(name, value.expect("only the type is required"))
}

impl Form {
    pub fn of(input: &PublishInputBuilder) -> Self {
        let mut form = Self { text: "Action=Publish&Version=2010-03-31".into(), attributes: 0 };
        let fields =
            [("Message", input.get_message()), ("MessageStructure", input.get_message_structure())];
        for (name, value) in fields {
            value.iter().for_each(|value| form.add(name, value));
        }
        for (name, value) in input.get_message_attributes().iter().flatten() {
            form.add_attribute(name, value.string_value().unwrap_or_default());
        }
        form
    }

    /// A copy that goes to one destination, with room for a little more.
    pub fn to(&self, field: &str, address: &str) -> Self {
        let mut text = String::with_capacity(self.text.len() + 3 * address.len() + 256);
        text.push_str(&self.text);
        let mut form = Self { text, attributes: self.attributes };
        form.add(field, address);
        form
    }

    fn add(&mut self, name: &str, value: &str) {
        Serializer::for_suffix(&mut self.text, 0).append_pair(name, value);
    }

    pub fn add_attribute(&mut self, name: &str, text: &str) {
        self.attributes += 1;
        let entry = format!("MessageAttributes.entry.{}.", self.attributes);
        for (part, value) in
            [("Name", name), ("Value.DataType", "String"), ("Value.StringValue", text)]
        {
            self.add(&[&entry, part].concat(), value);
        }
    }

    pub fn into_body(self) -> Bytes {
        self.text.into()
    }
}
