//! What the controller must remember of a bundle. This is stored data: see `docs/storage.md`.
//!
//! The invariant: whatever a bundle may have written is covered by its ledger *before* the write, and is forgotten
//! only once a consistent read shows it gone.

use super::{Entry, Rejection};
use crate::{
    api::{Bundle, Digest, Fingerprint, SourceStatus, Spec, Timestamp, marks},
    health::Health,
    manifest::{ApplyMode, GroupKind, Member, ObjectId, Occasion, Revision, is_dns_label},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    /// The remote cluster that the members are in: the UID of its `kube-system`, a space, and its URL.
    pub cluster: Option<String>,
    /// The id of the bundle's own cluster, as those members' marks have it.
    pub home: Option<String>,
    pub inventory: Inventory,
    /// Newest first. The first is in force.
    pub history: Vec<Entry>,
    /// The revision that waits for approval.
    pub pending: Option<Stored>,
    pub rejected: Option<Rejection>,
    /// By the fingerprint of the object's id.
    pub receipts: BTreeMap<Fingerprint, Receipt>,
    /// Objects of others on which `apply: Fields` may have set fields.
    pub borrowed: BTreeSet<ObjectId>,
    /// The objects whose removal passed the guard when the revision in force was let in.
    pub may_remove: BTreeSet<Fingerprint>,
    /// The number of the last history entry whose pruning was finished.
    pub pruned_through: u64,
    /// The last revision whose members were all applied.
    pub last_applied: Option<Digest>,
    /// The last value of `reconcile-at` that was acted on.
    pub handled_request: Option<String>,
    /// The types that `spec.conditions` has put into the status.
    pub declared: Vec<String>,
    /// The types that have been readiness gates. They stay closed for a new revision even while they are none.
    pub gates: BTreeSet<String>,
    /// The `statusUpdates` that were made under the revision in force, each with a remark on what was dropped.
    pub status_writes: BTreeMap<Fingerprint, Option<String>>,
    /// Whether the revision in force has any, should it be lost.
    pub has_delete_hooks: bool,
    /// The last delete hooks that have run.
    pub delete_hooks_done: Option<Occasion>,
    /// Every revision that may have Secrets, with their number.
    pub shelf: BTreeMap<Digest, usize>,
}

/// A rendered revision, and what it was rendered from.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub revision: Digest,
    pub inputs: Digest,
    #[serde(default)]
    pub sources: Vec<SourceStatus>,
}

/// Proof that a member was applied, from which drift is read with no request.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    #[serde(rename = "u")]
    pub uid: Fingerprint,
    /// Of the content that was applied.
    #[serde(rename = "c")]
    pub content: Fingerprint,
    /// Of our `managedFields` entry just after.
    #[serde(rename = "f")]
    pub fields: Option<Fingerprint>,
    /// The number of the history entry that brought this content.
    #[serde(rename = "n")]
    pub number: u64,
    /// The object is someone else's: we only use it, or set some of its fields.
    #[serde(rename = "g", skip_serializing_if = "std::ops::Not::not")]
    pub guest: bool,
    /// How it ended, for what runs once.
    #[serde(rename = "o", skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Health>,
}

impl Ledger {
    pub fn in_force(&self) -> Option<&Entry> {
        self.history.first()
    }

    pub fn has_moved(&self, to: &Option<String>) -> bool {
        let is_same =
            match [&self.cluster, to].map(|id| id.as_ref().and_then(|id| id.split_once(' '))) {
                // The UID is empty where the kubeconfig's identity may not read it.
                [Some(("", from)), Some((_, to))] | [Some((_, from)), Some(("", to))] => from == to,
                [from, to] => from.map(|(uid, _)| uid) == to.map(|(uid, _)| uid),
            };
        !self.history.is_empty() && !is_same
    }

    /// What was applied in one cluster says nothing of another.
    pub fn move_to(&mut self, cluster: &Option<String>) {
        if self.has_moved(cluster) {
            (self.receipts, self.borrowed, self.last_applied) = Default::default();
        }
        self.cluster = cluster.clone();
    }

    /// The receipt for just this content.
    pub fn receipt(&self, member: &Member) -> Option<&Receipt> {
        self.receipts
            .get(&member.id.fingerprint())
            .filter(|receipt| receipt.content == member.digest.fingerprint())
    }

    /// The borrowed objects from which the revision would take our fields back.
    pub fn returned(&self, revision: &Revision, spec: &Spec) -> Vec<ObjectId> {
        let is_still_borrowed = |id: &&ObjectId| {
            revision
                .member(id)
                .is_some_and(|member| member.directives.mode == ApplyMode::Fields)
        };
        self.borrowed
            .iter()
            .filter(|id| spec.prunes() && !is_still_borrowed(id))
            .cloned()
            .collect()
    }

