//! Clusters that bundles reach by a kubeconfig of their own.

use super::{
    Address, Api, ApiError, Cluster, ExecRule, Fence, Kind, MemberIndex, Query, Reader, Target,
    connect, kubeconfig,
};
use crate::{
    api::{Bundle, Digest, Failure, KubeConfig, Owner, Reason, Retry, text},
    source::{Network, files_of},
};
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

/// Bundles of one namespace with the same kubeconfig share its connections and watches.
pub struct Remotes {
    pub network: Network,
    pub exec_rules: Vec<ExecRule>,
    pub timeout: Duration,
    /// `None` in a process that only looks once.
    pub watching: Option<(Arc<MemberIndex>, Arc<Fence>)>,
    /// Tells this cluster's bundles from another's. Found out where it is not given.
    pub home_id: tokio::sync::OnceCell<String>,
    pub open: Mutex<HashMap<Digest, (Weak<Cluster>, String)>>,
}

impl Remotes {
    /// Where the bundle's members are.
    pub async fn target(
        &self,
        bundle: &Bundle,
        home: &Target,
        reader: &mut Reader,
    ) -> Result<Target, Failure> {
        let Some(KubeConfig {
            secret_ref,
            context,
        }) = &bundle.spec.kube_config
        else {
            return Ok(home.clone());
        };
        let address =
            Address::all(&Kind::secrets(), Some(&bundle.key.namespace)).named(&secret_ref.name);
        let place = format!("the kubeconfig in {}", address.id());
        let secret = reader
            .read(home, &address)
            .await
            .map_err(|error| error.failure(Reason::ClusterUnreachable).at(&place))?;
        let secret = secret.ok_or_else(|| {
            Failure::waiting(
                Reason::InvalidKubeConfig,
                format!(
                    "{} does not exist; create it, or correct spec.kubeConfig",
                    address.id()
                ),
            )
        })?;
        let mut files = files_of(&secret);
        let content = secret_ref
            .key
            .as_deref()
            .map_or(vec!["value", "value.yaml"], |key| vec![key])
            .into_iter()
            .find_map(|key| files.remove(key));
        let content = content.ok_or_else(|| {
            Failure::permanent(
                Reason::InvalidKubeConfig,
                "there is no such key; name one in spec.kubeConfig.secretRef.key",
            )
            .at(&place)
        })?;
        let key = Digest::of([
            &content[..],
            context.as_deref().unwrap_or_default().as_bytes(),
            bundle.key.namespace.as_bytes(),
        ]);
        let known = self
            .open
            .lock()
            .get(&key)
            .and_then(|(cluster, id)| Some((cluster.upgrade()?, id.clone())));
        let (cluster, id) = match known {
            Some(known) => known,
            None => {
                let file = kubeconfig::confine(
                    &content,
                    context.as_deref(),
                    &bundle.key.namespace,
                    &self.exec_rules,
                )
                .map_err(|failure| failure.at(&place))?;
                let (cluster, id) = Box::pin(self.connect(file))
                    .await
                    .map_err(|failure| failure.at(&place))?;
                let mut open = self.open.lock();
                open.retain(|_, (cluster, _)| cluster.strong_count() > 0);
                let (shared, _) = open
                    .entry(key)
                    .or_insert_with(|| (Arc::downgrade(&cluster), id.clone()));
                (shared.upgrade().unwrap_or(cluster), id)
            }
        };
        let home_id = self
            .home_id
            .get_or_try_init(|| identify(&home.cluster.api, true))
            .await;
        let home_id = home_id.map_err(|error| {
            Failure::transient(Reason::ClusterUnreachable, error)
                .at("telling this cluster from others, for want of --cluster-id")
        })?;
        Ok(Target {
            api: cluster.api.clone(),
            cluster,
            owner: Owner::new(&bundle.key, Some(home_id)),
            remote_id: Some(id),
        })
    }

    async fn connect(
        &self,
        file: kube::config::Kubeconfig,
    ) -> Result<(Arc<Cluster>, String), Failure> {
        // The library's own errors may quote credentials, or a command's output.
        let unusable = |what: &str| {
            Failure::new(
                Reason::InvalidKubeConfig,
                Retry::Seldom,
                format!("{what}; try it with kubectl"),
            )
        };
        let given_proxy = file
            .clusters
            .iter()
            .find_map(|named| named.cluster.as_ref()?.proxy_url.clone());
        let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
        let mut config = config
            .map_err(|_| unusable("its server or its certificate authority cannot be read"))?;
        let mut first_hop: url::Url = given_proxy
            .clone()
            .unwrap_or(config.cluster_url.to_string())
            .parse()
            .map_err(|_| unusable("its URL is not valid"))?;
        let addresses = self
            .network
            .resolve(first_hop.host_str().unwrap_or_default())
            .await
            .map_err(|error| Failure {
                reason: Reason::ClusterUnreachable,
                ..error.into()
            })?;
        if let Some(address) = addresses
            .iter()
            .find(|address| address.is_ipv4())
            .or(addresses.first())
            .filter(|_| first_hop.scheme() != "https")
        {
            // It cannot fail on a URL that has a host.
            let _ = first_hop.set_ip_host(*address);
        }
        if given_proxy.is_some() && first_hop.scheme() == "https" && first_hop.domain().is_some() {
            return Err(Failure::permanent(
                Reason::InvalidKubeConfig,
                "an https proxy-url cannot be held to the address that was checked; give its address, or use http or socks5",
            ));
        }
        config.proxy_url = given_proxy.and_then(|_| first_hop.as_str().parse().ok());
        let runs_a_command = config.auth_info.exec.is_some();
        let (network, server) = (self.network.clone(), config.cluster_url.to_string());
        let client = tokio::time::timeout(
            self.timeout,
            tokio::task::spawn_blocking(move || connect(config, network).ok()),
        )
        .await;
        let client = client
            .ok()
            .and_then(|joined| joined.ok().flatten())
            .ok_or_else(|| match runs_a_command {
                // Its own service may be down, which must not count as having lost the right to the cluster.
                true => Failure::transient(
                    Reason::ClusterUnreachable,
                    "its command failed; see the controller's log",
                ),
                false => unusable("its credentials cannot be read"),
            })?;
        let api = Api::new(client, self.timeout);
        let id = match identify(&api, false).await {
            Err(ApiError::Denied(_)) => String::new(),
            id => id.map_err(|error| error.failure(Reason::ClusterUnreachable))?,
        };
        let id = format!("{id} {server}");
        Ok(match &self.watching {
            Some((index, fence)) => (
                Cluster::watched(api.behind(fence), index.clone(), false),
                id,
            ),
            None => (Cluster::unwatched(api), id),
        })
    }
}

/// The UID of `kube-system`. The controller may list, but not get.
async fn identify(api: &Api, by_list: bool) -> Result<String, ApiError> {
    let all = Address::all(&Kind::known("v1", "Namespace", "namespaces"), None);
    let found = match by_list {
        true => api
            .collect(
                &all,
                Query {
                    fields: "metadata.name=kube-system",
                    ..Query::default()
                },
            )
            .await?
            .pop(),
        false => api.get(&all.named("kube-system")).await?,
    };
    let uid = found
        .map(|namespace: serde_json::Value| text(&namespace["metadata"]["uid"]).to_string())
        .filter(|uid| !uid.is_empty());
    uid.ok_or_else(|| ApiError::Unreadable("it has no namespace kube-system".into()))
}
