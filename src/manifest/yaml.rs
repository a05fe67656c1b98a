//! YAML and JSON text to JSON trees, as kubectl reads them. Errors never quote the text, which may be secret.

use super::scalar;
use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};
use std::{borrow::Cow, collections::HashMap};

pub const MAX_DEPTH: usize = 100;
const MAX_NODES: usize = 2_000_000;
/// What anchors and aliases may copy in one file, with `NODE_WEIGHT` bytes counted for each node.
const MAX_COPIED: usize = 32 << 20;
const NODE_WEIGHT: usize = 64;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct YamlError {
    pub line: usize,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("not valid YAML: {0}")]
    Syntax(String),
    #[error("not UTF-8 or UTF-16 text; save the file as UTF-8")]
    Encoding,
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("more than {MAX_NODES} values in one document; split it with `---`")]
    TooLarge,
    #[error("aliases expand to more than {} MiB; write the values out", MAX_COPIED >> 20)]
    TooManyAliases,
    #[error("an alias names no finished anchor of this document")]
    UnknownAlias,
    #[error(
        "a key must be a string, a number or a boolean; if this is a `{{{{ template }}}}`, render or quote it"
    )]
    BadKey,
    #[error("`<<` merges only a mapping or a list of mappings")]
    BadMerge,
    #[error("JSON has no infinity or NaN; quote the value")]
    NotFinite,
    #[error("the value does not fit its `!!` tag")]
    BadTag,
    #[error("a second document starts here; give only one")]
    SecondDocument,
}

/// Calls `each` with the first line and the value of every document that is not empty.
pub fn read<E: From<YamlError>>(
    bytes: &[u8],
    mut each: impl FnMut(usize, Value) -> Result<(), E>,
) -> Result<(), E> {
    let text = decode(bytes)?;
    if text.trim_start().starts_with('{') && is_json_stream(&text) {
        return read_json(&text, each);
    }
    let mut builder = Builder::default();
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| YamlError {
            line: error.marker().line(),
            problem: Problem::Syntax(error.info()),
        })?;
        let line = span.start.line();
        if builder.open.is_empty() {
            builder.first_line = line;
        }
        match builder
            .step(event)
            .map_err(|problem| YamlError { line, problem })?
        {
            None | Some(Value::Null) => {}
            Some(document) => each(builder.first_line, document)?,
        }
    }
    Ok(())
}

/// The only document, or null.
pub fn read_single(bytes: &[u8]) -> Result<Value, YamlError> {
    let mut only = None;
    read(bytes, |line, value| {
        only.replace(value).map_or(Ok(()), |_| {
            Err(YamlError {
                line,
                problem: Problem::SecondDocument,
            })
        })
    })?;
    Ok(only.unwrap_or_default())
}

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, YamlError> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = units.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        text.ok()
            .filter(|_| rest.is_empty())
            .map(Cow::Owned)
            .ok_or(YamlError {
                line: 1,
                problem: Problem::Encoding,
            })
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => {
            let broken = |at| YamlError {
                line: 1 + count_lines(&rest[..at]),
                problem: Problem::Encoding,
            };
            let text = str::from_utf8(rest).map_err(|error| broken(error.valid_up_to()))?;
            // The parser would take a NUL for the end, and lose what follows.
            text.find('\0')
                .map_or(Ok(Cow::Borrowed(text)), |at| Err(broken(at)))
        }
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

fn is_json_stream(text: &str) -> bool {
    serde_json::Deserializer::from_str(text)
        .into_iter::<serde::de::IgnoredAny>()
        .all(|value| value.is_ok())
}

fn read_json<E: From<YamlError>>(
    text: &str,
    mut each: impl FnMut(usize, Value) -> Result<(), E>,
) -> Result<(), E> {
    let (mut line, mut rest) = (1, text);
    for raw in serde_json::Deserializer::from_str(text)
        .into_iter::<&serde_json::value::RawValue>()
        .flatten()
    {
        let (gap, after) = rest.split_at(rest.len() - rest.trim_start().len());
        line += count_lines(gap.as_bytes());
        each(
            line,
            from_json(raw.get()).map_err(|problem| YamlError { line, problem })?,
        )?;
        line += count_lines(raw.get().as_bytes());
        rest = after.get(raw.get().len()..).unwrap_or_default();
    }
    Ok(())
}

