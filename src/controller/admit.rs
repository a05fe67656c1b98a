//! The door through which a revision comes into force: dependencies, preflight, the prune guard, and the record.

use super::{pass::Pass, session::Candidate};
use crate::{
    api::{Approval, Bundle, Failure, HealthState, Plan, Reason, Timestamp, marks},
    manifest::Occasion,
    pipeline::{Detail, Proposal},
    plan::{self, Inventory, Rejection, Removal},
    status::Progress,
};

impl Pass<'_> {
    pub async fn admit(&mut self, candidate: Candidate, dependencies: Progress) -> Progress {
        let (revision, ledger) = (&candidate.revision, &self.session.books.ledger);
        let removals = plan::prunable(&self.sight.seen, revision, &self.bundle.spec);
        let is_in_force = !self.needs_readmission()
            && ledger
                .in_force()
                .is_some_and(|entry| entry.stored.revision == revision.digest);
        if is_in_force
            && removals
                .iter()
                .all(|removal| ledger.may_remove.contains(&removal.digest().fingerprint()))
        {
            return self.keep_in_force(candidate).await;
        }
        dependencies?;
        if let Err(refusal) = self.judge(&candidate, &removals).await {
            if self.report.plan.is_some() {
                self.keep_pending(&candidate).await?;
            }
            return Err(refusal);
        }
        self.still_current()?;
        self.put_in_force(candidate, &removals, None).await
    }

    /// Whether what is in force was let in on other terms: for another cluster or, while approved and not yet applied,
    /// for another account.
    pub fn needs_readmission(&self) -> bool {
        let (spec, entry) = (&self.bundle.spec, self.session.books.ledger.in_force());
        self.has_moved()
            || spec.approval == Approval::Manual
                && entry.is_some_and(|entry| {
                    entry.applied_at.is_none() && entry.account != spec.account()
                })
    }

    /// A refusal stands until its retry is due, or the plan is another one.
    async fn judge(&mut self, candidate: &Candidate, removals: &[Removal]) -> Progress {
        let session = &mut *self.session;
        let (bundle, revision, seen) = (&*self.bundle, &*candidate.revision, &self.sight.seen);
        let proposal = Proposal {
            bundle,
            target: &self.target,
            revision,
            ledger: &session.books.ledger,
            seen,
        };
        let digest = proposal.plan_digest(removals);
        let memo = &mut session.memo;
        if memo.judged.replace(digest) != Some(digest) {
            (memo.admission, memo.plan) = Default::default();
        }
        if memo.admission.standing().is_none() {
            let is_approved = bundle.annotation(marks::APPROVE) == Some(&digest.to_string());
            let hold = plan::hold(
                removals,
                seen,
                proposal.ledger.borrowed.len(),
                revision,
                &bundle.spec,
            )
            .filter(|_| !is_approved);
            // A pin is the decision of someone who may approve.
            let is_new_pin = bundle.spec.rollback.to_revision.is_some()
                && proposal
                    .ledger
                    .in_force()
                    .is_some_and(|entry| entry.stored.revision != revision.digest);
            let is_manual = bundle.spec.approval == Approval::Manual && !is_new_pin && !is_approved;
            let needs_plan = hold.is_some() || is_manual;
            let previews = proposal
                .preflight(if needs_plan {
                    Detail::Paths
                } else {
                    Detail::Validity
                })
                .await;
            let plan =
                previews.map(|previews| needs_plan.then(|| proposal.plan(previews, removals)));
            memo.plan = plan.clone().ok().flatten();
            match plan {
                Ok(None) => memo.admission = Default::default(),
                Ok(Some(plan)) => memo.admission.note(&await_approval(bundle, &plan, hold)),
                Err(failure) => memo.admission.note(&failure),
            }
        }
        self.report.plan = memo.plan.clone();
        let (refusal, due_at) = (memo.admission.last().cloned(), memo.admission.due_at());
        self.wake_by(due_at);
        refusal.map_or(Ok(()), Err)
    }

    /// What is shown for approval must be what is applied, even from a chart that renders differently each time.
    async fn keep_pending(&mut self, candidate: &Candidate) -> Progress {
        if self.session.memo.shelved != Some(candidate.revision.digest) {
            self.mark_bundle().await?;
            self.shelve(candidate).await?;
            self.session.memo.shelved = Some(candidate.revision.digest);
        }
        self.session.books.ledger.pending = Some(candidate.stored.clone());
        Ok(())
    }

    /// Everything is recorded before the first write, so that a crash at any point loses track of nothing.
    pub async fn put_in_force(
        &mut self,
        mut candidate: Candidate,
        removals: &[Removal],
        rejection: Option<Rejection>,
    ) -> Progress {
        self.session
            .books
            .ledger
            .inventory
            .extend(Inventory::of(&candidate.revision));
        self.mark_bundle().await?;
        self.shelve(&candidate).await?;
        let has_moved = self.has_moved();
        if has_moved {
            self.warn_of_move().await;
            candidate.occasion = Occasion::Install;
            candidate.revision = candidate.revision.on(Occasion::Install);
        }
        let (revision, ledger) = (&candidate.revision, &mut self.session.books.ledger);
        ledger.move_to(&self.target.remote_id);
        ledger.home = self.target.owner.home.clone();
        if has_moved
            || ledger
                .in_force()
                .is_none_or(|entry| entry.stored.revision != revision.digest)
        {
            ledger
                .history
                .iter_mut()
                .take(1)
                .for_each(|replaced| replaced.was_rolled_back = rejection.is_some());
            ledger.begin(
                revision,
                candidate.stored.clone(),
                candidate.occasion,
                Timestamp::now(),
            );
            ledger.rejected = rejection;
        }
        ledger.history[0].account = self.bundle.spec.account().into();
        ledger.pending = None;
        ledger.may_remove = removals
            .iter()
            .map(|removal| removal.digest().fingerprint())
            .collect();
        self.session.in_force = None;
        self.save_books().await?;
        (self.session.memo.members, self.session.memo.pods) = Default::default();
        // A hook, or a Job that failed, may still be there from the last time that this revision was tried.
        for member in revision.members.iter().filter(|member| {
            member.runs_once() && self.session.books.ledger.receipt(member).is_none()
        }) {
            if self.sight.seen.get(&member.id).is_some_and(|live| {
                live.content == Some(member.digest)
                    && (live.health.state == HealthState::Failed
                        || member.directives.hook.is_some())
            }) {
                self.session
                    .memo
                    .members
                    .entry(member.id.clone())
                    .or_default()
                    .rerun = true;
            }
        }
        self.session.in_force = Some(candidate.revision);
        self.look().await;
        Ok(())
    }

    async fn keep_in_force(&mut self, candidate: Candidate) -> Progress {
        if self.session.in_force.is_none() {
            // Its stored copy was lost, and has just been rendered again.
            self.shelve(&candidate).await?;
            self.session.memo.loading = Default::default();
        }
        if let Some(entry) = self.session.books.ledger.history.first_mut() {
            entry.stored = candidate.stored;
        }
        self.session.books.ledger.pending = None;
        self.session.in_force = Some(candidate.revision);
        Ok(())
    }

    async fn shelve(&mut self, candidate: &Candidate) -> Progress {
        let stored = self.storage().store(&candidate.revision).await;
        let parts = stored.map_err(|error| {
            error
                .failure(Reason::ApplyFailed)
                .at("storing the revision")
        })?;
        self.session
            .books
            .ledger
            .shelf
            .insert(candidate.revision.digest, parts);
        Ok(())
    }
}

fn await_approval(bundle: &Bundle, plan: &Plan, hold: Option<String>) -> Failure {
    let (namespace, name) = (&bundle.key.namespace, &bundle.key.name);
    let command = format!(
        "kubectl -n {namespace} annotate --overwrite mb/{name} {}={}",
        marks::APPROVE,
        plan.revision
    );
    let counts = format!(
        "{} to create, {} to change, {} to delete",
        plan.create, plan.update, plan.delete
    );
    let remedy = format!("see status.plan, or `kubectl bundle plan`. To go ahead: {command}");
    match (bundle.spec.approval, hold) {
        (Approval::Automatic, Some(cause)) => {
            Failure::permanent(Reason::PruneBlocked, format!("{cause}; {remedy}"))
        }
        (_, Some(cause)) => Failure::waiting(
            Reason::AwaitingApproval,
            format!("{counts}; mind that {cause}; {remedy}"),
        ),
        (_, None) => Failure::waiting(Reason::AwaitingApproval, format!("{counts}; {remedy}")),
    }
}
