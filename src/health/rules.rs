//! The built-in rules.

use super::{
    Health,
    conditions::{Conditions, NOT_SEEN},
    conventions,
    known::Known,
    workloads::{Pod, Workload},
};
use crate::{
    api::{GROUP, HealthState, KIND, Reason},
    manifest::GroupKind,
};
use k8s_openapi::api::core::v1::{PersistentVolumeClaimStatus, ServiceSpec};
use serde::Deserialize;
use serde_json::Value;

pub fn assess(kind: &GroupKind, object: &Value) -> Health {
    let health = unsettled(object)
        .or_else(|| check(kind, object).err())
        .unwrap_or(Health::HEALTHY);
    if health.state == HealthState::Progressing
        && object["metadata"]["deletionTimestamp"].is_null()
        && let Some(why) = reason_to_rest(kind, object)
    {
        return Health::idle(why);
    }
    health
}

fn reason_to_rest(kind: &GroupKind, object: &Value) -> Option<&'static str> {
    match kind.pair() {
        ("apps", "Deployment") => view::<Workload>(object)
            .is_paused_and_available()
            .then_some("it is paused"),
        ("batch", "Job") | (GROUP, KIND) => {
            let has_ended = object["spec"]["suspendUntil"].is_string()
                && Conditions::of(object)
                    .find("Ready")
                    .is_none_or(|ready| ready.reason != Reason::Suspended.as_str());
            (object["spec"]["suspend"] == true && !has_ended).then_some("it is suspended")
        }
        _ if kind.is_built_in() => None,
        _ => conventions::reason_to_rest(object),
    }
}

/// For a claim that no volume is being sought for yet: its class, which may be waiting for a pod.
pub fn awaited_class<'a>(kind: &GroupKind, object: &'a Value) -> Option<&'a str> {
    let is_untouched = kind.pair() == ("", "PersistentVolumeClaim")
        && object["status"]["phase"] == "Pending"
        && object["spec"]["volumeName"].is_null()
        && object["metadata"]["deletionTimestamp"].is_null()
        && object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null();
    object["spec"]["storageClassName"]
        .as_str()
        .filter(|class| is_untouched && !class.is_empty())
}

fn check(kind: &GroupKind, object: &Value) -> Result<(), Health> {
    let conditions = &Conditions::of(object);
    let workload = || view::<Workload>(object);
    match kind.pair() {
        ("apps", "Deployment") => workload().deployment(conditions),
        ("apps", "StatefulSet") => workload().stateful_set(),
        ("apps", "DaemonSet") => workload().daemon_set(),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            workload().replica_set(conditions)
        }
        ("batch", "Job") => workload().job(conditions),
        ("policy", "PodDisruptionBudget") => workload().observed().and(budget(conditions)),
        ("", "Pod") => view::<Pod>(object).check(conditions),
        ("", "PersistentVolumeClaim") => claim(view(&object["status"])),
        ("", "Service") => service(view(&object["spec"])),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(conditions),
        ("apiregistration.k8s.io", "APIService") => conditions.require("Available"),
        (GROUP, KIND) => standard(conditions).and(conditions.require("Ready")),
        _ if kind.is_built_in() => standard(conditions),
        _ => {
            conventions::check(&kind.kind, object)?;
            Known::of(kind).map_or(Ok(()), |known| known.check(object))
        }
    }
}

/// What is absent reads as empty, and so as not ready.
fn view<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

/// What holds for every kind: a status says nothing until it is about the current spec.
pub fn unsettled(object: &Value) -> Option<Health> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some(Health::progressing("it is being deleted"));
    }
    let of_ready = || Conditions::of(object).find("Ready")?.observed_generation;
    let seen = object["status"]["observedGeneration"]
        .as_i64()
        .or_else(of_ready)?;
    (seen < object["metadata"]["generation"].as_i64()?).then(|| Health::progressing(NOT_SEEN))
}

