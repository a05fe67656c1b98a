//! `values` and `valuesFrom`.

use super::inputs::Gatherer;
use crate::{
    api::{Failure, Json, KeyRef, Reason, ValuesSource},
    cluster::Kind,
    manifest::{Mask, yaml},
    source::files_of,
};
use serde_json::{Map, Value, json};

const DEFAULT_KEY: &str = "values.yaml";

/// Later sources win over earlier ones, and `inline` over all.
pub async fn collect(
    gatherer: &mut Gatherer<'_>,
    sources: &[ValuesSource],
    inline: Option<&Json>,
    mask: &mut Mask,
) -> Result<Value, Failure> {
    let mut values = json!({});
    for source in sources {
        let (kind, KeyRef { name, key }) = match source {
            ValuesSource {
                config_map: Some(named),
                ..
            } => (Kind::config_maps(), named),
            ValuesSource {
                secret: Some(named),
                ..
            } => (Kind::secrets(), named),
            ValuesSource {
                bundle: Some(named),
                ..
            } => (Kind::bundles(), named),
            _ => continue,
        };
        let found = match gatherer.read(&kind, name).await? {
            Some(object) => pick(&object, key.as_deref(), source)
                .map_err(|failure| failure.at(format!("{} {name}", kind.id.kind))),
            None => Err(gatherer.missing(&kind, name)),
        };
        let found = match found {
            Err(failure) if source.optional && failure.reason == Reason::SourceUnavailable => {
                continue;
            }
            found => found?,
        };
        if source.secret.is_some() {
            mask.add_scalars(&found);
        }
        // An escaped dot is set aside while the path is split.
        let path = source
            .target_path
            .as_ref()
            .map(|path| path.replace("\\.", "\0"));
        overlay(
            &mut values,
            path.iter()
                .flat_map(|path| path.rsplit('.'))
                .fold(found, |inner, key| json!({key.replace('\0', "."): inner})),
        );
    }
    let inline = inline
        .map(|inline| yaml::from_json(inline.text()))
        .transpose()
        .map_err(|problem| Failure::permanent(Reason::InvalidSpec, problem))?;
    inline
        .into_iter()
        .for_each(|inline| overlay(&mut values, inline));
    Ok(values)
}

fn pick(object: &Value, key: Option<&str>, source: &ValuesSource) -> Result<Value, Failure> {
    let mut entries: Map<String, Value> = match source.bundle {
        Some(_) => object["status"]["outputs"]
            .as_object()
            .cloned()
            .ok_or_else(|| Failure::waiting(Reason::SourceUnavailable, "it has no outputs yet"))?,
        None => files_of(object)
            .into_iter()
            .map(|(key, bytes)| {
                (
                    key.into(),
                    yaml::decode(&bytes)
                        .unwrap_or_else(|_| String::from_utf8_lossy(&bytes))
                        .into(),
                )
            })
            .collect(),
    };
    let Some(key) = key.or(entries.contains_key(DEFAULT_KEY).then_some(DEFAULT_KEY)) else {
        return Ok(entries.into());
    };
    let value = entries.remove(key).ok_or_else(|| {
        Failure::waiting(
            Reason::SourceUnavailable,
            format!("it has no key {key:?}; add it, or mark this optional"),
        )
    })?;
    let refuse =
        |problem: String| Failure::permanent(Reason::RenderFailed, format!("{key}, {problem}"));
    match value {
        Value::String(text) if source.target_path.is_none() => {
            match yaml::read_single(text.as_bytes()).map_err(|error| refuse(error.to_string()))? {
                Value::Null => Ok(json!({})),
                mapping @ Value::Object(_) => Ok(mapping),
                _ => Err(refuse(
                    "which is no YAML mapping, needs a targetPath".into(),
                )),
            }
        }
        value if value.is_object() || source.target_path.is_some() => Ok(value),
        _ => Err(refuse("which is no mapping, needs a targetPath".into())),
    }
}

/// A null is kept: to Helm it means "remove the chart's default".
fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => top
            .into_iter()
            .for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value)),
        (base, top) => *base = top,
    }
}
