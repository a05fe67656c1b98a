//! Many charts on one large index.

use crate::{
    meter::{Figures, figures, memory},
    rig::{NAMESPACE, Rig},
    workload::bundle,
};
use serde_json::{Value, json};
use testbed::{Reply, Web};

const CHARTS: usize = 16;
const INDEX_SIZE: usize = 25 << 20;

pub fn run() -> Figures {
    let mut all = measure("yaml", &index_as_yaml());
    all.extend(measure("json", &index_as_json()));
    all
}

fn measure(format: &str, index: &str) -> Figures {
    let (rig, controller) = Rig::with_controller();
    let yard = &rig.plane.yard;
    yard.write("index.yaml", index);
    for chart in 0..CHARTS {
        yard.write(
            "chart/Chart.yaml",
            format!("{{apiVersion: v2, name: chart-{chart}, version: 1.0.0}}"),
        );
        yard.write(
            "chart/templates/a.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}'}}",
        );
        rig.sh("helm package chart");
    }
    let folder = yard.folder.clone();
    let web = Web::start(None, move |asked| {
        Reply::new(200, std::fs::read(folder.join(&asked.path[1..])).unwrap())
    });
    for chart in 0..CHARTS {
        let name = format!("chart-{chart}");
        let source = json!({"chart": {"repository": web.url, "name": name, "version": "~1.0"}});
        rig.user
            .apply(NAMESPACE, &bundle(&name, json!({"sources": [source]})));
    }
    rig.until(|applied| applied.len() == CHARTS);
    let downloads = web
        .take_log()
        .iter()
        .filter(|(asked, _)| asked.path == "/index.yaml")
        .count();
    figures([
        (&format!("{format} downloads"), downloads as f64),
        (&format!("{format} memory"), memory(&controller, "VmHWM")),
    ])
}

/// One version of a chart,  with the fields that public indexes have.
fn entry(chart: usize, version: usize) -> Value {
    let (name, version) = (format!("chart-{chart}"), format!("1.{version}.0"));
    let dependency = |name| json!({"name": name, "repository": "oci://registry.example.com/charts", "tags": ["common"], "version": "2.x.x"});
    json!({
        "annotations": {"category": "Database", "images": "- name: shell\n  image: registry.example.com/shell:12\n".repeat(5)},
        "apiVersion": "v2", "appVersion": version, "created": "2026-01-01T00:00:00Z", "description": "A word. ".repeat(25),
        "dependencies": [dependency("common"), dependency("cache")], "keywords": ["sql", "database", "cluster", "replication"],
        "digest": if version == "1.0.0" { String::new() } else { "0".repeat(64) },
        "home": "https://example.com", "maintainers": [{"name": "The makers", "url": "https://example.com/makers"}],
        "name": name, "urls": [format!("{name}-{version}.tgz")], "version": version,
    })
}

/// Each chart has 150 versions, and there are as many charts as fill the index.
fn charts() -> impl Iterator<Item = (String, Vec<Value>)> {
    let count = INDEX_SIZE.div_ceil(150 * entry(0, 1).to_string().len());
    (0..count).map(|chart| {
        (
            format!("chart-{chart}"),
            Vec::from_iter((0..150).map(|version| entry(chart, version))),
        )
    })
}

fn index_as_json() -> String {
    json!({"apiVersion": "v1", "entries": Value::from_iter(charts())}).to_string()
}

fn index_as_yaml() -> String {
    let mut text = "apiVersion: v1\nentries:\n".to_string();
    for (name, entries) in charts() {
        text += &format!("  {name}:\n");
        for entry in entries {
            let fields = entry
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("{key}: {value}"));
            text += &format!("  - {}\n", Vec::from_iter(fields).join("\n    "));
        }
    }
    text
}