/// One JSON value, under the same limits as YAML.
pub fn from_json(text: &str) -> Result<Value, Problem> {
    fn settle(value: &mut Value, depth: usize) -> Result<(), Problem> {
        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => {
                return Err(Problem::TooDeep);
            }
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| settle(item, depth + 1))?,
            Value::Object(map) => map
                .values_mut()
                .try_for_each(|item| settle(item, depth + 1))?,
            Value::Number(number) if number.is_f64() => {
                *number = number
                    .as_f64()
                    .and_then(scalar::from_float)
                    .ok_or(Problem::NotFinite)?;
            }
            _ => {}
        }
        Ok(())
    }
    // Counted before the tree is built. Commas in strings count too, which only errs on the safe side.
    if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_NODES {
        return Err(Problem::TooLarge);
    }
    let mut value = serde_json::from_str(text).map_err(|error| match error.to_string() {
        cause if cause.starts_with("recursion limit") => Problem::TooDeep,
        cause => Problem::Syntax(cause),
    })?;
    settle(&mut value, 0).map(|()| value)
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    first_line: usize,
    nodes: usize,
    copied: usize,
}

#[derive(Clone)]
struct Node {
    value: Value,
    weight: usize,
    height: usize,
}

struct Open {
    node: Node,
    anchor: usize,
    key: Option<Key>,
}

enum Key {
    Merge,
    Name(String),
}

impl Builder {
    /// Takes one event, and gives the document that it completes.
    fn step(&mut self, event: Event<'_>) -> Result<Option<Value>, Problem> {
        match event {
            Event::DocumentStart { .. } => {
                self.anchors.clear();
                self.nodes = 0;
                Ok(None)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Value::Array(Vec::new()), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Value::Object(Map::new()), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(Open { node, anchor, .. }) => self.finish(node, anchor),
                None => Ok(None),
            },
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                if let Some(Open {
                    node:
                        Node {
                            value: Value::Object(_),
                            ..
                        },
                    key: key @ None,
                    ..
                }) = self.open.last_mut()
                    && plain
                    && value == "<<"
                {
                    *key = Some(Key::Merge);
                    return Ok(None);
                }
                let weight = NODE_WEIGHT + value.len();
                self.finish(
                    Node {
                        value: resolve(&value, plain, tag.as_deref())?,
                        weight,
                        height: 0,
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or(Problem::UnknownAlias)?;
                let copy = copy(node, &mut self.copied)?;
                self.finish(copy, 0)
            }
            _ => Ok(None),
        }
    }

    fn begin(&mut self, value: Value, anchor: usize) -> Result<Option<Value>, Problem> {
        self.open.push(Open {
            node: Node {
                value,
                weight: NODE_WEIGHT,
                height: 1,
            },
            anchor,
            key: None,
        });
        if self.open.len() > MAX_DEPTH {
            Err(Problem::TooDeep)
        } else {
            Ok(None)
        }
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<Option<Value>, Problem> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(Problem::TooLarge);
        }
        if self.open.len() + node.height > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, &mut self.copied)?);
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(node.value));
        };
        parent.node.weight += node.weight;
        parent.node.height = parent.node.height.max(node.height + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => items.push(node.value),
            (Value::Object(map), Some(Key::Name(name))) => drop(map.insert(name, node.value)),
            (Value::Object(map), Some(Key::Merge)) => merge(map, node.value)?,
            _ => parent.key = Some(Key::Name(key_name(node.value)?)),
        }
        Ok(None)
    }
}

fn copy(node: &Node, copied: &mut usize) -> Result<Node, Problem> {
    *copied += node.weight;
    if *copied > MAX_COPIED {
        Err(Problem::TooManyAliases)
    } else {
        Ok(node.clone())
    }
}

