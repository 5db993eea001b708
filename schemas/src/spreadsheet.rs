//! Keeps a CSV cell as text in a spreadsheet, by an apostrophe that reading takes off again.

use std::borrow::Cow;

/// Whether a spreadsheet would run it as a formula, or rewrite it as a number or a date.
fn is_at_risk(cell: &str) -> bool {
    // Seeing through apostrophes keeps `'=1` and a guarded `=1` apart.
    let cell = cell.trim_start_matches(|c: char| c == '\'' || c.is_whitespace());
    let is_small_whole = matches!(cell.as_bytes(), b"0" | [b'1'..=b'9', ..])
        && cell.len() < 12
        && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_numeric = cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.bytes().all(|byte| byte.is_ascii_digit() || b".,:/+-eE% ".contains(&byte));
    cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) || is_numeric && !is_small_whole
}

pub fn guard(cell: &str) -> Cow<'_, str> {
    if is_at_risk(cell) { format!("'{cell}").into() } else { cell.into() }
}

pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_at_risk(rest)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cells_at_risk_change_and_all_come_back() {
        let risky = [
            "=1+1",
            "+84901234567",
            "-x",
            "@a",
            "\t=1",
            "'=1",
            "007",
            "123456789012",
            "1e5",
            "3-4",
        ];
        let safe = ["", "0", "1042", "9f2c", "an@example.com", "'90s", "'90", "O'Neil"];
        assert_eq!(risky.map(guard), risky.map(|cell| format!("'{cell}")));
        assert_eq!(safe.map(guard), safe);
        for cell in risky.into_iter().chain(safe) {
            assert_eq!(unguard(&guard(cell)), cell);
        }
    }
}
