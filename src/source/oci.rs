//! Artifacts in OCI registries. The protocol is spoken here because ready-made clients follow redirects and token
//! realms without asking where they lead.

use super::{
    Answer, Credentials, Download, FetchError, archive,
    http::{self, Ask, Reply, Web},
    sha256, verify, versions,
};
use crate::{
    api::{OciOrigin, items, text},
    render::Tree,
};
use serde_json::Value;
use url::Url;

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const MAX_TAGS: usize = 100_000;
const MAX_TAG_PAGES: usize = 200;

pub async fn fetch(
    web: &Web,
    origin: &OciOrigin,
    credentials: &Credentials,
    known: Option<&str>,
) -> Answer {
    if origin.reference.digest.is_some() && known.is_some() {
        return Ok(None);
    }
    let mut registry = Registry::new(web, origin, credentials)?;
    let given = &origin.reference;
    let Some(range) = &given.semver else {
        let reference = given
            .digest
            .as_deref()
            .or(given.tag.as_deref())
            .unwrap_or("latest");
        return pull(&mut registry, origin, reference, known).await;
    };
    // Some registries list no tags, or too many.
    if versions::is_exact(range) {
        match pull(&mut registry, origin, &range.replace('+', "_"), known).await {
            // Its tag may be spelt otherwise, as with a `v`.
            Err(FetchError::Missing(_)) => {}
            answer => return answer,
        }
    }
    let tags = registry.tags().await?;
    pull(
        &mut registry,
        origin,
        versions::highest(range, &Vec::from_iter(tags.iter().map(String::as_str)))?,
        known,
    )
    .await
}

async fn pull(
    registry: &mut Registry<'_>,
    origin: &OciOrigin,
    reference: &str,
    known: Option<&str>,
) -> Answer {
    let revision = |digest: &str| {
        if reference == digest {
            digest.into()
        } else {
            format!("{reference}@{digest}")
        }
    };
    let path = format!("manifests/{reference}");
    if known.is_some()
        && registry
            .get(&path, true)
            .await?
            .header("docker-content-digest")
            .map(revision)
            .as_deref()
            == known
    {
        return Ok(None);
    }
    let manifest = registry.get(&path, false).await?.body;
    origin
        .reference
        .digest
        .as_ref()
        .map(|digest| verify(&manifest, digest, "the manifest"))
        .transpose()?;
    let revision = revision(&sha256(&manifest));
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let mut tree = Tree::default();
    for layer in items(&manifest["layers"])
        .iter()
        .filter(|layer| !text(&layer["mediaType"]).contains("provenance"))
    {
        let digest = text(&layer["digest"]);
        if !digest
            .strip_prefix("sha256:")
            .is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            return Err(FetchError::Refused("a layer has no SHA-256 digest".into()));
        }
        let content = registry.get(&format!("blobs/{digest}"), false).await?.body;
        verify(&content, digest, "a layer")?;
        let name = layer["annotations"]["org.opencontainers.image.title"]
            .as_str()
            .map_or_else(
                || format!("{}.yaml", digest.replace(':', "-")),
                String::from,
            );
        // A packed subchart stays packed.
        let is_plain =
            name.contains('/') && layer["annotations"]["io.deis.oras.content.unpack"] != "true";
        let added = tokio::task::spawn_blocking(move || {
            if is_plain {
                tree.insert(&name, content)
            } else {
                archive::add(&mut tree, &name, content).map(drop)
            }
            .map(|()| tree)
        });
        tree = added
            .await
            .map_err(|error| FetchError::Outage(error.to_string()))??;
    }
    Ok(Some(Download {
        tree,
        validator: Some(revision.clone()),
        revision,
    }))
}

struct Registry<'a> {
    web: &'a Web,
    /// Ends in `/v2/<repository>/`.
    base: Url,
    login: Option<String>,
    authorization: Option<String>,
}

impl<'a> Registry<'a> {
    fn new(
        web: &'a Web,
        origin: &OciOrigin,
        credentials: &Credentials,
    ) -> Result<Self, FetchError> {
        let (host, repository) = origin
            .url
            .trim_start_matches("oci://")
            .trim_end_matches('/')
            .split_once('/')
            .unwrap_or_default();
        let (scheme, server) = (
            if origin.insecure { "http" } else { "https" },
            if host == "docker.io" {
                "registry-1.docker.io"
            } else {
                host
            },
        );
        let base = http::parse(&format!("{scheme}://{server}/v2/{repository}/"))?;
        Ok(Self {
            web,
            base,
            login: credentials.for_registry(host),
            authorization: None,
        })
    }

    async fn tags(&mut self) -> Result<Vec<String>, FetchError> {
        let (mut tags, mut path) = (Vec::new(), "tags/list".to_string());
        for _ in 0..MAX_TAG_PAGES {
            let reply = self.get(&path, false).await?;
            let page: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            tags.extend(items(&page["tags"]).iter().map(|tag| text(tag).to_string()));
            match reply
                .header("link")
                .and_then(|link| link.split_once('?')?.1.split_once('>'))
            {
                _ if tags.len() > MAX_TAGS => break,
                Some((query, _)) => path = format!("tags/list?{query}"),
                None => return Ok(tags),
            }
        }
        Err(FetchError::Refused(
            "the repository has too many tags to search; name one".into(),
        ))
    }

    async fn get(&mut self, path: &str, head_only: bool) -> Result<Reply, FetchError> {
        let url = http::parse(&format!("{}{path}", self.base))?;
        let ask = Ask {
            accept: Some(MANIFESTS).filter(|_| path.starts_with("manifests/")),
            head_only,
            is_small: !path.starts_with("blobs/"),
            ..Ask::default()
        };
        let reply = self
            .web
            .get(
                &url,
                Ask {
                    authorization: self.authorization.as_deref(),
                    ..ask
                },
            )
            .await?;
        // Only the registry itself may ask for the login, not a store that it redirects to.
        match reply
            .header("www-authenticate")
            .filter(|_| reply.status == 401 && reply.is_from_origin)
        {
            Some(challenge) => self.authorization = self.answer(challenge).await?,
            None => return reply.successful(),
        }
        self.web
            .get(
                &url,
                Ask {
                    authorization: self.authorization.as_deref(),
                    ..ask
                },
            )
            .await?
            .successful()
    }

    async fn answer(&self, challenge: &str) -> Result<Option<String>, FetchError> {
        let parameter = |name: &str| {
            challenge
                .split_once(&format!("{name}=\""))?
                .1
                .split('"')
                .next()
        };
        let Some(realm) =
            parameter("realm").filter(|_| challenge.to_ascii_lowercase().starts_with("bearer"))
        else {
            return Ok(self.login.clone());
        };
        let mut realm = http::parse(realm)?;
        if realm.scheme() != "https" && self.base.scheme() == "https" {
            return Err(FetchError::Refused(format!(
                "the registry asks for the login at {}, which is not HTTPS",
                http::shown(&realm)
            )));
        }
        let scope = format!(
            "repository:{}:pull",
            self.base
                .path()
                .trim_start_matches("/v2/")
                .trim_end_matches('/')
        );
        realm
            .query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter("service").map(|service| ("service", service)));
        let reply = self
            .web
            .get(
                &realm,
                Ask {
                    authorization: self.login.as_deref(),
                    is_small: true,
                    ..Ask::default()
                },
            )
            .await?
            .successful()?;
        let grant: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        Ok(grant["token"]
            .as_str()
            .or(grant["access_token"].as_str())
            .map(|token| format!("Bearer {token}")))
    }
}
