//! `bellwire contacts`.

mod import;

use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{Endpoint, Person, To};
use reqwest::Method;
use serde_json::json;

use crate::{client::Connection, output::Output};

/// Keep users' addresses, so that a request or an audience need only name the user
#[derive(clap::Subcommand)]
pub enum Contacts {
    Import(Box<import::Import>),
    /// Show what the contact book has for a user
    Show(User),
    /// Remove a user's contacts and history, and stop what is waiting for them. Opt-outs stay
    Erase(User),
}

#[derive(clap::Args)]
pub struct User {
    /// The user's id
    user: String,
    #[command(flatten)]
    connection: Connection,
}

impl Contacts {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Import(import) => return import.run(output).await,
            Self::Show(User { user, connection }) => {
                let client = connection.open()?;
                let request = client.request(Method::GET, &["users", &user, "contacts"])?;
                let to: To = client.read(request).await?;
                output.show(&to, lines(Person::new(to.clone())?))?;
            }
            Self::Erase(User { user, connection }) => {
                let client = connection.open()?;
                client.call(client.request(Method::DELETE, &["users", &user])?).await?;
                let line =
                    format!("erased user {user}'s contacts and history; any opt-outs remain");
                output.show(&json!({ "erased": true, "user": user }), [line])?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn lines(Person { user, endpoints, locale, time_zone }: Person) -> impl Iterator<Item = String> {
    let addresses = endpoints.into_iter().map(|Endpoint { address, app, .. }| {
        let app = app.map(|app| format!("  (app {app})")).unwrap_or_default();
        format!("{:<10} {}{app}", address.channel, address.text)
    });
    let details = [("user", user), ("locale", locale), ("time_zone", time_zone)].into_iter();
    details.filter_map(|(name, value)| Some(format!("{name:<10} {}", value?))).chain(addresses)
}
