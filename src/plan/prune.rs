//! What goes when a revision no longer holds it, and the guards around that.

use super::{Observed, Seen, Step};
use crate::{
    api::{Digest, Spec},
    manifest::{ApplyMode, GroupKind, ObjectId, Revision},
};
use std::{collections::HashSet, sync::Arc};

const KEPT_BY_DEFAULT: [&str; 4] = [
    "Namespace",
    "CustomResourceDefinition",
    "PersistentVolume",
    "PersistentVolumeClaim",
];
/// `maxPercent` holds only past this many objects: in a small bundle every change is a large share.
const ALWAYS_ALLOWED: usize = 10;

#[derive(Clone, Debug)]
pub struct Removal {
    pub id: ObjectId,
    pub observed: Arc<Observed>,
    /// Released, where true; else deleted.
    pub keep: bool,
}

impl Removal {
    /// Of just this fate for just this object: leave to release it is no leave to delete it.
    pub fn digest(&self) -> Digest {
        Digest::of([
            self.id.digest().to_string(),
            self.observed.uid.clone(),
            self.keep.to_string(),
        ])
    }

    pub fn step(&self) -> Step {
        Step::of(&self.id.kind, &self.observed.directives)
    }
}

/// The members that `wanted` does not hold, in the order of their removal.
pub fn removals(seen: &Seen, wanted: Option<&Revision>, spec: &Spec) -> Vec<Removal> {
    let mode_of = |id: &ObjectId| {
        wanted
            .and_then(|wanted| wanted.member(id))
            .map(|member| member.directives.mode)
    };
    // Labels alone prove nothing: other controllers copy them.
    let members = seen
        .iter()
        .filter(|(_, observed)| observed.fields.is_some());
    let (staying, going): (Vec<_>, Vec<_>) =
        members.partition(|(id, _)| mode_of(id).is_some_and(|mode| mode != ApplyMode::Fields));
    if going.is_empty() {
        return Vec::new();
    }
    // Some objects are served under two groups.
    let wanted_uids: HashSet<_> = staying.iter().map(|(_, observed)| &observed.uid).collect();
    let mut removals: Vec<_> = going
        .into_iter()
        .filter(|(_, observed)| !wanted_uids.contains(&observed.uid))
        .map(|(id, observed)| Removal {
            id: id.clone(),
            observed: observed.clone(),
            // One that is now only borrowed is released.
            keep: mode_of(id).is_some()
                || observed
                    .directives
                    .keep
                    .unwrap_or_else(|| is_kept_kind(&id.kind, spec)),
        })
        .collect();
    removals.sort_by(|a, b| (b.step(), &a.id).cmp(&(a.step(), &b.id)));
    removals
}

/// What pruning would remove, were `revision` in force.
pub fn prunable(seen: &Seen, revision: &Revision, spec: &Spec) -> Vec<Removal> {
    if spec.prunes() {
        removals(seen, Some(revision), spec)
    } else {
        Vec::new()
    }
}

pub fn is_kept_kind(kind: &GroupKind, spec: &Spec) -> bool {
    match &spec.prune_guard.keep_kinds {
        Some(kept) => kept.iter().any(|kept| {
            kept.eq_ignore_ascii_case(&kind.kind) || kept.eq_ignore_ascii_case(&kind.to_string())
        }),
        None => kind.is_built_in() && KEPT_BY_DEFAULT.contains(&kind.kind.as_str()),
    }
}

/// Why the revision must wait for approval, if it must.
pub fn hold(
    removals: &[Removal],
    seen: &Seen,
    borrowed: usize,
    revision: &Revision,
    spec: &Spec,
) -> Option<String> {
    let guard = &spec.prune_guard;
    let members = seen
        .values()
        .filter(|observed| observed.fields.is_some())
        .count();
    let deletions = removals.iter().filter(|removal| !removal.keep).count();
    let limit = usize::try_from(guard.max_percent.unwrap_or(50)).unwrap_or(0);
    if revision.is_empty() {
        let held = !guard.allow_empty && spec.prunes() && removals.len() + borrowed > 0;
        return held.then(|| {
            "the render is empty, so everything would go, and pruneGuard.allowEmpty is not set"
                .into()
        });
    }
    (deletions > ALWAYS_ALLOWED && deletions * 100 > members * limit).then(|| {
        format!("{deletions} of {members} members would be deleted, more than pruneGuard.maxPercent ({limit})")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{Mask, Member};
    use serde_json::json;

    fn held(members: usize, staying: usize) -> bool {
        let member = |n: usize| {
            Member::new(
                &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": n.to_string()}}),
                String::new(),
            )
            .unwrap()
        };
        let live = |n: usize| {
            Arc::new(Observed {
                uid: n.to_string(),
                fields: Some(1),
                ..Observed::default()
            })
        };
        let seen: Seen = (0..members).map(|n| (member(n).id, live(n))).collect();
        let revision = Revision::new((0..staying).map(member).collect(), Mask::default());
        let spec = Spec::default();
        hold(
            &removals(&seen, Some(&revision), &spec),
            &seen,
            0,
            &revision,
            &spec,
        )
        .is_some()
    }

    #[test]
    fn the_guard_holds_only_past_both_bounds_or_for_an_empty_render() {
        assert!(!held(11, 1));
        assert!(held(12, 1));
        assert!(!held(22, 11));
        assert!(held(21, 10));
        assert!(held(1, 0));
        assert!(!held(0, 0));
    }
}
