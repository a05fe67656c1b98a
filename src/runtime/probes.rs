//! The probes, and the metrics.

use crate::metrics::METRICS;
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header};
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::net::TcpListener;

/// Longer than the longest pause between two tries of the bundle watch, or of the lease.
const TROUBLE_STANDS: Duration = Duration::from_secs(8);

/// Whether the API server answers: a leader's bundle watch, a standby's reads of the lease.
#[derive(Default)]
pub struct Contact(Mutex<Option<Instant>>);

impl Contact {
    pub fn made(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// A watch that is back gives no sign of it, so trouble is over once it has not recurred.
    pub fn lost(&self) {
        if let Some(good_from) = &mut *self.0.lock() {
            *good_from = Instant::now() + TROUBLE_STANDS;
        }
    }

    fn is_good(&self) -> bool {
        self.0
            .lock()
            .is_some_and(|good_from| good_from <= Instant::now())
    }
}

pub async fn serve_probes(listener: TcpListener, contact: Arc<Contact>) {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics));
    if let Err(error) = axum::serve(listener, routes.with_state(contact)).await {
        tracing::error!(%error, "cannot serve the probes");
    }
}

async fn readiness(State(contact): State<Arc<Contact>>) -> impl IntoResponse {
    if contact.is_good() {
        (StatusCode::OK, "ok\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "not in touch with the API server; see the log\n",
        )
    }
}

async fn metrics() -> Result<impl IntoResponse, StatusCode> {
    let text = METRICS
        .encode()
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    ))
}