fn claim(status: PersistentVolumeClaimStatus) -> Result<(), Health> {
    match status.phase.as_deref() {
        Some("Bound") => Ok(()),
        Some("Lost") => Err(Health::failed("its volume is lost")),
        _ => Err(Health::progressing("it is not bound to a volume yet")),
    }
}

fn service(spec: ServiceSpec) -> Result<(), Health> {
    if spec.type_.as_deref() == Some("LoadBalancer")
        && spec.cluster_ip.is_none_or(|address| address.is_empty())
    {
        return Err(Health::progressing("it has no cluster IP yet"));
    }
    Ok(())
}

fn budget(conditions: &Conditions) -> Result<(), Health> {
    match conditions
        .all()
        .find(|condition| condition.reason == "SyncFailed")
    {
        Some(failed) => Err(Health::progressing(failed.cause())),
        None => Ok(()),
    }
}

fn definition(conditions: &Conditions) -> Result<(), Health> {
    match conditions.find("NamesAccepted") {
        Some(names) if names.status == "False" => Err(Health::failed(names.cause())),
        _ => conditions.require("Established"),
    }
}

fn standard(conditions: &Conditions) -> Result<(), Health> {
    conditions.forbid("Stalled", Health::failed)?;
    conditions.forbid("Reconciling", Health::progressing)?;
    match conditions.find("Ready") {
        Some(_) => conditions.require("Ready"),
        None => Ok(()),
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
            (
                "Deployment.apps",
                "spec: {paused: true}, status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}",
                Healthy,
            ),
            (
                "Deployment.apps",
                "spec: {paused: true}, status: {observedGeneration: 2, replicas: 1}",
                Progressing,
            ),
            ("Job.batch", "spec: {suspend: true}", Healthy),
            (
                "Widget.example.com",
                "status: {conditions: [{type: FetchFailed, status: 'True'}, {type: Reconciling, status: 'True'}]}",
                Progressing,
            ),
            (
                "Widget.example.com",
                "status: {state: ready, conditions: [{type: error, status: 'True'}]}",
                Healthy,
            ),
            (
                "Widget.example.com",
                "status: {phase: Running, lastBackupStatus: Failed}",
                Healthy,
            ),
            (
                "Widget.example.com",
                "status: {phase: Paused, observedGeneration: 1}",
                Progressing,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Synced, status: 'False', reason: ReconcilePaused}]}",
                Healthy,
            ),
            ("Certificate.cert-manager.io", "spec: {}", Progressing),
            (
                "HelmRelease.helm.toolkit.fluxcd.io",
                "spec: {suspend: true}, status: {observedGeneration: 1}",
                Healthy,
            ),
            (
                "CephCluster.ceph.rook.io",
                "status: {ceph: {health: HEALTH_ERR}}",
                Failed,
            ),
            (
                "Backup.example.com",
                "status: {phase: Running}",
                Progressing,
            ),
            (
                "HTTPRoute.gateway.networking.k8s.io",
                "status: {parents: [{conditions: [{type: ResolvedRefs, status: 'False'}]}]}",
                Progressing,
            ),
            ("Widget.example.com", "status: {phase: Running}", Healthy),
            (
                "Widget.example.com",
                "status: {phase: UPDATE_FAILED}",
                Failed,
            ),
            (
                "Widget.example.com",
                "status: {state: Setting up}",
                Progressing,
            ),
            ("Widget.example.com", "status: {phase: Paused}", Healthy),
            ("Widget.example.com", "status: {health: red}", Progressing),
            ("Widget.example.com", "status: {ready: false}", Progressing),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Degraded, status: 'True'}]}",
                Failed,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: NoErrors, status: 'True'}]}",
                Healthy,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False'}]}",
                Progressing,
            ),
            (
                "Widget.example.com",
                "status: {conditions: [{type: Ready, status: 'True'}, {type: BackupReady, status: 'False'}]}",
                Healthy,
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
