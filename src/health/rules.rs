//! The built-in rules.

use super::{Health, trouble_of_pod};
use crate::{
    api::{GROUP, KIND, items, text},
    manifest::GroupKind,
};
use serde_json::Value;

pub fn assess(kind: &GroupKind, object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let rule: fn(&Value, &Value) -> Result<(), Health> = match kind.pair() {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set,
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        ("", "PersistentVolumeClaim") => claim,
        ("", "Service") => service,
        ("policy", "PodDisruptionBudget") => |_, status| observed(status),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition,
        ("apiregistration.k8s.io", "APIService") => |_, status| require(status, "Available"),
        (GROUP, KIND) => |spec, status| standard(spec, status).and(require(status, "Ready")),
        _ => standard,
    };
    unsettled(object).unwrap_or_else(|| rule(spec, status).err().unwrap_or(Health::HEALTHY))
}

/// What holds for every kind: a status says nothing until it is about the current spec.
pub fn unsettled(object: &Value) -> Option<Health> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some(Health::progressing("it is being deleted"));
    }
    let status = &object["status"];
    let seen = status["observedGeneration"]
        .as_i64()
        .or(condition(status, "Ready")["observedGeneration"].as_i64())?;
    (seen < object["metadata"]["generation"].as_i64()?).then(|| Health::progressing(NOT_SEEN))
}

const NOT_SEEN: &str = "its controller has not seen the current spec yet";

fn observed(status: &Value) -> Result<(), Health> {
    status["observedGeneration"]
        .as_i64()
        .map(drop)
        .ok_or_else(|| Health::progressing(NOT_SEEN))
}

fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    items(&status["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

fn cause(condition: &Value) -> String {
    match (text(&condition["reason"]), text(&condition["message"])) {
        ("", "") => format!(
            "{} is {}",
            text(&condition["type"]),
            text(&condition["status"])
        ),
        (only, "") | ("", only) => only.into(),
        (reason, message) => format!("{reason}: {message}"),
    }
}

fn forbid(status: &Value, kind: &str, verdict: fn(String) -> Health) -> Result<(), Health> {
    let found = condition(status, kind);
    if found["status"] == "True" {
        Err(verdict(cause(found)))
    } else {
        Ok(())
    }
}

fn require(status: &Value, kind: &str) -> Result<(), Health> {
    match condition(status, kind) {
        Value::Null => Err(Health::progressing(format!(
            "it has no {kind} condition yet"
        ))),
        found if found["status"] == "True" => Ok(()),
        found => Err(Health::progressing(cause(found))),
    }
}

/// That each counter has reached `wanted`.
fn reached(status: &Value, wanted: i64, counters: &[(&str, &str)]) -> Result<(), Health> {
    counters
        .iter()
        .try_for_each(|(field, word)| match status[field].as_i64().unwrap_or(0) {
            count if count < wanted => Err(Health::progressing(format!(
                "{count} of {wanted} pods are {word}"
            ))),
            _ => Ok(()),
        })
}

fn no_surplus(status: &Value, wanted: i64) -> Result<(), Health> {
    match status["replicas"].as_i64().unwrap_or(0) - wanted {
        ..=0 => Ok(()),
        surplus => Err(Health::progressing(format!(
            "old pods have yet to go: {surplus}"
        ))),
    }
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn deployment(spec: &Value, status: &Value) -> Result<(), Health> {
    observed(status)?;
    let progress = condition(status, "Progressing");
    if progress["reason"] == "ProgressDeadlineExceeded" {
        return Err(Health::failed(cause(progress)));
    }
    forbid(status, "ReplicaFailure", Health::progressing)?;
    reached(
        status,
        replicas(spec),
        &[
            ("updatedReplicas", "updated"),
            ("availableReplicas", "available"),
        ],
    )?;
    no_surplus(status, replicas(spec))
}

fn stateful_set(spec: &Value, status: &Value) -> Result<(), Health> {
    observed(status)?;
    reached(status, replicas(spec), &[("readyReplicas", "ready")])?;
    let strategy = &spec["updateStrategy"];
    if strategy["type"] != "OnDelete" {
        let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
        reached(
            status,
            replicas(spec) - held_back,
            &[("updatedReplicas", "updated")],
        )?;
    }
    no_surplus(status, replicas(spec))
}

fn daemon_set(spec: &Value, status: &Value) -> Result<(), Health> {
    observed(status)?;
    let wanted = status["desiredNumberScheduled"].as_i64().unwrap_or(0);
    if spec["updateStrategy"]["type"] != "OnDelete" {
        reached(status, wanted, &[("updatedNumberScheduled", "updated")])?;
    }
    reached(status, wanted, &[("numberAvailable", "available")])
}

fn replica_set(spec: &Value, status: &Value) -> Result<(), Health> {
    observed(status)?;
    forbid(status, "ReplicaFailure", Health::progressing)?;
    reached(
        status,
        replicas(spec),
        &[("availableReplicas", "available")],
    )?;
    no_surplus(status, replicas(spec))
}

fn job(spec: &Value, status: &Value) -> Result<(), Health> {
    forbid(status, "Failed", Health::failed)?;
    let state = if spec["suspend"] == true {
        "it is suspended"
    } else {
        "it has not completed yet"
    };
    require(status, "Complete").map_err(|_| Health::progressing(state))
}

fn pod(spec: &Value, status: &Value) -> Result<(), Health> {
    let trouble = |otherwise: &str| trouble_of_pod(status).unwrap_or_else(|| otherwise.into());
    let runs_for_good = spec["restartPolicy"]
        .as_str()
        .is_none_or(|policy| policy == "Always");
    match text(&status["phase"]) {
        "Succeeded" => Ok(()),
        "Failed" => Err(Health::failed(trouble("it has failed"))),
        "Running" if !runs_for_good => {
            Err(Health::progressing(trouble("it has not completed yet")))
        }
        _ => require(status, "Ready")
            .map_err(|_| Health::progressing(trouble("it is not ready yet"))),
    }
}

fn claim(_: &Value, status: &Value) -> Result<(), Health> {
    match text(&status["phase"]) {
        "Bound" => Ok(()),
        "Lost" => Err(Health::failed("its volume is lost")),
        _ => Err(Health::progressing("it is not bound to a volume yet")),
    }
}

fn service(spec: &Value, _: &Value) -> Result<(), Health> {
    let waits = spec["type"] == "LoadBalancer" && text(&spec["clusterIP"]).is_empty();
    if waits {
        Err(Health::progressing("it has no cluster IP yet"))
    } else {
        Ok(())
    }
}

fn definition(_: &Value, status: &Value) -> Result<(), Health> {
    match condition(status, "NamesAccepted") {
        names if names["status"] == "False" => Err(Health::failed(cause(names))),
        _ => require(status, "Established"),
    }
}

fn standard(_: &Value, status: &Value) -> Result<(), Health> {
    forbid(status, "Stalled", Health::failed)?;
    forbid(status, "Reconciling", Health::progressing)?;
    if condition(status, "Ready").is_null() {
        Ok(())
    } else {
        require(status, "Ready")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::HealthState::*, manifest::yaml};

    #[test]
    fn objects_get_their_verdicts() {
        let cases = [
            (
                "Deployment.apps",
                "spec: {replicas: 0}, status: {}",
                Progressing,
            ),
            (
                "Deployment.apps",
                "status: {observedGeneration: 1, updatedReplicas: 1, availableReplicas: 1}",
                Progressing,
            ),
            (
                "Deployment.apps",
                "status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 1}",
                Healthy,
            ),
            (
                "Deployment.apps",
                "status: {observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 1}",
                Progressing,
            ),
            (
                "Deployment.apps",
                "status: {observedGeneration: 2, conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}",
                Failed,
            ),
            (
                "StatefulSet.apps",
                "status: {observedGeneration: 2, readyReplicas: 1}",
                Progressing,
            ),
            (
                "StatefulSet.apps",
                "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {observedGeneration: 2, readyReplicas: 1}",
                Healthy,
            ),
            (
                "DaemonSet.apps",
                "status: {desiredNumberScheduled: 0}",
                Progressing,
            ),
            (
                "DaemonSet.apps",
                "status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}",
                Healthy,
            ),
            (
                "ReplicaSet.apps",
                "status: {observedGeneration: 2}",
                Progressing,
            ),
            ("Job.batch", "status: {active: 1}", Progressing),
            (
                "Job.batch",
                "status: {conditions: [{type: Complete, status: 'True'}]}",
                Healthy,
            ),
            (
                "Job.batch",
                "status: {conditions: [{type: Failed, status: 'True'}]}",
                Failed,
            ),
            (
                "Pod",
                "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}",
                Healthy,
            ),
            (
                "Pod",
                "spec: {restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}",
                Progressing,
            ),
            (
                "PersistentVolumeClaim",
                "status: {phase: Pending}",
                Progressing,
            ),
            (
                "Service",
                "spec: {type: LoadBalancer, clusterIP: 10.96.0.9}",
                Healthy,
            ),
            ("PodDisruptionBudget.policy", "status: {}", Progressing),
            (
                "APIService.apiregistration.k8s.io",
                "status: {conditions: [{type: Available, status: 'False'}]}",
                Progressing,
            ),
            (
                "CustomResourceDefinition.apiextensions.k8s.io",
                "status: {}",
                Progressing,
            ),
            (
                "ManifestBundle.manifestbundle.dev",
                "status: {}",
                Progressing,
            ),
            ("Widget.example.com", "spec: {}", Healthy),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Ready, status: 'False'}]}",
                Progressing,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
                Progressing,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Stalled, status: 'True'}]}",
                Failed,
            ),
        ];
        for (kind, fields, expected) in cases {
            let object =
                yaml::read_single(format!("{{metadata: {{generation: 2}}, {fields}}}").as_bytes())
                    .unwrap();
            assert_eq!(
                assess(&kind.to_string().into(), &object).state,
                expected,
                "{kind} {fields}"
            );
        }
    }
}
