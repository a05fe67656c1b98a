//! Drift that is left standing, and the rivals that cause it.

use super::pass::Pass;
use crate::{
    api::{Drift, DriftMode, Failure, Reason, Retry, marks::PRODUCT},
    manifest::{ApplyMode, Member, Revision, pointer},
    plan::Observed,
    status::Progress,
};
use std::time::{Duration, Instant};

/// A change that comes back within this time of its repair is a strike.
const STRIKE_WINDOW: Duration = Duration::from_secs(5);
const FREE_STRIKES: u32 = 8;

/// Repairs of one member in quick succession.
#[derive(Clone, Copy)]
pub struct Strikes {
    count: u32,
    last: Instant,
}

impl Strikes {
    /// Counts a repair that has just been made.
    pub fn after(earlier: Option<Self>) -> Self {
        let now = Instant::now();
        let recent = earlier
            .filter(|earlier| now < earlier.truce_end().unwrap_or(earlier.last) + STRIKE_WINDOW);
        Self {
            count: recent.map_or(1, |recent| recent.count + 1),
            last: now,
        }
    }

    /// When the next repair may be made, if that is not now.
    pub fn truce(self) -> Option<Instant> {
        self.truce_end().filter(|end| Instant::now() < *end)
    }

    fn truce_end(self) -> Option<Instant> {
        self.count
            .checked_sub(FREE_STRIKES)
            .map(|over| self.last + Duration::from_secs(1 << over.min(8)))
    }
}

impl Pass<'_> {
    /// What has drifted and is not being repaired.
    pub fn standing_drift(&mut self, revision: &Revision) -> Progress {
        let mut found = std::mem::take(&mut self.contested);
        found.extend(
            self.session
                .memo
                .members
                .values()
                .filter_map(|trouble| trouble.inspected.as_ref()?.1.clone()),
        );
        for (member, observed) in revision
            .members
            .iter()
            .filter_map(|member| Some((member, self.sight.seen.get(&member.id)?)))
        {
            for (path, manager) in manual_fields(member, observed, &self.bundle.spec.drift) {
                let message = format!(
                    "{manager} added {path} to {}; remove it, or set spec.drift.removeManualFields",
                    member.id
                );
                found.push(Failure::new(Reason::ManualFields, Retry::Waiting, message));
            }
        }
        Failure::summarize(found)
    }
}

/// Who changed the object: seen by the watch or, after a restart, the last to write that is not Kubernetes itself.
pub fn rival(observed: &Observed) -> Option<&str> {
    let mut writers = observed.writers.iter().map(|(name, _)| name.as_str());
    observed
        .changed_by
        .as_deref()
        .or_else(|| writers.rfind(|name| !name.starts_with("kube-") && !name.starts_with(PRODUCT)))
}

/// The fields that were added by hand and are not ignored, each with its manager.
pub fn manual_fields<'a>(
    member: &Member,
    observed: &'a Observed,
    drift: &Drift,
) -> Vec<&'a (String, String)> {
    if observed.manual.is_empty()
        || drift.mode == DriftMode::Ignore
        || member.directives.mode != ApplyMode::Own
    {
        return Vec::new();
    }
    let wanted = member.json.value();
    let ignored = drift.ignored_paths(&wanted);
    // A field that the manifest has too was changed, not added; that shows in our own fingerprint.
    let is_added = |path: &str| {
        wanted.pointer(path).is_none()
            && !ignored
                .iter()
                .any(|ignored| pointer::is_within(path, ignored))
    };
    observed
        .manual
        .iter()
        .filter(|(path, _)| is_added(path))
        .collect()
}
