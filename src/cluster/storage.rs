//! A bundle's ledger and revisions, in Secrets of its namespace. `docs/storage.md` describes the format.

use super::{Address, Api, ApiError, Kind, Query};
use crate::{
    api::{BundleKey, Digest, Failure, Json, Owner, Reason, Retry, marks, text},
    manifest::{MAX_BYTES, Mask, Member, Revision},
    plan::Ledger,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read},
};

const FORMAT: &str = "1";
/// A Secret holds at most 1 MiB.
const PART_SIZE: usize = 900 << 10;

pub struct Storage<'a> {
    pub api: &'a Api,
    pub key: BundleKey,
}

/// A ledger, and what is known of its stored copy.
#[derive(Default)]
pub struct Books {
    pub ledger: Ledger,
    stored: Option<(String, u64)>,
}

impl Books {
    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }

    pub fn is_saved(&self) -> bool {
        self.stored
            .as_ref()
            .map_or_else(|| hash(&Ledger::default()), |(_, hash)| *hash)
            == hash(&self.ledger)
    }
}

fn hash(ledger: &Ledger) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(ledger)
}

#[derive(Serialize, Deserialize)]
struct StoredRevision {
    objects: Vec<StoredObject>,
    #[serde(default)]
    mask: Mask,
}

#[derive(Serialize, Deserialize)]
struct StoredObject {
    place: String,
    object: Json,
}

impl Storage<'_> {
    pub async fn open(&self) -> Result<Books, Failure> {
        let Some((secret, packed)) = self.read("ledger").await? else {
            return Ok(Books::default());
        };
        let remedy = "restore it from a backup, or delete it to go on without the bundle's history";
        let ledger = unpack(&packed)
            .map_err(|cause| self.unusable("ledger", &format!("is damaged ({cause}); {remedy}")))?;
        Ok(Books {
            stored: Some((
                text(&secret["metadata"]["resourceVersion"]).into(),
                hash(&ledger),
            )),
            ledger,
        })
    }

    /// Fails with a 409 where someone else has written the ledger since it was read.
    pub async fn save(&self, books: &mut Books) -> Result<(), ApiError> {
        if books.is_saved() {
            return Ok(());
        }
        let (address, mut secret) = self.secret("ledger", "ledger", &pack(&books.ledger));
        let mut answer = None;
        if let Some((version, _)) = &books.stored {
            let mut update = secret.clone();
            update["metadata"]["resourceVersion"] = version.as_str().into();
            answer = Some(
                self.api
                    .replace(&address, marks::PRODUCT, &update, false)
                    .await,
            )
            .filter(|answer| !answer.as_ref().is_err_and(|error| error.is(404)));
        }
        secret = match answer {
            Some(answer) => answer?,
            None => {
                self.api
                    .create(&address, marks::PRODUCT, &secret, false)
                    .await?
            }
        };
        books.stored = Some((
            text(&secret["metadata"]["resourceVersion"]).into(),
            hash(&books.ledger),
        ));
        Ok(())
    }

    /// Gives the number of parts.
    pub async fn store(&self, revision: &std::sync::Arc<Revision>) -> Result<usize, ApiError> {
        let shared = revision.clone();
        let packed = tokio::task::spawn_blocking(move || encode(&shared))
            .await
            .map_err(|error| ApiError::Unreadable(error.to_string()))?;
        for (index, part) in packed.chunks(PART_SIZE).enumerate() {
            let (address, secret) =
                self.secret(&part_name(revision.digest, index), "revision", part);
            match self
                .api
                .create(&address, marks::PRODUCT, &secret, false)
                .await
            {
                Err(error) if error.is(409) => {
                    self.api
                        .replace(&address, marks::PRODUCT, &secret, false)
                        .await?
                }
                answer => answer?,
            };
        }
        Ok(packed.len().div_ceil(PART_SIZE))
    }

    pub async fn load(&self, ledger: &Ledger, digest: Digest) -> Result<Revision, Failure> {
        let mut packed = Vec::new();
        for index in 0..ledger.shelf.get(&digest).copied().unwrap_or(1) {
            let name = part_name(digest, index);
            packed.extend(
                self.read(&name)
                    .await?
                    .ok_or_else(|| self.unusable(&name, "is missing"))?
                    .1,
            );
        }
        let decoded = tokio::task::spawn_blocking(move || decode(&packed, digest))
            .await
            .unwrap_or_else(|error| Err(io::Error::other(error)));
        decoded
            .map_err(|cause| self.unusable(&part_name(digest, 0), &format!("is damaged ({cause})")))
    }

    /// Deletes the revisions that the ledger no longer keeps.
    pub async fn tidy(&self, ledger: &mut Ledger) -> Result<(), ApiError> {
        for (digest, parts) in ledger.shelf.clone() {
            if ledger.stored().all(|kept| kept.revision != digest) {
                for index in 0..parts {
                    self.api
                        .delete(&self.address(&part_name(digest, index)), None, false)
                        .await?;
                }
                ledger.shelf.remove(&digest);
            }
        }
        Ok(())
    }

    /// Finds the bundle's Secrets by their label, and deletes those that `ledger` does not name: all, with none.
    pub async fn sweep(&self, ledger: Option<&Ledger>) -> Result<(), ApiError> {
        let labels = format!(
            "{}={}",
            marks::STORAGE_OF,
            Owner::new(&self.key, None).set_id
        );
        let all = Address::all(&Kind::secrets(), Some(&self.key.namespace));
        let parts = ledger
            .into_iter()
            .flat_map(|ledger| &ledger.shelf)
            .flat_map(|(digest, parts)| (0..*parts).map(|index| part_name(*digest, index)));
        let kept: Vec<String> = parts
            .chain(ledger.map(|_| "ledger".into()))
            .map(|suffix| self.name(&suffix))
            .collect();
        for secret in self
            .api
            .collect(
                &all,
                Query {
                    labels: &labels,
                    metadata_only: true,
                    ..Query::default()
                },
            )
            .await?
        {
            let name = text(&secret["metadata"]["name"]);
            if name.starts_with(&self.name("")) && !kept.iter().any(|kept| kept == name) {
                self.api
                    .delete(&all.clone().named(name), None, false)
                    .await?;
            }
        }
        Ok(())
    }

    fn name(&self, suffix: &str) -> String {
        format!(
            "manifestbundle.{}.{suffix}",
            marks::label_value(&self.key.name)
        )
    }

    fn address(&self, suffix: &str) -> Address {
        Address::all(&Kind::secrets(), Some(&self.key.namespace)).named(&self.name(suffix))
    }

    fn secret(&self, suffix: &str, role: &str, data: &[u8]) -> (Address, Value) {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": format!("manifestbundle.dev/{role}"),
            "metadata": {"name": self.name(suffix), "labels": {marks::STORAGE_OF: Owner::new(&self.key, None).set_id}},
            "data": {"format": BASE64_STANDARD.encode(FORMAT), "data": BASE64_STANDARD.encode(data)},
        });
        (self.address(suffix), secret)
    }

    async fn read(&self, suffix: &str) -> Result<Option<(Value, Vec<u8>)>, Failure> {
        let answer = self.api.get::<Value>(&self.address(suffix)).await;
        let Some(secret) = answer.map_err(|error| error.failure(Reason::RevisionUnavailable))?
        else {
            return Ok(None);
        };
        let field = |key: &str| {
            BASE64_STANDARD
                .decode(text(&secret["data"][key]))
                .unwrap_or_default()
        };
        if field("format") != FORMAT.as_bytes() {
            return Err(self.unusable(
                suffix,
                "has a format that this release does not know; run the release that wrote it",
            ));
        }
        let data = field("data");
        Ok(Some((secret, data)))
    }

    fn unusable(&self, suffix: &str, cause: &str) -> Failure {
        Failure::new(
            Reason::RevisionUnavailable,
            Retry::Seldom,
            format!(
                "Secret {}/{} {cause}",
                self.key.namespace,
                self.name(suffix)
            ),
        )
    }
}

