//! Brings the members in line with the revision in force: wave by wave, stage by stage, concurrently within a stage.

use super::{pass::Pass, tend::Task};
use crate::{
    api::{Failure, Reason},
    cluster::{Applier, FAN_OUT, Severity},
    manifest::Revision,
    metrics::METRICS,
    plan::{Need, Step, Wave},
    status::Progress,
};
use futures::{StreamExt, stream};
use std::sync::Arc;

const MAX_EVENTS_PER_STAGE: usize = 10;
/// An install smaller than this is over before anyone could read that it has begun.
const WORTH_ANNOUNCING: usize = 50;

impl Pass<'_> {
    pub async fn converge(&mut self, revision: &Arc<Revision>) -> Progress {
        let audited = self.audit_slice(revision).await;
        let (mut tasks, mut failures) = (Vec::new(), Vec::new());
        for (index, member) in revision.members.iter().enumerate() {
            let task = self
                .task_for(member, audited.contains(&index))
                .await
                .transpose();
            tasks.extend(task.map(|task| (Step::of(&member.id.kind, &member.directives), task)));
        }
        self.session.guests.sweep();
        let fresh = tasks
            .iter()
            .filter(|(_, task)| task.as_ref().is_ok_and(|task| task.need == Need::Apply))
            .count();
        if (fresh > 0 || !self.report.gates.is_empty()) && self.bundle.deleted_at.is_none() {
            self.announce(revision, fresh > WORTH_ANNOUNCING).await?;
        }
        if tasks
            .iter()
            .any(|(_, task)| task.as_ref().is_ok_and(|task| task.need == Need::Recreate))
        {
            self.confirm_live().await?;
        }
        tasks.sort_by_key(|(step, _)| *step);
        let mut tasks = tasks.into_iter().peekable();
        let mut open_wave = None;
        while let Some(step) = tasks.peek().map(|(step, _)| *step) {
            let mut held = failures.iter().any(|failure| step.waits_for(failure));
            let mut stage = Vec::new();
            while let Some((_, task)) = tasks.next_if(|(next, _)| *next == step) {
                task.map_or_else(|failure| failures.push(failure), |task| stage.push(task));
            }
            if !held
                && open_wave != Some(step.wave)
                && stage.iter().any(|task| task.need == Need::Apply)
            {
                open_wave = Some(step.wave);
                if let Err(failure) = self.earlier_waves_are_healthy(revision, step.wave).await {
                    held = true;
                    failures.push(failure);
                }
            }
            // Only new content waits for what comes before it. A repair never does.
            stage.retain(|task| !held || task.need != Need::Apply);
            failures.extend(self.run_stage(revision, stage).await?);
        }
        Failure::summarize(failures)
    }

    async fn earlier_waves_are_healthy(&mut self, revision: &Revision, wave: Wave) -> Progress {
        let mut unhealthy = Vec::new();
        // A workload may need the very hook that follows it.
        let only_hooks = matches!(wave, Wave::After(..)) && !self.bundle.spec.waits();
        let earlier = revision
            .members
            .iter()
            .filter(|member| Step::of(&member.id.kind, &member.directives).wave < wave);
        for member in earlier.filter(|member| !only_hooks || member.directives.hook.is_some()) {
            unhealthy.extend(
                Some((member, self.health_of(member).await))
                    .filter(|(_, health)| !health.is_healthy()),
            );
        }
        self.judge_health(unhealthy)
            .await
            .map_err(|failure| Failure {
                message: format!("{wave} waits for {failure}"),
                ..failure
            })
    }

    /// Gives the failures; fails itself only where the pass should stop.
    async fn run_stage(
        &mut self,
        revision: &Revision,
        mut tasks: Vec<Task<'_>>,
    ) -> Result<Vec<Failure>, Failure> {
        // This mixes the kinds. The server gives Services their addresses one at a time, and can do the rest meanwhile.
        tasks.sort_by_key(|task| &task.member.id.name);
        let (bundle, target) = (self.bundle.clone(), self.target.clone());
        let applier = &Applier {
            target: &target,
            spec: &bundle.spec,
            revision: revision.digest,
        };
        let runs: Vec<_> = tasks
            .iter()
            .map(|task| async move { (task, Box::pin(task.run(applier)).await) })
            .collect();
        let mut runs = stream::iter(runs).buffer_unordered(FAN_OUT);
        let (mut failures, mut stories) = (Vec::new(), Vec::new());
        while let Some((task, result)) = runs.next().await {
            match result {
                Ok(tended) => stories.extend(self.record(task, tended)),
                Err(failure) => {
                    let backoff = &mut self
                        .session
                        .memo
                        .members
                        .entry(task.member.id.clone())
                        .or_default()
                        .backoff;
                    backoff.note(&failure);
                    let due_at = backoff.due_at();
                    self.wake_by(due_at);
                    failures.push(failure);
                }
            }
            self.still_current()?;
        }
        METRICS.repairs.inc_by(stories.len() as u64);
        for story in stories.iter().take(MAX_EVENTS_PER_STAGE) {
            self.event(
                Severity::Normal,
                Reason::DriftRepaired,
                &format!("Repaired: {story}"),
            )
            .await;
        }
        Ok(failures)
    }
}
