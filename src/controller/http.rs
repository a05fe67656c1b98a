//! The probes, and the metrics.

use super::Context;
use crate::metrics::METRICS;
use http::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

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
        self.0
            .lock()
            .iter_mut()
            .for_each(|good_from| *good_from = Instant::now() + TROUBLE_STANDS);
    }

    fn is_good(&self) -> bool {
        self.0
            .lock()
            .is_some_and(|good_from| good_from <= Instant::now())
    }
}

pub async fn serve(listener: tokio::net::TcpListener, context: Arc<Context>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Usually out of file descriptors, which spinning would not mend.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let context = context.clone();
        let service = hyper::service::service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(request.uri().path(), &context)))
        });
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn answer(path: &str, context: &Context) -> Response<String> {
    if let Some(Ok(metrics)) = (path == "/metrics").then(|| METRICS.encode()) {
        let mut response = Response::new(metrics);
        let format = http::HeaderValue::from_static(
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        );
        response
            .headers_mut()
            .insert(http::header::CONTENT_TYPE, format);
        return response;
    }
    let (status, body) = match path {
        "/healthz" => (StatusCode::OK, "ok\n"),
        "/readyz" if context.contact.is_good() => (StatusCode::OK, "ok\n"),
        "/readyz" => (
            StatusCode::SERVICE_UNAVAILABLE,
            "not in touch with the API server; see the log\n",
        ),
        _ => (StatusCode::NOT_FOUND, "not found\n"),
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
}
