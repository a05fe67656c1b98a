//! Reading and editing `metadata.managedFields`, where the API server records who set which field.

use super::pointer;
use crate::api::{Digest, Fingerprint, items, text};
use serde_json::{Value, json};

pub fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

pub fn manager(entry: &Value) -> &str {
    text(&entry["manager"])
}

pub fn is_main(entry: &Value) -> bool {
    entry["subresource"].is_null()
}

pub fn is_applied_by(entry: &Value, name: &str) -> bool {
    manager(entry) == name && entry["operation"] == "Apply" && is_main(entry)
}

/// Changes whenever anyone changes or removes a field that this manager applied.
pub fn fingerprint(object: &Value, name: &str) -> Option<Fingerprint> {
    let entry = entries(object)
        .iter()
        .find(|entry| is_applied_by(entry, name))?;
    Some(Digest::of([entry["fieldsV1"].to_string()]).fingerprint())
}

/// The fields of an entry, as JSON pointers into the object. A list item that the entry added counts as one field.
pub fn paths(entry: &Value, object: &Value) -> Vec<String> {
    fn walk(path: &str, fields: &Value, value: &Value, found: &mut Vec<String>) {
        for (key, below) in fields.as_object().into_iter().flatten() {
            let is_leaf = below
                .as_object()
                .is_none_or(|below| below.keys().all(|key| key == "."));
            let (path, value, whole) = match key.split_once(':') {
                Some(("f", name)) => (pointer::join(path, name), &value[name], is_leaf),
                Some((_, identity)) => {
                    let identity: Value = serde_json::from_str(identity).unwrap_or_default();
                    let matches = |item: &Value| match identity.as_object() {
                        Some(keys) => keys.iter().all(|(key, wanted)| item[key] == *wanted),
                        None => *item == identity,
                    };
                    let Some(index) = items(value).iter().position(matches) else {
                        continue;
                    };
                    (
                        format!("{path}/{index}"),
                        &value[index],
                        is_leaf || below.get(".").is_some(),
                    )
                }
                None => continue,
            };
            // A mapping whose keys have all gone to other managers is not a field of its own.
            let is_shell = key.starts_with("f:")
                && value.as_object().is_some_and(|map| !map.is_empty())
                && below.get(".").is_some();
            if !whole {
                walk(&path, below, value, found);
            } else if !is_shell {
                found.push(path);
            }
        }
    }
    let mut found = Vec::new();
    walk("", &entry["fieldsV1"], object, &mut found);
    found
}

/// The entries, with the fields of those that `gives` picks moved to `successor`. The successor's next apply then removes those
/// that it does not state. `None` where no entry is picked.
pub fn inherit(
    object: &Value,
    successor: &str,
    gives: impl Fn(&Value) -> bool,
) -> Option<Vec<Value>> {
    fn unite(into: &mut Value, from: &Value) {
        let (Some(into), Some(from)) = (into.as_object_mut(), from.as_object()) else {
            return;
        };
        for (key, below) in from {
            unite(into.entry(key).or_insert(json!({})), below);
        }
    }
    let moves = |entry: &Value| is_applied_by(entry, successor) || gives(entry);
    entries(object)
        .iter()
        .find(|entry| !is_applied_by(entry, successor) && gives(entry))?;
    let (moved, mut kept): (Vec<Value>, Vec<Value>) =
        entries(object).iter().cloned().partition(moves);
    let mut fields = json!({});
    moved
        .iter()
        .for_each(|entry| unite(&mut fields, &entry["fieldsV1"]));
    kept.push(json!({
        "manager": successor, "operation": "Apply", "apiVersion": object["apiVersion"],
        "time": moved[0]["time"], "fieldsType": "FieldsV1", "fieldsV1": fields,
    }));
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_become_pointers_with_list_items_by_index() {
        let object = json!({"metadata": {"labels": {"a/b": "c"}}, "env": [{"name": "X"}, {"name": "Y", "value": "1"}]});
        let entry = json!({"fieldsV1": {
            "f:env": {"k:{\"name\":\"Y\"}": {".": {}, "f:name": {}, "f:value": {}}},
            "f:metadata": {"f:labels": {".": {}, "f:a/b": {}}},
        }});
        assert_eq!(paths(&entry, &object), ["/env/1", "/metadata/labels/a~1b"]);
    }
}
