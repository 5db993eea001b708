//! Anybody who can register a schema chooses how records are decoded. The decoder trusts it, so
//! one that could exhaust the stack or the memory is refused first.

use apache_avro::{
    Schema,
    schema::{NamesRef, NamespaceRef, ResolvedSchema},
    types::Value as Decoded,
};
use serde_json::Value;

const LONGEST_TEXT: usize = 256 << 10;
const DEEPEST: usize = 32;
/// A named type counts each time that it is used.
const MOST_PARTS: usize = 10_000;
const LARGEST_FIXED: usize = 1 << 20;
/// The memory that one byte of a record may become.
const GROWTH: isize = 256;
/// What a record may take besides.
const ALLOWANCE: isize = 1 << 20;
const SWELLS: &str = "it lets a few bytes stand for a great many values";

pub fn parse(text: &str) -> Result<Schema, String> {
    if text.len() > LONGEST_TEXT {
        return Err(format!("it is longer than {LONGEST_TEXT} bytes"));
    }
    let mut json = serde_json::from_str(text).map_err(|why| why.to_string())?;
    keep_layout(&mut json);
    let schema = Schema::parse(&json).map_err(|why| why.to_string())?;
    let resolved = ResolvedSchema::try_from(&schema).map_err(|why| why.to_string())?;
    let mut walk = Walk { names: resolved.get_names(), parts: 0 };
    if walk.excess(&schema, None, 0)? > ALLOWANCE {
        return Err(SWELLS.into());
    }
    Ok(schema)
}

/// Only these say how the bytes lie. Above all defaults must go: the parser expands them without
/// limit, and a writer's are never used.
fn keep_layout(json: &mut Value) {
    const KEYS: [&str; 8] =
        ["type", "name", "namespace", "fields", "items", "values", "symbols", "size"];
    match json {
        Value::Array(items) => items.iter_mut().for_each(keep_layout),
        Value::Object(fields) => {
            fields.retain(|key, _| KEYS.contains(&key.as_str()));
            fields.values_mut().for_each(keep_layout);
        }
        _ => {}
    }
}

struct Walk<'s> {
    names: &'s NamesRef<'s>,
    parts: usize,
}

impl Walk<'_> {
    /// The most memory that a value can take beyond [`GROWTH`] for each of its bytes.
    fn excess(
        &mut self,
        schema: &Schema,
        namespace: NamespaceRef,
        depth: usize,
    ) -> Result<isize, &'static str> {
        const NO_BYTES: isize = size_of::<Decoded>() as isize;
        const ONE_BYTE: isize = NO_BYTES - GROWTH;
        // Each value has its own copy of its field's name, or of its symbol.
        let copy = |name: &str| (size_of::<String>() + name.len()) as isize;

        self.parts += 1;
        if self.parts > MOST_PARTS {
            return Err("it has too many parts");
        }
        if depth > DEEPEST {
            return Err("it nests too deep, or nests a record in itself");
        }
        let mut inner = |schema, namespace| self.excess(schema, namespace, depth + 1);
        let repeated = |each: isize| if each > 0 { Err(SWELLS) } else { Ok(ONE_BYTE) };
        match schema {
            Schema::Null => Ok(NO_BYTES),
            Schema::Fixed(fixed) => match fixed.size {
                0 => Ok(NO_BYTES),
                1..=LARGEST_FIXED => Ok(ONE_BYTE),
                _ => Err("a fixed type is larger than any record"),
            },
            Schema::Enum(it) => {
                Ok(ONE_BYTE + it.symbols.iter().map(|symbol| copy(symbol)).max().unwrap_or(0))
            }
            Schema::Array(array) => repeated(inner(&array.items, namespace)?),
            Schema::Map(map) => repeated(ONE_BYTE + inner(&map.types, namespace)?),
            Schema::Union(union) => union.variants().iter().try_fold(ONE_BYTE, |most, variant| {
                Ok(most.max(ONE_BYTE + inner(variant, namespace)?))
            }),
            Schema::Record(record) => {
                let name = record.name.fully_qualified_name(namespace);
                record.fields.iter().try_fold(NO_BYTES, |sum, field| {
                    let value = self.excess(&field.schema, name.namespace(), depth + 1)?;
                    Ok(sum + copy(&field.name) + value)
                })
            }
            Schema::Ref { name } => {
                let name = name.fully_qualified_name(namespace);
                let named = *self.names.get(&*name).ok_or("it names a type that it lacks")?;
                self.excess(named, name.namespace(), depth + 1)
            }
            _ => Ok(ONE_BYTE),
        }
    }
}
