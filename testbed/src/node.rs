//! A stand-in for the scheduler and the kubelet. It runs nothing: it reports what a pod's spec suggests.
//!
//! | the pod | is reported as |
//! | --- | --- |
//! | has a `nodeSelector` with the key `nowhere` | unschedulable |
//! | has an image with `missing` in its name | unable to pull it |
//! | has an image with `crash` in its name | crash-looping, or failed where it is not restarted |
//! | has an image with `slow` in its name | running, until it is annotated with `finish` |
//! | is any other | ready, or succeeded where it is not restarted |

use crate::Client;
use serde_json::{Value, json};

pub fn start(client: Client) {
    client.apply("", &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stand-in", "labels": {"kubernetes.io/os": "linux"}}}));
    client
        .try_patch("/api/v1/nodes/stand-in", &json!({"spec": {"taints": null}}))
        .unwrap();
    client.follow("/api/v1/pods".into(), report);
}

fn report(client: &Client, pod: &Value) {
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    let container = &spec["containers"][0];
    let (image, restarts) = (
        container["image"].as_str().unwrap_or_default(),
        spec["restartPolicy"] == "Always",
    );
    let waiting =
        |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
    let (phase, state) = match () {
        () if !spec["nodeSelector"]["nowhere"].is_null() => ("Pending", Value::Null),
        () if image.contains("missing") => (
            "Pending",
            waiting(
                "ImagePullBackOff",
                &format!("Back-off pulling image {image:?}"),
            ),
        ),
        () if image.contains("crash") && restarts => (
            "Running",
            waiting("CrashLoopBackOff", "back-off restarting failed container"),
        ),
        () if image.contains("crash") => (
            "Failed",
            json!({"terminated": {"exitCode": 1, "reason": "Error"}}),
        ),
        () if restarts || image.contains("slow") && metadata["annotations"]["finish"].is_null() => {
            ("Running", json!({"running": {}}))
        }
        () => (
            "Succeeded",
            json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
        ),
    };
    if pod["status"]["phase"] == phase && !pod["status"]["conditions"].is_null()
        || !metadata["deletionTimestamp"].is_null()
    {
        return;
    }
    let ready = !state["running"].is_null();
    let status = if state.is_null() {
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes are available"}]})
    } else {
        json!({
            "phase": phase,
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": metadata["creationTimestamp"]}],
            "containerStatuses": [{"name": container["name"], "image": image, "imageID": "", "ready": ready, "restartCount": 0, "state": state}],
        })
    };
    let path = Client::path(
        metadata["namespace"].as_str().unwrap(),
        &format!("Pod/{}/status", metadata["name"].as_str().unwrap()),
    );
    let fields = status.as_object().unwrap().iter();
    // The pod may be gone by now.
    let _ = client.try_patch(
        &path,
        &fields.map(|(key, value)| json!({"op": "add", "path": format!("/status/{key}"), "value": value})).collect(),
    );
}
