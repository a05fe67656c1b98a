//! The slow audit: a dry run of each member now and then, for drift that no fingerprint shows.

use super::{live::Live, session::Session};
use crate::cluster::FAN_OUT;
use std::{
    ops::Range,
    time::{Duration, Instant},
};

const SLICE_PAUSE: Duration = Duration::from_millis(500);

/// It goes through the members a slice at a time.
pub struct Audit {
    interval: Duration,
    due_at: Instant,
    next_member: usize,
}

impl Audit {
    pub fn new(interval: Duration) -> Self {
        // Spread over one interval, so that bundles that start together are not audited together.
        Self {
            interval,
            due_at: Instant::now() + interval.mul_f64(0.25 + fastrand::f64()),
            next_member: 0,
        }
    }
}

/// The members whose turn has come, by index. After the last, stray revisions are deleted.
pub async fn next_slice(live: &Live<'_>, session: &mut Session) -> Range<usize> {
    let (audit, mut slice) = (&mut session.audit, 0..0);
    if audit.due_at <= Instant::now() {
        slice = audit.next_member..audit.next_member + FAN_OUT;
        if slice.end < session.state.member_count() {
            (audit.next_member, audit.due_at) = (slice.end, Instant::now() + SLICE_PAUSE);
        } else {
            (audit.next_member, audit.due_at) = (0, Instant::now() + audit.interval);
            if let Err(error) = live.storage().sweep(Some(&session.state.ledger)).await {
                tracing::warn!(%error, "could not look for stray revisions");
            }
        }
    }
    session.timer.wake_at(audit.due_at);
    slice
}