    /// The revisions that are kept.
    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.history
            .iter()
            .map(|entry| &entry.stored)
            .chain(&self.pending)
            .chain(self.rejected.as_ref().map(|rejected| &rejected.stored))
    }

    /// On what occasion the revision is in force, or would come into force.
    pub fn occasion_for(&self, revision: Digest) -> Occasion {
        match self
            .in_force()
            .filter(|entry| entry.stored.revision == revision)
        {
            Some(entry) => entry.occasion,
            None if self.last_applied.is_some() => Occasion::Upgrade,
            None => Occasion::Install,
        }
    }

    /// Puts a revision in force.
    pub fn begin(
        &mut self,
        revision: &Revision,
        stored: Stored,
        occasion: Occasion,
        now: Timestamp,
    ) {
        let number = self.in_force().map_or(1, |entry| entry.number + 1);
        let was_proven = self
            .history
            .iter()
            .any(|entry| entry.is_proven && entry.stored.revision == revision.digest);
        self.history.insert(
            0,
            Entry {
                stored,
                number,
                occasion,
                started_at: now,
                ..Entry::default()
            },
        );
        self.status_writes.clear();
        let mut hooks = revision.all().flat_map(|member| &member.directives.hook);
        self.has_delete_hooks = hooks.any(|hook| {
            hook.turn(Occasion::BeforeDelete)
                .or(hook.turn(Occasion::AfterDelete))
                .is_some()
        });
        for hook in revision
            .all()
            .filter(|member| member.directives.hook.is_some())
        {
            self.receipts.remove(&hook.id.fingerprint());
        }
        // Its Jobs finished back then, and a rollback must not run them again.
        for job in revision
            .members
            .iter()
            .filter(|member| occasion == Occasion::Rollback && was_proven && member.runs_once())
        {
            if self.receipt(job).is_none() {
                let receipt = Receipt {
                    content: job.digest.fingerprint(),
                    outcome: Some(Health::HEALTHY),
                    ..Receipt::default()
                };
                self.receipts.insert(job.id.fingerprint(), receipt);
            }
        }
        let wanted: BTreeSet<_> = revision
            .all()
            .map(|member| member.id.fingerprint())
            .collect();
        self.receipts.retain(|id, _| wanted.contains(id));
        let borrowed = revision
            .members
            .iter()
            .filter(|member| member.directives.mode == ApplyMode::Fields);
        self.borrowed
            .extend(borrowed.map(|member| member.id.clone()));
    }
}

/// Where members may be. The bundle's ApplySet annotations hold a second copy.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub kinds: BTreeSet<GroupKind>,
    pub namespaces: BTreeSet<String>,
}

impl Inventory {
    pub fn of(revision: &Revision) -> Self {
        let members = revision
            .all()
            .filter(|member| member.directives.mode != ApplyMode::Fields);
        members.map(|member| &member.id).collect()
    }

    pub fn from_annotations(bundle: &Bundle) -> Self {
        let listed = |key| {
            bundle
                .annotation(key)
                .unwrap_or_default()
                .split(',')
                .filter(|item| !item.is_empty())
        };
        let kinds: BTreeSet<_> = listed(marks::SET_KINDS)
            .map(|kind| kind.to_string().into())
            .collect();
        // An ApplySet's own namespace goes without saying.
        let own = (!kinds.is_empty()).then_some(bundle.key.namespace.as_str());
        let namespaces = listed(marks::SET_NAMESPACES)
            .filter(|name| is_dns_label(name))
            .chain(own);
        Self {
            kinds,
            namespaces: namespaces.map(String::from).collect(),
        }
    }

    pub fn annotations(&self, own_namespace: &str) -> [(&'static str, String); 2] {
        let kinds: BTreeSet<_> = self.kinds.iter().map(ToString::to_string).collect();
        let others = self
            .namespaces
            .iter()
            .filter(|name| *name != own_namespace)
            .cloned();
        [
            (marks::SET_KINDS, Vec::from_iter(kinds).join(",")),
            (marks::SET_NAMESPACES, Vec::from_iter(others).join(",")),
        ]
    }

    pub fn extend(&mut self, other: Self) {
        self.kinds.extend(other.kinds);
        self.namespaces.extend(other.namespaces);
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.kinds.is_superset(&other.kinds) && self.namespaces.is_superset(&other.namespaces)
    }
}

impl<'a> FromIterator<&'a ObjectId> for Inventory {
    fn from_iter<I: IntoIterator<Item = &'a ObjectId>>(ids: I) -> Self {
        let (mut kinds, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
        for id in ids {
            kinds.insert(&id.kind);
            namespaces.extend(&id.namespace);
        }
        Self {
            kinds: kinds.into_iter().cloned().collect(),
            namespaces: namespaces.into_iter().cloned().collect(),
        }
    }
}