fn part_name(revision: Digest, index: usize) -> String {
    format!("{revision}.{index}")
}

fn pack(value: &impl Serialize) -> Vec<u8> {
    let mut packer = io::BufWriter::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::new(3),
    ));
    // Writing these types to memory cannot fail; if it did, the checksum would tell the reader.
    let _ = serde_json::to_writer(&mut packer, value);
    packer
        .into_inner()
        .ok()
        .and_then(|packer| packer.finish().ok())
        .unwrap_or_default()
}

fn unpack<T: DeserializeOwned>(packed: &[u8]) -> io::Result<T> {
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed)
        .take(2 * MAX_BYTES as u64)
        .read_to_end(&mut json)?;
    serde_json::from_slice(&json)
        .map_err(|_| io::Error::other("its content is not what the format says"))
}

fn encode(revision: &Revision) -> Vec<u8> {
    let objects = revision.all().map(|member| StoredObject {
        place: member.place.clone(),
        object: member.json.clone(),
    });
    pack(&StoredRevision {
        objects: objects.collect(),
        mask: revision.mask.clone(),
    })
}

fn decode(packed: &[u8], digest: Digest) -> io::Result<Revision> {
    let stored: StoredRevision = unpack(packed)?;
    let members = stored
        .objects
        .into_iter()
        .map(|stored| Member::restore(stored.object, stored.place));
    let revision = Revision::new(members.collect(), stored.mask);
    if revision.digest == digest {
        Ok(revision)
    } else {
        Err(io::Error::other("its content does not match its digest"))
    }
}
