//! The rules for the built-in kinds that run pods.

use super::{
    Health,
    conditions::{Conditions, NOT_SEEN},
    trouble_of_pod,
};
use k8s_openapi::api::core::v1::PodStatus;
use serde::Deserialize;

/// The fields that say how a rollout stands. Each kind has some of them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i64>,
    update_strategy: Strategy,
    paused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    replicas: i64,
    updated_replicas: i64,
    ready_replicas: i64,
    available_replicas: i64,
    desired_number_scheduled: i64,
    updated_number_scheduled: i64,
    number_available: i64,
}

impl Workload {
    pub fn deployment(&self, conditions: &Conditions) -> Result<(), Health> {
        self.observed()?;
        if let Some(progress) = conditions
            .find("Progressing")
            .filter(|progress| progress.reason == "ProgressDeadlineExceeded")
        {
            return Err(Health::failed(progress.cause()));
        }
        conditions.forbid("ReplicaFailure", Health::progressing)?;
        reached(self.status.updated_replicas, self.replicas(), "updated")?;
        reached(self.status.available_replicas, self.replicas(), "available")?;
        self.no_surplus()
    }

    pub fn stateful_set(&self) -> Result<(), Health> {
        self.observed()?;
        reached(self.status.ready_replicas, self.replicas(), "ready")?;
        if self.updates_by_itself() {
            let held_back = self.spec.update_strategy.rolling_update.partition;
            reached(
                self.status.updated_replicas,
                self.replicas() - held_back,
                "updated",
            )?;
        }
        self.no_surplus()
    }

    pub fn daemon_set(&self) -> Result<(), Health> {
        self.observed()?;
        let wanted = self.status.desired_number_scheduled;
        if self.updates_by_itself() {
            reached(self.status.updated_number_scheduled, wanted, "updated")?;
        }
        reached(self.status.number_available, wanted, "available")
    }

    pub fn replica_set(&self, conditions: &Conditions) -> Result<(), Health> {
        self.observed()?;
        conditions.forbid("ReplicaFailure", Health::progressing)?;
        reached(self.status.available_replicas, self.replicas(), "available")?;
        self.no_surplus()
    }

    pub fn job(&self, conditions: &Conditions) -> Result<(), Health> {
        conditions.forbid("Failed", Health::failed)?;
        conditions
            .require("Complete")
            .map_err(|_| Health::progressing("it has not completed yet"))
    }

    pub fn is_paused_and_available(&self) -> bool {
        self.spec.paused
            && self.observed().is_ok()
            && self.status.available_replicas >= self.status.replicas
    }

    pub fn observed(&self) -> Result<(), Health> {
        match self.status.observed_generation {
            Some(_) => Ok(()),
            None => Err(Health::progressing(NOT_SEEN)),
        }
    }

    fn replicas(&self) -> i64 {
        self.spec.replicas.unwrap_or(1)
    }

    fn updates_by_itself(&self) -> bool {
        self.spec.update_strategy.r#type != "OnDelete"
    }

    fn no_surplus(&self) -> Result<(), Health> {
        match self.status.replicas - self.replicas() {
            ..=0 => Ok(()),
            surplus => Err(Health::progressing(format!(
                "old pods have yet to go: {surplus}"
            ))),
        }
    }
}

fn reached(count: i64, wanted: i64, word: &str) -> Result<(), Health> {
    if count < wanted {
        return Err(Health::progressing(format!(
            "{count} of {wanted} pods are {word}"
        )));
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    restart_policy: Option<String>,
}

impl Pod {
    pub fn check(&self, conditions: &Conditions) -> Result<(), Health> {
        let trouble =
            |otherwise: &str| trouble_of_pod(&self.status).unwrap_or_else(|| otherwise.into());
        let runs_for_good = matches!(self.spec.restart_policy.as_deref(), None | Some("Always"));
        match self.status.phase.as_deref() {
            Some("Succeeded") => Ok(()),
            Some("Failed") => Err(Health::failed(trouble("it has failed"))),
            Some("Running") if !runs_for_good => {
                Err(Health::progressing(trouble("it has not completed yet")))
            }
            _ => conditions
                .require("Ready")
                .map_err(|_| Health::progressing(trouble("it is not ready yet"))),
        }
    }
}
