//! Finds, in its pods, why a workload is unhealthy.

use super::{backoff::growing_pause, pass::Pass};
use crate::{
    api::{self, text},
    cluster::{Address, ApiError, Kind, Query},
    health::{self, Health},
    manifest::Member,
};
use serde_json::Value;
use std::time::Instant;

/// How many workloads have their pods looked at.
const MAX_EXPLAINED: usize = 5;

impl Pass<'_> {
    /// A pod's trouble does not show on its workload, so pods are polled, less and less often, while it is unhealthy.
    pub async fn look_at_pods(&mut self, unhealthy: &[(&Member, Health)]) {
        let started = unhealthy
            .iter()
            .filter(|(member, _)| self.session.books.ledger.receipt(member).is_some());
        let workloads = started.filter_map(|(member, _)| {
            Some((
                &member.id,
                health::pod_selector(&member.id.kind, &member.json.value())?,
            ))
        });
        let workloads: Vec<_> = workloads.take(MAX_EXPLAINED).collect();
        let pods = &mut self.session.memo.pods;
        if workloads.is_empty() {
            return;
        }
        if pods.next_look.is_some_and(|due| due <= Instant::now()) {
            pods.found.clear();
            for (id, labels) in workloads {
                let address = Address::all(&Kind::pods(), id.namespace.as_deref());
                let mut cause = None;
                let note = |pod: Value| {
                    let trouble = health::trouble_of_pod(&pod["status"])
                        .filter(|_| pod["metadata"]["deletionTimestamp"].is_null());
                    cause = cause.take().or(trouble.map(|trouble| {
                        format!(
                            "pod {}: {}",
                            text(&pod["metadata"]["name"]),
                            api::truncate(&trouble, 400)
                        )
                    }));
                };
                if let Err(ApiError::Denied(_)) = self
                    .target
                    .api
                    .list(
                        &address,
                        Query {
                            labels: &labels,
                            ..Query::default()
                        },
                        note,
                    )
                    .await
                {
                    cause = Some(
                        "its pods' cause is unknown, since the account may not list pods".into(),
                    );
                }
                pods.found.extend(cause.map(|cause| (id.clone(), cause)));
            }
            pods.next_look = None;
        }
        let looks = &mut pods.looks;
        let due = *pods.next_look.get_or_insert_with(|| {
            *looks += 1;
            Instant::now() + growing_pause(*looks / 2, 1.0, 60.0)
        });
        self.wake_by(Some(due));
    }

    pub fn explained(&self, member: &Member, health: &Health) -> String {
        match self.session.memo.pods.found.get(&member.id) {
            Some(cause) => format!("{}; {cause}", health.message),
            None => health.message.clone(),
        }
    }
}
