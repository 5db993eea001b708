use std::process::ExitCode;

use anyhow::{Context, Result};
use bellwire_processors::{Plan, Wording, Writer};
use bellwire_schemas::{Channel, Name, Person};

use super::{ConfigFile, Vars};
use crate::{config::Config, output::Output};

/// Render a template as one person would get it, sending nothing
#[derive(clap::Args)]
pub struct Preview {
    /// A folder in the templates folder
    template: Name,
    #[arg(long, default_value = "apns")]
    channel: Channel,
    /// Such as vi or pt-BR
    #[arg(long)]
    locale: Option<Name>,
    /// Add this category's label
    #[arg(long)]
    category: Option<Name>,
    #[command(flatten)]
    vars: Vars,
    #[command(flatten)]
    config: ConfigFile,
}

impl Preview {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let rules = Config::load(&self.config.path)?.pipeline.rules;
        let mut plan = Plan {
            wording: Wording::Named(self.template),
            vars: self.vars.read()?,
            ..Plan::default()
        };
        if let Some(category) = self.category {
            rules.category(&category)?;
            plan.message.subject.category = category;
        }
        let person = Person { locale: self.locale, ..Person::default() };
        let content = Writer::new(&plan, &rules)?.context("nothing to render")?.write(
            self.channel,
            &person,
            &[],
        )?;

        let parts = [("title", content.title), ("body", content.body), ("html", content.html)];
        let parts: Vec<_> =
            parts.into_iter().filter_map(|(name, text)| Some((name, text?))).collect();
        let lines = parts.iter().flat_map(|(name, text)| {
            [format!("{name}:")].into_iter().chain(text.lines().map(|line| format!("  {line}")))
        });
        output.show(&parts.iter().cloned().collect::<std::collections::BTreeMap<_, _>>(), lines)?;
        Ok(ExitCode::SUCCESS)
    }
}
