//! Why a workload's pods do not run.

use crate::{
    api::{items, text},
    manifest::GroupKind,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

/// The label selector of a workload's pods.
pub fn pod_selector(kind: &GroupKind, workload: &Value) -> Option<String> {
    if kind.is_job() {
        return Some(format!(
            "batch.kubernetes.io/job-name={}",
            text(&workload["metadata"]["name"])
        ));
    }
    if !kind.rolls_out() && kind.pair() != ("apps", "ReplicaSet")
        || workload["spec"]["replicas"] == 0
    {
        return None;
    }
    let selector: LabelSelector =
        serde_json::from_value(workload["spec"]["selector"].clone()).ok()?;
    kube::core::Selector::try_from(selector)
        .ok()
        .map(|selector| selector.to_string())
}

/// What is wrong with a pod, from its status; nothing for one that is only starting.
pub fn trouble_of_pod(status: &Value) -> Option<String> {
    let told = |part: &Value| match text(&part["message"]) {
        "" => text(&part["reason"]).to_string(),
        message => format!("{}: {message}", text(&part["reason"])),
    };
    for container in items(&status["initContainerStatuses"])
        .iter()
        .chain(items(&status["containerStatuses"]))
    {
        let (name, state) = (text(&container["name"]), &container["state"]);
        if !matches!(
            text(&state["waiting"]["reason"]),
            "" | "ContainerCreating" | "PodInitializing"
        ) {
            return Some(format!("container {name}: {}", told(&state["waiting"])));
        }
        if let Some(code) = state["terminated"]["exitCode"]
            .as_i64()
            .filter(|code| *code != 0)
        {
            return Some(format!(
                "container {name} exited with {code} ({})",
                text(&state["terminated"]["reason"])
            ));
        }
    }
    let unscheduled =
        |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    items(&status["conditions"])
        .iter()
        .find(unscheduled)
        .or(status["reason"].is_string().then_some(status))
        .map(told)
}
