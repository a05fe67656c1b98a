//! YAML and JSON text to JSON trees, as kubectl reads them. Errors never quote the text, which may be secret.

use super::scalar;
use crate::api::memory;
use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value};
use std::{borrow::Cow, collections::HashMap};

pub const MAX_DEPTH: usize = 100;
/// What one object, or one file of values, may take in memory. The largest CRDs take a quarter.
pub const MAX_OBJECT_MEMORY: usize = 48 << 20;
/// The same for one document of manifests, which may be a `List` of all the bundle's objects.
const MAX_DOCUMENT_MEMORY: usize = 192 << 20;
/// What anchors and aliases may copy in one file.
const MAX_COPIED: usize = 32 << 20;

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
    #[error("it would take more than {} MiB of memory; split it into smaller documents", .0 >> 20)]
    TooLarge(usize),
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
    each: impl FnMut(usize, Value) -> Result<(), E>,
) -> Result<(), E> {
    read_within(bytes, MAX_DOCUMENT_MEMORY, each)
}

/// The only document, or null.
pub fn read_single(bytes: &[u8]) -> Result<Value, YamlError> {
    let mut only = None;
    read_within(bytes, MAX_OBJECT_MEMORY, |line, value| {
        match only.replace(value) {
            Some(_) => Err(YamlError {
                line,
                problem: Problem::SecondDocument,
            }),
            None => Ok(()),
        }
    })?;
    Ok(only.unwrap_or_default())
}

/// The last document, with just the keys that `is_needed` picks, by their depth from 0 and their name. The rest is
/// dropped as it is read, however large it is.
pub fn read_parts(bytes: &[u8], is_needed: fn(usize, &str) -> bool) -> Result<Value, YamlError> {
    let mut parts = Value::Null;
    let builder = Builder {
        limit: MAX_DOCUMENT_MEMORY,
        is_needed: Some(is_needed),
        ..Builder::default()
    };
    read_yaml(&decode(bytes)?, builder, |_, document| {
        parts = document;
        Ok::<_, YamlError>(())
    })?;
    Ok(parts)
}

fn read_within<E: From<YamlError>>(
    bytes: &[u8],
    limit: usize,
    each: impl FnMut(usize, Value) -> Result<(), E>,
) -> Result<(), E> {
    let text = decode(bytes)?;
    if text.trim_start().starts_with('{') && is_json_stream(&text) {
        read_json(&text, limit, each)
    } else {
        read_yaml(
            &text,
            Builder {
                limit,
                ..Builder::default()
            },
            each,
        )
    }
}

fn read_yaml<E: From<YamlError>>(
    text: &str,
    mut builder: Builder,
    mut each: impl FnMut(usize, Value) -> Result<(), E>,
) -> Result<(), E> {
    for event in Parser::new_from_str(text) {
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
    limit: usize,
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
            json_within(raw.get(), limit).map_err(|problem| YamlError { line, problem })?,
        )?;
        line += count_lines(raw.get().as_bytes());
        rest = after.get(raw.get().len()..).unwrap_or_default();
    }
    Ok(())
}

/// One JSON value, under the same limits as YAML.
pub fn from_json(text: &str) -> Result<Value, Problem> {
    json_within(text, MAX_OBJECT_MEMORY)
}

fn json_within(text: &str, limit: usize) -> Result<Value, Problem> {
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
    if memory::of_json(text) > limit {
        return Err(Problem::TooLarge(limit));
    }
    let mut value = serde_json::from_str(text).map_err(|error| {
        // Skipping over a value has no limit on depth, so that is what failed where this passes.
        if is_json_stream(text) && text.matches(['[', '{']).count() > MAX_DEPTH {
            Problem::TooDeep
        } else {
            Problem::Syntax(error.to_string())
        }
    })?;
    settle(&mut value, 0).map(|()| value)
}

#[derive(Default)]
struct Builder {
    /// The most memory that a document may take.
    limit: usize,
    is_needed: Option<fn(usize, &str) -> bool>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    first_line: usize,
    /// What the document takes so far.
    memory: usize,
    copied: usize,
}

