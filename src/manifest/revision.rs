//! The rendered objects of a bundle at one moment.

use super::{Mask, Member, ObjectId, Occasion};
use crate::api::Digest;
use std::sync::Arc;

#[derive(Debug)]
pub struct Revision {
    pub digest: Digest,
    /// What is applied on this occasion, in the order of their ids.
    pub members: Vec<Member>,
    /// The rest, likewise: hooks for other occasions. They are neither applied nor pruned.
    dormant: Vec<Member>,
    occasion: Option<Occasion>,
    /// The secret values that went into the render.
    pub mask: Mask,
}

impl Revision {
    /// The place of the member that `createNamespace` adds.
    pub const CREATED_NAMESPACE: &str = "spec.createNamespace";

    pub fn new(mut members: Vec<Member>, mask: Mask) -> Self {
        members.sort_by(|a, b| a.id.cmp(&b.id));
        members.shrink_to_fit();
        let digest = Digest::of(members.iter().map(|member| member.digest));
        Self {
            digest,
            members,
            dormant: Vec::new(),
            occasion: None,
            mask,
        }
    }

    /// The same revision, with just the hooks that the occasion calls for.
    pub fn on(self: &Arc<Self>, occasion: Occasion) -> Arc<Self> {
        let is_deletion = matches!(occasion, Occasion::BeforeDelete | Occasion::AfterDelete);
        if self.occasion == Some(occasion)
            || !is_deletion && self.all().all(|member| member.directives.hook.is_none())
        {
            return self.clone();
        }
        let mut all = Vec::from_iter(self.all().cloned());
        all.sort_by(|a, b| (&a.id.name, &a.id).cmp(&(&b.id.name, &b.id)));
        for (index, member) in all.iter_mut().enumerate() {
            if let Some(hook) = &mut member.directives.hook {
                hook.is_post = hook.turn(occasion) == Some(true);
                hook.rank = if member.id.kind.runs_to_an_end() {
                    index + 1
                } else {
                    0
                };
                // So that it counts as changed, and runs, once for each revision.
                member.digest = Digest::of([
                    member.json.text(),
                    &self.digest.to_string(),
                    &(occasion as u8).to_string(),
                ]);
            }
        }
        all.sort_by(|a, b| a.id.cmp(&b.id));
        let (members, dormant) = all.into_iter().partition(|member| {
            member
                .directives
                .hook
                .as_ref()
                .map_or(!is_deletion, |hook| hook.turn(occasion).is_some())
        });
        Arc::new(Self {
            digest: self.digest,
            members,
            dormant,
            occasion: Some(occasion),
            mask: self.mask.clone(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().chain(&self.dormant)
    }

    /// Whether the manifests held nothing. The namespace that `createNamespace` adds does not count.
    pub fn is_empty(&self) -> bool {
        self.all()
            .all(|member| member.place == Self::CREATED_NAMESPACE)
    }

    pub fn member(&self, id: &ObjectId) -> Option<&Member> {
        [&self.members, &self.dormant].into_iter().find_map(|list| {
            list.binary_search_by(|member| member.id.cmp(id))
                .ok()
                .map(|index| &list[index])
        })
    }
}
