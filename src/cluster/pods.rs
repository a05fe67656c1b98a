//! A workload's pods.

use super::{Address, Api, ApiError, Kind, Query};
use k8s_openapi::api::core::v1::Pod;

pub async fn for_each_pod(
    api: &Api,
    namespace: Option<&str>,
    selector: &str,
    mut each: impl FnMut(Pod),
) -> Result<(), ApiError> {
    let query = Query {
        labels: selector,
        ..Query::default()
    };
    let listed = api
        .list(&Address::all(&Kind::pods(), namespace), query, |pod| {
            serde_json::from_value(pod).into_iter().for_each(&mut each)
        })
        .await;
    listed.map(drop)
}
