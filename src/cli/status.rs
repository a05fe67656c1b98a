//! `status`.

use super::{
    Connection, DONE, Error, Outcome,
    output::{
        Output, Tone, age, emit, harmless, is_terminal, paint, paragraph, short, table, tone_of,
    },
};
use crate::{
    api::{self, Bundle, HealthState, ResourceStatus, Truth, text},
    cluster::{Address, Kind, Query},
    health,
    manifest::GroupKind,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use std::time::Duration;

const MAX_PODS_SHOWN: usize = 10;

/// List bundles, or show one: its conditions, sources, and members down to their pods, trouble first.
#[derive(clap::Args)]
pub struct Status {
    #[arg(value_parser = super::bundle_name)]
    name: Option<String>,
    /// List the bundles of all namespaces.
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Show it again whenever it changes.
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: Output,
}

impl Status {
    pub async fn run(self, connection: &Connection) -> Outcome {
        let mut shown = Value::Null;
        loop {
            let (value, text) = match &self.name {
                Some(name) => describe(connection, &connection.bundle(name).await?).await,
                None => self.list(connection).await?,
            };
            if value != shown {
                match (self.watch, self.output.is_for_people()) {
                    (true, true) if is_terminal() => emit("\x1b[H\x1b[2J"),
                    (true, _) if !shown.is_null() => emit(self.output.separator()),
                    _ => {}
                }
                self.output.show(&value, || text);
                shown = value;
            }
            if !self.watch {
                return DONE;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn list(&self, connection: &Connection) -> Result<(Value, String), Error> {
        let address = Address::all(
            &Kind::bundles(),
            Some(connection.namespace.as_str()).filter(|_| !self.all_namespaces),
        );
        let mut bundles = Vec::new();
        let listed = connection
            .api()
            .list(&address, Query::default(), |object| {
                bundles.extend(
                    serde_json::from_value::<Bundle>(object)
                        .ok()
                        .map(|bundle| overview(&bundle)),
                )
            })
            .await;
        listed.map_err(|error| {
            if error.is(404) {
                Error::Failed("the CRD is not installed; run `kubectl bundle install`".into())
            } else {
                error.into()
            }
        })?;
        bundles.sort_by_key(|bundle| bundle["ready"] == "True");
        let row = |bundle: &Value| {
            let word = |field: &str| text(&bundle[field]).to_string();
            let cells = [
                word("namespace"),
                word("name"),
                word("ready"),
                word("reason"),
                format!("{}/{}", bundle["healthy"], bundle["total"]),
                short(Some(&word("revision"))),
                age(&word("since")),
            ];
            cells[usize::from(!self.all_namespaces)..].to_vec()
        };
        let header = &[
            "NAMESPACE",
            "NAME",
            "READY",
            "REASON*",
            "HEALTHY",
            "REVISION",
            "SINCE",
        ][usize::from(!self.all_namespaces)..];
        let place = if self.all_namespaces {
            "the cluster".into()
        } else {
            format!("namespace {}", connection.namespace)
        };
        let text = if bundles.is_empty() {
            harmless(&format!("There are no bundles in {place}.\n"))
        } else {
            table(header, bundles.iter().map(row))
        };
        Ok((json!({"bundles": bundles}), text))
    }
}

fn overview(bundle: &Bundle) -> Value {
    let status = bundle.status();
    let pending = || api::Condition {
        reason: Some("Progressing".into()),
        message: Some("the controller has not seen this spec yet".into()),
        ..Default::default()
    };
    let ready = status
        .condition(api::READY)
        .filter(|_| status.observed_generation == Some(bundle.generation))
        .cloned()
        .unwrap_or_else(pending);
    let summary = status.summary.unwrap_or_default();
    json!({
        "namespace": bundle.key.namespace, "name": bundle.key.name, "ready": ready.status, "reason": ready.reason, "message": ready.message,
        "since": ready.last_transition_time, "revision": status.current_revision, "healthy": summary.healthy, "total": summary.total,
    })
}

async fn describe(connection: &Connection, bundle: &Bundle) -> (Value, String) {
    let (mut value, status) = (overview(bundle), bundle.status());
    let reason = text(&value["reason"]);
    let mut page = format!(
        "{}  {}\n",
        paint(&bundle.key.to_string(), Tone::Strong),
        paint(reason, tone_of(reason))
    );
    page += &paragraph(text(&value["message"]), "  ");
    let row = |condition: &api::Condition| {
        vec![
            condition.kind.clone(),
            format!("{:?}", condition.status),
            condition.reason.clone().unwrap_or_default(),
            age(condition
                .last_transition_time
                .as_deref()
                .unwrap_or_default()),
        ]
    };
    page += &format!(
        "\n{}",
        table(
            &["CONDITION", "STATUS", "REASON", "SINCE"],
            status.conditions.iter().map(row)
        )
    );
    for condition in status.conditions.iter().filter(|condition| {
        condition.kind == api::DRIFTED && condition.status == Truth::True
            || !api::OWN_CONDITIONS.contains(&condition.kind.as_str())
    }) {
        page.extend(
            condition
                .message
                .iter()
                .map(|message| paragraph(&format!("{}: {message}", condition.kind), "  ")),
        );
    }
    if !status.sources.is_empty() {
        let row = |source: &api::SourceStatus| {
            vec![
                source.name.clone(),
                api::truncate(&source.revision, 44),
                source.release.clone().unwrap_or_default(),
            ]
        };
        page += &format!(
            "\n{}",
            table(
                &["SOURCE", "REVISION", "RELEASE"],
                status.sources.iter().map(row)
            )
        );
    }
    let pods: Vec<Vec<Value>> = stream::iter(&status.resources)
        .map(|resource| async {
            if bundle.spec.kube_config.is_none() {
                pods_of(connection, resource).await
            } else {
                Vec::new()
            }
        })
        .buffered(8)
        .collect()
        .await;
    if status.current_revision.is_some() {
        page += &format!(
            "\nRevision {}: {} of {} members healthy\n",
            short(status.current_revision.as_ref()),
            value["healthy"],
            value["total"]
        );
    }
    for (resource, pods) in status.resources.iter().zip(&pods) {
        let elsewhere = resource
            .namespace
            .as_ref()
            .filter(|namespace| **namespace != bundle.key.namespace)
            .map(|namespace| format!("{namespace}/"));
        // Where the pods are shown, each tells its own cause.
        let message = resource.message.as_deref().map(|message| {
            message
                .split_once("; pod ")
                .filter(|_| !pods.is_empty())
                .map_or(message, |(own, _)| own)
        });
        page += &branch(
            "",
            &format!(
                "{} {}{}",
                resource.kind,
                elsewhere.unwrap_or_default(),
                resource.name
            ),
            &format!("{:?}", resource.health),
            message.unwrap_or_default(),
        );
        for pod in pods.iter().take(MAX_PODS_SHOWN) {
            page += &branch(
                "└─ ",
                &format!("Pod {}", text(&pod["name"])),
                text(&pod["health"]),
                text(&pod["message"]),
            );
        }
        page.extend(
            (pods.len() > MAX_PODS_SHOWN)
                .then(|| format!("{:13}└─ and {} more\n", "", pods.len() - MAX_PODS_SHOWN)),
        );
    }
    let unlisted = status
        .summary
        .map_or(0, |summary| summary.total - status.resources.len() as i64);
    page.extend((unlisted > 0).then(|| {
        format!(
            "and {unlisted} more; see `kubectl bundle resources {}`\n",
            bundle.key.name
        )
    }));
    value["conditions"] = json!(status.conditions);
    value["sources"] = json!(status.sources);
    value["members"] = status
        .resources
        .iter()
        .zip(pods)
        .map(|(resource, pods)| {
            Value::from_iter(
                json!(resource)
                    .as_object()
                    .cloned()
                    .unwrap_or_default()
                    .into_iter()
                    .chain([("pods".into(), pods.into())]),
            )
        })
        .collect();
    (value, page)
}

fn branch(twig: &str, what: &str, health: &str, message: &str) -> String {
    let indent = " ".repeat(15 + twig.chars().count());
    format!(
        "{}{}{twig}{}\n{}",
        paint(health, tone_of(health)),
        " ".repeat(13usize.saturating_sub(health.len())),
        harmless(what),
        paragraph(message, &indent)
    )
}

/// Troubled ones first. Where the user may not look, there are none to show.
async fn pods_of(connection: &Connection, resource: &ResourceStatus) -> Vec<Value> {
    let (api, id) = (
        connection.api(),
        GroupKind::new(&resource.api_version, &resource.kind),
    );
    let found = async {
        let is_workload =
            (id.group == "apps" || id.is_job()) && resource.health != HealthState::Missing;
        let kind = Some(Kind::known(
            &resource.api_version,
            &resource.kind,
            &Kind::guess_plural(&resource.kind),
        ))
        .filter(|_| is_workload)?;
        let workload = api
            .get(&Address::all(&kind, resource.namespace.as_deref()).named(&resource.name))
            .await
            .ok()??;
        let labels = health::pod_selector(&id, &workload)?;
        api.collect(
            &Address::all(&Kind::pods(), resource.namespace.as_deref()),
            Query {
                labels: &labels,
                ..Query::default()
            },
        )
        .await
        .ok()
    };
    let mut pods = Vec::from_iter(
        found
            .await
            .into_iter()
            .flatten()
            .map(|pod| (health::assess(&Kind::pods().id, &pod), pod)),
    );
    pods.sort_by_key(|(health, _)| health.state);
    pods.into_iter()
        .map(
            |(health, pod)| json!({"name": pod["metadata"]["name"], "health": health.state, "message": health.message}),
        )
        .collect()
}
