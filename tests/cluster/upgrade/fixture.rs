//! A namespace as the released controller left it, with one object on each line.

use crate::support::*;
use std::path::Path;

const KINDS: [(&str, &str); 5] = [
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "Deployment"),
    ("manifestbundle.dev/v1alpha1", "ManifestBundle"),
];

pub fn save(t: &Test, path: &Path) {
    let mut lines = String::new();
    for (api_version, kind) in KINDS {
        for mut object in t.list(&format!("{kind}?fieldSelector=metadata.name!=default")) {
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.remove("uid");
            metadata.remove("resourceVersion");
            lines += &format!(
                "{}\n",
                object.with("apiVersion", api_version).with("kind", kind)
            );
        }
    }
    std::fs::write(path, lines).unwrap();
}

pub fn load(t: &Test) {
    for line in include_str!("../../fixtures/release-0.1.0.jsonl").lines() {
        let object: Value = serde_json::from_str(line).unwrap();
        let kind = text(&object["kind"]);
        let what = format!("{kind}/{}", text(&object["metadata"]["name"]));
        t.plane
            .admin
            .send("POST", &t.path(kind), "application/json", &object)
            .unwrap();
        // A create gives every field to its own manager, and drops the status.
        let managers = &object["metadata"]["managedFields"];
        t.patch(&what, json!({"metadata": {"managedFields": managers}}));
        if kind == "ManifestBundle" {
            t.patch(
                &format!("{what}/status"),
                json!({"status": object["status"]}),
            );
        }
    }
}
