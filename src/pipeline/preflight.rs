//! Dry-runs every changed object before the first write, so that a bad revision changes nothing.

use crate::{
    api::{
        Bundle, ChangeAction, Digest, DriftMode, Failure, Plan, PlannedChange, Reason, items,
        truncate,
    },
    cluster::{Address, ApiError, Applier, ApplyError, Attempt, FAN_OUT, GRANT_LEAD, Target},
    manifest::{Member, ObjectId, Revision, changed_paths},
    plan::{self, Ledger, Need, Removal, Seen},
};
use futures::{StreamExt, stream};
use serde_json::Value;

const MAX_LISTED_CHANGES: usize = 100;
const MAX_LISTED_PATHS: usize = 10;
/// Past this many refusals the rest is not tried: the revision is not going in anyway.
const ENOUGH_FAILURES: usize = 50;

/// A revision, and the cluster that it would go into.
pub struct Proposal<'a> {
    pub bundle: &'a Bundle,
    pub target: &'a Target,
    pub revision: &'a Revision,
    pub ledger: &'a Ledger,
    pub seen: &'a Seen,
}

/// What would happen to one object.
pub struct Preview {
    pub id: ObjectId,
    pub action: ChangeAction,
    pub paths: Vec<String>,
    /// The object before and after, where they were asked for.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Preview {
    /// Of taking our fields back from someone else's object.
    pub fn of_withdrawal(id: ObjectId) -> Self {
        Self {
            id,
            action: ChangeAction::Release,
            paths: Vec::new(),
            before: None,
            after: None,
        }
    }

    pub fn of_removal(removal: &Removal) -> Self {
        let action = if removal.keep {
            ChangeAction::Release
        } else {
            ChangeAction::Delete
        };
        Self {
            id: removal.id.clone(),
            action,
            paths: Vec::new(),
            before: None,
            after: None,
        }
    }
}

/// How much a preflight finds out.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    Validity,
    /// Also which fields would change, at the cost of a read.
    Paths,
    /// Also the objects, and the drift that would be repaired.
    Objects,
}

