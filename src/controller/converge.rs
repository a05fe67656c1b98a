//! Brings the members in line with the revision in force: wave by wave, stage by stage, concurrently within a stage.

use super::{
    pass::Pass,
    tend::{Task, Tended, manual_fields, rival},
};
use crate::{
    api::{DriftMode, Failure, HealthState, Reason, Retry},
    cluster::{Applier, FAN_OUT, Outcome, Severity},
    manifest::{ApplyMode, Member, Revision, managed},
    plan::{self, Need, Receipt, Step, Wave},
    status::Progress,
};
use futures::{StreamExt, stream};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A change that comes back within this time of its repair is a strike.
const STRIKE_WINDOW: Duration = Duration::from_secs(5);
const FREE_STRIKES: u32 = 8;
const SLICE_PAUSE: Duration = Duration::from_millis(500);
const MAX_EVENTS_PER_STAGE: usize = 10;
/// An install smaller than this is over before anyone could read that it has begun.
const WORTH_ANNOUNCING: usize = 50;

impl Pass<'_> {
    pub async fn converge(&mut self, revision: &Arc<Revision>) -> Progress {
        let audited = self.audit_slice(revision).await;
        let (mut tasks, mut failures) = (Vec::new(), Vec::new());
        for (index, member) in revision.members.iter().enumerate() {
            match self.task_for(member, audited.contains(&index)).await {
                Ok(task) => tasks.extend(task.map(|task| (Step::of(&member.id.kind, &member.directives), Ok(task)))),
                Err(failure) => tasks.push((Step::of(&member.id.kind, &member.directives), Err(failure))),
            }
        }
        self.session.guests.sweep();
        let fresh = tasks.iter().filter(|(_, task)| task.as_ref().is_ok_and(|task| task.need == Need::Apply)).count();
        if (fresh > 0 || !self.report.gates.is_empty()) && self.bundle.deleted_at.is_none() {
            self.announce(revision, fresh > WORTH_ANNOUNCING).await?;
        }
        if tasks.iter().any(|(_, task)| task.as_ref().is_ok_and(|task| task.need == Need::Recreate)) {
            self.confirm_live().await?;
        }
        tasks.sort_by_key(|(step, _)| *step);
        let mut tasks = tasks.into_iter().peekable();
        let mut open_wave = None;
        while let Some(step) = tasks.peek().map(|(step, _)| *step) {
            let mut held = failures.iter().any(|failure| step.waits_for(failure));
            let mut stage = Vec::new();
            while let Some((_, task)) = tasks.next_if(|(next, _)| *next == step) {
                task.map_or_else(|failure| failures.push(failure), |task| stage.push(task));
            }
            if !held && open_wave != Some(step.wave) && stage.iter().any(|task| task.need == Need::Apply) {
                open_wave = Some(step.wave);
                if let Err(failure) = self.earlier_waves_are_healthy(revision, step.wave).await {
                    held = true;
                    failures.push(failure);
                }
            }
            // Only new content waits for what comes before it. A repair never does.
            stage.retain(|task| !held || task.need != Need::Apply);
            failures.extend(self.run_stage(revision, stage).await?);
        }
        Failure::summarize(failures)
    }

    /// What to do for the member now. An error is an earlier failure whose retry is not due yet.
    async fn task_for<'m>(&mut self, member: &'m Member, audited: bool) -> Result<Option<Task<'m>>, Failure> {
        self.note_ending(member);
        let (drift, observed) = (&self.bundle.spec.drift, self.sight.seen.get(&member.id).cloned());
        let ledger = &self.session.books.ledger;
        let rerun = self.session.memo.members.get(&member.id).is_some_and(|trouble| trouble.rerun);
        let mut need =
            if rerun { Need::Apply } else { plan::need(member, observed.as_deref(), ledger.receipt(member)) };
        let is_plain = member.directives.mode == ApplyMode::Own
            && !member.runs_once()
            && observed.as_ref().is_some_and(|observed| !observed.deleting);
        if need == Need::Nothing && is_plain {
            let has_strays =
                || observed.as_ref().is_some_and(|observed| !manual_fields(member, observed, drift).is_empty());
            if drift.remove_manual_fields && drift.mode == DriftMode::Correct && has_strays() {
                need = Need::Restore;
            } else if audited {
                need = Need::Verify;
            }
        }
        let (is_blind, ignores) = (self.sight.blind.contains_key(&member.id.kind), drift.mode == DriftMode::Ignore);
        let has_failed = self
            .session
            .memo
            .members
            .get(&member.id)
            .is_some_and(|trouble| trouble.revisit || trouble.backoff.last().is_some());
        let is_due = match need {
            Need::Nothing => false,
            Need::Apply | Need::Verify => true,
            Need::Visit => !ignores && (self.session.guests.follow(&self.target, &member.id).await || has_failed),
            Need::Restore | Need::Recreate => !ignores && !is_blind,
        };
        if !is_due {
            if need == Need::Nothing
                && let Some(trouble) = self.session.memo.members.get_mut(&member.id)
            {
                trouble.backoff = Default::default();
                trouble
                    .inspected
                    .take_if(|(version, _)| observed.as_ref().is_none_or(|observed| observed.version != *version));
            }
            return Ok(None);
        }
        if let Some(trouble) = self.session.memo.members.get(&member.id) {
            let version = observed.as_ref().map_or("", |observed| &observed.version);
            if matches!(need, Need::Restore | Need::Recreate)
                && trouble.inspected.as_ref().is_some_and(|(seen, _)| seen == version)
            {
                return Ok(None);
            }
            let (failure, due_at) = (trouble.backoff.pausing().cloned(), trouble.backoff.due_at());
            let truce_ends =
                trouble.strikes.and_then(truce_end).filter(|end| need != Need::Apply && Instant::now() < *end);
            if let Some(failure) = failure {
                self.wake_by(due_at);
                return Err(failure);
            }
            if truce_ends.is_some() {
                self.wake_by(truce_ends);
                self.session.memo.members.entry(member.id.clone()).or_default().revisit = true;
                let by = observed.as_deref().and_then(rival).unwrap_or("another manager");
                let remedy = "so repairs are slowed; stop it, or list the fields in spec.drift.ignore";
                self.contested.push(Failure::waiting(
                    Reason::DriftContested,
                    format!("{by} keeps changing {}, {remedy}", member.id),
                ));
                return Ok(None);
            }
        }
        let receipt = self.session.books.ledger.receipts.get(&member.id.fingerprint()).cloned();
        Ok(Some(Task { member, need, observed, receipt, rerun }))
    }

    /// Remembers how a Job ended, so that it is not run again once it has expired.
    pub fn note_ending(&mut self, member: &Member) {
        if !member.runs_once() {
            return;
        }
        let is_requested = self.is_reconcile_requested();
        let receipts = &mut self.session.books.ledger.receipts;
        let Some(receipt) =
            receipts.get_mut(&member.id.fingerprint()).filter(|receipt| receipt.content == member.digest.fingerprint())
        else {
            return;
        };
        let live = self.sight.seen.get(&member.id);
        let mut states = [live, self.sight.endings.get(&member.id)].into_iter().flatten();
        if receipt.outcome.is_none() {
            // Helm waits only for Jobs, pods and CRDs; any other hook is done once it is there.
            let is_awaited = member.id.kind.runs_to_an_end() || member.id.kind.is_crd();
            let ending = states.find(|state| state.health.is_final() && state.uid_fingerprint() == receipt.uid);
            receipt.outcome = if is_awaited {
                ending.map(|state| state.health.clone())
            } else {
                Some(crate::health::Health::HEALTHY)
            };
        } else if receipt.outcome.as_ref().is_some_and(|outcome| outcome.state == HealthState::Failed) {
            let was_deleted = live.is_none()
                && member.directives.hook.is_none()
                && member.json.value()["spec"]["ttlSecondsAfterFinished"].is_null()
                && self.sight.blind.is_empty();
            if is_requested || was_deleted {
                self.session.memo.members.entry(member.id.clone()).or_default().rerun = true;
            }
        }
    }

    /// The members whose turn in the slow audit has come.
    async fn audit_slice(&mut self, revision: &Revision) -> std::ops::Range<usize> {
        let (audit, mut slice) = (&mut self.session.audit, 0..0);
        if audit.due_at <= Instant::now() {
            slice = audit.next_member..audit.next_member + FAN_OUT;
            let is_last = slice.end >= revision.members.len();
            let pause = if is_last { self.context.options.audit_interval.into() } else { SLICE_PAUSE };
            (audit.next_member, audit.due_at) = (if is_last { 0 } else { slice.end }, Instant::now() + pause);
            if is_last && let Err(error) = self.storage().sweep(Some(&self.session.books.ledger)).await {
                tracing::warn!(%error, "could not look for stray revisions");
            }
        }
        self.wake_by(Some(self.session.audit.due_at));
        if self.bundle.spec.drift.mode == DriftMode::Ignore { 0..0 } else { slice }
    }

    async fn earlier_waves_are_healthy(&mut self, revision: &Revision, wave: Wave) -> Progress {
        let mut unhealthy = Vec::new();
        // A workload may need the very hook that follows it.
        let only_hooks = matches!(wave, Wave::After(..)) && !self.bundle.spec.waits();
        let earlier =
            revision.members.iter().filter(|member| Step::of(&member.id.kind, &member.directives).wave < wave);
        for member in earlier.filter(|member| !only_hooks || member.directives.hook.is_some()) {
            unhealthy.extend(Some((member, self.health_of(member).await)).filter(|(_, health)| !health.is_healthy()));
        }
        self.judge_health(unhealthy)
            .await
            .map_err(|failure| Failure { message: format!("{wave} waits for {failure}"), ..failure })
    }

    /// Gives the failures; fails itself only where the pass should stop.
    async fn run_stage(&mut self, revision: &Revision, tasks: Vec<Task<'_>>) -> Result<Vec<Failure>, Failure> {
        let (bundle, target) = (self.bundle.clone(), self.target.clone());
        let applier = &Applier { target: &target, spec: &bundle.spec, revision: revision.digest };
        let runs: Vec<_> = tasks.iter().map(|task| async move { (task, Box::pin(task.run(applier)).await) }).collect();
        let mut runs = stream::iter(runs).buffer_unordered(FAN_OUT);
        let (mut failures, mut stories) = (Vec::new(), Vec::new());
        while let Some((task, result)) = runs.next().await {
            match result {
                Ok(tended) => stories.extend(self.record(task, tended)),
                Err(failure) => {
                    let backoff = &mut self.session.memo.members.entry(task.member.id.clone()).or_default().backoff;
                    backoff.note(&failure);
                    let due_at = backoff.due_at();
                    self.wake_by(due_at);
                    failures.push(failure);
                }
            }
            self.still_current()?;
        }
        crate::metrics::METRICS.repairs.inc_by(stories.len() as u64);
        for story in stories.iter().take(MAX_EVENTS_PER_STAGE) {
            self.event(Severity::Normal, Reason::DriftRepaired, &format!("Repaired: {story}")).await;
        }
        Ok(failures)
    }

    /// Takes the result of a task in. Gives the story of a repair.
    fn record(&mut self, task: &Task<'_>, tended: Tended) -> Option<String> {
        let id = &task.member.id;
        let strikes = self.session.memo.members.remove(id).and_then(|trouble| trouble.strikes);
        let looked_at = task.observed.as_ref().map(|observed| observed.version.clone()).unwrap_or_default();
        let corrects = self.bundle.spec.drift.mode == DriftMode::Correct;
        let (outcome, wrote, story) = match tended {
            Tended::Applied(outcome) => (outcome, true, None),
            Tended::InSync(outcome) => {
                if strikes.is_some() {
                    self.session.memo.members.entry(id.clone()).or_default().strikes = strikes;
                }
                if !corrects {
                    self.session.memo.members.entry(id.clone()).or_default().inspected = Some((looked_at, None));
                }
                (outcome, false, None)
            }
            Tended::Drifted(outcome, drift) => {
                self.session.memo.members.entry(id.clone()).or_default().inspected = Some((looked_at, Some(drift)));
                if self.session.books.ledger.receipt(task.member).is_some() {
                    return None;
                }
                (outcome, false, None)
            }
            Tended::Repaired(outcome, story) => {
                let is_soon = |strikes: &(u32, Instant)| {
                    Instant::now() < truce_end(*strikes).unwrap_or(strikes.1) + STRIKE_WINDOW
                };
                let count = strikes.filter(is_soon).map_or(1, |(count, _)| count + 1);
                self.session.memo.members.entry(id.clone()).or_default().strikes = Some((count, Instant::now()));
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

    fn write_receipt(&mut self, Task { member, rerun, .. }: &Task<'_>, outcome: &Outcome, wrote: bool) {
        let observed = match wrote && !outcome.guest {
            true => self.session.view.learn(&mut self.sight, &member.id, &outcome.after),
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
        if let Some(entry) = ledger.history.first_mut().filter(|entry| *rerun && entry.healthy_at.is_none()) {
            entry.started_at = crate::api::Timestamp::now();
        }
        ledger.receipts.insert(member.id.fingerprint(), receipt);
    }

    /// What has drifted and is not being repaired.
    pub fn standing_drift(&mut self, revision: &Revision) -> Progress {
        let mut found = std::mem::take(&mut self.contested);
        found.extend(self.session.memo.members.values().filter_map(|trouble| trouble.inspected.as_ref()?.1.clone()));
        for (member, observed) in
            revision.members.iter().filter_map(|member| Some((member, self.sight.seen.get(&member.id)?)))
        {
            for (path, manager) in manual_fields(member, observed, &self.bundle.spec.drift) {
                let message =
                    format!("{manager} added {path} to {}; remove it, or set spec.drift.removeManualFields", member.id);
                found.push(Failure::new(Reason::ManualFields, Retry::Waiting, message));
            }
        }
        Failure::summarize(found)
    }
}

/// When the next repair may be made, once a rival has used up its strikes.
fn truce_end((count, last): (u32, Instant)) -> Option<Instant> {
    count.checked_sub(FREE_STRIKES).map(|over| last + Duration::from_secs(1 << over.min(8)))
}
