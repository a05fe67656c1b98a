//! `wait`, and the waiting that other commands do.

use super::{
    Connection, DONE, Error, Outcome,
    connection::duration,
    output::{Output, emit, harmless, is_terminal, short},
};
use crate::{
    api::{self, BundleStatus, Truth, truncate},
    cluster::ApiError,
};
use serde_json::json;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(250);

/// Wait until a bundle is ready. Fails at once where it stalls.
#[derive(clap::Args)]
pub struct Wait {
    #[arg(value_parser = super::bundle_name)]
    name: String,
    /// Wait for this revision to be in force.
    #[arg(long, value_parser = super::revision)]
    revision: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// When waiting: the condition that must be True.
    #[arg(long = "for", default_value = api::READY, value_name = "CONDITION")]
    condition: String,
    /// When waiting: for how long.
    #[arg(long, default_value = "5m", value_parser = duration, value_name = "DURATION")]
    timeout: Duration,
}

impl Wait {
    pub async fn run(self, connection: &Connection) -> Outcome {
        let is_meant = |status: &BundleStatus| {
            let is_it = |found: &Option<String>| {
                self.revision.as_ref().is_none_or(|wanted| {
                    found
                        .as_ref()
                        .is_some_and(|found| found.starts_with(wanted))
                })
            };
            // A revision that stalls may never come into force.
            is_it(&status.current_revision)
                || is_it(&status.last_attempted_revision)
                    && status.condition(api::STALLED).is_some()
        };
        self.waiting
            .until_ready(connection, &self.name, self.output, is_meant)
            .await
    }
}

impl Waiting {
    /// A status counts once it is about the current spec, and `is_meant`.
    pub async fn until_ready(
        &self,
        connection: &Connection,
        name: &str,
        output: Output,
        is_meant: impl Fn(&BundleStatus) -> bool,
    ) -> Outcome {
        let (started, kind) = (
            Instant::now(),
            self.condition.trim_start_matches("condition="),
        );
        let (mut status, mut state) = (
            BundleStatus::default(),
            "the controller has not looked at it yet".to_string(),
        );
        let result = loop {
            match connection
                .api()
                .get::<api::Bundle>(&connection.address(name))
                .await
            {
                Ok(Some(bundle)) => {
                    status = bundle.status();
                    let request = bundle
                        .annotation(api::marks::RECONCILE_AT)
                        .filter(|_| !bundle.spec.suspend);
                    let is_just_approved = status.plan.as_ref().is_some_and(|plan| {
                        bundle.annotation(api::marks::APPROVE) == Some(&plan.revision)
                    });
                    let is_current = status.observed_generation == Some(bundle.generation)
                        && request.is_none_or(|request| {
                            status.last_handled_reconcile_at.as_deref() == Some(request)
                        });
                    let counts = is_current && !is_just_approved && is_meant(&status);
                    let told = |condition: &api::Condition| {
                        format!(
                            "{}: {}",
                            condition.reason.as_deref().unwrap_or_default(),
                            condition.message.as_deref().unwrap_or_default()
                        )
                    };
                    if counts
                        && status.condition(kind).is_some_and(|condition| {
                            condition.status == Truth::True
                                && condition
                                    .observed_generation
                                    .is_none_or(|seen| seen == bundle.generation)
                        })
                    {
                        break Ok(());
                    }
                    if let Some(stalled) = status.condition(api::STALLED).filter(|_| counts) {
                        break Err(Error::Failed(told(stalled)));
                    }
                    state = status.condition(api::READY).map_or(state, |ready| {
                        if counts {
                            told(ready)
                        } else {
                            format!(
                                "the controller has not got to that yet; revision {} is in force",
                                short(status.current_revision.as_ref())
                            )
                        }
                    });
                }
                Ok(None) => break Err(connection.no_such_bundle(name)),
                Err(error @ ApiError::Denied(_)) => break Err(error.into()),
                Err(error) => state = error.to_string(),
            }
            if started.elapsed() >= self.timeout {
                break Err(Error::Unmet(format!(
                    "not {kind} after {:?}. {state}",
                    self.timeout
                )));
            }
            let summary = status.summary.unwrap_or_default();
            progress(
                output,
                &format!(
                    "{}s  {}/{} healthy  {state}",
                    started.elapsed().as_secs(),
                    summary.healthy,
                    summary.total
                ),
            );
            tokio::time::sleep(POLL).await;
        };
        progress(output, "");
        let line = format!(
            "bundle {name} is {kind} at revision {}",
            short(status.current_revision.as_ref())
        );
        if result.is_ok() || !output.is_for_people() {
            output.say(
                &json!({"met": result.is_ok(), "revision": status.current_revision, "conditions": status.conditions}),
                &line,
            );
        }
        result.and(DONE)
    }
}

/// One line that is drawn over, on a terminal only.
fn progress(output: Output, line: &str) {
    if let Some((width, _)) = terminal_size::terminal_size_of(std::io::stdout())
        .filter(|_| is_terminal() && output.is_for_people())
    {
        let line = truncate(
            &harmless(line.lines().next().unwrap_or_default()),
            usize::from(width.0).saturating_sub(1),
        );
        emit(&format!("\r\x1b[K{line}"));
    }
}
