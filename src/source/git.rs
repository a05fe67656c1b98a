//! Git repositories, by the real `git`: pinned to the checked address, with no redirects and no configuration but ours.

use super::{Answer, Credentials, Download, FetchError, Network, http, unpack, versions};
use crate::{
    api::{GitOrigin, GitRef},
    render::{ProgramError, Sandbox},
};
use std::net::IpAddr;
use url::Url;

/// Run by a shell, so whatever comes from the user is passed in variables.
const SSH: &str = "ssh -F /dev/null -i identity -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes -o ConnectTimeout=15 \
    -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=/dev/null \
    -o \"HostName=$PINNED_ADDRESS\" -o \"HostKeyAlias=$KNOWN_AS\"";

pub async fn fetch(
    network: &Network,
    origin: &GitOrigin,
    credentials: &Credentials,
    known: Option<&str>,
) -> Answer {
    if origin.reference.commit.is_some() && known.is_some() {
        return Ok(None);
    }
    let url = address(&origin.url)?;
    let host = url.host_str().unwrap_or_default();
    let git = Git::new(&url, &network.resolve(host).await?, credentials)
        .map_err(|error| explain(error, &url))?;
    let (name, commit) = match &origin.reference.commit {
        Some(commit) => (commit.clone(), commit.clone()),
        None => git.look_up(&origin.reference).await?,
    };
    let revision = |commit: &str| match name
        .trim_start_matches("refs/heads/")
        .trim_start_matches("refs/tags/")
    {
        short if short == commit => format!("sha1:{commit}"),
        short => format!("{short}@sha1:{commit}"),
    };
    if known == Some(&revision(&commit)) {
        return Ok(None);
    }
    git.run(&["init", "--quiet", "--bare"]).await?;
    git.run(&[
        "fetch",
        "--quiet",
        "--depth=1",
        "--no-tags",
        "--",
        url.as_str(),
        &name,
    ])
    .await?;
    // The name may have moved on since it was looked up.
    let revision = revision(
        String::from_utf8_lossy(&git.run(&["rev-parse", "FETCH_HEAD^{commit}"]).await?).trim(),
    );
    let tree = unpack(
        "repository.tar",
        git.run(&["archive", "--format=tar", "FETCH_HEAD"])
            .await?
            .into(),
    )
    .await?;
    Ok(Some(Download {
        tree,
        validator: Some(revision.clone()),
        revision,
    }))
}

fn address(given: &str) -> Result<Url, FetchError> {
    let url = match given
        .split_once(':')
        .filter(|(_, path)| !path.starts_with("//"))
    {
        Some((host, path)) if host.contains('@') => {
            http::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/')))?
        }
        _ => http::parse(given)?,
    };
    let is_plain = |text: &str| {
        !text.starts_with('-')
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
    };
    if matches!(url.scheme(), "https" | "http" | "ssh")
        && url.host_str().is_some_and(is_plain)
        && is_plain(url.username())
    {
        return Ok(url);
    }
    Err(FetchError::Refused(
        "a git URL starts with https://, http:// or ssh://, or is user@host:path".into(),
    ))
}

struct Git<'a> {
    url: &'a Url,
    sandbox: Sandbox,
}

