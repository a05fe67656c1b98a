//! The slow audit: a dry run of each member now and then, for drift that no fingerprint shows.

use super::pass::Pass;
use crate::{api::DriftMode, cluster::FAN_OUT, manifest::Revision};
use std::time::{Duration, Instant};

const SLICE_PAUSE: Duration = Duration::from_millis(500);

impl Pass<'_> {
    /// The members whose turn in the slow audit has come.
    pub async fn audit_slice(&mut self, revision: &Revision) -> std::ops::Range<usize> {
        let (audit, mut slice) = (&mut self.session.audit, 0..0);
        if audit.due_at <= Instant::now() {
            slice = audit.next_member..audit.next_member + FAN_OUT;
            let is_last = slice.end >= revision.members.len();
            let pause = if is_last {
                self.context.options.audit_interval.into()
            } else {
                SLICE_PAUSE
            };
            (audit.next_member, audit.due_at) =
                (if is_last { 0 } else { slice.end }, Instant::now() + pause);
            if is_last
                && let Err(error) = self.storage().sweep(Some(&self.session.books.ledger)).await
            {
                tracing::warn!(%error, "could not look for stray revisions");
            }
        }
        self.wake_by(Some(self.session.audit.due_at));
        if self.bundle.spec.drift.mode == DriftMode::Ignore {
            0..0
        } else {
            slice
        }
    }
}
