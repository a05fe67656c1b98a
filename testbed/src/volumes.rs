//! A stand-in for a default storage class: a claim that names no class is reported as bound.

use crate::Client;
use serde_json::{Value, json};

pub fn start(client: &Client) {
    client.follow("/api/v1/persistentvolumeclaims".into(), bind);
}

fn bind(client: &Client, claim: &Value) {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    if spec["storageClassName"].is_null() && claim["status"]["phase"] == "Pending" {
        let [namespace, name] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
        let path = Client::path(namespace, &format!("PersistentVolumeClaim/{name}/status"));
        // It may be gone already.
        let _ = client.try_patch(
            &path,
            &json!({"status": {"phase": "Bound", "capacity": spec["resources"]["requests"]}}),
        );
    }
}
