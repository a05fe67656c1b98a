//! Deleting a bundle.

use super::{
    pass::Pass,
    prune::{Removed, name_some},
};
use crate::{
    api::{Bundle, BundleKey, DeletionPolicy, Failure, Reason, Retry, Timestamp, marks},
    cluster::{Address, ApiError, Kind, Query, Severity},
    manifest::Occasion,
    plan,
    status::Progress,
};
use serde_json::json;
use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

/// `kubectl delete -f` deletes one bundle after another, so a dependent's turn may be a moment away.
const DEPENDENTS_GRACE: Duration = Duration::from_secs(1);

impl Pass<'_> {
    pub async fn finalize(&mut self) -> Progress {
        if !self.bundle.has_finalizer() {
            return Ok(());
        }
        self.wait_for_dependents()?;
        if let Err(failure) = self.open_books().await {
            // A damaged ledger must not block deletion: the annotations say where to look too.
            failure.is_stalled().then_some(()).ok_or(failure)?;
            self.session.books.ledger.inventory = plan::Inventory::from_annotations(&self.bundle);
        }
        let is_orphaning = self.bundle.spec.deletion_policy == DeletionPolicy::Orphan
            && self.bundle.spec.kube_config.is_some();
        match self.take_down().await {
            // The way out where a remote cluster is gone for good.
            Err(failure)
                if is_orphaning
                    && matches!(
                        failure.reason,
                        Reason::ClusterUnreachable | Reason::InvalidKubeConfig
                    ) =>
            {
                self.event(
                    Severity::Warning,
                    Reason::Abandoned,
                    &format!("The members keep their labels: {failure}"),
                )
                .await;
            }
            Err(failure)
                if matches!(
                    failure.reason,
                    Reason::Forbidden | Reason::InvalidKubeConfig
                ) =>
            {
                if !self.has_lost_its_rights().await {
                    return Err(Failure {
                        retry: Retry::Soon,
                        ..failure
                    });
                }
                self.event(
                    Severity::Warning,
                    Reason::Abandoned,
                    &format!("Left behind, for want of rights: {failure}"),
                )
                .await;
            }
            result => result.inspect_err(|_| self.session.memo.refused_since = None)?,
        }
        let swept = self.storage().sweep(None).await;
        swept.map_err(|error| {
            error
                .failure(Reason::PruneFailed)
                .at("deleting the stored revisions")
        })?;
        self.patch_metadata(|bundle| {
            let others = Vec::from_iter(
                bundle
                    .finalizers
                    .iter()
                    .filter(|name| *name != marks::FINALIZER),
            );
            Some(json!({"finalizers": others}))
        })
        .await
    }

    async fn take_down(&mut self) -> Progress {
        self.connect().await?;
        if self.has_moved() {
            self.warn_of_move().await;
            return Ok(());
        }
        self.look().await;
        self.run_delete_hooks(Occasion::BeforeDelete).await?;
        self.remove_members(true).await?;
        self.run_delete_hooks(Occasion::AfterDelete).await?;
        if self.session.books.ledger.delete_hooks_done == Some(Occasion::AfterDelete) {
            self.remove_members(false).await?;
        }
        self.confirm_vacant().await
    }

    async fn remove_members(&mut self, spare_last_hooks: bool) -> Progress {
        let orphans = self.bundle.spec.deletion_policy == DeletionPolicy::Orphan;
        let mut removals = plan::removals(&self.sight.seen, None, &self.bundle.spec);
        removals
            .iter_mut()
            .for_each(|removal| removal.keep |= orphans);
        if let Some(hooks) = self
            .session
            .in_force
            .as_ref()
            .filter(|_| spare_last_hooks && !orphans)
            .map(|revision| revision.on(Occasion::AfterDelete))
        {
            removals.retain(|removal| {
                hooks
                    .members
                    .iter()
                    .all(|hook| removal.observed.content != Some(hook.digest))
            });
        }
        let wanted = self.wanted_by_heirs(&removals).await?;
        removals
            .iter_mut()
            .for_each(|removal| removal.keep |= wanted.contains(&removal.id));
        let borrowed = Vec::from_iter(
            self.session
                .books
                .ledger
                .borrowed
                .iter()
                .filter(|_| !orphans)
                .cloned(),
        );
        self.confirm_live().await?;
        let removed = self.remove_all(removals, borrowed, true).await?;
        self.wait_or_report(removed)?;
        self.sight
            .blind
            .values()
            .next()
            .cloned()
            .map_or(Ok(()), Err)
    }

    async fn confirm_vacant(&self) -> Progress {
        let inventory = &self.session.books.ledger.inventory;
        for kind in &inventory.kinds {
            let vacant = self
                .session
                .view
                .is_vacant(&self.target, kind, &inventory.namespaces, true)
                .await;
            if !vacant.map_err(|error| {
                error
                    .failure(Reason::PruneFailed)
                    .at(format!("looking for leftovers of {kind}"))
            })? {
                return Err(Failure::transient(
                    Reason::Deleting,
                    format!("waiting for the last {kind} to go"),
                ));
            }
        }
        Ok(())
    }

    /// `Forbidden` comes out only once nothing else is left to do, since it may end in letting go.
    fn wait_or_report(&self, mut removed: Removed) -> Progress {
        let (denied, others): (Vec<_>, Vec<_>) = removed
            .refused
            .drain(..)
            .partition(|(_, error)| matches!(error, ApiError::Denied(_)));
        removed.refused = others;
        removed.progress(Reason::Deleting)?;
        let ids = Vec::from_iter(denied.iter().map(|(id, _)| id.clone()));
        denied.first().map_or(Ok(()), |(_, error)| {
            Err(error.failure(Reason::Forbidden).at(name_some(&ids)))
        })
    }

    /// The account is gone, or has been refused for longer than `spec.timeout`. An outage is neither.
    pub async fn has_lost_its_rights(&mut self) -> bool {
        let since = *self
            .session
            .memo
            .refused_since
            .get_or_insert_with(Timestamp::now);
        self.account_is_missing().await || self.has_passed(since, self.bundle.spec.timeout())
    }

    pub async fn account_is_missing(&self) -> bool {
        let accounts = Address::all(
            &Kind::known("v1", "ServiceAccount", "serviceaccounts"),
            Some(&self.bundle.key.namespace),
        );
        let fields = format!("metadata.name={}", self.bundle.spec.account());
        let found = self
            .context
            .home
            .api
            .collect(
                &accounts,
                Query {
                    fields: &fields,
                    metadata_only: true,
                    ..Query::default()
                },
            )
            .await;
        found.is_ok_and(|found| found.is_empty())
    }

    pub fn is_overdue(&mut self) -> bool {
        self.has_passed(
            self.bundle.deleted_at.unwrap_or_else(Timestamp::now),
            self.bundle.spec.timeout(),
        )
    }

    /// Bounded by `spec.timeout`, since anyone may name this bundle as a dependency.
    fn wait_for_dependents(&mut self) -> Progress {
        let (own, peers) = (self.bundle.clone(), &self.context.peers);
        let names = |bundle: &Bundle| {
            Vec::from_iter(
                bundle
                    .spec
                    .depends_on
                    .iter()
                    .filter_map(|dependency| dependency.bundle(&bundle.key.namespace)),
            )
        };
        let mut dependents = peers.matching(|peer| names(peer).contains(&own.key));
        // In a cycle, each would wait for the other.
        let (mut upstream, mut frontier) =
            (HashSet::<BundleKey>::from([own.key.clone()]), names(&own));
        while !dependents.is_empty()
            && let Some(key) = frontier.pop()
        {
            if upstream.insert(key.clone()) {
                frontier.extend(
                    peers
                        .matching(|peer| peer.key == key)
                        .iter()
                        .flat_map(|peer| names(peer)),
                );
            }
        }
        let in_grace = self
            .session
            .memo
            .deletion_seen_at
            .get_or_insert_with(Instant::now)
            .elapsed()
            < DEPENDENTS_GRACE;
        dependents.retain(|peer| {
            !upstream.contains(&peer.key) && (in_grace || peer.deleted_at.is_some())
        });
        match dependents.iter().map(|peer| &peer.key).min() {
            Some(first) if !self.is_overdue() => {
                self.wake_in(DEPENDENTS_GRACE / 2);
                Err(Failure::waiting(
                    Reason::Deleting,
                    format!("waiting for bundle {first}, which depends on this one"),
                ))
            }
            _ => Ok(()),
        }
    }
}
