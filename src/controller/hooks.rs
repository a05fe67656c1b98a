//! What Helm's hooks need beyond being members in waves of their own: their delete policies, and their run at deletion.

use super::pass::Pass;
use crate::{
    api::{DeletionPolicy, Failure, HealthState, Reason},
    cluster::{Severity, remove},
    manifest::{Member, Occasion, Revision},
    plan,
    status::Progress,
};

impl Pass<'_> {
    /// As in Helm, a hook that succeeded stays until the others of its phase have, since they may need it.
    pub async fn delete_spent_hooks(&mut self, revision: &Revision) -> Progress {
        let hooks = Vec::from_iter(
            revision
                .members
                .iter()
                .filter_map(|member| Some((member, member.directives.hook.as_deref()?))),
        );
        hooks
            .iter()
            .for_each(|(member, _)| self.note_ending(member));
        let state = |member: &Member| {
            self.session
                .books
                .ledger
                .receipt(member)
                .and_then(|receipt| Some(receipt.outcome.as_ref()?.state))
        };
        let is_over = |is_post| {
            hooks.iter().all(|(member, hook)| {
                hook.is_post != is_post || state(member) == Some(HealthState::Healthy)
            })
        };
        let spent = hooks.iter().filter(|(member, hook)| match state(member) {
            Some(HealthState::Healthy) => hook.delete_on_success && is_over(hook.is_post),
            Some(_) => hook.delete_on_failure,
            None => false,
        });
        let live = spent.filter_map(|(member, _)| {
            Some((
                member.id.clone(),
                self.sight
                    .seen
                    .get(&member.id)
                    .filter(|live| live.content == Some(member.digest))?
                    .clone(),
            ))
        });
        let removals = plan::removals(&live.collect(), None, &self.bundle.spec);
        for removal in removals
            .iter()
            .filter(|removal| !removal.keep && !removal.observed.deleting)
        {
            // Its outcome must outlive it, or it would run again.
            self.save_books().await?;
            if remove(&self.target, removal).await.map_err(|error| {
                error
                    .failure(Reason::PruneFailed)
                    .at(format!("deleting the hook {}", removal.id))
            })? {
                self.session.view.forget(&mut self.sight, &removal.id);
            }
        }
        Ok(())
    }

    /// A hook that fails holds the deletion, since it may be the backup. One that cannot even start does not.
    pub async fn run_delete_hooks(&mut self, occasion: Occasion) -> Progress {
        let readable = self.load_in_force().await;
        let done = self.session.books.ledger.delete_hooks_done;
        if done == Some(occasion)
            || done == Some(Occasion::AfterDelete)
            || self.bundle.spec.deletion_policy == DeletionPolicy::Orphan
        {
            return Ok(());
        }
        if let (Err(lost), true) = (
            readable,
            self.session.books.ledger.has_delete_hooks && occasion == Occasion::BeforeDelete,
        ) {
            if !lost.is_stalled() || !self.is_overdue() && !self.account_is_missing().await {
                return Err(lost.at(
                    "the delete hooks cannot be read, which holds the deletion for spec.timeout",
                ));
            }
            self.event(
                Severity::Warning,
                Reason::Abandoned,
                &format!("Delete hooks were not run: {lost}"),
            )
            .await;
        }
        let Some(hooks) = self
            .session
            .in_force
            .as_ref()
            .map(|revision| revision.on(occasion))
            .filter(|hooks| !hooks.members.is_empty())
        else {
            return Ok(());
        };
        let mut result = self.converge(&hooks).await;
        let healths = self.assess(&hooks).await;
        if let Some((member, health)) = hooks
            .members
            .iter()
            .zip(healths)
            .find(|(_, health)| !health.is_healthy())
        {
            let remedy = "set the annotation manifestbundle.dev/reconcile-at to run it again, or spec.deletionPolicy to Orphan";
            result = result.and(Err(match health.state {
                HealthState::Failed => Failure::permanent(
                    Reason::HealthCheckFailed,
                    format!(
                        "the hook {} failed: {}; {remedy}",
                        member.id, health.message
                    ),
                ),
                _ => Failure::waiting(
                    Reason::Deleting,
                    format!("waiting for the hook {}", member.id),
                ),
            }));
        }
        match result {
            Err(failure)
                if failure.reason != Reason::HealthCheckFailed
                    && failure.message.contains("being terminated")
                    || failure.reason == Reason::Forbidden && self.has_lost_its_rights().await =>
            {
                self.event(
                    Severity::Warning,
                    Reason::Abandoned,
                    &format!("Delete hooks were not run: {failure}"),
                )
                .await;
            }
            Err(failure) => return self.close_books().await.and(Err(failure)),
            Ok(()) => {}
        }
        self.session.books.ledger.delete_hooks_done = Some(occasion);
        // In a namespace that is going, the ledger may be gone already.
        let _ = self.storage().save(&mut self.session.books).await;
        Ok(())
    }
}