impl Proposal<'_> {
    pub async fn preflight(&self, detail: Detail) -> Result<Vec<Preview>, Failure> {
        let is_due = |member: &&Member| match plan::need(
            member,
            self.seen.get(&member.id).map(AsRef::as_ref),
            self.ledger
                .receipt(member)
                .filter(|_| !self.ledger.has_moved(&self.target.remote_id)),
        ) {
            Need::Apply => true,
            Need::Nothing => false,
            need => {
                detail == Detail::Objects
                    && (need == Need::Verify || self.bundle.spec.drift.mode == DriftMode::Correct)
            }
        };
        let changed: Vec<&Member> = self.revision.members.iter().filter(is_due).collect();
        let checks: Vec<_> = changed
            .iter()
            .map(|member| self.check(member, &changed, detail))
            .collect();
        let mut checks = stream::iter(checks).buffer_unordered(FAN_OUT);
        let (mut previews, mut failures) = (Vec::new(), Vec::new());
        while failures.len() < ENOUGH_FAILURES
            && let Some(result) = checks.next().await
        {
            match result {
                Ok(preview) => previews.extend(preview),
                Err(failure) => failures.push(failure),
            }
        }
        Failure::summarize(failures).map(|()| previews)
    }

    // The large futures are boxed, so that ten thousand checks in a queue cost little until they start.
    async fn check(
        &self,
        member: &Member,
        changed: &[&Member],
        detail: Detail,
    ) -> Result<Option<Preview>, Failure> {
        let (observed, receipt) = (
            self.seen.get(&member.id).map(AsRef::as_ref),
            self.ledger.receipts.get(&member.id.fingerprint()),
        );
        let applier = Applier {
            target: self.target,
            spec: &self.bundle.spec,
            revision: self.revision.digest,
        };
        let attempt = Attempt {
            member,
            observed,
            receipt,
            dry_run: true,
            compare: detail >= Detail::Paths,
            rerun: false,
        };
        let (action, before, after) = match Box::pin(applier.apply(attempt)).await {
            Ok(outcome) => (outcome.action, outcome.before, outcome.after),
            Err(error) if self.is_put_off(member, &error, changed) => {
                Box::pin(self.check_elsewhere(member, &error)).await?;
                let action = if attempt.observed.is_some() {
                    ChangeAction::Update
                } else {
                    ChangeAction::Create
                };
                (Some(action), None, member.marked(&self.target.owner))
            }
            Err(error) => {
                let mut failure = error.failure(member);
                let is_new_home = |other: &&Member| {
                    other.id.kind.is_namespace()
                        && Some(&other.id.name) == member.id.namespace.as_ref()
                        && !self.seen.contains_key(&other.id)
                };
                if failure.reason == Reason::Forbidden && changed.iter().any(is_new_home) {
                    failure.message = failure.message.replace(
                        GRANT_LEAD,
                        "A right in a namespace that is yet to be created must be cluster-wide. Where it exists:",
                    );
                }
                return Err(failure);
            }
        };
        let compared = before
            .as_ref()
            .filter(|_| action != Some(ChangeAction::Replace) && detail >= Detail::Paths);
        let paths = compared.map(|before| changed_paths(before, &after));
        let keeps = detail == Detail::Objects;
        let action = action.filter(|_| paths.as_ref().is_none_or(|paths| !paths.is_empty()));
        Ok(action.map(|action| Preview {
            id: member.id.clone(),
            action,
            paths: paths.unwrap_or_default(),
            before: before.filter(|_| keeps),
            after: keeps.then_some(after),
        }))
    }

    /// Whether the refusal is explained by something that this revision has yet to create or change.
    fn is_put_off(&self, member: &Member, error: &ApplyError, changed: &[&Member]) -> bool {
        let coming = |kinds: &'static [&str]| {
            changed.iter().filter(move |other| {
                other.id != member.id && kinds.contains(&other.id.kind.kind.as_str())
            })
        };
        let is_near = |other: &&&Member| {
            other.id.namespace.is_none() || other.id.namespace == member.id.namespace
        };
        if let Some(namespace) = error.missing_namespace() {
            return coming(&["Namespace"]).any(|other| other.id.name == namespace);
        }
        let is_redefined = || {
            let mut definitions = coming(&["CustomResourceDefinition"]).filter(|other| {
                other
                    .id
                    .name
                    .split_once('.')
                    .is_some_and(|(_, group)| group == member.id.kind.group)
            });
            definitions
                .any(|other| other.json.value()["spec"]["names"]["kind"] == member.id.kind.kind)
        };
        let error = match error {
            ApplyError::Api(error) => error,
            ApplyError::NotServed(_) => return is_redefined(),
            ApplyError::Leaving { .. } => return true,
            ApplyError::Conflict(_) | ApplyError::NothingToSetFieldsOn => return false,
        };
        let is_binding =
            member.id.kind.is_built_in() && member.id.kind.kind.ends_with("RoleBinding");
        if is_binding
            && (error.is(404)
                || matches!(error, ApiError::Denied(advice) if advice.contains("bind,escalate")))
        {
            let role = member.json.value()["roleRef"].take();
            if coming(&["Role", "ClusterRole"])
                .filter(is_near)
                .any(|other| role["kind"] == other.id.kind.kind && role["name"] == other.id.name)
            {
                return true;
            }
        }
        let message = error.to_string();
        match error {
            ApiError::Denied(_) => coming(&["RoleBinding", "ClusterRoleBinding"])
                .filter(is_near)
                .any(|other| self.binds_our_account(other)),
            _ if error.is(403) => {
                let prerequisites = &[
                    "ServiceAccount",
                    "PriorityClass",
                    "RuntimeClass",
                    "ResourceQuota",
                ];
                coming(prerequisites)
                    .filter(is_near)
                    .any(|other| message.contains(&other.id.name))
                    || coming(&["LimitRange"]).any(|other| is_near(&other))
                    || message.contains("PodSecurity")
                        && coming(&["Namespace"])
                            .any(|other| Some(&other.id.name) == member.id.namespace.as_ref())
            }
            _ if message.contains("failed calling webhook")
                || message.contains("conversion webhook") =>
            {
                let backends = &["Service", "Deployment", "StatefulSet", "DaemonSet"];
                coming(backends).any(|other| {
                    other
                        .id
                        .namespace
                        .as_ref()
                        .is_some_and(|namespace| message.contains(&format!(".{namespace}.svc")))
                }) || coming(&[
                    "ValidatingWebhookConfiguration",
                    "MutatingWebhookConfiguration",
                ])
                .next()
                .is_some()
            }
            _ => error.is_invalid() && is_redefined(),
        }
    }

    fn binds_our_account(&self, binding: &Member) -> bool {
        let is_ours = |subject: &Value| {
            subject["name"] == self.bundle.spec.account()
                && subject["namespace"] == self.bundle.key.namespace
        };
        items(&binding.json.value()["subjects"]).iter().any(is_ours)
    }

    /// An object for a namespace that is yet to come can still be validated, in the bundle's own.
    async fn check_elsewhere(&self, member: &Member, error: &ApplyError) -> Result<(), Failure> {
        if error.missing_namespace().is_none() || !member.id.kind.is_built_in() {
            return Ok(());
        }
        let mut object = member.json.value();
        object["metadata"]["namespace"] = self.bundle.key.namespace.as_str().into();
        let Ok(Some(kind)) = self
            .target
            .cluster
            .kinds
            .exact(&member.api_version, &member.id.kind.kind)
            .await
        else {
            return Ok(());
        };
        let address = Address::all(&kind, Some(&self.bundle.key.namespace));
        match self
            .target
            .api
            .create(&address, &self.target.owner.manager, &object, true)
            .await
        {
            // Only the kind's own validation counts: a policy may judge the two namespaces differently.
            Err(error)
                if error.is(422) && error.causes().iter().any(|cause| !cause.field.is_empty()) =>
            {
                Err(ApplyError::Api(error).failure(member))
            }
            _ => Ok(()),
        }
    }

    /// What an approval is for: the content, what would be removed, the cluster, the account, and what is in force now.
    pub fn plan_digest(&self, removals: &[Removal]) -> Digest {
        let removed = removals.iter().map(|removal| removal.digest().to_string());
        let terms = [
            self.revision.digest.to_string(),
            self.bundle.key.to_string(),
            self.bundle.spec.account().into(),
            self.target.remote_id.clone().unwrap_or_default(),
            self.ledger
                .in_force()
                .map_or(0, |entry| entry.number)
                .to_string(),
        ];
        Digest::of(terms.into_iter().chain(removed))
    }

    pub fn plan(&self, mut previews: Vec<Preview>, removals: &[Removal]) -> Plan {
        previews.extend(removals.iter().map(Preview::of_removal));
        previews.extend(
            self.ledger
                .returned(self.revision, &self.bundle.spec)
                .into_iter()
                .map(Preview::of_withdrawal),
        );
        previews.sort_by(|a, b| (a.action, &a.id).cmp(&(b.action, &b.id)));
        let count = |actions: &[ChangeAction]| {
            previews
                .iter()
                .filter(|preview| actions.contains(&preview.action))
                .count() as i64
        };
        let change = |preview: &Preview| PlannedChange {
            action: preview.action,
            group: Some(preview.id.kind.group.clone()).filter(|group| !group.is_empty()),
            kind: preview.id.kind.kind.clone(),
            namespace: preview.id.namespace.clone(),
            name: preview.id.name.clone(),
            paths: preview
                .paths
                .iter()
                .take(MAX_LISTED_PATHS)
                .map(|path| truncate(path, 200))
                .collect(),
        };
        Plan {
            revision: self.plan_digest(removals).into(),
            create: count(&[ChangeAction::Create]),
            update: count(&[
                ChangeAction::Update,
                ChangeAction::Replace,
                ChangeAction::Adopt,
                ChangeAction::Release,
            ]),
            delete: count(&[ChangeAction::Delete]),
            changes: previews
                .iter()
                .take(MAX_LISTED_CHANGES)
                .map(change)
                .collect(),
        }
    }
}
