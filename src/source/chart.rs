//! Charts in Helm repositories.

use super::{
    Answer, Credentials, Download, FetchError,
    http::{self, Ask, Web},
    oci, versions,
};
use crate::{
    api::{ChartOrigin, OciOrigin, OciRef, items, text},
    manifest::yaml,
};

pub async fn fetch(
    web: &Web,
    origin: &ChartOrigin,
    credentials: &Credentials,
    known: Option<&str>,
) -> Answer {
    let (repository, range) = (
        origin.repository.trim_end_matches('/'),
        origin.version.as_deref().unwrap_or("*"),
    );
    if repository.starts_with("oci://") {
        let reference = OciRef {
            semver: Some(range.into()),
            ..OciRef::default()
        };
        let artifact = OciOrigin {
            url: format!("{repository}/{}", origin.name),
            reference,
            insecure: origin.insecure,
            secret_ref: None,
        };
        return oci::fetch(web, &artifact, credentials, known).await;
    }
    let (index_url, authorization) = (
        http::parse(&format!("{repository}/index.yaml"))?,
        credentials.authorization(),
    );
    let reply = web
        .get(
            &index_url,
            Ask {
                authorization: authorization.as_deref(),
                etag: known,
                ..Ask::default()
            },
        )
        .await?;
    if reply.status == 304 && known.is_some() {
        return Ok(None);
    }
    let reply = reply.successful()?;
    let (validator, name) = (reply.header("etag").map(String::from), origin.name.clone());
    let entries =
        tokio::task::spawn_blocking(move || yaml::read_branch(&reply.body, &["entries", &name]))
            .await;
    let entries = entries
        .map_err(|error| FetchError::Outage(error.to_string()))?
        .map_err(|error| FetchError::Refused(format!("{index_url}, {error}")))?;
    if items(&entries).is_empty() {
        return Err(FetchError::Refused(format!(
            "{index_url} lists no chart {:?}; check the name",
            origin.name
        )));
    }
    let version = versions::highest(
        range,
        &Vec::from_iter(items(&entries).iter().map(|entry| text(&entry["version"]))),
    )?;
    let entry = items(&entries)
        .iter()
        .find(|entry| entry["version"] == version)
        .unwrap_or(&entries);
    let url = index_url.join(text(&entry["urls"][0])).map_err(|error| {
        FetchError::Refused(format!(
            "the index gives no valid URL for {version}: {error}"
        ))
    })?;
    let at_home = url.origin() == index_url.origin();
    if url.scheme() == "oci" {
        let address = url
            .as_str()
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or(url.as_str(), |(address, _)| address);
        let reference = OciRef {
            tag: Some(version.replace('+', "_")),
            ..OciRef::default()
        };
        let artifact = OciOrigin {
            url: address.into(),
            reference,
            insecure: origin.insecure,
            secret_ref: None,
        };
        return Ok(
            oci::fetch(&web.anonymous(), &artifact, &Credentials::default(), None)
                .await?
                .map(|download| Download {
                    validator,
                    ..download
                }),
        );
    }
    let ask = Ask {
        authorization: authorization.as_deref().filter(|_| at_home),
        ..Ask::default()
    };
    let web = if at_home {
        web.clone()
    } else {
        web.anonymous()
    };
    let download = http::download(
        &web,
        &url,
        ask,
        entry["digest"].as_str().filter(|digest| !digest.is_empty()),
    )
    .await?;
    Ok(download.map(|download| Download {
        revision: format!("{version}@{}", download.revision),
        validator,
        ..download
    }))
}
