//! Going back to a stored revision: because the spec pins it, or because a newer one failed.

use super::{pass::Pass, session::Candidate};
use crate::{
    api::{Failure, Reason, Retry, Timestamp, truncate},
    cluster::Severity,
    manifest::Occasion,
    pipeline::{Detail, Proposal},
    plan::{self, Entry, Rejection},
    status::Progress,
};
use std::{sync::Arc, time::Duration};

impl Pass<'_> {
    /// The revision that `rollback.toRevision` names. No source is needed for it.
    pub async fn pinned(&mut self, wanted: &str) -> Result<Candidate, Failure> {
        let entry = plan::history::pinned(&self.session.books.ledger.history, wanted)?.clone();
        let candidate = self.restore(&entry).await?;
        self.report
            .notes
            .push("It is pinned by spec.rollback.toRevision; the sources are not followed.".into());
        Ok(candidate)
    }

    async fn restore(&mut self, entry: &Entry) -> Result<Candidate, Failure> {
        let (storage, session, digest) =
            (self.storage(), &mut *self.session, entry.stored.revision);
        let is_in_force = session
            .books
            .ledger
            .in_force()
            .is_some_and(|entry| entry.stored.revision == digest);
        let occasion = if is_in_force {
            session.books.ledger.occasion_for(digest)
        } else {
            Occasion::Rollback
        };
        let held = session
            .in_force
            .iter()
            .chain(&session.memo.restored)
            .find(|revision| revision.digest == digest)
            .cloned();
        let revision = match held {
            Some(revision) => Ok(revision),
            None => session
                .memo
                .restoring
                .attempt(storage.load(&session.books.ledger, digest))
                .await
                .map(Arc::new),
        };
        let revision = revision
            .inspect_err(|_| self.wake_by(self.session.memo.restoring.due_at()))?
            .on(occasion);
        self.session.memo.restored = Some(revision.clone());
        Ok(Candidate {
            revision,
            stored: entry.stored.clone(),
            occasion,
        })
    }

    /// Fails where the candidate is one that was rolled back, and nobody has asked for another try.
    pub async fn refuse_rejected(&mut self, candidate: &Candidate) -> Progress {
        let is_retry = self.is_reconcile_requested() || !self.bundle.spec.rollback.on_failure;
        let ledger = &mut self.session.books.ledger;
        ledger.rejected.take_if(|rejected| {
            is_retry
                || rejected.stored.revision != candidate.revision.digest
                    && ledger
                        .history
                        .first()
                        .is_some_and(|entry| entry.stored.revision == candidate.revision.digest)
        });
        let Some(rejected) = ledger
            .rejected
            .as_mut()
            .filter(|rejected| rejected.stored.revision == candidate.revision.digest)
        else {
            return Ok(());
        };
        rejected.stored = candidate.stored.clone();
        let cause = format!(
            "revision {} was rolled back, and is not tried again until the inputs change or a reconcile is requested. It failed with {}",
            rejected.stored.revision.short(),
            rejected.cause
        );
        // What the bad revision added may be held by the prune guard.
        if let Some(entry) = ledger.in_force().cloned() {
            let fallback = self.restore(&entry).await?;
            self.admit(fallback, Ok(())).await.map_err(|held| Failure {
                message: format!("{held}\nBesides, {cause}"),
                ..held
            })?;
        }
        Err(Failure::permanent(Reason::RolledBack, cause))
    }

    /// Notes how the revision in force has fared and, with `rollback.onFailure`, replaces one that has failed.
    pub async fn judge_rollout(&mut self) {
        let Some(entry) = self
            .session
            .books
            .ledger
            .in_force()
            .filter(|entry| !entry.is_proven)
            .cloned()
        else {
            return;
        };
        let Some(failure) = self.failure_of(&entry) else {
            return;
        };
        let cause = truncate(
            &self
                .report
                .hide_secrets(&format!("{}: {failure}", failure.reason.as_str())),
            1024,
        );
        self.session.books.ledger.history[0].failure = Some(cause.clone());
        let rollback = &self.bundle.spec.rollback;
        if !rollback.on_failure || rollback.to_revision.is_some() {
            return;
        }
        let ledger = &self.session.books.ledger;
        let stop = |why: String| Some(Failure::permanent(Reason::RollbackFailed, why));
        if let Some(rejected) = ledger
            .rejected
            .as_ref()
            .filter(|_| entry.occasion == Occasion::Rollback)
        {
            let why = format!(
                "the rollback failed too, and nothing more is tried: {cause}\nRevision {} had failed with {}",
                rejected.stored.revision.short(),
                rejected.cause
            );
            return self.report.blocked = self
                .report
                .blocked
                .take()
                .filter(|blocked| blocked.reason != Reason::RolledBack)
                .or(stop(why));
        }
        let Some(fallback) = ledger
            .history
            .iter()
            .find(|earlier| earlier.is_proven && earlier.stored.revision != entry.stored.revision)
            .cloned()
        else {
            return self
                .report
                .notes
                .push("There is no earlier healthy revision to roll back to.".into());
        };
        match self
            .roll_back(
                &fallback,
                Rejection {
                    stored: entry.stored,
                    cause: cause.clone(),
                },
            )
            .await
        {
            Ok(()) => {
                let message = format!(
                    "rolling back to revision {}, after {cause}",
                    fallback.stored.revision.short()
                );
                self.event(Severity::Warning, Reason::RolledBack, &message)
                    .await;
                (self.report.blocked, self.report.rollout) =
                    (Some(Failure::waiting(Reason::Progressing, message)), None);
                self.wake_in(Duration::ZERO);
            }
            Err(obstacle) => {
                let why = format!(
                    "revision {} cannot be restored: {obstacle}\nThe newer one failed with {cause}",
                    fallback.stored.revision.short()
                );
                self.report.blocked =
                    Some(Failure::new(Reason::RollbackFailed, obstacle.retry, why));
            }
        }
    }

    fn failure_of(&mut self, entry: &Entry) -> Option<Failure> {
        let rollout = self.report.rollout.as_ref()?;
        let unhealthy = rollout
            .healthy
            .clone()
            .err()
            .filter(|failure| rollout.waits_for_health && failure.is_stalled());
        match rollout.applied.clone() {
            // An outage says nothing about the revision.
            _ if !self.sight.blind.is_empty() || self.still_current().is_err() => None,
            Err(failure) if failure.reason == Reason::ClusterUnreachable => None,
            Err(failure) if failure.retry == Retry::Soon => Some(failure)
                .filter(|_| self.has_passed(entry.started_at, self.bundle.spec.timeout())),
            Err(failure) if failure.is_stalled() => Some(failure),
            _ => unhealthy,
        }
    }

    /// It needs no approval, and a held prune does not hold it up. The rejection is saved in the same write.
    async fn roll_back(&mut self, fallback: &Entry, rejection: Rejection) -> Progress {
        let candidate = self.restore(fallback).await?;
        let (bundle, revision, seen) = (&*self.bundle, &*candidate.revision, &self.sight.seen);
        let proposal = Proposal {
            bundle,
            target: &self.target,
            revision,
            ledger: &self.session.books.ledger,
            seen,
        };
        let checked = self
            .session
            .memo
            .rolling_back
            .attempt(proposal.preflight(Detail::Validity))
            .await;
        self.wake_by(self.session.memo.rolling_back.due_at());
        checked?;
        let (seen, spec) = (&self.sight.seen, &self.bundle.spec);
        let mut removals = plan::prunable(seen, revision, spec);
        if plan::hold(&removals, seen, 0, revision, spec).is_some() {
            removals.clear();
        }
        self.put_in_force(candidate, &removals, Some(rejection))
            .await
    }

    /// Time that the controller was away does not count against a revision that it had yet to apply.
    pub fn restart_clock(&mut self) {
        if let Some(entry) = self.session.books.ledger.history.first_mut()
            && self.bundle.spec.rollback.on_failure
            && entry.applied_at.is_none()
            && entry.failure.is_none()
        {
            entry.started_at = Timestamp::now();
        }
    }
}
