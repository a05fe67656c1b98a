//! One reconcile. It never sleeps: it does what can be done now, says where things stand, and is woken again.

use super::{Context, interface, session::Session, worker::Slot};
use crate::{
    api::{Bundle, Failure, Reason, Retry, Timestamp, format_time, marks},
    cluster::{Sight, Target},
    health::Expressions,
    metrics::METRICS,
    status::{Progress, Report},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Pass<'a> {
    pub context: &'a Context,
    pub slot: &'a Slot,
    pub session: &'a mut Session,
    /// As it was when the pass began.
    pub bundle: Arc<Bundle>,
    /// The bundle's own cluster, as its account.
    pub home: Target,
    /// Where its members are.
    pub target: Target,
    pub sight: Sight,
    pub report: Report,
    /// Repairs that this pass has put off, against a manager that keeps writing back.
    pub contested: Vec<Failure>,
    /// The earliest time that a step has asked to be woken at.
    pub wake_at: Option<Instant>,
}

impl<'a> Pass<'a> {
    async fn reconcile(&mut self) -> Progress {
        if self.bundle.deleted_at.is_some() {
            return self.finalize().await;
        }
        if self.bundle.spec.is_suspended(Timestamp::now()) {
            return Err(self.suspend());
        }
        // Without its rules for drift, a repair could undo what is meant to be left alone.
        self.bundle
            .invalid
            .clone()
            .filter(|_| self.bundle.lacks_drift_rules)
            .map_or(Ok(()), Err)?;
        self.open_books().await?;
        self.connect().await?;
        self.look().await;

        // A newest spec that cannot go in leaves the revision in force, which is still repaired.
        let readable = self.load_in_force().await;
        self.report.blocked = self.take_in_newest().await.err();
        if let (Err(lost), None, Some(blocked)) =
            (readable, &self.session.in_force, &mut self.report.blocked)
        {
            *blocked = lost.or_also(blocked);
        }

        if let Some(revision) = self
            .session
            .in_force
            .clone()
            .filter(|_| !self.needs_readmission())
        {
            let applied = self.converge(&revision).await;
            let applied = applied.and(self.delete_spent_hooks(&revision).await);
            self.forgive_takeovers().await;
            let healths = self.assess(&revision).await;
            let finished = if applied.is_ok() {
                self.prune(&revision, &healths).await
            } else {
                Ok(())
            };
            self.report.rollout = Some(self.conclude(&revision, &healths, applied, finished).await);
        }
        self.judge_rollout().await;
        self.inform().await;
        self.close_books().await
    }

    /// Renders the spec and, where that gives a new revision, puts it in force.
    async fn take_in_newest(&mut self) -> Progress {
        self.bundle
            .invalid
            .clone()
            .map_or_else(|| interface::validate(&self.bundle.spec), Err)?;
        if let Some(wanted) = self.bundle.spec.rollback.to_revision.clone() {
            let candidate = self.pinned(&wanted).await?;
            self.report.attempted = Some(candidate.revision.clone());
            return self.admit(candidate, Ok(())).await;
        }
        let dependencies = self.check_dependencies().await;
        if self.session.books.ledger.history.is_empty() {
            // The first render may need what a dependency brings, such as a CRD.
            dependencies.clone()?;
        }
        let candidate = self
            .desired()
            .await
            .map_err(|failure| dependencies.clone().err().unwrap_or(failure))?;
        self.report.attempted = Some(candidate.revision.clone());
        self.refuse_rejected(&candidate).await?;
        self.admit(candidate, dependencies).await
    }

    pub fn new(context: &'a Context, slot: &'a Slot, session: &'a mut Session) -> Self {
        let bundle = slot.bundle();
        let home = Target::home(&context.home, &bundle);
        let report = Report::of(&bundle);
        session.turn_to(&bundle);
        Self {
            context,
            slot,
            session,
            bundle,
            target: home.clone(),
            home,
            sight: Sight::default(),
            report,
            contested: Vec::new(),
            wake_at: None,
        }
    }

