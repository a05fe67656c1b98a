//! The cluster that the members are in, and what it holds of them.

use super::pass::Pass;
use crate::{
    api::{Failure, Reason},
    cluster::Severity,
    status::Progress,
};
use std::sync::Arc;

impl Pass<'_> {
    pub async fn connect(&mut self) -> Progress {
        let session = &mut *self.session;
        let target = self
            .context
            .remotes
            .target(&self.bundle, &self.home, &mut session.kubeconfig)
            .await;
        session.kubeconfig.sweep();
        self.target = target?;
        let ledger = &session.books.ledger;
        if let Some(recorded) = &ledger.home
            && !ledger.has_moved(&self.target.remote_id)
            && ledger.home != self.target.owner.home
        {
            let cause = format!(
                "the remote members are marked as another cluster's; run the controller with --cluster-id={recorded}"
            );
            return Err(Failure::permanent(Reason::InvalidKubeConfig, cause));
        }
        let before = session.cluster.replace(self.target.cluster.clone());
        if before.is_some_and(|before| !Arc::ptr_eq(&before, &self.target.cluster)) {
            session.forget_cluster(self.slot);
        }
        Ok(())
    }

    /// Whether the target is another cluster than the one that the revision in force went into.
    pub fn has_moved(&self) -> bool {
        self.session.books.ledger.has_moved(&self.target.remote_id)
    }

    pub async fn warn_of_move(&self) {
        let message = "The bundle now points at another cluster. Its members in the former one stay there, with their labels.";
        self.event(Severity::Warning, Reason::Abandoned, message)
            .await;
    }

    pub async fn look(&mut self) {
        let earlier = std::mem::take(&mut self.sight.endings);
        self.sight = self
            .session
            .view
            .look(&self.target, &self.session.books.ledger.inventory)
            .await;
        self.sight.endings = earlier
            .into_iter()
            .chain(std::mem::take(&mut self.sight.endings))
            .collect();
    }
}
