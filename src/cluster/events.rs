//! Events on a bundle.

use super::{Address, Api, Kind};
use crate::api::{self, Bundle, Reason, Timestamp, marks, truncate};
use serde_json::json;

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

/// Logs it too, since an event may be refused, as in a namespace that is being deleted.
pub async fn record_event(
    api: &Api,
    bundle: &Bundle,
    severity: Severity,
    reason: Reason,
    message: &str,
) {
    match severity {
        Severity::Normal => tracing::info!(reason = reason.as_str(), "{message:?}"),
        Severity::Warning => tracing::warn!(reason = reason.as_str(), "{message:?}"),
    }
    let (key, now) = (&bundle.key, Timestamp::now());
    let event = json!({
        "apiVersion": "v1", "kind": "Event",
        "metadata": {"name": format!("{}.{:x}", marks::label_value(&key.name), now.as_nanosecond())},
        "involvedObject": {"apiVersion": api::API_VERSION, "kind": api::KIND, "namespace": key.namespace, "name": key.name, "uid": bundle.uid},
        "type": format!("{severity:?}"), "reason": reason, "message": truncate(message, 1024),
        "source": {"component": marks::PRODUCT}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    let events = Address::all(&Kind::known("v1", "Event", "events"), Some(&key.namespace));
    if let Err(error) = api.create(&events, marks::PRODUCT, &event, false).await {
        tracing::debug!(%error, "could not record an event");
    }
}