    /// Gives the time of the next pass, should nothing wake the worker sooner.
    pub async fn run(mut self) -> Option<Instant> {
        let started = Instant::now();
        let result = match self.session.memo.pass.pausing() {
            Some(failure) if !self.session.kubeconfig.has_news() => Err(failure.clone()),
            _ => {
                let result = self.reconcile().await;
                self.session.memo.pass.settle(&result);
                result
            }
        };
        self.wake_by(self.session.memo.pass.due_at());
        match result {
            Ok(()) if self.bundle.deleted_at.is_some() => return None,
            Ok(()) => {}
            Err(failure) => self.report.blocked = Some(failure),
        }
        self.note_missing_account().await;
        let request = self
            .bundle
            .annotation(marks::RECONCILE_AT)
            .filter(|_| !self.bundle.spec.is_suspended(Timestamp::now()));
        self.report.reconcile_at = request.map(String::from);
        self.schedule_polls();
        self.schedule_fallback();
        self.publish().await;
        self.measure(started.elapsed());
        self.wake_at
    }

    async fn note_missing_account(&mut self) {
        let is_forbidden = self
            .report
            .blocked
            .as_ref()
            .is_some_and(|failure| failure.reason == Reason::Forbidden);
        if is_forbidden && self.account_is_missing().await {
            let account = self.bundle.spec.account();
            self.report.notes.push(format!(
                "ServiceAccount {account} does not exist; check spec.serviceAccountName."
            ));
        }
    }

    fn measure(&self, took: Duration) {
        let verdict = self
            .report
            .verdict(&self.slot.bundle().raw_status.value())
            .err();
        let outcome = match &verdict {
            None => "ready",
            Some(failure) if failure.is_stalled() => "stalled",
            Some(failure) if failure.retry == Retry::Soon => "retrying",
            Some(_) => "waiting",
        };
        METRICS
            .reconciles
            .get_or_create(&[("outcome", outcome)])
            .observe(took.as_secs_f64());
        let state = verdict.map_or((Reason::Succeeded, false), |failure| {
            (failure.reason, failure.is_stalled())
        });
        METRICS.set_bundle(&self.bundle.key, Some(state));
    }

    /// Lets go of the watches too.
    fn suspend(&mut self) -> Failure {
        *self.session = Session::new(self.context, self.slot, self.session.view.joined_late);
        let spec = &self.bundle.spec;
        let reason = spec
            .suspend_reason
            .as_ref()
            .map(|reason| format!("{reason}: "))
            .unwrap_or_default();
        let until = spec.suspend_until.as_ref().map(|until| until.0);
        // An hour at a time, so that a step of the clock is noticed.
        let left = until.map(|until| {
            Duration::try_from(until.duration_since(Timestamp::now()))
                .unwrap_or_default()
                .min(Duration::from_secs(3600))
        });
        self.wake_by(left.map(|left| Instant::now() + left));
        let end = until.map_or("spec.suspend is unset".into(), format_time);
        Failure::waiting(
            Reason::Suspended,
            format!("{reason}nothing is applied, repaired or checked until {end}"),
        )
    }

    pub async fn report_only(mut self, failure: Failure) {
        self.report.blocked = Some(failure);
        self.publish().await;
    }

    /// Evaluates CEL where it cannot hold up other workers.
    pub fn with_expressions<T>(&mut self, evaluate: impl FnOnce(&mut Expressions) -> T) -> T {
        tokio::task::block_in_place(|| evaluate(&mut self.session.memo.expressions))
    }

    /// Fails once the spec has changed or the bundle is being deleted, so that the newer wish need not wait.
    pub fn still_current(&self) -> Progress {
        if self.slot.bundle().generation == self.bundle.generation {
            Ok(())
        } else {
            Err(superseded())
        }
    }
}

pub fn superseded() -> Failure {
    Failure::waiting(Reason::Progressing, "the bundle has changed; starting over")
}
