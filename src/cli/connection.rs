//! kubectl's connection flags, and its way of naming objects.

use super::Error;
use crate::{
    api::{Bundle, BundleKey, Reason, text},
    cluster::{Address, Api, Cluster, Kind, PatchKind, connect},
    manifest::{ObjectId, is_object_name},
    source::Network,
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use std::{path::PathBuf, sync::Arc, time::Duration};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Flags {
    /// The namespace. Default: that of the context.
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig file. Default: KUBECONFIG, else ~/.kube/config.
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use.
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig's cluster to use.
    #[arg(long, global = true, hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig's user to use.
    #[arg(long, global = true, hide_short_help = true)]
    user: Option<String>,
    /// The address of the API server.
    #[arg(short, long, global = true, hide_short_help = true, value_name = "URL")]
    server: Option<http::Uri>,
    /// A bearer token.
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The user to impersonate.
    #[arg(
        long = "as",
        global = true,
        hide_short_help = true,
        value_name = "USER"
    )]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated.
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        value_name = "GROUP",
        requires = "as_user"
    )]
    as_group: Vec<String>,
    /// The UID to impersonate.
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        value_name = "UID",
        requires = "as_user"
    )]
    as_uid: Option<String>,
    /// The certificate of the server's authority.
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    certificate_authority: Option<PathBuf>,
    /// A client certificate.
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// Its key.
    #[arg(long, global = true, hide_short_help = true, value_name = "FILE")]
    client_key: Option<String>,
    /// Do not check the server's certificate.
    #[arg(long, global = true, hide_short_help = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to check the server's certificate against.
    #[arg(long, global = true, hide_short_help = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// How long to wait for each answer; 0 waits for good.
    #[arg(long, global = true, hide_short_help = true, default_value = "60s", value_parser = duration, value_name = "DURATION")]
    request_timeout: Duration,
}

/// As kubectl reads it: `90s`, `1h30m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let spelt = text
        .parse::<kube::core::Duration>()
        .ok()
        .filter(|duration| !duration.is_negative())
        .map(Duration::from);
    let parsed = text
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or(spelt)
        .filter(|duration| duration.as_secs() < u32::MAX.into());
    parsed.ok_or("give a duration such as 30s, 5m or 2h")
}

pub struct Connection {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
}

impl Connection {
    pub async fn open(flags: &Flags) -> Result<Self, Error> {
        let unusable = |error: &dyn std::fmt::Display| {
            Error::Failed(format!(
                "no cluster to connect to ({error}); check KUBECONFIG and --context"
            ))
        };
        let options = KubeConfigOptions {
            context: flags.context.clone(),
            cluster: flags.cluster.clone(),
            user: flags.user.clone(),
        };
        let file = flags
            .kubeconfig
            .as_ref()
            .map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let mut config = match (file, &flags.server) {
            (Ok(file), _) => kube::Config::from_custom_kubeconfig(file, &options)
                .await
                .map_err(|error| unusable(&error))?,
            (Err(error), _) if flags.kubeconfig.is_some() => return Err(unusable(&error)),
            (Err(_), Some(server)) => kube::Config::new(server.clone()),
            (Err(error), None) => kube::Config::incluster().map_err(|_| unusable(&error))?,
        };
        flags.apply_to(&mut config);
        let namespace = flags
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        let timeout = Some(flags.request_timeout)
            .filter(|timeout| !timeout.is_zero())
            .unwrap_or(Duration::from_secs(u32::MAX.into()));
        Ok(Self {
            cluster: Cluster::unwatched(Api::new(
                connect(config, Network::unrestricted()).map_err(|error| unusable(&error))?,
                timeout,
            )),
            namespace,
        })
    }

    pub fn api(&self) -> &Api {
        &self.cluster.api
    }

    /// Asks once, and not for long.
    pub async fn answers(&self) -> bool {
        matches!(
            tokio::time::timeout(
                Duration::from_secs(5),
                self.api().get_path::<Value>("/api".into())
            )
            .await,
            Ok(Ok(_))
        )
    }

