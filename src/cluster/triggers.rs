//! Tells a bundle when an object that is not its member changes. Nothing of the object is kept or passed on: its
//! value always comes from a read as the bundle.

use super::{
    Cluster, Kind, Query,
    watch::{Sink, State, Watch},
};
use crate::manifest::{GroupKind, ObjectId};
use parking_lot::Mutex;
use serde_json::Value;
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::sync::Notify;

pub const POLL_INTERVAL: Duration = Duration::from_secs(30);

struct Signal {
    fired: AtomicBool,
    is_for_deletion: bool,
    waker: Arc<Notify>,
}

impl Signal {
    fn fire(&self) {
        self.fired.store(true, Ordering::SeqCst);
        self.waker.notify_one();
    }
}

pub struct Subscriptions {
    kind: GroupKind,
    signals: Mutex<HashMap<ObjectId, Vec<Arc<Signal>>>>,
}

impl Sink for Subscriptions {
    type Item = ();

    fn query(_: &Kind) -> Query<'static> {
        Query {
            metadata_only: true,
            first_only: true,
            ..Query::default()
        }
    }

    fn condense(&self, _: &Value) -> Option<()> {
        None
    }

    fn reset(&self, _: Vec<()>, _: &str) {
        self.alert();
    }

    fn update(&self, object: &Value, is_deleted: bool) {
        let id = ObjectId::in_kind(self.kind.clone(), object);
        // An id with no name stands for all of its namespace or, with none, of the cluster.
        let all_in = |namespace| ObjectId::new(self.kind.clone(), namespace, "");
        let (signals, wanted) = (
            self.signals.lock(),
            [all_in(id.namespace.as_deref()), all_in(None), id.clone()],
        );
        wanted
            .iter()
            .filter_map(|id| signals.get(id))
            .flatten()
            .filter(|signal| is_deleted || !signal.is_for_deletion)
            .for_each(|signal| signal.fire());
    }

    fn alert(&self) {
        self.signals
            .lock()
            .values()
            .flatten()
            .for_each(|signal| signal.fire());
    }
}

/// Set it before reading the object, so that no change falls between the two.
pub struct Trigger {
    id: ObjectId,
    signal: Arc<Signal>,
    /// The last one covers the object, unless it is denied too. The others are held so as not to be asked again.
    watches: Vec<Arc<Watch<Subscriptions>>>,
    set_at: Instant,
}

impl Trigger {
    pub async fn set(cluster: &Cluster, id: &ObjectId, waker: Arc<Notify>) -> Self {
        Self::subscribe(
            cluster,
            id,
            Signal {
                fired: AtomicBool::new(false),
                is_for_deletion: false,
                waker,
            },
        )
        .await
    }

    pub async fn on_deletion(cluster: &Cluster, id: &ObjectId, waker: Arc<Notify>) -> Self {
        Self::subscribe(
            cluster,
            id,
            Signal {
                fired: AtomicBool::new(false),
                is_for_deletion: true,
                waker,
            },
        )
        .await
    }

    async fn subscribe(cluster: &Cluster, id: &ObjectId, signal: Signal) -> Self {
        let signal = Arc::new(signal);
        let mut trigger = Self {
            id: id.clone(),
            signal,
            watches: Vec::new(),
            set_at: Instant::now(),
        };
        let Some(watches) = &cluster.watches else {
            return trigger;
        };
        let wide = (!watches.by_namespace || id.namespace.is_none()).then_some(None);
        for namespace in wide.into_iter().chain(id.namespace.clone().map(Some)) {
            let subscriptions = || Subscriptions {
                kind: id.kind.clone(),
                signals: Mutex::default(),
            };
            let watch =
                watches
                    .triggers
                    .hold(cluster, &(id.kind.clone(), namespace), subscriptions);
            let state = watch.state().await;
            watch
                .sink
                .signals
                .lock()
                .entry(id.clone())
                // Most objects have one follower.
                .or_insert_with(|| Vec::with_capacity(1))
                .push(trigger.signal.clone());
            trigger.watches.push(watch);
            if !matches!(state, State::Denied) {
                break;
            }
        }
        trigger
    }

    /// When to look again, where no watch covers the object.
    pub fn poll_at(&self) -> Option<Instant> {
        self.watches
            .iter()
            .all(|watch| watch.is_denied())
            .then_some(self.set_at + POLL_INTERVAL)
    }

    pub fn has_fired(&self) -> bool {
        self.signal.fired.load(Ordering::SeqCst)
            || self.poll_at().is_some_and(|due| due <= Instant::now())
    }

    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Whether a watch has fired it since the last call.
    pub fn take_signal(&self) -> bool {
        self.signal.fired.swap(false, Ordering::SeqCst)
    }

    pub fn rearm(&mut self) {
        self.signal.fired.store(false, Ordering::SeqCst);
        self.set_at = Instant::now();
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        for watch in &self.watches {
            let mut signals = watch.sink.signals.lock();
            let mut others = signals.remove(&self.id).unwrap_or_default();
            others.retain(|signal| !Arc::ptr_eq(signal, &self.signal));
            if !others.is_empty() {
                signals.insert(self.id.clone(), others);
            }
        }
    }
}
