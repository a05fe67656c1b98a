//! Leader election. Every write of the Lease names its version, and only this process's own monotonic clock is
//! trusted: a leader stops writing a third of the lease's duration before a standby may take it.

use super::{Context, Options};
use crate::{
    api::{Digest, Timestamp, marks, text},
    cluster::{Address, Api, ApiError, Fence, Kind},
};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tokio::time;

pub struct Lease {
    api: Api,
    address: Address,
    identity: String,
    duration: Duration,
    /// As we last wrote it.
    held: Value,
    /// When that write was sent.
    renewed_at: Instant,
}

impl Lease {
    /// Each shard has a lease of its own.
    pub fn new(client: kube::Client, options: &Options) -> Self {
        let shard = options
            .watch_label_selector
            .clone()
            .map(String::from)
            .into_iter()
            .chain(options.watch_namespace.clone());
        let suffix = Some(Vec::from_iter(shard))
            .filter(|parts| !parts.is_empty())
            .map(|parts| format!("-{}", Digest::of(parts).prefix(10)));
        let leases = Address::all(
            &Kind::known("coordination.k8s.io/v1", "Lease", "leases"),
            Some(client.default_namespace()),
        );
        let duration = Duration::from(options.lease_duration).max(Duration::from_secs(1));
        Self {
            api: Api::new(client, duration / 3),
            address: leases.named(&format!("{}{}", marks::PRODUCT, suffix.unwrap_or_default())),
            identity: format!(
                "{}_{:08x}",
                std::env::var("HOSTNAME").unwrap_or("controller".into()),
                fastrand::u32(..)
            ),
            duration,
            held: Value::Null,
            renewed_at: Instant::now(),
        }
    }

    pub async fn acquire(&mut self, context: &Context) {
        let mut unchanged = (Value::Null, Instant::now());
        loop {
            let attempt = async {
                let lease: Value = self.api.get(&self.address).await?.unwrap_or_default();
                // A lease that was deleted may still have a holder who has yet to notice.
                if lease["spec"] != unchanged.0 && !lease.is_null() {
                    unchanged = (lease["spec"].clone(), Instant::now());
                }
                let term = unchanged.0["leaseDurationSeconds"]
                    .as_u64()
                    .map_or(self.duration, Duration::from_secs);
                let is_free = ["", &self.identity].contains(&text(&unchanged.0["holderIdentity"]))
                    || unchanged.1.elapsed() >= term;
                if is_free {
                    self.write(lease, true).await.map(|()| true)
                } else {
                    Ok(false)
                }
            };
            match attempt.await {
                Ok(true) => break,
                Err(error) if !error.is(409) => {
                    tracing::warn!(%error, "cannot reach the lease");
                    context.contact.lost();
                }
                _ => context.contact.made(),
            }
            time::sleep((self.duration / 8).min(Duration::from_secs(2))).await;
        }
        context.fence.open_until(self.deadline());
        tracing::info!(identity = self.identity, "leading");
    }

    /// Renews the lease, and returns only once it is lost.
    pub async fn keep(&mut self, fence: &Fence) {
        let mut pause = self.duration / 5;
        loop {
            let deadline = self.deadline();
            let renewal = async {
                time::sleep(pause).await;
                match self.write(self.held.clone(), true).await {
                    // The reply to an earlier renewal may have been lost.
                    Err(error) if error.is(409) => {
                        let lease: Value = self.api.get(&self.address).await?.unwrap_or_default();
                        if lease["spec"]["holderIdentity"] == self.identity {
                            self.write(lease, true).await.map(|()| true)
                        } else {
                            Ok(false)
                        }
                    }
                    written => written.map(|()| true),
                }
            };
            match time::timeout_at(deadline.into(), renewal).await {
                Ok(Ok(true)) if Instant::now() < deadline => {
                    fence.open_until(self.deadline());
                    pause = self.duration / 5;
                }
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot renew the lease");
                    pause = self.duration / 30;
                }
                _ => return fence.open_until(Instant::now()),
            }
        }
    }

    /// So that a standby need not wait for the lease to run out.
    pub async fn release(&mut self) {
        let released = match self.api.get::<Value>(&self.address).await {
            Ok(Some(lease)) if lease["spec"]["holderIdentity"] == self.identity => {
                self.write(lease, false).await
            }
            other => other.map(drop),
        };
        if let Err(error) = released {
            tracing::warn!(%error, "cannot hand the lease over");
        }
    }

    fn deadline(&self) -> Instant {
        self.renewed_at + self.duration * 2 / 3
    }

    async fn write(&mut self, mut lease: Value, hold: bool) -> Result<(), ApiError> {
        let (sent_at, now) = (Instant::now(), format!("{:.6}", Timestamp::now()));
        let is_new = lease.is_null();
        if is_new {
            let metadata = json!({"name": self.address.name, "labels": {"app.kubernetes.io/name": marks::PRODUCT}});
            lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
        }
        let old = lease["spec"].take();
        let is_renewal = old["holderIdentity"] == self.identity;
        lease["spec"] = json!({
            "holderIdentity": if hold { &self.identity } else { "" },
            "leaseDurationSeconds": self.duration.as_secs_f64().ceil() as u64,
            "acquireTime": if is_renewal { text(&old["acquireTime"]) } else { &now },
            "renewTime": now,
            "leaseTransitions": old["leaseTransitions"].as_u64().map_or(0, |count| count + u64::from(!is_renewal)),
        });
        let (api, address) = (&self.api, &self.address);
        let mut answer = if is_new {
            api.create(address, marks::PRODUCT, &lease, false).await
        } else {
            api.replace(address, marks::PRODUCT, &lease, false).await
        }?;
        lease["metadata"] = answer["metadata"].take();
        (self.held, self.renewed_at) = (lease, sent_at);
        Ok(())
    }
}
