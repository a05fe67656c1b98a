//! The reader against kubectl itself.

use super::{Documents, pointer, yaml::from_json};
use crate::api::truncate;
use serde_json::Value;
use std::process::Command;

fn by_kubectl(bytes: &[u8]) -> Option<Vec<Value>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f.yaml"), bytes).unwrap();
    let mut kubectl = Command::new(testbed::tools().join("kubectl"));
    let output = kubectl
        .env_clear()
        .current_dir(&folder)
        .args(["label", "--local", "-f", "f.yaml", "x-", "-o", "json"])
        .output()
        .unwrap();
    let objects = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(|object| {
            let mut object = from_json(&object.unwrap().to_string()).unwrap();
            if object["metadata"]["labels"] == serde_json::json!({}) {
                pointer::remove(&mut object, "/metadata/labels");
            }
            object
        });
    output.status.success().then(|| objects.collect())
}

#[track_caller]
fn assert_agrees(bytes: &[u8]) {
    let mut documents = Documents::default();
    let read = documents.add_file("f.yaml", bytes);
    let ours = read
        .as_ref()
        .ok()
        .map(|()| Vec::from_iter(documents.list.iter().map(|document| document.json.value())));
    let theirs = by_kubectl(bytes);
    let text = truncate(&String::from_utf8_lossy(bytes), 400);
    assert_eq!(
        ours.as_ref().map(Vec::len),
        theirs.as_ref().map(Vec::len),
        "{read:?} for\n{text}"
    );
    for (ours, theirs) in ours.iter().flatten().zip(theirs.iter().flatten()) {
        assert!(
            ours == theirs,
            "differs at {:?} for\n{text}",
            super::changed_paths(ours, theirs)
        );
    }
}

const HEAD: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n";

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let known = "yes yEs on n Off NULL ~ 0644 0o644 0O7 089 1e3 1_000 1.0 1.5 .5 +.5 -0 1. 0x1F -0b11 0b2 2001-12-14 12:30 = 1__0 _1 .1_0 \
        2001-12-14t21:59:43.10-05:00 9223372036854775807 18446744073709551616 1e18 1e400 1.2.3 inf -nan 0x 1e";
    let mut random = fastrand::Rng::with_seed(7);
    let made = std::iter::repeat_with(|| {
        (0..random.usize(1..6))
            .map(|_| char::from(*random.choice(b"00178_.+-exob").unwrap()))
            .collect::<String>()
    });
    let words = known
        .split_whitespace()
        .map(String::from)
        .chain(made.filter(|word| word != "-").take(3000));
    assert_agrees(
        format!(
            "{HEAD}spec:\n{}",
            words
                .map(|word| format!("  'is {word}': {word}\n"))
                .collect::<String>()
        )
        .as_bytes(),
    );
}

#[test]
fn structures_mean_what_they_mean_to_kubectl() {
    for body in [
        "spec: {on: a, 1: b, 0644: c, 1.5: d, 'no': e, a: 1, a: 2}",
        "base: &b {a: 1, b: 1}\nmore: &m {b: 2, c: 2}\nspec: {a: 0, <<: [*b, *m], c: 3, '<<': x}",
        "spec:\n  a: |\n    x\n    ---\n    y\n  b: >-\n    x\n    y\n\n    z\n  c: |+\n    k\n\n  d: \"\\u00e9\\t\\\n    x\"\n",
        "spec:\n  last: |\n    no newline",
        "spec: {a: !!str 1, b: !!int '2', c: !!float 3, d: !!binary aGk=, e: !custom 4, f: !!null ''}",
        "spec:\n  list: [\n  a, b,\n  ]\n  text: \"one\n  two\"\n  url: http://x/#y # note\n  tab:\tvalue\n",
        "spec: {a: .inf}",
        "spec: {~: a}",
        "spec: *nothing",
        "spec:\n\ta: 1",
        "spec: a: b",
    ] {
        assert_agrees(format!("{HEAD}{body}").as_bytes());
    }
}

#[test]
fn files_split_and_decode_as_for_kubectl() {
    let text = format!("# note\n---\n{HEAD}text: |\n  é\n  b\n--- # two\n\n---\n{HEAD}...\n---\n");
    let json = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"SecretList\", \"items\": [{\"metadata\": {\"name\": \"a\"}, \"n\": 1.0}]\n}\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<u8>>()
    };
    assert_agrees(&utf16(u16::to_le_bytes));
    assert_agrees(&utf16(u16::to_be_bytes));
    for text in [
        text.clone(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        json.into(),
        json.repeat(2),
        format!("\u{feff}{json}"),
    ] {
        assert_agrees(text.as_bytes());
    }
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn real_manifests_read_as_for_kubectl() {
    let corpus = std::env::var("BUNDLE_CORPUS").unwrap();
    let files = ["kube-prometheus", "kube-prometheus/setup"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(format!("{corpus}/{folder}")).unwrap());
    let texts: Vec<_> = files
        .filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok())
        .collect();
    assert_agrees(texts.join("\n---\n").as_bytes());
}
