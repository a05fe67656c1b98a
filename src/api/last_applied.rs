//! A client-side `kubectl apply` drops the nulls in a chart's values when it updates a bundle, though to Helm they mean
//! "remove the default". They are still in its annotation.

use super::{Json, Spec, items};
use serde_json::Value;

/// Puts them back where the values are otherwise as they were applied. Gives the values that have changed by that.
pub fn restore_nulls(spec: &mut Spec, annotation: &str) -> Vec<String> {
    if !annotation.contains("null") {
        return Vec::new();
    }
    let applied: Value = serde_json::from_str(annotation).unwrap_or_default();
    let mut restored = Vec::new();
    for (source, applied) in spec
        .sources
        .iter_mut()
        .zip(items(&applied["spec"]["sources"]))
    {
        let applied = &applied["helm"]["values"];
        if let Some(values) = source.helm.as_mut().and_then(|helm| helm.values.as_mut())
            && values.value() != *applied
            && values.value() == without_nulls(applied)
        {
            *values = Json::of(applied);
            restored.push(applied.to_string());
        }
    }
    restored
}

pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key.clone(), without_nulls(field)))
            .collect(),
        Value::Array(list) => list.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
