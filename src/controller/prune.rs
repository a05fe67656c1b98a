//! Removes what the revision in force no longer holds.

use super::pass::Pass;
use crate::{
    api::{Failure, Reason, first_few},
    cluster::{ApiError, FAN_OUT, Severity, remove, withdraw_fields},
    health::Health,
    manifest::{ObjectId, Revision},
    plan::{self, Inventory, Removal},
    status::Progress,
};
use futures::{StreamExt, stream};

const MAX_NAMED: usize = 8;

/// What came of removing some objects.
#[derive(Default)]
pub struct Removed {
    pub gone: Vec<ObjectId>,
    /// Deleted, but still there.
    pub leaving: Vec<ObjectId>,
    pub refused: Vec<(ObjectId, ApiError)>,
}

impl Removed {
    pub fn progress(&self, waiting: Reason) -> Progress {
        Failure::summarize(
            self.refused
                .iter()
                .map(|(id, error)| {
                    error
                        .failure(Reason::PruneFailed)
                        .at(format!("removing {id}"))
                })
                .collect(),
        )?;
        if self.leaving.is_empty() {
            return Ok(());
        }
        Err(Failure::waiting(
            waiting,
            format!(
                "waiting for {} to go; if this lasts, look at their finalizers",
                name_some(&self.leaving)
            ),
        ))
    }
}

pub fn name_some(ids: &[ObjectId]) -> String {
    first_few(ids.iter(), MAX_NAMED, ", ")
}

impl Pass<'_> {
    pub async fn prune(&mut self, revision: &Revision, healths: &[Health]) -> Progress {
        // A newest spec that is held up may want these objects again.
        if self
            .report
            .blocked
            .as_ref()
            .is_some_and(|blocked| blocked.reason != Reason::RolledBack)
        {
            return Ok(());
        }
        let result = match self.session.memo.pruning.pausing() {
            Some(failure) => Err(failure.clone()),
            None => {
                let result = self.prune_now(revision, healths).await;
                self.session.memo.pruning.settle(&result);
                result
            }
        };
        self.wake_by(self.session.memo.pruning.due_at());
        result
    }

    async fn prune_now(&mut self, revision: &Revision, healths: &[Health]) -> Progress {
        let bundle = self.bundle.clone();
        let (spec, ledger) = (&bundle.spec, &self.session.books.ledger);
        let mut removals = plan::prunable(&self.sight.seen, revision, spec);
        removals.retain(|removal| ledger.may_remove.contains(&removal.digest().fingerprint()));
        // These stay members until they are taken: released, they would be nobody's should the heir change its mind.
        let wanted = self.wanted_by_heirs(&removals).await?;
        let spared = Vec::from_iter(
            removals.extract_if(.., |removal| !removal.keep && wanted.contains(&removal.id)),
        );
        if !spared.is_empty() {
            let ids = Vec::from_iter(spared.iter().map(|removal| removal.id.clone()));
            self.report.notes.push(format!(
                "Left for another bundle to take over: {}",
                name_some(&ids)
            ));
        }
        let ledger = &self.session.books.ledger;
        let returned = ledger.returned(revision, spec);
        if !removals.is_empty() || !returned.is_empty() {
            // The old pods may still need the old objects. What has not changed since has no say in that.
            let is_recent = |member| {
                ledger
                    .receipt(member)
                    .is_some_and(|receipt| receipt.number > ledger.pruned_through)
            };
            let mut changed = revision
                .members
                .iter()
                .zip(healths)
                .filter(|(member, _)| is_recent(member));
            if spec.waits()
                && !removals.is_empty()
                && changed.any(|(_, health)| !health.is_healthy())
            {
                let ids = Vec::from_iter(removals.into_iter().map(|removal| removal.id));
                return Err(Failure::waiting(
                    Reason::Progressing,
                    format!(
                        "To be pruned once healthy, or with spec.wait false: {}",
                        name_some(&ids)
                    ),
                ));
            }
            self.confirm_live().await?;
            let removed = self.remove_all(removals, returned, false).await?;
            if !removed.gone.is_empty() {
                self.event(
                    Severity::Normal,
                    Reason::Pruned,
                    &format!("Removed from the bundle: {}", name_some(&removed.gone)),
                )
                .await;
            }
            removed.progress(Reason::Progressing)?;
        }
        let ledger = &mut self.session.books.ledger;
        ledger.may_remove = spared
            .iter()
            .map(|removal| removal.digest().fingerprint())
            .collect();
        ledger.pruned_through = ledger.in_force().map_or(0, |entry| entry.number);
        self.narrow(revision).await
    }

    /// Removes in reverse order. A refusal stops no other removal; with `patient`, a step waits for the one before.
    pub async fn remove_all(
        &mut self,
        mut removals: Vec<Removal>,
        borrowed: Vec<ObjectId>,
        patient: bool,
    ) -> Result<Removed, Failure> {
        let (mut removed, target) = (Removed::default(), self.target.clone());
        for id in borrowed {
            match withdraw_fields(&target, &id).await {
                Ok(()) => drop(self.session.books.ledger.borrowed.remove(&id)),
                Err(error) => removed.refused.push((id, error)),
            }
        }
        // Releases come first, while the account still has the rights that a later delete may take from it.
        removals.sort_by_key(|removal| !removal.keep);
        for step in removals.chunk_by(|a, b| a.keep == b.keep && (a.keep || a.step() == b.step())) {
            let runs: Vec<_> = step
                .iter()
                .map(|removal| async {
                    (removal.id.clone(), Box::pin(remove(&target, removal)).await)
                })
                .collect();
            let mut runs = stream::iter(runs).buffer_unordered(FAN_OUT);
            while let Some((id, result)) = runs.next().await {
                match result {
                    Ok(true) => {
                        self.session.view.forget(&mut self.sight, &id);
                        removed.gone.push(id);
                    }
                    Ok(false) => removed.leaving.push(id),
                    Err(error) => removed.refused.push((id, error)),
                }
                self.still_current()?;
            }
            if patient && !removed.leaving.is_empty() {
                break;
            }
        }
        removed.gone.sort();
        removed.leaving.sort();
        Ok(removed)
    }

    /// Forgets kinds and namespaces, each only once a consistent read shows no member there.
    async fn narrow(&mut self, revision: &Revision) -> Progress {
        let members = self
            .sight
            .seen
            .iter()
            .filter(|(_, observed)| observed.fields.is_some());
        let mut needed: Inventory = members.map(|(id, _)| id).collect();
        needed.extend(Inventory::of(revision));
        let recorded = &self.session.books.ledger.inventory;
        if needed.covers(recorded) || !self.sight.blind.is_empty() {
            return Ok(());
        }
        let spare_namespaces = &recorded.namespaces - &needed.namespaces;
        for kind in &recorded.kinds {
            let is_needed = needed.kinds.contains(kind);
            let namespaces = if is_needed {
                &spare_namespaces
            } else {
                &recorded.namespaces
            };
            let vacant = self
                .session
                .view
                .is_vacant(&self.target, kind, namespaces, !is_needed)
                .await;
            if !vacant.map_err(|error| {
                error
                    .failure(Reason::PruneFailed)
                    .at(format!("looking for leftovers of {kind}"))
            })? {
                return Err(Failure::transient(
                    Reason::Progressing,
                    format!("waiting for the last {kind} to go"),
                ));
            }
        }
        self.session.books.ledger.inventory = needed;
        self.session.view.fit(&self.session.books.ledger.inventory);
        Ok(())
    }
}
