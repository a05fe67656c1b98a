//! The health of the revision in force, and where it stands.

use super::{pass::Pass, references::RECHECK};
use crate::{
    api::{
        self, DriftMode, Failure, HealthState, MAX_LISTED_RESOURCES, Reason, ResourceStatus, Retry,
        Summary, Timestamp, Truth, first_few,
    },
    cluster::Address,
    health::{self, Health},
    manifest::{GroupKind, Member, Revision},
    plan,
    status::{Progress, Rollout},
};
use serde_json::Value;
use std::{sync::Arc, time::Instant};

impl Pass<'_> {
    /// One for each member, in order.
    pub async fn assess(&mut self, revision: &Revision) -> Vec<Health> {
        let mut healths = Vec::with_capacity(revision.members.len());
        for member in &revision.members {
            healths.push(self.health_of(member).await);
        }
        healths
    }

    pub async fn health_of(&mut self, member: &Member) -> Health {
        self.note_ending(member);
        let (observed, receipt) = (
            self.sight.seen.get(&member.id).cloned(),
            self.session.books.ledger.receipt(member),
        );
        let trouble = self.session.memo.members.get(&member.id);
        if trouble.is_some_and(|trouble| trouble.rerun) {
            return Health::progressing("it is being run anew");
        }
        if let Some(failure) = self.sight.blind.get(&member.id.kind) {
            return Health::progressing(&failure.message);
        }
        let bundle = self.bundle.clone();
        let check = bundle
            .spec
            .health_checks
            .iter()
            .find(|check| GroupKind::new(&check.api_version, &check.kind) == member.id.kind);
        let (Some(check), Some(observed), Some(_)) = (check, &observed, receipt) else {
            return plan::health_of(observed.as_deref(), receipt);
        };
        if let Some((_, health)) = self
            .session
            .memo
            .checked
            .get(&member.id)
            .filter(|(version, _)| *version == observed.version)
        {
            return health.clone();
        }
        let read = async {
            let kind = self
                .target
                .cluster
                .kinds
                .require(&check.api_version, &check.kind, Reason::HealthCheckFailed)
                .await?;
            self.target
                .api
                .get::<Value>(&Address::of(&kind, &member.id))
                .await
                .map_err(|error| error.failure(Reason::HealthCheckFailed))
        };
        match read.await {
            Ok(object) => {
                let health = self.with_expressions(|expressions| {
                    health::assess_by(check, &object.unwrap_or_default(), expressions)
                });
                self.session.memo.checked.insert(
                    member.id.clone(),
                    (observed.version.clone(), health.clone()),
                );
                health
            }
            Err(failure) => {
                self.wake_in(RECHECK);
                Health::progressing(failure.message)
            }
        }
    }

    /// Unhealthy members as a wait or, once one has failed or the time is up, as a failure.
    pub async fn judge_health(&mut self, mut unhealthy: Vec<(&Member, Health)>) -> Progress {
        if unhealthy.is_empty() {
            return Ok(());
        }
        unhealthy.sort_by_key(|(_, health)| health.state);
        let is_late = self.has_passed(self.unhealthy_since(), self.bundle.spec.timeout());
        let has_failed = unhealthy
            .iter()
            .any(|(_, health)| health.state == HealthState::Failed);
        let pods = &mut self.session.memo.pods;
        // A rollback keeps the first message of a failure, so that one must have the cause.
        if (is_late || has_failed) && !std::mem::replace(&mut pods.is_final, true) {
            pods.next_look = Some(Instant::now());
        }
        self.look_at_pods(&unhealthy).await;
        let lines = unhealthy
            .iter()
            .map(|(member, health)| format!("{}: {}", member.id, self.explained(member, health)));
        let mut message = first_few(lines, 3, "\n");
        if is_late && !has_failed {
            message += &format!(
                "\nNot healthy within spec.timeout ({:?}).",
                self.bundle.spec.timeout()
            );
        }
        let (reason, retry) = if is_late || has_failed {
            (Reason::HealthCheckFailed, Retry::Never)
        } else {
            (Reason::Progressing, Retry::Waiting)
        };
        Err(Failure::new(reason, retry, message))
    }

    /// A revision's time runs from its start; once it has been healthy, from when it stopped being so.
    fn unhealthy_since(&self) -> Timestamp {
        if let Some(entry) = self
            .session
            .books
            .ledger
            .in_force()
            .filter(|entry| entry.healthy_at.is_none())
        {
            return entry.started_at;
        }
        let status = self.bundle.status();
        let condition = status
            .condition(api::HEALTHY)
            .filter(|condition| condition.status == Truth::False);
        condition
            .and_then(|condition| condition.last_transition_time.as_ref()?.parse().ok())
            .unwrap_or_else(Timestamp::now)
    }

    /// Says that a new revision is going in, and so closes its gates, where the old status could pass for its result.
    pub async fn announce(&mut self, revision: &Arc<Revision>, is_large: bool) -> Progress {
        let status = self.slot.bundle().status();
        let looks_current = status.observed_generation == Some(self.bundle.generation)
            && status.current_revision.is_some();
        if status.current_revision == Some(revision.digest.into())
            || !is_large && !looks_current && self.report.gates.is_empty()
        {
            return Ok(());
        }
        let applying = Err(Failure::waiting(
            Reason::Progressing,
            format!("applying revision {}", revision.digest.short()),
        ));
        let healths = self.assess(revision).await;
        self.report.rollout =
            Some(self.summarize(revision, &healths, applying.clone(), applying, Ok(())));
        self.write_status().await
    }

    pub async fn conclude(
        &mut self,
        revision: &Arc<Revision>,
        healths: &[Health],
        applied: Progress,
        finished: Progress,
    ) -> Rollout {
        let unhealthy = revision
            .members
            .iter()
            .zip(healths)
            .filter(|(_, health)| !health.is_healthy());
        let healthy = self
            .judge_health(
                unhealthy
                    .map(|(member, health)| (member, health.clone()))
                    .collect(),
            )
            .await;
        if healthy.is_ok() {
            self.session.memo.pods = Default::default();
        }
        if let Some(entry) = self
            .session
            .books
            .ledger
            .history
            .first_mut()
            .filter(|_| applied.is_ok())
        {
            entry.applied_at.get_or_insert_with(Timestamp::now);
            entry.healthy_at = entry.healthy_at.or(healthy.is_ok().then(Timestamp::now));
            entry.is_proven |= healthy.is_ok() || !self.bundle.spec.waits();
            self.session.books.ledger.last_applied = Some(revision.digest);
        }
        let applied = applied.and(
            self.sight
                .blind
                .values()
                .next()
                .cloned()
                .map_or(Ok(()), Err),
        );
        self.summarize(revision, healths, applied, healthy, finished)
    }

    fn summarize(
        &mut self,
        revision: &Arc<Revision>,
        healths: &[Health],
        applied: Progress,
        healthy: Progress,
        finished: Progress,
    ) -> Rollout {
        let mut listed: Vec<_> = revision.members.iter().zip(healths).collect();
        listed.sort_by_key(|(_, health)| health.state);
        let resource = |(member, health): &(&Member, &Health)| ResourceStatus {
            api_version: member.api_version.clone(),
            kind: member.id.kind.kind.clone(),
            namespace: member.id.namespace.clone(),
            name: member.id.name.clone(),
            uid: self
                .sight
                .seen
                .get(&member.id)
                .map(|observed| observed.uid.clone()),
            health: health.state,
            message: (!health.is_healthy()).then(|| self.explained(member, health)),
        };
        Rollout {
            resources: listed
                .iter()
                .take(MAX_LISTED_RESOURCES)
                .map(resource)
                .collect(),
            summary: Summary {
                total: healths.len() as i64,
                healthy: healths.iter().filter(|health| health.is_healthy()).count() as i64,
            },
            drifted: (self.bundle.spec.drift.mode != DriftMode::Ignore)
                .then(|| self.standing_drift(revision)),
            sources: self
                .session
                .books
                .ledger
                .in_force()
                .map(|entry| entry.stored.sources.clone())
                .unwrap_or_default(),
            last_applied: self.session.books.ledger.last_applied,
            waits_for_health: self.bundle.spec.waits(),
            revision: revision.clone(),
            applied,
            healthy,
            finished,
        }
    }
}
