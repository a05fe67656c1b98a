//! Differences between two answers of the API server. A manifest is never compared with a live object: only the
//! server knows that `1000m` is `1`, and what the defaults are.

use super::pointer;
use crate::api::marks;
use serde_json::{Value, json};

/// The object without what the server and we keep on it for bookkeeping.
pub fn comparable(object: &Value) -> Value {
    let mut object = object.clone();
    pointer::remove(&mut object, "/status");
    for field in [
        "managedFields",
        "resourceVersion",
        "generation",
        "uid",
        "creationTimestamp",
    ] {
        pointer::remove(&mut object, &pointer::join("/metadata", field));
    }
    for key in [marks::DIGEST, marks::LAST_APPLIED, marks::CHANGE_CAUSE] {
        pointer::remove(&mut object, &pointer::join("/metadata/annotations", key));
    }
    if object["metadata"]["annotations"] == json!({}) {
        pointer::remove(&mut object, "/metadata/annotations");
    }
    object
}

/// The fields that differ, as JSON pointers.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    fn walk(path: String, before: &Value, after: &Value, found: &mut Vec<String>) {
        match (before, after) {
            _ if before == after => {}
            (Value::Object(old), Value::Object(new)) => {
                for key in old
                    .keys()
                    .chain(new.keys().filter(|key| !old.contains_key(*key)))
                {
                    walk(pointer::join(&path, key), &before[key], &after[key], found);
                }
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    walk(format!("{path}/{index}"), old, new, found);
                }
            }
            _ => found.push(path),
        }
    }
    let mut found = Vec::new();
    walk(
        String::new(),
        &comparable(before),
        &comparable(after),
        &mut found,
    );
    found
}
