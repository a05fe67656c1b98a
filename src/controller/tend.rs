//! Gives one member what it needs, under the bundle's drift policy.

use super::drift::{manual_fields, rival};
use crate::{
    api::{ChangeAction, DriftMode, Failure, Reason, Retry, first_few},
    cluster::{Applier, Attempt, Outcome},
    manifest::{Member, changed_paths, managed},
    plan::{Need, Observed, Receipt, Replicas},
};
use std::sync::Arc;

const MAX_NAMED_FIELDS: usize = 5;

pub struct Task<'a> {
    pub member: &'a Member,
    pub need: Need,
    pub observed: Option<Arc<Observed>>,
    pub receipt: Option<Receipt>,
    pub rerun: bool,
}

pub enum Tended {
    /// It is as declared, with no write.
    InSync(Outcome),
    /// New content went in.
    Applied(Outcome),
    /// Drift was undone; the text says what had happened.
    Repaired(Outcome, String),
    /// Drift was found and left. `after` is what a repair would make of it.
    Drifted(Outcome, Failure),
}

impl Task<'_> {
    pub async fn run(&self, applier: &Applier<'_>) -> Result<Tended, Failure> {
        let (member, drift) = (self.member, &applier.spec.drift);
        let attempt = Attempt {
            member,
            observed: self.observed.as_deref(),
            receipt: self.receipt.as_ref(),
            dry_run: false,
            compare: false,
            rerun: self.rerun,
        };
        let apply = async |attempt| {
            applier
                .apply(attempt)
                .await
                .map_err(|error| error.failure(member))
        };
        if self.need == Need::Apply {
            return apply(attempt).await.map(Tended::Applied);
        }
        // Where some changes are allowed, a changed fingerprint is only a reason to look.
        let is_tolerant = self
            .observed
            .as_ref()
            .is_some_and(|observed| observed.replicas == Replicas::Autoscaler)
            || !drift.ignore.is_empty() && !drift.ignored_paths(&member.json.value()).is_empty();
        let corrects = drift.mode == DriftMode::Correct;
        if !corrects || self.need == Need::Verify || is_tolerant && self.need == Need::Restore {
            let mut outcome = apply(Attempt {
                dry_run: true,
                compare: true,
                ..attempt
            })
            .await?;
            let paths = outcome
                .before
                .as_ref()
                .map(|before| changed_paths(before, &outcome.after));
            let manager = &applier.target.owner.manager;
            let holds_all = outcome.before.as_ref().is_some_and(|before| {
                managed::fingerprint(before, manager)
                    == managed::fingerprint(&outcome.after, manager)
            });
            let has_strays =
                corrects && drift.remove_manual_fields && !self.manual_fields(applier).is_empty();
            if paths.as_ref().is_some_and(Vec::is_empty)
                && (holds_all || is_tolerant || !corrects)
                && !has_strays
            {
                if corrects || is_tolerant {
                    outcome.after = outcome.before.take().unwrap_or_default();
                }
                return Ok(Tended::InSync(outcome));
            }
            if !corrects {
                let failure = Failure::new(
                    Reason::DriftDetected,
                    Retry::Waiting,
                    self.describe(paths.as_deref()),
                );
                return Ok(Tended::Drifted(outcome, failure));
            }
        }
        let outcome = apply(attempt).await?;
        let story = match outcome.action {
            None => return Ok(Tended::InSync(outcome)),
            Some(ChangeAction::Create) => self.describe(None),
            Some(_) => self.describe(Some(
                &outcome
                    .before
                    .as_ref()
                    .map(|before| changed_paths(before, &outcome.after))
                    .unwrap_or_default(),
            )),
        };
        Ok(Tended::Repaired(outcome, story))
    }

    fn manual_fields(&self, applier: &Applier<'_>) -> Vec<&(String, String)> {
        self.observed
            .as_deref()
            .map(|observed| manual_fields(self.member, observed, &applier.spec.drift))
            .unwrap_or_default()
    }

    /// `paths` is `None` where the object is gone.
    fn describe(&self, paths: Option<&[String]>) -> String {
        let id = &self.member.id;
        let Some(paths) = paths else {
            return format!("{id} was deleted");
        };
        let by = self
            .observed
            .as_deref()
            .and_then(rival)
            .map(|name| format!(" by {name}"))
            .unwrap_or_default();
        match paths.len() {
            0 => format!("{id} was changed{by}"),
            _ => format!(
                "{id} was changed{by}: {}",
                first_few(paths.iter(), MAX_NAMED_FIELDS, ", ")
            ),
        }
    }
}
