//! What a worker remembers between passes. All of it can be lost: it only saves requests.

use super::{Context, backoff::Backoff, drift::Strikes, worker::Slot};
use crate::{
    api::{Bundle, Digest, Failure, Fingerprint, Plan, Timestamp, marks},
    cluster::{Books, Cluster, Reader, View},
    health::{Expressions, Health},
    manifest::{ObjectId, Occasion, Revision},
    plan::Stored,
};
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Session {
    asked: Option<Asked>,
    pub books: Books,
    pub books_are_open: bool,
    pub in_force: Option<Arc<Revision>>,
    pub kubeconfig: Reader,
    /// The target cluster, held so that its connections and watches last.
    pub cluster: Option<Arc<Cluster>>,
    pub view: View,
    /// Objects of others in the target cluster that members stand for.
    pub guests: Reader,
    /// Objects that the spec refers to.
    pub references: Reader,
    pub audit: Audit,
    pub memo: Memo,
}

/// What the user has asked for. When it changes, everything is tried anew.
#[derive(PartialEq)]
struct Asked {
    generation: i64,
    reconcile_at: Option<String>,
    approve: Option<String>,
}

/// What holds only while the user asks for the same.
#[derive(Default)]
pub struct Memo {
    /// For failures that end a pass early.
    pub pass: Backoff,
    /// For passing faults that no step has a retry of its own for.
    pub fallback: Backoff,
    pub status: Backoff,
    pub candidate: Option<Candidate>,
    /// The objects that the candidate was read from.
    pub inputs: Reader,
    pub rendering: Backoff,
    /// When remote sources are next asked.
    pub poll_at: Option<Instant>,
    /// Why the revision in force cannot be read.
    pub loading: Backoff,
    pub admission: Backoff,
    /// What `admission` and `plan` are about.
    pub judged: Option<Digest>,
    pub plan: Option<Plan>,
    /// The revision of that plan, once it is known to be stored.
    pub shelved: Option<Digest>,
    /// The stored revision that a rollback last read, or why it could not.
    pub restored: Option<Arc<Revision>>,
    pub restoring: Backoff,
    pub rolling_back: Backoff,
    pub pruning: Backoff,
    /// What each heir wants, by its resourceVersion.
    pub heirs: HashMap<String, std::collections::HashSet<ObjectId>>,
    pub members: HashMap<ObjectId, Trouble>,
    pub status_updates: HashMap<Fingerprint, Backoff>,
    pub expressions: Expressions,
    /// The verdicts of `healthChecks`, each with the resourceVersion that it is for.
    pub checked: HashMap<ObjectId, (String, Health)>,
    pub pods: PodCauses,
    pub deletion_seen_at: Option<Instant>,
    /// Since when the account has been refused the deletion of members.
    pub refused_since: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Candidate {
    pub revision: Arc<Revision>,
    pub stored: Stored,
    pub occasion: Occasion,
}

#[derive(Default)]
pub struct Trouble {
    pub backoff: Backoff,
    pub strikes: Option<Strikes>,
    /// Drift that is only reported: the resourceVersion that was looked at, and what was found.
    pub inspected: Option<(String, Option<Failure>)>,
    pub rerun: bool,
    /// Its trigger has fired, and the visit was put off.
    pub revisit: bool,
}

#[derive(Default)]
pub struct PodCauses {
    pub found: HashMap<ObjectId, String>,
    pub looks: u32,
    /// The pods have been looked at since the workload counted as failed.
    pub is_final: bool,
    pub next_look: Option<Instant>,
}

/// The slow audit goes through the members a slice at a time.
pub struct Audit {
    pub due_at: Instant,
    pub next_member: usize,
}

impl Asked {
    fn of(bundle: &Bundle) -> Self {
        let annotation = |key| bundle.annotation(key).map(String::from);
        Self {
            generation: bundle.generation,
            reconcile_at: annotation(marks::RECONCILE_AT),
            approve: annotation(marks::APPROVE),
        }
    }
}

impl Session {
    pub fn new(context: &Context, slot: &Slot, joined_late: bool) -> Self {
        let mut view = View::default();
        view.joined_late = joined_late;
        // Spread over one interval, so that bundles that start together are not audited together.
        let first_audit =
            Duration::from(context.options.audit_interval).mul_f64(0.25 + fastrand::f64());
        Self {
            asked: None,
            books: Books::default(),
            books_are_open: false,
            in_force: None,
            kubeconfig: Reader::new(slot.waker.clone()),
            cluster: None,
            view,
            guests: Reader::new(slot.waker.clone()),
            references: Reader::new(slot.waker.clone()),
            audit: Audit {
                due_at: Instant::now() + first_audit,
                next_member: 0,
            },
            memo: Memo::default(),
        }
    }

    /// For when the target is reached by other credentials, or is another cluster.
    pub fn forget_cluster(&mut self, slot: &Slot) {
        (self.view, self.memo) = Default::default();
        self.view.joined_late = true;
        self.memo.inputs.invalidate();
        (self.guests, self.references) = (
            Reader::new(slot.waker.clone()),
            Reader::new(slot.waker.clone()),
        );
    }

    pub fn has_handled(&self, bundle: &Bundle) -> bool {
        self.asked
            .as_ref()
            .is_some_and(|asked| *asked == Asked::of(bundle))
    }

    /// Forgets the memo where the user has asked for something new.
    pub fn turn_to(&mut self, bundle: &Bundle) {
        if !self.has_handled(bundle) {
            // The old triggers keep their watches running until new ones are set. The old candidate spares a render.
            let Memo {
                inputs, candidate, ..
            } = std::mem::take(&mut self.memo);
            self.memo = Memo {
                inputs,
                candidate,
                ..Memo::default()
            };
            self.memo.inputs.invalidate();
            self.kubeconfig.invalidate();
            self.guests.invalidate();
            self.references.invalidate();
            self.asked = Some(Asked::of(bundle));
        }
    }
}
