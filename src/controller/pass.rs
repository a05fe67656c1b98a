//! One reconcile. It never sleeps: it does what can be done now, says where things stand, and is woken again.

use super::{Context, interface, session::Session, worker::Slot};
use crate::{
    api::{Bundle, Failure, Reason, Retry, Timestamp, marks},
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
    wake_at: Option<Instant>,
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
        self.bundle.invalid.clone().filter(|_| self.bundle.lacks_drift_rules).map_or(Ok(()), Err)?;
        self.open_books().await?;
        self.connect().await?;
        self.look().await;

        // A newest spec that cannot go in leaves the revision in force, which is still repaired.
        let readable = self.load_in_force().await;
        self.report.blocked = self.take_in_newest().await.err();
        if let (Err(lost), None, Some(blocked)) = (readable, &self.session.in_force, &mut self.report.blocked) {
            *blocked = lost.or_also(blocked);
        }

        if let Some(revision) = self.session.in_force.clone().filter(|_| !self.needs_readmission()) {
            let applied = self.converge(&revision).await;
            let applied = applied.and(self.delete_spent_hooks(&revision).await);
            self.forgive_takeovers().await;
            let healths = self.assess(&revision).await;
            let finished = if applied.is_ok() { self.prune(&revision, &healths).await } else { Ok(()) };
            self.report.rollout = Some(self.conclude(&revision, &healths, applied, finished).await);
        }
        self.judge_rollout().await;
        self.inform().await;
        self.close_books().await
    }

    /// Renders the spec and, where that gives a new revision, puts it in force.
    async fn take_in_newest(&mut self) -> Progress {
        self.bundle.invalid.clone().map_or_else(|| interface::validate(&self.bundle.spec), Err)?;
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
        let candidate = self.desired().await.map_err(|failure| dependencies.clone().err().unwrap_or(failure))?;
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
        if self.report.blocked.as_ref().is_some_and(|failure| failure.reason == Reason::Forbidden)
            && self.account_is_missing().await
        {
            self.report.notes.push(format!(
                "ServiceAccount {} does not exist; check spec.serviceAccountName.",
                self.bundle.spec.account()
            ));
        }
        let request =
            self.bundle.annotation(marks::RECONCILE_AT).filter(|_| !self.bundle.spec.is_suspended(Timestamp::now()));
        self.report.reconcile_at = request.map(String::from);
        self.schedule_polls();
        self.schedule_fallback();
        self.publish().await;
        let verdict = self.report.verdict(&self.slot.bundle().raw_status.value()).err();
        let outcome = verdict.as_ref().map_or("ready", |failure| {
            if failure.is_stalled() {
                "stalled"
            } else if failure.retry == Retry::Soon {
                "retrying"
            } else {
                "waiting"
            }
        });
        METRICS.reconciles.get_or_create(&[("outcome", outcome)]).observe(started.elapsed().as_secs_f64());
        METRICS.set_bundle(
            &self.bundle.key,
            Some(verdict.map_or((Reason::Succeeded, false), |failure| (failure.reason, failure.is_stalled()))),
        );
        self.wake_at
    }

    /// Lets go of the watches too.
    fn suspend(&mut self) -> Failure {
        *self.session = Session::new(self.context, self.slot, self.session.view.joined_late);
        let spec = &self.bundle.spec;
        let reason = spec.suspend_reason.as_ref().map(|reason| format!("{reason}: ")).unwrap_or_default();
        let until = spec.suspend_until.as_ref().map(|until| until.0);
        // An hour at a time, so that a step of the clock is noticed.
        let left = until.map(|until| {
            Duration::try_from(until.duration_since(Timestamp::now()))
                .unwrap_or_default()
                .min(Duration::from_secs(3600))
        });
        self.wake_by(left.map(|left| Instant::now() + left));
        let end = until.map_or("spec.suspend is unset".into(), crate::api::format_time);
        Failure::waiting(Reason::Suspended, format!("{reason}nothing is applied, repaired or checked until {end}"))
    }

    pub async fn report_only(mut self, failure: Failure) {
        self.report.blocked = Some(failure);
        self.publish().await;
    }

    pub async fn connect(&mut self) -> Progress {
        let session = &mut *self.session;
        let target = self.context.remotes.target(&self.bundle, &self.home, &mut session.kubeconfig).await;
        session.kubeconfig.sweep();
        self.target = target?;
        let ledger = &session.books.ledger;
        if let Some(recorded) = ledger
            .home
            .as_ref()
            .filter(|_| !ledger.has_moved(&self.target.remote_id) && ledger.home != self.target.owner.home)
        {
            let cause = format!(
                "the remote members are marked as another cluster's; run the controller with --cluster-id={recorded}"
            );
            return Err(Failure::permanent(Reason::InvalidKubeConfig, cause));
        }
        if session
            .cluster
            .replace(self.target.cluster.clone())
            .is_some_and(|before| !Arc::ptr_eq(&before, &self.target.cluster))
        {
            session.forget_cluster(self.slot);
        }
        Ok(())
    }

    /// Whether the target is another cluster than the one that the revision in force went into.
    pub fn has_moved(&self) -> bool {
        self.session.books.ledger.has_moved(&self.target.remote_id)
    }

    pub async fn look(&mut self) {
        let earlier = std::mem::take(&mut self.sight.endings);
        self.sight = self.session.view.look(&self.target, &self.session.books.ledger.inventory).await;
        self.sight.endings = earlier.into_iter().chain(std::mem::take(&mut self.sight.endings)).collect();
    }

    /// Evaluates CEL where it cannot hold up other workers.
    pub fn with_expressions<T>(&mut self, evaluate: impl FnOnce(&mut Expressions) -> T) -> T {
        tokio::task::block_in_place(|| evaluate(&mut self.session.memo.expressions))
    }

    fn schedule_fallback(&mut self) {
        let steps = self
            .report
            .rollout
            .iter()
            .flat_map(|rollout| [&rollout.applied, &rollout.finished])
            .filter_map(|step| step.as_ref().err());
        let fallback = &mut self.session.memo.fallback;
        match steps.chain(&self.report.blocked).find(|failure| failure.retry == Retry::Soon) {
            Some(failure) if fallback.standing().is_none() => fallback.note(failure),
            Some(_) => {}
            None => *fallback = Default::default(),
        }
        self.wake_by(self.session.memo.fallback.due_at());
    }

    /// Where no watch can wake the worker, a timer must, and the status says so.
    fn schedule_polls(&mut self) {
        let session = &*self.session;
        let readers = [&session.memo.inputs, &session.guests, &session.references, &session.kubeconfig];
        let objects: Vec<_> =
            readers.iter().flat_map(|reader| reader.polled()).map(|(id, due)| (id.kind.clone(), due)).collect();
        let is_settled = self.report.verdict(&self.bundle.raw_status.value()).is_ok();
        let pause = if is_settled && self.sight.blind.is_empty() {
            crate::cluster::POLL_INTERVAL
        } else {
            Duration::from_secs(3)
        };
        if !self.sight.polled.is_empty() || !self.sight.blind.is_empty() {
            self.wake_in(pause);
        }
        let mut kinds = self.sight.polled.clone();
        for (kind, due) in objects {
            kinds.insert(kind);
            self.wake_by(Some(due.max(Instant::now() + Duration::from_secs(1))));
        }
        if !kinds.is_empty() {
            let kinds = Vec::from_iter(kinds.iter().map(ToString::to_string)).join(", ");
            self.report
                .notes
                .push(format!("The controller may not watch {kinds}, so changes there are seen only by polling."));
        }
    }

    pub fn wake_by(&mut self, time: Option<Instant>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }

    pub fn wake_in(&mut self, pause: Duration) {
        self.wake_by(Some(Instant::now() + pause));
    }

    /// Whether `span` has passed since `start`. If not, the worker is woken when it has.
    pub fn has_passed(&mut self, start: Timestamp, span: Duration) -> bool {
        let elapsed = Duration::try_from(Timestamp::now().duration_since(start)).unwrap_or_default();
        if elapsed < span {
            self.wake_in(span - elapsed);
        }
        elapsed >= span
    }

    /// Fails once the spec has changed or the bundle is being deleted, so that the newer wish need not wait.
    pub fn still_current(&self) -> Progress {
        if self.slot.bundle().generation == self.bundle.generation { Ok(()) } else { Err(superseded()) }
    }
}

pub fn superseded() -> Failure {
    Failure::waiting(Reason::Progressing, "the bundle has changed; starting over")
}
