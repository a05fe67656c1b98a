//! When to try a failed step again.

use crate::api::{Failure, Reason, Retry};
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Backoff {
    failures: u32,
    /// The last failure, and when it stops standing: never, where no retry can help.
    last: Option<(Failure, Option<Instant>)>,
}

impl Backoff {
    pub fn note(&mut self, failure: &Failure) {
        let (first, longest) = match (failure.retry, failure.reason) {
            (Retry::Never | Retry::Waiting, _) => return self.last = Some((failure.clone(), None)),
            // Someone who has just granted a right is waiting to see it work.
            (Retry::Soon, Reason::Forbidden | Reason::ClusterUnreachable) => (0.25, 15.0),
            (Retry::Soon, _) => (0.25, 60.0),
            (Retry::Seldom, _) => (2.0, 300.0),
        };
        self.last = Some((
            failure.clone(),
            Some(Instant::now() + growing_pause(self.failures, first, longest)),
        ));
        self.failures = self.failures.saturating_add(1);
    }

    /// Notes a failure, or starts afresh after a success.
    pub fn settle<T>(&mut self, result: &Result<T, Failure>) {
        match result {
            Ok(_) => *self = Self::default(),
            Err(failure) => self.note(failure),
        }
    }

    /// Runs the step, unless its last failure still stands.
    pub async fn attempt<T>(
        &mut self,
        step: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.standing().cloned().map_or(Ok(()), Err)?;
        let result = step.await;
        self.settle(&result);
        result
    }

    /// The last failure, while it waits for a retry at a set time. One without such a time may pass at any wake.
    pub fn pausing(&self) -> Option<&Failure> {
        self.standing().filter(|_| self.due_at().is_some())
    }

    /// The last failure, until it is time to try again.
    pub fn standing(&self) -> Option<&Failure> {
        self.last
            .as_ref()
            .filter(|(_, due)| due.is_none_or(|due| Instant::now() < due))
            .map(|(failure, _)| failure)
    }

    pub fn last(&self) -> Option<&Failure> {
        self.last.as_ref().map(|(failure, _)| failure)
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.last.as_ref().and_then(|(_, due)| *due)
    }
}

/// Doubles from `first` to `longest` seconds, with jitter.
pub fn growing_pause(count: u32, first: f64, longest: f64) -> Duration {
    Duration::from_secs_f64(
        (first * f64::from(1 << count.min(20))).min(longest) * (1.0 - 0.2 * fastrand::f64()),
    )
}