#[derive(Clone)]
struct Node {
    value: Value,
    memory: usize,
    /// As `MAX_COPIED` counts it: every node alike.
    size: usize,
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
                self.memory = 0;
                Ok(None)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Value::Array(Vec::new()), memory::LIST, anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Value::Object(Map::new()), memory::MAPPING, anchor_id)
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
                let size = memory::NODE + value.len();
                self.take_memory(size)?;
                let value = resolve(&value, plain, tag.as_deref())?;
                self.finish(
                    Node {
                        value,
                        memory: size,
                        size,
                        height: 0,
                    },
                    anchor_id,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or(Problem::UnknownAlias)?;
                self.count_copy(node.size, node.memory)?;
                let copy = self
                    .anchors
                    .get(&anchor_id)
                    .cloned()
                    .ok_or(Problem::UnknownAlias)?;
                self.finish(copy, 0)
            }
            _ => Ok(None),
        }
    }

    fn take_memory(&mut self, bytes: usize) -> Result<(), Problem> {
        self.memory += bytes;
        if self.memory > self.limit {
            Err(Problem::TooLarge(self.limit))
        } else {
            Ok(())
        }
    }

    fn count_copy(&mut self, size: usize, memory: usize) -> Result<(), Problem> {
        self.copied += size;
        if self.copied > MAX_COPIED {
            return Err(Problem::TooManyAliases);
        }
        self.take_memory(memory)
    }

    fn begin(
        &mut self,
        value: Value,
        own_memory: usize,
        anchor: usize,
    ) -> Result<Option<Value>, Problem> {
        let memory = memory::NODE + own_memory;
        self.take_memory(memory)?;
        let node = Node {
            value,
            memory,
            size: memory::NODE,
            height: 1,
        };
        self.open.push(Open {
            node,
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
        if self.open.len() + node.height > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        if anchor != 0 {
            self.count_copy(node.size, node.memory)?;
            self.anchors.insert(anchor, node.clone());
        }
        let depth = self.open.len().saturating_sub(1);
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(node.value));
        };
        let key = parent.key.take();
        if let (Some(Key::Name(name)), Some(is_needed)) = (&key, self.is_needed)
            && !is_needed(depth, name)
        {
            let key_memory = memory::NODE + name.len();
            self.memory = self.memory.saturating_sub(node.memory + key_memory);
            parent.node.memory = parent.node.memory.saturating_sub(key_memory);
            return Ok(None);
        }
        parent.node.memory += node.memory;
        parent.node.size += node.size;
        parent.node.height = parent.node.height.max(node.height + 1);
        match (&mut parent.node.value, key) {
            (Value::Array(items), _) => items.push(node.value),
            (Value::Object(map), Some(Key::Name(name))) => drop(map.insert(name, node.value)),
            (Value::Object(map), Some(Key::Merge)) => merge(map, node.value)?,
            _ => parent.key = Some(Key::Name(key_name(node.value)?)),
        }
        Ok(None)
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
    fn a_small_text_that_would_take_much_memory_is_refused_as_json_and_as_yaml() {
        let nest = format!("{}1{},", "{\"a\":".repeat(90), "}".repeat(90));
        let json = format!("{{\"a\": [{}1]}}", nest.repeat(1000));
        assert!(json.len() < 1 << 20);
        assert_eq!(problem(&json), Problem::TooLarge(MAX_OBJECT_MEMORY));
        assert_eq!(
            problem(&format!("# YAML\n{json}")),
            Problem::TooLarge(MAX_OBJECT_MEMORY)
        );
    }

    #[test]
    fn brackets_in_a_string_take_no_memory_of_their_own() {
        let text = serde_json::json!({"a": "\\\"{[,".repeat(500_000)}).to_string();
        assert!(read_single(text.as_bytes()).is_ok());
    }

    #[test]
    fn a_branch_is_read_from_a_document_that_is_too_large_as_a_whole() {
        let others = (0..100).map(|n| format!("  c{n}: [{}]\n", "{a: 1},".repeat(1000)));
        let text = format!("entries:\n{}  ours: [1]\n", others.collect::<String>());
        assert_eq!(problem(&text), Problem::TooLarge(MAX_OBJECT_MEMORY));
        assert_eq!(
            read_parts(text.as_bytes(), |_, key| matches!(key, "entries" | "ours")),
            Ok(serde_json::json!({"entries": {"ours": [1]}}))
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