    pub fn address_of(key: &BundleKey) -> Address {
        Address::of(&Kind::bundles(), &ObjectId::of_bundle(key))
    }

    pub fn address(&self, bundle: &str) -> Address {
        Self::address_of(&BundleKey::new(&self.namespace, bundle))
    }

    pub async fn address_for(&self, object: &Value) -> Result<Address, Error> {
        let kind = self
            .cluster
            .kinds
            .require(
                text(&object["apiVersion"]),
                text(&object["kind"]),
                Reason::InvalidManifest,
            )
            .await?;
        Ok(Address::of(&kind, &ObjectId::of(object)))
    }

    pub async fn apply(&self, object: &Value) -> Result<Value, Error> {
        Ok(self
            .api()
            .patch(
                &self.address_for(object).await?,
                PatchKind::Apply { force: true },
                super::MANAGER,
                object,
                false,
            )
            .await?)
    }

    pub async fn bundle(&self, name: &str) -> Result<Bundle, Error> {
        self.api()
            .get(&self.address(name))
            .await?
            .ok_or_else(|| self.no_such_bundle(name))
    }

    pub async fn patch_bundle(&self, name: &str, patch: &Value) -> Result<Bundle, Error> {
        let patched = self
            .api()
            .patch(
                &self.address(name),
                PatchKind::Merge,
                super::MANAGER,
                patch,
                false,
            )
            .await;
        patched.map_err(|error| {
            if error.is(404) {
                self.no_such_bundle(name)
            } else {
                error.into()
            }
        })
    }

    pub fn no_such_bundle(&self, name: &str) -> Error {
        Error::Failed(format!(
            "there is no bundle {name} in namespace {}; see `kubectl bundle status -A`",
            self.namespace
        ))
    }

    /// From `KIND/NAME` or `KIND NAME`, where the kind may be a plural or a short name, with or without its group.
    pub async fn locate(&self, words: &[String]) -> Result<Address, Error> {
        let (kind, name) = match words {
            [kind, name] => Some((kind.as_str(), name.as_str())),
            _ => words.first().and_then(|both| both.split_once('/')),
        }
        .filter(|(_, name)| is_object_name(name))
        .ok_or_else(|| {
            Error::Usage("name the object as KIND/NAME, such as deployment/web".into())
        })?;
        let found = self.cluster.kinds.by_any_name(kind).await?;
        let found = found.ok_or_else(|| {
            Error::Failed(format!(
                "the cluster has no kind {kind:?}; see `kubectl api-resources`"
            ))
        })?;
        Ok(Address::all(&found, Some(&self.namespace)).named(name))
    }
}

impl Flags {
    pub fn namespace_of(&self, connection: Option<&Connection>) -> String {
        self.namespace
            .clone()
            .or(connection.map(|connection| connection.namespace.clone()))
            .unwrap_or("default".into())
    }

    fn apply_to(&self, config: &mut kube::Config) {
        if self.token.is_some() || self.client_certificate.is_some() {
            config.auth_info = kube::config::AuthInfo {
                token: self.token.clone().map(Into::into),
                client_certificate: self.client_certificate.clone(),
                client_key: self.client_key.clone(),
                ..Default::default()
            };
        }
        if self.as_user.is_some() {
            config.auth_info.impersonate = self.as_user.clone();
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
            config.auth_info.impersonate_uid = self.as_uid.clone();
        }
        if self.certificate_authority.is_some() {
            (config.root_cert, config.root_cert_file) = (None, self.certificate_authority.clone());
        }
        config.cluster_url = self.server.clone().unwrap_or(config.cluster_url.clone());
        config.accept_invalid_certs = self
            .insecure_skip_tls_verify
            .unwrap_or(config.accept_invalid_certs);
        config.tls_server_name = self
            .tls_server_name
            .clone()
            .or(config.tls_server_name.take());
    }
}
