//! One task for each bundle: it runs a pass whenever it is woken, and never two at once.

use super::{Context, backoff::Backoff, pass::Pass, session::Session};
use crate::{
    api::{Bundle, Failure, Reason, Retry},
    cluster::is_later,
    metrics::METRICS,
};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::Notify, time};
use tracing::Instrument;

/// A pass that takes longer goes on without its turn, so that stuck bundles cannot hold the others up.
const LONGEST_TURN: Duration = Duration::from_secs(3);

/// The newest state of a bundle, shared by the dispatcher and the bundle's worker.
pub struct Slot {
    latest: Mutex<Arc<Bundle>>,
    pub waker: Arc<Notify>,
    dismissal: Notify,
    /// It came after the first list of bundles.
    pub is_late: bool,
}

impl Slot {
    pub fn new(bundle: Arc<Bundle>, is_late: bool) -> Arc<Self> {
        Arc::new(Self {
            latest: Mutex::new(bundle),
            waker: Arc::default(),
            dismissal: Notify::new(),
            is_late,
        })
    }

    pub fn bundle(&self) -> Arc<Bundle> {
        self.latest.lock().clone()
    }

    /// Takes the bundle if it is news, and says so.
    pub fn offer(&self, bundle: Arc<Bundle>) -> bool {
        let mut latest = self.latest.lock();
        let is_news = bundle.uid == latest.uid && is_later(&bundle.version, &latest.version);
        if is_news {
            *latest = bundle;
        }
        is_news
    }

    /// The bundle is gone, or another shard's. The worker stops wherever it is, as a crash would stop it.
    pub fn dismiss(&self) {
        self.dismissal.notify_one();
    }
}

pub async fn run(context: Arc<Context>, slot: Arc<Slot>) {
    let span = tracing::info_span!("reconcile", bundle = %slot.bundle().key);
    tokio::select! {
        biased;
        () = slot.dismissal.notified() => {}
        () = work(&context, &slot).instrument(span) => {}
    }
    METRICS.set_bundle(&slot.bundle().key, None);
}

async fn work(context: &Context, slot: &Slot) {
    let mut session = Session::new(context, slot, slot.is_late);
    let mut crashes = Backoff::default();
    loop {
        // Boxed, so that an idle worker holds none of a pass's memory.
        let wake_at = match AssertUnwindSafe(take_turn(context, slot, &mut session))
            .catch_unwind()
            .await
        {
            Ok(wake_at) => wake_at,
            Err(_) => {
                session = Session::new(context, slot, true);
                let failure = Failure::new(
                    Reason::InternalError,
                    Retry::Seldom,
                    "the controller hit a bug; please report it, with its log",
                );
                crashes.note(&failure);
                Box::pin(Pass::new(context, slot, &mut session).report_only(failure)).await;
                time::sleep_until(crashes.due_at().unwrap_or_else(Instant::now).into()).await;
                continue;
            }
        };
        match wake_at {
            Some(wake_at) => drop(time::timeout_at(wake_at.into(), slot.waker.notified()).await),
            None => slot.waker.notified().await,
        }
    }
}

/// Counts in the queue's depth for as long as it lives, which a dismissal may cut short.
struct Waiting;

impl Waiting {
    fn begin() -> Self {
        METRICS.queue_depth.inc();
        Self
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        METRICS.queue_depth.dec();
    }
}

async fn take_turn(context: &Context, slot: &Slot, session: &mut Session) -> Option<Instant> {
    let turns = if session.has_handled(&slot.bundle()) {
        &context.upkeep_turns
    } else {
        &context.change_turns
    };
    let waiting = Waiting::begin();
    let turn = turns.acquire().await;
    drop(waiting);
    let _running = context.running.read().await;
    let mut pass = Box::pin(Pass::new(context, slot, session).run());
    match time::timeout(LONGEST_TURN, &mut pass).await {
        Ok(wake_at) => wake_at,
        Err(_) => {
            drop(turn);
            pass.await
        }
    }
}
