//! What is remembered of each task: the member's receipt, its trouble, and how a Job ended.

use super::{
    drift::Strikes,
    pass::Pass,
    tend::{Task, Tended},
};
use crate::{
    api::{DriftMode, HealthState, Timestamp},
    cluster::Outcome,
    health::Health,
    manifest::{Member, managed},
    plan::{self, Need, Receipt},
};
use std::{sync::Arc, time::Duration};

impl Pass<'_> {
    /// Takes the result of a task in. Gives the story of a repair.
    pub fn record(&mut self, task: &Task<'_>, tended: Tended) -> Option<String> {
        let id = &task.member.id;
        let strikes = self
            .session
            .memo
            .members
            .remove(id)
            .and_then(|trouble| trouble.strikes);
        let looked_at = task
            .observed
            .as_ref()
            .map(|observed| observed.version.clone())
            .unwrap_or_default();
        let corrects = self.bundle.spec.drift.mode == DriftMode::Correct;
        let (outcome, wrote, story) = match tended {
            Tended::Applied(outcome) => (outcome, true, None),
            Tended::InSync(outcome) => {
                if strikes.is_some() {
                    self.session
                        .memo
                        .members
                        .entry(id.clone())
                        .or_default()
                        .strikes = strikes;
                }
                if !corrects {
                    self.session
                        .memo
                        .members
                        .entry(id.clone())
                        .or_default()
                        .inspected = Some((looked_at, None));
                }
                (outcome, false, None)
            }
            Tended::Drifted(outcome, drift) => {
                self.session
                    .memo
                    .members
                    .entry(id.clone())
                    .or_default()
                    .inspected = Some((looked_at, Some(drift)));
                if self.session.books.ledger.receipt(task.member).is_some() {
                    return None;
                }
                (outcome, false, None)
            }
            Tended::Repaired(outcome, story) => {
                self.session
                    .memo
                    .members
                    .entry(id.clone())
                    .or_default()
                    .strikes = Some(Strikes::after(strikes));
                (outcome, true, Some(story))
            }
        };
        self.write_receipt(task, &outcome, wrote);
        if outcome.guest && task.need != Need::Visit {
            // The trigger comes after the read this once, so the next pass reads again.
            self.wake_in(Duration::ZERO);
        }
        story
    }

    fn write_receipt(
        &mut self,
        Task { member, rerun, .. }: &Task<'_>,
        outcome: &Outcome,
        wrote: bool,
    ) {
        let observed = match wrote && !outcome.guest {
            true => self
                .session
                .view
                .learn(&mut self.sight, &member.id, &outcome.after),
            false => Arc::new(plan::Observed::of(&member.id.kind, &outcome.after)),
        };
        let ledger = &mut self.session.books.ledger;
        let earlier = ledger.receipt(member).filter(|_| !rerun);
        let receipt = Receipt {
            uid: observed.uid_fingerprint(),
            content: member.digest.fingerprint(),
            fields: if outcome.guest {
                managed::fingerprint(&outcome.after, &self.target.owner.fields_manager())
            } else {
                observed.fields
            },
            number: earlier
                .map(|earlier| earlier.number)
                .or(ledger.in_force().map(|entry| entry.number))
                .unwrap_or_default(),
            guest: outcome.guest,
            outcome: earlier.and_then(|earlier| earlier.outcome.clone()),
        };
        if let Some(entry) = ledger
            .history
            .first_mut()
            .filter(|entry| *rerun && entry.healthy_at.is_none())
        {
            entry.started_at = Timestamp::now();
        }
        ledger.receipts.insert(member.id.fingerprint(), receipt);
    }

    /// Remembers how a Job ended, so that it is not run again once it has expired.
    pub fn note_ending(&mut self, member: &Member) {
        if !member.runs_once() {
            return;
        }
        let is_requested = self.is_reconcile_requested();
        let receipts = &mut self.session.books.ledger.receipts;
        let Some(receipt) = receipts
            .get_mut(&member.id.fingerprint())
            .filter(|receipt| receipt.content == member.digest.fingerprint())
        else {
            return;
        };
        let live = self.sight.seen.get(&member.id);
        let mut states = [live, self.sight.endings.get(&member.id)]
            .into_iter()
            .flatten();
        if receipt.outcome.is_none() {
            // Helm waits only for Jobs, pods and CRDs; any other hook is done once it is there.
            let is_awaited = member.id.kind.runs_to_an_end() || member.id.kind.is_crd();
            let ending = states
                .find(|state| state.health.is_final() && state.uid_fingerprint() == receipt.uid);
            receipt.outcome = if is_awaited {
                ending.map(|state| state.health.clone())
            } else {
                Some(Health::HEALTHY)
            };
        } else if receipt
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.state == HealthState::Failed)
        {
            let was_deleted = live.is_none()
                && member.directives.hook.is_none()
                && member.json.value()["spec"]["ttlSecondsAfterFinished"].is_null()
                && self.sight.blind.is_empty();
            if is_requested || was_deleted {
                self.session
                    .memo
                    .members
                    .entry(member.id.clone())
                    .or_default()
                    .rerun = true;
            }
        }
    }
}
