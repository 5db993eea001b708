//! Templates that come in a request are anybody's, so they get only the part of the language whose
//! cost is small. The engine's fuel does not cover compiling, which recurses along an expression.

use bellwire_schemas::{Reason, Rejection};

const MOST_TAGS: usize = 100;
const LONGEST_TAG: usize = 200;
const STATEMENTS: [&str; 6] = ["if", "elif", "else", "endif", "for", "endfor"];
const FILTERS: [&str; 11] = [
    "default",
    "upper",
    "lower",
    "title",
    "capitalize",
    "trim",
    "length",
    "first",
    "last",
    "int",
    "urlencode",
];

/// Every opener is taken for a tag, also inside a string or a comment, so that none can hide.
pub fn check(text: &str) -> Result<(), Rejection> {
    let openers = text
        .match_indices('{')
        .map(|(at, _)| &text[at + 1..])
        .filter(|it| it.starts_with(['{', '%']));
    let mut problems = (1..).zip(openers).filter_map(|(count, tag)| match count {
        ..=MOST_TAGS => problem(tag),
        _ => Some("has more than 100 tags"),
    });
    problems.next().map_or(Ok(()), |problem| {
        let problem = format_args!("as a template it {problem}; one in the templates folder may");
        Err(Rejection::new(Reason::TemplateError, "content", problem))
    })
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '-' | '+'));
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// `tag` starts at the opener's second character, and runs to the end of the text.
fn problem(tag: &str) -> Option<&'static str> {
    let (is_statement, inside) = (tag.starts_with('%'), &tag[1..]);
    if is_statement && !STATEMENTS.contains(&first_word(inside)) {
        return Some("uses a statement other than if and for");
    }
    let (mut quote, mut depth) = (None, 0);
    for (at, c) in inside.char_indices().take(LONGEST_TAG) {
        match (quote, c) {
            (_, '\\') | (None, '{' | '*') => {
                return Some("has a backslash, a brace or a * inside a tag");
            }
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            (None, '|') if !FILTERS.contains(&first_word(&inside[at + 1..])) => {
                return Some("uses a filter that is not allowed here");
            }
            _ if depth == 0 && inside[at..].starts_with(if is_statement { "%}" } else { "}}" }) => {
                return None;
            }
            _ => {}
        }
    }
    Some("has a tag that is not closed within 200 characters")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_be_costly_is_refused() {
        let plain = "{%- if vip %}Dear {{ name | default('{friend}') | title }}{% else %}5 * {a}{% endif %}";
        assert_eq!(check(plain), Ok(()));
        let chain = "+a".repeat(20_000);
        let costly = [
            format!("{{{{ a{chain} }}}}"),
            format!("{{{{ '}}}}'{chain} }}}}"),
            format!("{{# {{{{ \" #}}{{{{ \"}}}}\"{chain} }}}}"),
            format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(200)),
            "{% set a = [a] %}".into(),
            "{{ 'x' * 99999999 }}".into(),
            "{{ a | indent(999999999) }}".into(),
        ];
        for text in costly {
            assert!(check(&text).is_err(), "{text:.40}");
        }
    }
}
