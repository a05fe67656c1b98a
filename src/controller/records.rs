//! What a pass writes about the bundle itself: its ledger, its marks, its status and its events.

use super::pass::{Pass, superseded};
use crate::{
    api::{self, Bundle, Failure, Reason, Retry, Timestamp, marks},
    cluster::{Address, ApiError, Kind, PatchKind, Severity, Storage, put_status, record_event},
    manifest::ObjectId,
    plan::{Inventory, history},
    status::Progress,
};
use serde_json::{Value, json};
use std::sync::Arc;

/// Each conflict means that another writer got through, so a few tries outlast a crowd.
const MAX_TRIES: usize = 8;

impl<'a> Pass<'a> {
    pub fn storage(&self) -> Storage<'a> {
        Storage { api: &self.context.home.api, key: self.bundle.key.clone() }
    }

    pub async fn open_books(&mut self) -> Progress {
        if !self.session.books_are_open {
            self.session.books = self.storage().open().await?;
            let (inventory, namespace) = (&mut self.session.books.ledger.inventory, &self.bundle.key.namespace);
            if inventory.annotations(namespace).iter().any(|(key, value)| self.bundle.annotation(key) != Some(value)) {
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
            self.session.books.ledger.handled_request = self.bundle.annotation(marks::RECONCILE_AT).map(String::from);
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
        let listed = self.session.books.ledger.inventory.annotations(&self.bundle.key.namespace);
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
        result.await.inspect_err(|_| self.session.books_are_open = false)
    }

    /// Patches the bundle's metadata with what `change` makes of its newest state, if anything.
    pub async fn patch_metadata(&self, change: impl Fn(&Bundle) -> Option<Value>) -> Progress {
        let mut tries = 0;
        loop {
            tries += 1;
            let bundle = self.slot.bundle();
            let Some(mut metadata) = change(&bundle) else { return Ok(()) };
            if bundle.deleted_at != self.bundle.deleted_at {
                return Err(superseded());
            }
            metadata["resourceVersion"] = bundle.version.as_str().into();
            let patch = json!({"metadata": metadata});
            match self.context.home.api.patch(&self.address(), PatchKind::Merge, marks::PRODUCT, &patch, false).await {
                Ok(patched) => return self.take_note(patched),
                Err(error) if error.is(409) && tries < MAX_TRIES => self.read_live().await?,
                Err(error) if error.is(404) => return Err(superseded()),
                Err(error) => return Err(error.failure(Reason::ApplyFailed).at("updating the bundle")),
            }
        }
    }

    /// Before a step that cannot be undone: the watch may be behind.
    pub async fn confirm_live(&self) -> Progress {
        self.read_live().await?;
        self.still_current()
    }

    async fn read_live(&self) -> Progress {
        let live = self.context.home.api.get::<Bundle>(&self.address()).await;
        let live = live.map_err(|error| error.failure(Reason::ApplyFailed).at("reading the bundle"))?;
        let live = live.filter(|live| live.uid == self.bundle.uid).ok_or_else(superseded)?;
        if self.slot.offer(Arc::new(live)) {
            self.slot.waker.notify_one();
        }
        Ok(())
    }

    /// Our own write is no news, so it wakes nobody.
    fn take_note(&self, written: Bundle) -> Progress {
        self.slot.offer(Arc::new(written));
        Ok(())
    }

    fn address(&self) -> Address {
        Address::of(&Kind::bundles(), &ObjectId::of_bundle(&self.bundle.key))
    }

    /// Writes the report, and an event where `Ready` has news.
    pub async fn publish(&mut self) {
        if self.session.memo.status.standing().is_some() {
            return self.wake_by(self.session.memo.status.due_at());
        }
        let before = self.slot.bundle().status();
        if let Err(failure) = self.write_status().await {
            if failure.retry != Retry::Waiting {
                tracing::warn!(%failure, "could not write the status");
                self.session.memo.status.note(&Failure { retry: Retry::Soon, ..failure });
                self.wake_by(self.session.memo.status.due_at());
            }
            return;
        }
        self.session.memo.status = Default::default();
        let after = self.slot.bundle().status();
        let gist = |status: &api::BundleStatus| {
            status.condition(api::READY).map(|ready| (ready.reason.clone(), ready.message.clone()))
        };
        let (severity, reason, message) = match self.report.verdict(&self.slot.bundle().raw_status.value()) {
            _ if gist(&before) == gist(&after) => return,
            Ok(message) => (Severity::Normal, Reason::Succeeded, message),
            Err(Failure { reason: Reason::Progressing | Reason::Deleting, .. }) => return,
            // Messages about health change often, and the reason says enough.
            Err(Failure { reason, retry: Retry::Waiting, .. })
                if gist(&before).is_some_and(|(was, _)| was.as_deref() == Some(reason.as_str())) =>
            {
                return;
            }
            Err(Failure {
                reason:
                    reason
                    @ (Reason::Suspended | Reason::DependencyNotReady | Reason::GateNotMet | Reason::AwaitingApproval),
                message,
                ..
            }) => (Severity::Normal, reason, message),
            Err(Failure { reason, message, .. }) => (Severity::Warning, reason, message),
        };
        self.event(severity, reason, &message).await;
    }

    pub async fn write_status(&self) -> Progress {
        let mut tries = 0;
        loop {
            tries += 1;
            self.still_current()?;
            let bundle = self.slot.bundle();
            let old = bundle.raw_status.value();
            let new = self
                .report
                .compose(&old, Timestamp::now())
                .map_err(|error| Failure::permanent(Reason::InternalError, error))?;
            if new == old {
                return Ok(());
            }
            let written: Result<Bundle, ApiError> =
                put_status(&self.context.home.api, &self.address(), &bundle.version, &new, false).await;
            match written {
                Ok(written) => return self.take_note(written),
                Err(error) if error.is(409) && tries < MAX_TRIES => self.read_live().await?,
                Err(error) if error.is(404) => return Err(superseded()),
                Err(error) => return Err(error.failure(Reason::ApplyFailed).at("writing the status")),
            }
        }
    }

    pub async fn event(&self, severity: Severity, reason: Reason, message: &str) {
        let hidden = self.session.in_force.as_ref().map(|revision| revision.mask.hide(message));
        record_event(
            &self.context.home.api,
            &self.bundle,
            severity,
            reason,
            &self.report.hide_secrets(hidden.as_deref().unwrap_or(message)),
        )
        .await;
    }
}
