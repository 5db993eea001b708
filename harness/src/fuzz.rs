//! Seeded mutation of valid inputs. See docs/testing.md.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Value, json};

/// Punctuation of the formats, extreme numbers as text and as varints, and awkward characters.
const SPLICES: &[u8] = b"\" ' \\ , ; \t \n \r\n { } [ ] : @ < > % %00 %ff + & = . / - null \\ud800 \
    \\u0000 1e999 -1 18446744073709551616 \x00 \x01 \x7f \xff \xc3 \xc4\xb0 \xe2\x80\xae \xef\xbb\xbf \
    \xf0\x9f\x94\x94 \xfe\xff\x07 \xfe\xff\xff\xff\x0f \xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01 \
    \xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";

/// `usual` mutations of the corpus, times `BELLWIRE_FUZZ_SCALE`, from `BELLWIRE_FUZZ_SEED`.
pub fn mutations(corpus: &[impl AsRef<[u8]>], usual: u64) -> impl Iterator<Item = Vec<u8>> {
    let number = |name| std::env::var(name).map_or(1, |text| text.parse::<u64>().expect(name));
    let mut rng = Rng::with_seed(number("BELLWIRE_FUZZ_SEED"));
    (0..usual * number("BELLWIRE_FUZZ_SCALE")).map(move |_| {
        let [mut bytes, other] = [(); 2].map(|()| rng.choice(corpus).unwrap().as_ref().to_vec());
        for _ in 0..rng.choice([1, 1, 1, 2, 3, 8]).unwrap() {
            // Damaged bytes seldom get past a JSON parser, so most changes keep the syntax.
            match serde_json::from_slice(&bytes) {
                Ok(mut json) if rng.u8(..4) > 0 => {
                    change_json(&mut json, &other, &mut rng);
                    bytes = json.to_string().into();
                }
                _ => change_bytes(&mut bytes, &other, &mut rng),
            }
        }
        bytes
    })
}

/// `check` panics at a fault, and says whether the input was taken. The corpus must be, and so
/// must some but not all of its mutations, or they would prove little.
#[track_caller]
pub fn fuzz(corpus: &[impl AsRef<[u8]>], usual: u64, mut check: impl FnMut(&[u8]) -> bool) {
    let mut check = |input: &[u8]| {
        let checked = catch_unwind(AssertUnwindSafe(|| check(input)));
        checked.unwrap_or_else(|_| panic!("the input was b\"{}\"", input.escape_ascii()))
    };
    for valid in corpus.iter().map(AsRef::as_ref) {
        assert!(check(valid), "refused: {}", valid.escape_ascii());
    }
    let mut counts = [0; 2];
    mutations(corpus, usual).for_each(|input| counts[usize::from(check(&input))] += 1);
    assert!(!counts.contains(&0), "refused and taken: {counts:?}");
}

fn span(bytes: &[u8], longest: usize, rng: &mut Rng) -> std::ops::Range<usize> {
    let start = rng.usize(..=bytes.len());
    start..bytes.len().min(start + rng.usize(..=longest))
}

fn change_bytes(bytes: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let longest = rng.choice([1, 1, 4, 32]).unwrap();
    let place = span(bytes, longest, rng);
    let new = match rng.u8(..16) {
        0 => return bytes.truncate(place.start),
        1 => Vec::new(),
        2 => vec![rng.u8(..)],
        3 => vec![b' '],
        4 | 5 => bytes[place.clone()].repeat(rng.choice([2, 3, 70, 300]).unwrap()),
        6 | 7 => other[span(other, 64, rng)].to_vec(),
        8..11 => bytes[place.clone()].iter().map(|byte| byte ^ 1 << rng.u8(..8)).collect(),
        _ => rng.choice(SPLICES.split(|byte| *byte == b' ').collect::<Vec<_>>()).unwrap().to_vec(),
    };
    bytes.splice(place, new);
}

fn some_part<'a>(json: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let parts = json.as_array().map(Vec::len).or(json.as_object().map(|it| it.len())).unwrap_or(0);
    if parts == 0 || rng.u8(..8) == 0 {
        return json;
    }
    let part = match json {
        Value::Object(fields) => fields.values_mut().nth(rng.usize(..parts)),
        items => items.get_mut(rng.usize(..parts)),
    };
    some_part(part.unwrap(), rng)
}

fn change_json(json: &mut Value, other: &[u8], rng: &mut Rng) {
    let part = some_part(json, rng);
    match (rng.u8(..8), part) {
        (0..5, Value::String(text)) => {
            let mut bytes = std::mem::take(text).into_bytes();
            change_bytes(&mut bytes, other, rng);
            *text = String::from_utf8_lossy(&bytes).into();
        }
        (0..4, Value::Object(fields)) => {
            fields.remove(&rng.choice(fields.keys()).cloned().unwrap_or_default());
        }
        (0..4, Value::Array(items)) => items.extend(items.clone()),
        (0..6, part) => {
            *part = some_part(&mut serde_json::from_slice(other).unwrap_or_default(), rng).take();
        }
        (_, part) => {
            let odd =
                json!([null, true, 0, -1, 0.5, u64::MAX, i64::MIN, 1e300, "", {}, [], [part]]);
            *part = rng.choice(odd.as_array().unwrap()).unwrap().clone();
        }
    }
}
