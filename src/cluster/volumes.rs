//! Whether a pending claim is only waiting for its first pod, which its class tells.

use super::{Address, ApiError, Kind, Query, Target};
use crate::{
    api::{Failure, Reason},
    health::Health,
};

/// The class is read with the process's own rights: few accounts may read classes, and only this verdict is passed on.
pub async fn health_of_unbound_claim(target: &Target, class: &str) -> Result<Health, Failure> {
    let all = Address::all(
        &Kind::known("storage.k8s.io/v1", "StorageClass", "storageclasses"),
        None,
    );
    let fields = format!("metadata.name={class}");
    let unbound = Health::progressing("it is not bound to a volume yet");
    let found = match target
        .cluster
        .api
        .collect(
            &all,
            Query {
                fields: &fields,
                ..Query::default()
            },
        )
        .await
    {
        Err(ApiError::Denied(_)) => return Ok(unbound),
        found => found.map_err(|error| error.failure(Reason::HealthCheckFailed))?,
    };
    match found.first() {
        Some(class) if class["volumeBindingMode"] == "WaitForFirstConsumer" => {
            Ok(Health::idle("it waits for its first pod"))
        }
        Some(_) => Ok(unbound),
        None => Err(Failure::transient(
            Reason::HealthCheckFailed,
            format!("it is not bound, and there is no StorageClass {class}"),
        )),
    }
}
