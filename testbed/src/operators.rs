//! A stand-in for other people's operators: it reports their resources as ready, once for each generation.
//!
//! It answers for the kinds that the controller expects an answer for. Tests play any other operator themselves.

use crate::Client;
use serde_json::{Value, json};
use std::{collections::HashSet, sync::Mutex};

/// Between them, these are what the kinds in `src/health/known.yaml` wait for.
const CONDITIONS: [&str; 7] = [
    "Ready",
    "Available",
    "Installed",
    "Healthy",
    "Successful",
    "FullyApplied",
    "AllReplicasReady",
];

pub fn start(client: &Client) {
    let followed = Mutex::new(HashSet::new());
    client.follow(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions".into(),
        move |client, definition| {
            let spec = &definition["spec"];
            let [group, kind, plural] = [
                &spec["group"],
                &spec["names"]["kind"],
                &spec["names"]["plural"],
            ]
            .map(|name| name.as_str().unwrap());
            let stored = spec["versions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|version| version["storage"] == true)
                .unwrap();
            // A rough test is enough, and spares a watch on each of a chart's other kinds.
            let is_known = include_str!("../../src/health/known.yaml")
                .lines()
                .any(|line| {
                    let listed = line
                        .strip_prefix("- {group: ")
                        .and_then(|rest| rest.split([',', '}']).next());
                    listed.is_some_and(|listed| group.ends_with(listed))
                        && (line.contains(kind) || !line.contains("kinds:"))
                });
            if is_known && followed.lock().unwrap().insert(format!("{plural}.{group}")) {
                let (root, plural) = (
                    format!("/apis/{group}/{}", stored["name"].as_str().unwrap()),
                    plural.to_string(),
                );
                client.follow(format!("{root}/{plural}"), move |client, object| {
                    report(client, &root, &plural, object)
                });
            }
        },
    );
}

fn report(client: &Client, root: &str, plural: &str, object: &Value) {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let (first, generation) = (&status["conditions"][0], &metadata["generation"]);
    // What a test has written stands.
    let is_unanswered = status.is_null() || status["observedGeneration"] == -1;
    let is_outdated =
        first["reason"] == "StandIn" && first["message"] != generation.to_string().as_str();
    if !is_unanswered && !is_outdated {
        return;
    }
    let conditions = CONDITIONS.map(|kind| {
        json!({"type": kind, "status": "True", "reason": "StandIn", "message": generation.to_string(), "lastTransitionTime": metadata["creationTimestamp"]})
    });
    let namespace = metadata["namespace"]
        .as_str()
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    let path = format!(
        "{root}{namespace}/{plural}/{}/status",
        metadata["name"].as_str().unwrap()
    );
    // It may be gone, or have a schema that wants more.
    let _ = client.try_patch(
        &path,
        &json!({"status": {"observedGeneration": generation, "conditions": conditions}}),
    );
}
