//! The ledger, and its second copy in the marks on the bundle.

use super::pass::Pass;
use crate::{
    api::{Reason, marks},
    cluster::Storage,
    plan::{Inventory, history},
    status::Progress,
};
use serde_json::{Value, json};

impl<'a> Pass<'a> {
    pub fn storage(&self) -> Storage<'a> {
        Storage {
            api: &self.context.home.api,
            key: self.bundle.key.clone(),
        }
    }

    pub async fn open_books(&mut self) -> Progress {
        if !self.session.books_are_open {
            self.session.books = self.storage().open().await?;
            let (inventory, namespace) = (
                &mut self.session.books.ledger.inventory,
                &self.bundle.key.namespace,
            );
            if inventory
                .annotations(namespace)
                .iter()
                .any(|(key, value)| self.bundle.annotation(key) != Some(value))
            {
                inventory.extend(Inventory::from_annotations(&self.bundle));
            }
            self.session.view.joined_late &= !self.session.books.ledger.inventory.kinds.is_empty();
            self.restart_clock();
            self.session.in_force = None;
            self.session.books_are_open = true;
        }
        Ok(())
    }

    /// Saves the ledger and its second copy on the bundle, each only where it has changed.
    pub async fn save_books(&mut self) -> Progress {
        if self.session.books.is_stored() || !self.session.books.is_saved() {
            self.mark_bundle().await?;
        }
        let saved = self.storage().save(&mut self.session.books).await;
        // What is in memory may now be ahead of what is stored, and must not be acted on.
        self.session.books_are_open &= saved.is_ok();
        saved.map_err(|error| error.failure(Reason::ApplyFailed).at("saving the ledger"))
    }

    pub async fn close_books(&mut self) -> Progress {
        if !self.session.books_are_open {
            // A save failed earlier in this pass, and the report says so.
            return self.report.blocked.clone().map_or(Ok(()), Err);
        }
        if self.session.books.is_stored() && self.is_reconcile_requested() {
            self.session.books.ledger.handled_request = self
                .bundle
                .annotation(marks::RECONCILE_AT)
                .map(String::from);
        }
        let ledger = &mut self.session.books.ledger;
        history::trim(&mut ledger.history, self.bundle.spec.history_limit());
        self.report.history = Some(history::report(&ledger.history));
        if let Err(error) = self.storage().tidy(&mut self.session.books.ledger).await {
            tracing::warn!(%error, "could not delete an old revision");
        }
        self.save_books().await
    }

    /// Gives the bundle its finalizer and the marks of an ApplySet parent.
    pub async fn mark_bundle(&mut self) -> Progress {
        let set_id = self.target.owner.set_id.clone();
        let listed = self
            .session
            .books
            .ledger
            .inventory
            .annotations(&self.bundle.key.namespace);
        let result = self.patch_metadata(|bundle| {
            let is_marked = bundle.has_finalizer()
                && bundle.labels.get(marks::SET_ID) == Some(&set_id)
                && listed.iter().all(|(key, value)| bundle.annotation(key) == Some(value));
            let mut annotations = Value::from_iter(listed.clone());
            annotations[marks::SET_TOOLING] = concat!("manifest-bundle/v", env!("CARGO_PKG_VERSION")).into();
            let missing = (!bundle.has_finalizer()).then_some(marks::FINALIZER);
            let finalizers = Vec::from_iter(bundle.finalizers.iter().map(String::as_str).chain(missing));
            (!is_marked).then(
                || json!({"finalizers": finalizers, "labels": {marks::SET_ID: set_id}, "annotations": annotations}),
            )
        });
        result
            .await
            .inspect_err(|_| self.session.books_are_open = false)
    }
}
