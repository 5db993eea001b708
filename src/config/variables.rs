//! `${NAME}` in a string. Nothing else is special, since passwords hold dollar signs.

use anyhow::{Context, Result};

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `$${` is a plain `${`. A variable's value is not expanded again.
pub fn expand(mut text: &str, environment: Environment) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let (name, rest) = (after.split_once('}').filter(|(name, _)| is_name(name)))
            .context("`${` starts a variable, as in ${NAME}; write `$${` for the text itself")?;
        let value = environment(name)
            .with_context(|| format!("the environment variable {name} is not set"))?;
        expanded.push_str(&value);
        text = rest;
    }
    Ok(expanded + text)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
