//! Watches bundles, and keeps one worker for each.

use super::{
    Context,
    backoff::growing_pause,
    worker::{self, Slot},
};
use crate::api::{self, Bundle, BundleKey};
use futures::StreamExt;
use kube::{
    Resource,
    core::{NamespaceResourceScope, ObjectMeta},
    runtime::watcher,
};
use parking_lot::Mutex;
use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// The bundles, of any shard, that name others in `dependsOn` or `takeOverFrom`.
#[derive(Default)]
pub struct Peers(Mutex<HashMap<BundleKey, Arc<Bundle>>>);

impl Peers {
    pub fn matching(&self, wanted: impl Fn(&Bundle) -> bool) -> Vec<Arc<Bundle>> {
        self.0
            .lock()
            .values()
            .filter(|bundle| wanted(bundle))
            .cloned()
            .collect()
    }
}

pub async fn run(client: kube::Client, context: Arc<Context>) {
    let api: kube::Api<Watched> = match &context.options.watch_namespace {
        Some(namespace) => kube::Api::namespaced(client, namespace),
        None => kube::Api::all(client),
    };
    // The watcher gives up on a silent connection shortly after this timeout.
    let timeout = context
        .home
        .api
        .timeout()
        .as_secs()
        .saturating_mul(4)
        .clamp(5, 290) as u32;
    let mut events = std::pin::pin!(watcher(
        api,
        watcher::Config::default().page_size(100).timeout(timeout)
    ));
    let mut dispatcher = Dispatcher {
        context: context.clone(),
        slots: HashMap::new(),
        unstarted: Vec::new(),
        has_listed: false,
    };
    let (mut listed, mut failures) = (HashSet::new(), (0, std::time::Instant::now()));
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init) => listed.clear(),
            Ok(watcher::Event::InitApply(Watched { bundle, .. })) => {
                listed.insert(bundle.key.clone());
                dispatcher.offer(bundle);
            }
            Ok(watcher::Event::InitDone) => dispatcher.keep_only(&std::mem::take(&mut listed)),
            Ok(watcher::Event::Apply(Watched { bundle, .. })) => {
                dispatcher.offer(bundle);
                dispatcher.start_workers();
            }
            Ok(watcher::Event::Delete(Watched { bundle, .. })) => {
                dispatcher.set_peer(&bundle.key, None);
                dispatcher.dismiss(&bundle.key);
            }
            Err(error) => {
                failures = (
                    if failures.1.elapsed().as_secs() < 10 {
                        failures.0 + 1
                    } else {
                        0
                    },
                    std::time::Instant::now(),
                );
                // One broken or expired watch is routine.
                if failures.0 > 1 {
                    tracing::warn!(%error, "cannot watch bundles; are the API server and the CRD there?");
                    context.contact.lost();
                }
                tokio::time::sleep(growing_pause(failures.0, 0.1, 5.0)).await;
            }
        }
    }
}

struct Dispatcher {
    context: Arc<Context>,
    slots: HashMap<BundleKey, Arc<Slot>>,
    /// Workers start only once the list is whole, so that each knows its peers.
    unstarted: Vec<Arc<Slot>>,
    has_listed: bool,
}

impl Dispatcher {
    fn offer(&mut self, bundle: Arc<Bundle>) {
        let is_peer = !bundle.spec.depends_on.is_empty() || !bundle.spec.take_over_from.is_empty();
        self.set_peer(&bundle.key, is_peer.then(|| bundle.clone()));
        let is_ours = self
            .context
            .options
            .watch_label_selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&bundle.labels));
        if !is_ours
            || self
                .slots
                .get(&bundle.key)
                .is_some_and(|slot| slot.bundle().uid != bundle.uid)
        {
            self.dismiss(&bundle.key);
        }
        match self.slots.get(&bundle.key) {
            Some(slot) if slot.offer(bundle.clone()) => slot.waker.notify_one(),
            None if is_ours => {
                let slot = Slot::new(bundle.clone(), self.has_listed);
                self.context
                    .index
                    .register(&bundle.key, Some(slot.waker.clone()));
                self.slots.insert(bundle.key.clone(), slot.clone());
                self.unstarted.push(slot);
            }
            _ => {}
        }
    }

    /// Wakes those that it takes over from, or did: they may be sparing objects for it.
    fn set_peer(&self, key: &BundleKey, peer: Option<Arc<Bundle>>) {
        let mut peers = self.context.peers.0.lock();
        let former = match &peer {
            Some(peer) => peers.insert(key.clone(), peer.clone()),
            None => peers.remove(key),
        };
        for giver in former
            .iter()
            .chain(&peer)
            .flat_map(|heir| &heir.spec.take_over_from)
        {
            self.slots
                .get(&BundleKey::new(&key.namespace, &giver.name))
                .inspect(|slot| slot.waker.notify_one());
        }
    }

    fn dismiss(&mut self, key: &BundleKey) {
        if let Some(slot) = self.slots.remove(key) {
            self.context.index.register(key, None);
            slot.dismiss();
        }
    }

    fn keep_only(&mut self, listed: &HashSet<BundleKey>) {
        for gone in self
            .context
            .peers
            .matching(|peer| !listed.contains(&peer.key))
        {
            self.set_peer(&gone.key, None);
        }
        for key in Vec::from_iter(
            self.slots
                .keys()
                .filter(|key| !listed.contains(key))
                .cloned(),
        ) {
            self.dismiss(&key);
        }
        self.has_listed = true;
        self.context.contact.made();
        self.start_workers();
    }

    fn start_workers(&mut self) {
        for slot in std::mem::take(&mut self.unstarted) {
            tokio::spawn(worker::run(self.context.clone(), slot));
        }
    }
}

/// A bundle in the form that kube's watcher takes.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(from = "Bundle")]
struct Watched {
    metadata: ObjectMeta,
    bundle: Arc<Bundle>,
}

impl From<Bundle> for Watched {
    fn from(bundle: Bundle) -> Self {
        Self {
            metadata: ObjectMeta {
                resource_version: Some(bundle.version.clone()),
                ..ObjectMeta::default()
            },
            bundle: Arc::new(bundle),
        }
    }
}

impl Resource for Watched {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        api::ManifestBundle::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        api::ManifestBundle::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        api::ManifestBundle::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        api::ManifestBundle::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