/// As in kubectl, a merge overrides the keys above it, and the first of several mappings wins.
fn merge(map: &mut Map<String, Value>, from: Value) -> Result<(), Problem> {
    let mappings = if let Value::Array(list) = from {
        list
    } else {
        vec![from]
    };
    for mapping in mappings.into_iter().rev() {
        let Value::Object(mapping) = mapping else {
            return Err(Problem::BadMerge);
        };
        map.extend(mapping);
    }
    Ok(())
}

fn key_name(key: Value) -> Result<String, Problem> {
    match key {
        Value::String(name) => Ok(name),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        _ => Err(Problem::BadKey),
    }
}

fn resolve(text: &str, plain: bool, tag: Option<&Tag>) -> Result<Value, Problem> {
    let untagged = || scalar::resolve(text).ok_or(Problem::NotFinite);
    let checked = |fits: fn(&Value) -> bool| Some(untagged()?).filter(fits).ok_or(Problem::BadTag);
    let Some(tag) = tag else {
        return if plain { untagged() } else { Ok(text.into()) };
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int") => checked(Value::is_i64),
        Some("float") => checked(Value::is_number),
        Some("bool") => checked(Value::is_boolean),
        Some("null") => checked(Value::is_null),
        Some("binary") => {
            let bytes = BASE64_STANDARD
                .decode(text.replace(['\n', '\r'], ""))
                .map_err(|_| Problem::BadTag)?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        _ => Ok(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn problem(text: &str) -> Problem {
        read_single(text.as_bytes()).unwrap_err().problem
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels =
            (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        assert_eq!(
            problem(&format!("a0: &a0 x\n{}", levels.collect::<String>())),
            Problem::TooManyAliases
        );
    }

    #[test]
    fn depth_is_bounded_in_yaml_json_and_through_aliases() {
        let nest = |levels: usize, inner: &str| {
            format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels))
        };
        assert!(read_single(nest(MAX_DEPTH, "").as_bytes()).is_ok());
        assert_eq!(problem(&nest(MAX_DEPTH + 1, "")), Problem::TooDeep);
        assert_eq!(
            problem(&format!("{{\"a\": {}}}", nest(100_000, ""))),
            Problem::TooDeep
        );
        assert_eq!(
            problem(&format!("a: &a {}\nb: {}", nest(60, ""), nest(60, "*a"))),
            Problem::TooDeep
        );
    }

    #[test]
    fn errors_give_the_line_and_not_the_text() {
        let error = read_single(b"a: 1\nb: hunter2: x\n").unwrap_err();
        assert_eq!(error.line, 2);
        assert!(!error.to_string().contains("hunter2"));
        assert_eq!(
            read_single(b"a: 1\nb: \xe9\n").unwrap_err(),
            YamlError {
                line: 2,
                problem: Problem::Encoding
            }
        );
    }

    fn tree() -> impl Strategy<Value = Value> {
        let words = prop::sample::select(vec![
            "yes", "n", "0644", "089", "1_0", "1e3", "~", "<<", "=", "0o7", "", "+.5",
        ]);
        let text = prop_oneof![
            words.prop_map(String::from),
            "[ -~\n\té]{0,12}",
            "[a-z \n]{70,120}",
            "[0-9_.xob+-]{1,5}"
        ];
        let leaf = prop_oneof![
            text.clone().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<bool>().prop_map(Value::from)
        ];
        leaf.prop_recursive(3, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text.clone(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_we_write_reads_back_the_same(value in tree()) {
            let value = serde_json::json!({"root": value});
            prop_assert_eq!(read_single(crate::api::to_yaml(&value).as_bytes()), Ok(value));
        }

        #[test]
        fn no_text_panics(text in "[-a1:&*!<\\[\\]{},'\"|> \n#é]{0,40}") {
            if let Err(error) = read_single(text.as_bytes()) {
                prop_assert!(error.line <= text.lines().count() + 1);
            }
        }
    }
}
