//! When the next pass is due, should no watch wake the worker sooner.

use super::pass::Pass;
use crate::{
    api::{Retry, Timestamp},
    cluster::POLL_INTERVAL,
};
use std::time::{Duration, Instant};

impl Pass<'_> {
    pub fn wake_by(&mut self, time: Option<Instant>) {
        self.wake_at = self.wake_at.into_iter().chain(time).min();
    }

    pub fn wake_in(&mut self, pause: Duration) {
        self.wake_by(Some(Instant::now() + pause));
    }

    /// Whether `span` has passed since `start`. If not, the worker is woken when it has.
    pub fn has_passed(&mut self, start: Timestamp, span: Duration) -> bool {
        let elapsed =
            Duration::try_from(Timestamp::now().duration_since(start)).unwrap_or_default();
        if elapsed < span {
            self.wake_in(span - elapsed);
        }
        elapsed >= span
    }

    pub fn schedule_fallback(&mut self) {
        let steps = self
            .report
            .rollout
            .iter()
            .flat_map(|rollout| [&rollout.applied, &rollout.finished])
            .filter_map(|step| step.as_ref().err());
        let fallback = &mut self.session.memo.fallback;
        match steps
            .chain(&self.report.blocked)
            .find(|failure| failure.retry == Retry::Soon)
        {
            Some(failure) if fallback.standing().is_none() => fallback.note(failure),
            Some(_) => {}
            None => *fallback = Default::default(),
        }
        self.wake_by(self.session.memo.fallback.due_at());
    }

    /// Where no watch can wake the worker, a timer must, and the status says so.
    pub fn schedule_polls(&mut self) {
        let session = &*self.session;
        let readers = [
            &session.memo.inputs,
            &session.guests,
            &session.references,
            &session.kubeconfig,
        ];
        let objects: Vec<_> = readers
            .iter()
            .flat_map(|reader| reader.polled())
            .map(|(id, due)| (id.kind.clone(), due))
            .collect();
        let is_settled = self.report.verdict(&self.bundle.raw_status.value()).is_ok();
        let pause = if is_settled && self.sight.blind.is_empty() {
            POLL_INTERVAL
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
            self.report.notes.push(format!(
                "The controller may not watch {kinds}, so changes there are seen only by polling."
            ));
        }
    }
}
