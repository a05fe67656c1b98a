//! What Helm stores of one revision of a release.

use super::MAX_BYTES;
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;
use std::io::{self, Read};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HelmRecord {
    info: Info,
    pub chart: RecordedChart,
    /// The values that the user gave.
    pub config: Value,
    pub manifest: String,
    pub hooks: Option<Vec<RecordedHook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
}

/// Without its subcharts.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RecordedChart {
    pub metadata: Value,
    pub values: Value,
    pub schema: Option<ByteString>,
    templates: Option<Vec<RecordedFile>>,
    files: Option<Vec<RecordedFile>>,
}

#[derive(Deserialize)]
pub struct RecordedFile {
    pub name: String,
    data: Option<ByteString>,
}

#[derive(Deserialize)]
pub struct RecordedHook {
    pub path: String,
    pub manifest: String,
}

impl HelmRecord {
    /// From the key `release` of its Secret: base64 of gzipped JSON.
    pub fn decode(encoded: &[u8]) -> io::Result<Self> {
        let packed = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
        let mut json = String::new();
        flate2::read::GzDecoder::new(&packed[..])
            .take(MAX_BYTES as u64)
            .read_to_string(&mut json)?;
        if crate::api::memory::of_json(&json) > MAX_BYTES {
            return Err(io::Error::other("it is too large"));
        }
        // The parser's own error could quote a value.
        serde_json::from_str(&json)
            .map_err(|_| io::Error::other("it is not in the form that Helm writes"))
    }

    pub fn is_deployed(&self) -> bool {
        self.info.status == "deployed"
    }

    pub fn status(&self) -> &str {
        &self.info.status
    }
}

impl RecordedChart {
    pub fn templates(&self) -> impl Iterator<Item = &RecordedFile> {
        self.templates.iter().flatten()
    }

    /// The templates, and all other files but the metadata, the values and the schema.
    pub fn files(&self) -> impl Iterator<Item = &RecordedFile> {
        self.templates().chain(self.files.iter().flatten())
    }
}

impl RecordedFile {
    pub fn content(&self) -> &[u8] {
        self.data.as_ref().map_or(&[], |data| &data.0)
    }
}
