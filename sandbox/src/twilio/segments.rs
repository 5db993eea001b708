//! How many SMS segments a text takes.

/// GSM 03.38's characters beyond ASCII.
const GSM_LETTERS: &str = "£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà";

fn septets(character: char) -> Option<usize> {
    match character {
        '^' | '{' | '}' | '\\' | '[' | ']' | '~' | '|' | '€' | '\x0c' => Some(2),
        '`' => None,
        '\n' | '\r' | ' '..='z' => Some(1),
        _ => GSM_LETTERS.contains(character).then_some(1),
    }
}

pub(super) fn count(text: &str) -> usize {
    if text.chars().all(|character| septets(character).is_some()) {
        pack(text.chars().filter_map(septets), 160, 153)
    } else {
        pack(text.chars().map(char::len_utf16), 70, 67)
    }
}

/// A character is never split between segments.
fn pack(sizes: impl Iterator<Item = usize> + Clone, alone: usize, each: usize) -> usize {
    if sizes.clone().sum::<usize>() <= alone {
        return 1;
    }
    let place = |(segments, used), size| {
        if used + size > each { (segments + 1, size) } else { (segments, used + size) }
    };
    sizes.fold((1, 0), place).0
}

#[cfg(test)]
mod tests {
    use super::count;

    #[test]
    fn counts_by_alphabet_and_keeps_characters_whole() {
        let a = |times| "a".repeat(times);
        let texts = [
            a(160),
            a(161),
            a(159) + "€",
            a(152) + "€" + &a(152),
            a(69) + "ơ",
            a(70) + "ơ",
            "😀".repeat(67),
        ];
        assert_eq!(texts.map(|text| count(&text)), [1, 2, 2, 3, 1, 2, 3]);
    }
}
