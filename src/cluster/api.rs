//! Requests to one API server as one identity. Bodies are raw JSON, and every request has a deadline.

use super::{Address, ApiError, Fence, error::Account};
use crate::{
    api::{text, yaml_safe},
    metrics::METRICS,
};
use bytes::Bytes;
use http::{Method, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use std::{sync::Arc, time::Duration};

const MAX_TRIES: u32 = 4;
pub(super) const MAX_REPLY: usize = 128 << 20;
const PAGE: &str = "250";

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    account: Option<Arc<Account>>,
    timeout: Duration,
    fence: Arc<Fence>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    pub labels: &'a str,
    pub fields: &'a str,
    pub metadata_only: bool,
    /// Stop after one item.
    pub first_only: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum PatchKind {
    Apply { force: bool },
    Merge,
    Json,
}

struct Call {
    method: Method,
    path: String,
    accept: String,
    content_type: &'static str,
    body: Bytes,
}

impl Call {
    fn new(method: Method, path: String, body: Option<&Value>) -> Self {
        // The server reads an apply as YAML.
        let body = body
            .map(|body| yaml_safe(&body.to_string()).into_owned())
            .unwrap_or_default()
            .into();
        Self {
            method,
            path,
            accept: "application/json".into(),
            content_type: "application/json",
            body,
        }
    }

    fn metadata_as(mut self, kind: Option<&str>) -> Self {
        if let Some(kind) = kind {
            self.accept = format!("application/json;as={kind};g=meta.k8s.io;v=v1,application/json");
        }
        self
    }
}

impl Api {
    pub fn new(client: kube::Client, timeout: Duration) -> Self {
        Self {
            client,
            account: None,
            timeout,
            fence: Arc::default(),
        }
    }

    pub fn behind(self, fence: &Arc<Fence>) -> Self {
        Self {
            fence: fence.clone(),
            ..self
        }
    }

    pub fn impersonating(&self, namespace: &str, account: &str) -> Self {
        Self {
            account: Some(Arc::new(Account {
                namespace: namespace.into(),
                name: account.into(),
            })),
            ..self.clone()
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub async fn get<T: DeserializeOwned>(&self, address: &Address) -> Result<Option<T>, ApiError> {
        self.get_path(address.path(&[]))
            .await
            .map_err(|error| self.explain(error, "get", address))
    }

    pub async fn get_path<T: DeserializeOwned>(&self, path: String) -> Result<Option<T>, ApiError> {
        match self.send(Call::new(Method::GET, path, None)).await {
            Err(error) if error.is(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// A consistent read, page by page. Gives its resourceVersion.
    pub async fn list(
        &self,
        address: &Address,
        query: Query<'_>,
        mut each: impl FnMut(Value),
    ) -> Result<String, ApiError> {
        #[derive(serde::Deserialize)]
        struct Page {
            metadata: Value,
            items: Option<Vec<Box<RawValue>>>,
        }
        let mut token = String::new();
        loop {
            let limit = if query.first_only { "1" } else { PAGE };
            let path = address.path(&[
                ("labelSelector", query.labels),
                ("fieldSelector", query.fields),
                ("limit", limit),
                ("continue", &token),
            ]);
            let call = Call::new(Method::GET, path, None)
                .metadata_as(query.metadata_only.then_some("PartialObjectMetadataList"));
            let page: Page = self
                .send(call)
                .await
                .map_err(|error| self.explain(error, "list", address))?;
            // One object that nests too deeply to read must not hide the others.
            page.items
                .iter()
                .flatten()
                .filter_map(|item| serde_json::from_str(item.get()).ok())
                .for_each(&mut each);
            token = text(&page.metadata["continue"]).into();
            if token.is_empty() || query.first_only {
                return Ok(text(&page.metadata["resourceVersion"]).into());
            }
        }
    }

    pub async fn collect(
        &self,
        address: &Address,
        query: Query<'_>,
    ) -> Result<Vec<Value>, ApiError> {
        let mut found = Vec::new();
        self.list(address, query, |item| found.push(item))
            .await
            .map(|_| found)
    }

    pub(super) async fn watch(
        &self,
        address: &Address,
        query: Query<'_>,
        from: &str,
    ) -> Result<Body, ApiError> {
        let lifetime = fastrand::u32(900..1800).to_string();
        let parameters = [
            ("watch", "1"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &lifetime),
            ("labelSelector", query.labels),
            ("resourceVersion", from),
        ];
        let call = Call::new(Method::GET, address.path(&parameters), None)
            .metadata_as(query.metadata_only.then_some("PartialObjectMetadata"));
        self.in_time(self.open(&call))
            .await
            .map_err(|(error, _)| self.explain(error, "watch", address))
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        address: &Address,
        kind: PatchKind,
        manager: &str,
        body: &Value,
        dry_run: bool,
    ) -> Result<T, ApiError> {
        let (content_type, force) = match kind {
            PatchKind::Apply { force } => (
                "application/apply-patch+yaml",
                if force { "true" } else { "" },
            ),
            PatchKind::Merge => ("application/merge-patch+json", ""),
            PatchKind::Json => ("application/json-patch+json", ""),
        };
        // An apply refuses unknown fields in any mode; `Strict` would only parse it once more, for repeated keys, which a
        // `Value` cannot have. A status may hold fields that its kind drops; the caller learns which from the answer.
        let is_lenient = matches!(kind, PatchKind::Apply { .. }) || address.subresource.is_some();
        let validation = if is_lenient { "Ignore" } else { "Strict" };
        let path = address.path(&[
            ("fieldManager", manager),
            ("force", force),
            ("fieldValidation", validation),
            dry(dry_run),
        ]);
        let call = Call {
            content_type,
            ..Call::new(Method::PATCH, path, Some(body))
        };
        self.send(call)
            .await
            .map_err(|error| self.explain(error, "patch", address))
    }

    pub async fn create(
        &self,
        address: &Address,
        manager: &str,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let path = Address {
            name: None,
            ..address.clone()
        }
        .path(&[
            ("fieldManager", manager),
            ("fieldValidation", "Strict"),
            dry(dry_run),
        ]);
        let call = Call::new(Method::POST, path, Some(body))
            .metadata_as((address.kind.id.is_secret()).then_some("PartialObjectMetadata"));
        self.send(call)
            .await
            .map_err(|error| self.explain(error, "create", address))
    }

    pub async fn replace(
        &self,
        address: &Address,
        manager: &str,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let call = Call::new(
            Method::PUT,
            address.path(&[("fieldManager", manager), dry(dry_run)]),
            Some(body),
        );
        self.send(call.metadata_as(Some("PartialObjectMetadata")))
            .await
            .map_err(|error| self.explain(error, "update", address))
    }

    /// Deletes just this version of the object, where one is given. Says whether it is gone already.
    pub async fn delete(
        &self,
        address: &Address,
        only: Option<(&str, &str)>,
        foreground: bool,
    ) -> Result<bool, ApiError> {
        let options = json!({
            "propagationPolicy": if foreground { "Foreground" } else { "Background" },
            "preconditions": only.map(|(uid, version)| json!({"uid": uid, "resourceVersion": version})),
        });
        match self
            .send::<Value>(Call::new(Method::DELETE, address.path(&[]), Some(&options)))
            .await
        {
            Ok(answer) => Ok(answer["metadata"]["deletionTimestamp"].is_null()),
            Err(error) if error.is(404) => Ok(true),
            Err(error) => Err(self.explain(error, "delete", address)),
        }
    }

    fn explain(&self, error: ApiError, verb: &str, address: &Address) -> ApiError {
        error.with_remedy(self.account.as_deref(), verb, address)
    }

    /// Repeats only what the server turned away unread, and only as its `Retry-After` says.
    async fn send<T: DeserializeOwned>(&self, call: Call) -> Result<T, ApiError> {
        let mut tries = 0;
        loop {
            tries += 1;
            let exchange = async {
                read_all(self.open(&call).await?)
                    .await
                    .map_err(|error| (error, None))
            };
            match self.in_time(exchange).await {
                Ok(body) => {
                    return serde_json::from_slice(&body).map_err(|error| {
                        ApiError::Unreadable(format!("{:?} error", error.classify()))
                    });
                }
                Err((error, Some(pause)))
                    if error.is(429) && tries < MAX_TRIES && pause < self.timeout =>
                {
                    tokio::time::sleep(pause).await
                }
                Err((error, _)) => return Err(error),
            }
        }
    }

    async fn in_time<T>(
        &self,
        exchange: impl Future<Output = Result<T, Rebuff>>,
    ) -> Result<T, Rebuff> {
        tokio::time::timeout(self.timeout, exchange)
            .await
            .unwrap_or(Err((ApiError::TimedOut(self.timeout), None)))
    }

    async fn open(&self, call: &Call) -> Result<Body, Rebuff> {
        let broken = |error: &dyn std::error::Error| (ApiError::unreachable(error), None);
        let mut request = http::Request::builder()
            .method(&call.method)
            .uri(&call.path)
            .header(
                header::USER_AGENT,
                concat!("manifest-bundle/", env!("CARGO_PKG_VERSION")),
            )
            .header(header::ACCEPT, &call.accept)
            .header(header::CONTENT_TYPE, call.content_type);
        if let Some(account) = &self.account {
            request = request.header(
                "Impersonate-User",
                format!(
                    "system:serviceaccount:{}:{}",
                    account.namespace, account.name
                ),
            );
        }
        let request = request
            .body(call.body.clone().into())
            .map_err(|error| broken(&error))?;
        if call.method != Method::GET && self.fence.is_closed() {
            return Err((
                ApiError::Unreachable("this process no longer holds the lease".into()),
                None,
            ));
        }
        let answer = self.client.send(request).await;
        let code = answer
            .as_ref()
            .map_or("none".into(), |answer| answer.status().as_str().to_string());
        METRICS
            .requests
            .get_or_create(&[("method", call.method.to_string()), ("code", code)])
            .inc();
        let (head, body) = answer.map_err(|error| broken(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let pause = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        Err((
            ApiError::from_answer(
                head.status.as_u16(),
                &read_all(body).await.unwrap_or_default(),
            ),
            pause,
        ))
    }
}

/// Bounded, since a remote cluster's server is a tenant's.
async fn read_all(body: Body) -> Result<Bytes, ApiError> {
    let collected = http_body_util::Limited::new(body, MAX_REPLY)
        .collect()
        .await;
    collected
        .map(|body| body.to_bytes())
        .map_err(|error| ApiError::unreachable(&*error))
}

/// An error, and how long the server asked us to stay away.
type Rebuff = (ApiError, Option<Duration>);

fn dry(dry_run: bool) -> (&'static str, &'static str) {
    ("dryRun", if dry_run { "All" } else { "" })
}
