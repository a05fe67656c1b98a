//! Tells users where the bundle stands, in its status and its events.

use super::pass::Pass;
use crate::{
    api::{self, Failure, Reason, Retry},
    cluster::{Severity, record_event},
};

impl Pass<'_> {
    /// Writes the report, and an event where `Ready` has news.
    pub async fn publish(&mut self) {
        if self.session.memo.status.standing().is_some() {
            return self.wake_by(self.session.memo.status.due_at());
        }
        let before = self.slot.bundle().status();
        if let Err(failure) = self.write_status().await {
            if failure.retry != Retry::Waiting {
                tracing::warn!(%failure, "could not write the status");
                self.session.memo.status.note(&Failure {
                    retry: Retry::Soon,
                    ..failure
                });
                self.wake_by(self.session.memo.status.due_at());
            }
            return;
        }
        self.session.memo.status = Default::default();
        let after = self.slot.bundle().status();
        let gist = |status: &api::BundleStatus| {
            status
                .condition(api::READY)
                .map(|ready| (ready.reason.clone(), ready.message.clone()))
        };
        let (severity, reason, message) = match self
            .report
            .verdict(&self.slot.bundle().raw_status.value())
        {
            _ if gist(&before) == gist(&after) => return,
            Ok(message) => (Severity::Normal, Reason::Succeeded, message),
            Err(Failure {
                reason: Reason::Progressing | Reason::Deleting,
                ..
            }) => return,
            // Messages about health change often, and the reason says enough.
            Err(Failure {
                reason,
                retry: Retry::Waiting,
                ..
            }) if gist(&before).is_some_and(|(was, _)| was.as_deref() == Some(reason.as_str())) => {
                return;
            }
            Err(Failure {
                reason:
                    reason @ (Reason::Suspended
                    | Reason::DependencyNotReady
                    | Reason::GateNotMet
                    | Reason::AwaitingApproval),
                message,
                ..
            }) => (Severity::Normal, reason, message),
            Err(Failure {
                reason, message, ..
            }) => (Severity::Warning, reason, message),
        };
        self.event(severity, reason, &message).await;
    }

    pub async fn event(&self, severity: Severity, reason: Reason, message: &str) {
        let hidden = self
            .session
            .in_force
            .as_ref()
            .map(|revision| revision.mask.hide(message));
        record_event(
            &self.context.home.api,
            &self.bundle,
            severity,
            reason,
            &self
                .report
                .hide_secrets(hidden.as_deref().unwrap_or(message)),
        )
        .await;
    }
}
