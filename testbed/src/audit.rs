//! The API server's audit log: the honest way to count requests.

use crate::Plane;
use serde_json::Value;
use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
};

/// The log from one moment on. The administrator's requests are not in it.
pub struct Audit {
    path: PathBuf,
    offset: u64,
    /// A request is logged a moment after its effect can be seen, so the offset alone would let earlier ones in.
    since: String,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub uri: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub code: u64,
    pub user: String,
    /// Tells two tokens of one account apart.
    pub credential: String,
    pub impersonated: bool,
    pub received_at: String,
    pub answered_at: String,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }
}

impl Audit {
    pub fn from_now(plane: &Plane) -> Self {
        let path = plane.yard.folder.join("audit.log");
        Self {
            offset: path.metadata().map_or(0, |file| file.len()),
            path,
            since: format!("{:.6}", jiff::Timestamp::now()),
        }
    }

    /// A watch appears once, when it starts.
    pub fn requests(&self) -> Vec<Request> {
        let Ok(mut file) = File::open(&self.path) else {
            return Vec::new();
        };
        file.seek(SeekFrom::Start(self.offset)).unwrap();
        let events = BufReader::new(file)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        let request = |event: Value| {
            let text = |path: &str| {
                event
                    .pointer(path)
                    .and_then(Value::as_str)
                    .unwrap_or_default()
                    .to_string()
            };
            Request {
                verb: text("/verb"),
                uri: text("/requestURI"),
                resource: text("/objectRef/resource"),
                namespace: text("/objectRef/namespace"),
                name: text("/objectRef/name"),
                code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
                user: text("/user/username"),
                credential: text("/user/extra/authentication.kubernetes.io~1credential-id/0"),
                impersonated: !event["impersonatedUser"].is_null(),
                received_at: text("/requestReceivedTimestamp"),
                answered_at: text("/stageTimestamp"),
            }
        };
        events
            .filter(|event| (event["verb"] == "watch") == (event["stage"] == "ResponseStarted"))
            .map(request)
            .filter(|request| request.received_at >= self.since)
            .collect()
    }
}
