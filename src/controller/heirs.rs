//! The giving side of `takeOverFrom`: what an heir wants is never deleted.

use super::{pass::Pass, session::Trouble};
use crate::{
    api::{Bundle, Failure, Reason},
    cluster::{Reader, Target},
    manifest::ObjectId,
    pipeline::{Gatherer, Render},
    plan::Removal,
    source::Want,
};
use std::{collections::HashSet, sync::Arc, time::Instant};

impl Pass<'_> {
    /// Those of the deletions that a bundle which names this one wants.
    pub async fn wanted_by_heirs(
        &mut self,
        removals: &[Removal],
    ) -> Result<HashSet<ObjectId>, Failure> {
        let deletions = removals
            .iter()
            .filter(|removal| !removal.keep && !removal.observed.deleting);
        self.heirs_want(&Vec::from_iter(deletions.map(|removal| removal.id.clone())))
            .await
    }

    /// What an heir took is not taken back while the heir wants it. Once it does not, two bundles that name each
    /// other would each leave the object to the other, so we forget that it was taken from us.
    pub async fn forgive_takeovers(&mut self) {
        let is_lost = |(id, trouble): &(&ObjectId, &Trouble)| {
            let is_refused = trouble
                .backoff
                .last()
                .is_some_and(|failure| failure.reason == Reason::OwnershipConflict);
            is_refused
                && self
                    .session
                    .books
                    .ledger
                    .receipts
                    .get(&id.fingerprint())
                    .is_some_and(|receipt| receipt.uid != 0)
        };
        let lost = Vec::from_iter(
            self.session
                .memo
                .members
                .iter()
                .filter(is_lost)
                .map(|(id, _)| id.clone()),
        );
        if lost.is_empty() || self.bundle.spec.take_over_from.is_empty() {
            return;
        }
        let Ok(wanted) = self.heirs_want(&lost).await else {
            return;
        };
        for id in lost.iter().filter(|id| !wanted.contains(id)) {
            self.session
                .books
                .ledger
                .receipts
                .entry(id.fingerprint())
                .and_modify(|receipt| receipt.uid = 0);
            self.session.memo.members.remove(id);
            self.session.memo.admission = Default::default();
            self.wake_in(std::time::Duration::ZERO);
        }
    }

    async fn heirs_want(&mut self, asked: &[ObjectId]) -> Result<HashSet<ObjectId>, Failure> {
        if asked.is_empty() {
            return Ok(HashSet::new());
        }
        let (key, mut wanted) = (&self.bundle.key, HashSet::new());
        let is_heir = |peer: &Bundle| {
            let names_us = peer
                .spec
                .take_over_from
                .iter()
                .any(|giver| giver.name == key.name);
            names_us
                && peer.key.namespace == key.namespace
                && peer.key != *key
                && peer.deleted_at.is_none()
        };

        let mut known = std::mem::take(&mut self.session.memo.heirs);
        for heir in self.context.peers.matching(is_heir) {
            // A change of its sources shows in its status, and so in its version too.
            let ids = match known.remove(&heir.version) {
                Some(ids) => ids,
                None => Box::pin(self.render_heir(&heir)).await.map_err(|_| {
                    Failure::transient(
                        Reason::PruneFailed,
                        format!("bundle {} takes over from this one, but does not render; mend it first", heir.key),
                    )
                })?,
            };
            wanted.extend(asked.iter().filter(|id| ids.contains(id)).cloned());
            self.session.memo.heirs.insert(heir.version.clone(), ids);
        }
        Ok(wanted)
    }

    async fn render_heir(&self, heir: &Arc<Bundle>) -> Result<HashSet<ObjectId>, Failure> {
        let (home, fetcher) = (
            Target::home(&self.context.home, heir),
            &self.context.fetcher,
        );
        let mut gatherer = Gatherer {
            bundle: heir,
            home: Some(&home),
            beside: &[],
            reader: &mut Reader::default(),
            fetcher,
        };
        let inputs = gatherer
            .gather(Want {
                since: Instant::now(),
                files: true,
            })
            .await?;
        let (revision, _) = Render {
            bundle: heir,
            cluster: Some(&self.target.cluster),
            is_upgrade: false,
        }
        .run(inputs)
        .await?;
        Ok(revision.all().map(|member| member.id.clone()).collect())
    }
}