impl<'a> Git<'a> {
    fn new(
        url: &'a Url,
        addresses: &[IpAddr],
        credentials: &Credentials,
    ) -> Result<Self, ProgramError> {
        let (mut sandbox, host) = (
            Sandbox::new(crate::render::Reach::Anything)?,
            url.host_str().unwrap_or_default(),
        );
        let mut settings = vec![
            ("http.followRedirects", "false".to_string()),
            ("fetch.unpackLimit", "1".into()),
            ("gc.auto", "0".into()),
            // These two bound its memory.
            ("pack.threads", "1".into()),
            ("core.deltaBaseCacheLimit", "16m".into()),
        ];
        settings.extend([
            ("http.lowSpeedLimit", "1".into()),
            ("http.lowSpeedTime", "30".into()),
            ("maintenance.auto", "false".into()),
        ]);
        if let (Some(url::Host::Domain(_)), Some(port)) = (url.host(), url.port_or_known_default())
        {
            let spelt = addresses.iter().map(|address| {
                if address.is_ipv6() {
                    format!("[{address}]")
                } else {
                    address.to_string()
                }
            });
            settings.push((
                "http.curloptResolve",
                format!("{host}:{port}:{}", Vec::from_iter(spelt).join(",")),
            ));
        }
        let authorization = credentials
            .authorization()
            .filter(|value| !value.contains(char::is_control));
        settings.extend(
            authorization.map(|value| ("http.extraHeader", format!("Authorization: {value}"))),
        );
        let files = [
            ("ca.crt", credentials.authority(), "http.sslCAInfo"),
            ("tls.crt", credentials.text("tls.crt"), "http.sslCert"),
            ("tls.key", credentials.text("tls.key"), "http.sslKey"),
        ];
        for (name, content, setting) in files
            .into_iter()
            .filter_map(|(name, content, setting)| Some((name, content?, setting)))
        {
            sandbox.write(name, format!("{content}\n").as_bytes())?;
            settings.push((setting, sandbox.path(name)));
        }
        for name in ["identity", "known_hosts"] {
            sandbox.write(
                name,
                format!(
                    "{}\n",
                    credentials.text(name).unwrap_or_default().replace('\r', "")
                )
                .as_bytes(),
            )?;
        }
        // An archive holds the files as they were committed, whatever the repository's own attributes say.
        sandbox.write(
            "repository/info/attributes",
            b"* -export-ignore -export-subst -text -ident -filter\n",
        )?;
        for (index, (key, value)) in settings.iter().enumerate() {
            sandbox
                .set(&format!("GIT_CONFIG_KEY_{index}"), key)
                .set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let pinned = addresses
            .iter()
            .find(|address| address.is_ipv4())
            .or(addresses.first())
            .map(ToString::to_string)
            .unwrap_or_default();
        let bare_host = host.trim_matches(['[', ']']);
        let known_as = url
            .port()
            .filter(|port| *port != 22)
            .map_or(bare_host.into(), |port| format!("[{bare_host}]:{port}"));
        sandbox
            .set("GIT_CONFIG_COUNT", &settings.len().to_string())
            .set("GIT_CONFIG_NOSYSTEM", "1")
            .set("GIT_TERMINAL_PROMPT", "0");
        sandbox
            .set("GIT_DIR", "repository")
            .set("GIT_ALLOW_PROTOCOL", url.scheme());
        sandbox
            .set("GIT_SSH_COMMAND", SSH)
            .set("GIT_SSH_VARIANT", "ssh")
            .set("PINNED_ADDRESS", &pinned)
            .set("KNOWN_AS", &known_as);
        Ok(Self { url, sandbox })
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, FetchError> {
        self.sandbox
            .run("git", arguments)
            .await
            .map_err(|error| explain(error, self.url))
    }

    /// The full name of the reference, and its commit.
    async fn look_up(&self, reference: &GitRef) -> Result<(String, String), FetchError> {
        let (scope, wanted) = match reference {
            GitRef {
                branch: Some(branch),
                ..
            } => ("--heads", format!("refs/heads/{branch}")),
            GitRef { tag: Some(tag), .. } => ("--tags", format!("refs/tags/{tag}")),
            GitRef {
                semver: Some(_), ..
            } => ("--tags", String::new()),
            _ => ("--quiet", "HEAD".into()),
        };
        let listing = self
            .run(&["ls-remote", scope, "--", self.url.as_str()])
            .await?;
        let listing = String::from_utf8_lossy(&listing);
        let references = Vec::from_iter(listing.lines().filter_map(|line| line.split_once('\t')));
        let tags = Vec::from_iter(
            references
                .iter()
                .filter_map(|(_, name)| name.strip_prefix("refs/tags/"))
                .filter(|name| !name.ends_with("^{}")),
        );
        let wanted = reference
            .semver
            .as_ref()
            .map(|range| versions::highest(range, &tags))
            .transpose()?
            .map_or(wanted, |tag| format!("refs/tags/{tag}"));
        // An annotated tag is followed by the commit that it points to.
        match references
            .iter()
            .rfind(|(_, name)| name.trim_end_matches("^{}") == wanted)
        {
            Some((commit, _)) => Ok((wanted, commit.to_string())),
            None => Err(FetchError::Refused(format!(
                "{} has no {wanted}; check the source's ref",
                http::shown(self.url)
            ))),
        }
    }
}

/// git has one exit code for every failure, so its words are all there is to go by.
fn explain(error: ProgramError, url: &Url) -> FetchError {
    let (said, place) = (error.to_string(), http::shown(url));
    let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    match error {
        _ if says(&["Host key verification failed"]) => FetchError::Refused(format!(
            "{place} has a host key that is not in known_hosts of the source's secretRef"
        )),
        _ if says(&[
            "could not read Username",
            "Authentication failed",
            "Permission denied",
            "error: 40",
        ]) =>
        {
            FetchError::Refused(format!(
                "{place} refused access; check the credentials in the source's secretRef"
            ))
        }
        _ if says(&["error: 30"]) => FetchError::Refused(format!(
            "{place} redirects, which git sources do not follow; give the final URL, which may end in .git"
        )),
        ProgramError::Missing(_) | ProgramError::TooMuchOutput(_) => FetchError::Refused(said),
        ProgramError::Failed(_) => FetchError::Outage(format!("{place}: {}", cause_in(&said, url))),
        _ => FetchError::Outage(format!("{place}: {said}")),
    }
}

/// git also prints the URL's query, and whatever the server sent. Only what curl or ssh said is passed on.
fn cause_in<'a>(said: &'a str, url: &Url) -> &'a str {
    let of_curl = said
        .rsplit_once("fatal: unable to access '")
        .and_then(|(_, rest)| rest.rsplit_once("': "));
    let of_ssh = said
        .strip_prefix("git: ssh: ")
        .filter(|_| url.scheme() == "ssh")
        .map(|rest| rest.split(" fatal: ").next().unwrap_or(rest));
    match of_curl.map(|(_, cause)| cause).or(of_ssh) {
        Some(cause) => cause,
        None if said.contains("not our ref")
            || said.contains("couldn't find remote ref")
            || said.contains("unadvertised object") =>
        {
            "it has no such commit; check the source's ref"
        }
        None if said.ends_with("not found")
            || said.contains("does not appear to be a git repository") =>
        {
            "there is no such repository; check the URL"
        }
        None => "git could not fetch from it; check that the URL is that of a git repository",
    }
}
