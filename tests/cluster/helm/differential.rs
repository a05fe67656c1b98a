//! Each chart's life as a bundle, beside its life with Helm: the same objects, hooks and kept values.

use super::{
    life::{Case, Fields, Record, Step, Tool, label_of, live, random_fields},
    *,
};
use std::collections::BTreeSet;

/// Parts of the paths that tell of the tool or of the server, not of the chart.
const NOT_COMPARED: [&str; 12] = [
    "metadata.managedFields",
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.creationTimestamp",
    "manifestbundle.dev/",
    "applyset.kubernetes.io/",
    "meta.helm.sh/",
    "metadata.labels.app.kubernetes.io/managed-by",
    "controller-uid",
    "job-name",
    "metadata.annotations.kubernetes.io/change-cause",
    "metadata.annotations.deployment.kubernetes.io/revision",
];
/// Parts of the paths whose values the server picks.
const ALLOCATED: [&str; 4] = [
    "metadata.uid",
    "spec.clusterIP",
    ".nodePort",
    "spec.healthCheckNodePort",
];

struct Comparison<'a> {
    random: BTreeSet<(String, String)>,
    helms: &'a Record,
    differences: Vec<String>,
}

impl Comparison<'_> {
    /// Hooks must be created and deleted in the same order, and on the same side of the other writes.
    fn compare_writes(&mut self, helms: &Step, ours: &Step) {
        let outline = |step: &Step| {
            let writes = step
                .writes
                .iter()
                .filter(|(_, key)| !key.starts_with("customresourcedefinitions/"));
            let mut lines = Vec::from_iter(writes.map(|(verb, key)| {
                if self.helms.is_hook(key) {
                    format!("{verb} {key}")
                } else {
                    "members".into()
                }
            }));
            lines.dedup();
            lines
        };
        let (expected, mut found) = (outline(helms), outline(ours));
        if helms.name == "uninstall" {
            // What Helm leaves of its hooks goes with the bundle, at the end.
            while found.len() > expected.len()
                && found.last().is_some_and(|line| line.starts_with("delete "))
            {
                found.pop();
            }
        }
        if expected != found {
            self.differences.push(format!(
                "{}: Helm wrote {expected:#?}, and the bundle {found:#?}",
                helms.name
            ));
        }
    }

    /// Each is a step, and the one before it.
    fn compare_objects(&mut self, helms: [&Step; 2], ours: [&Step; 2]) {
        let name = helms[1].name;
        for key in BTreeSet::from_iter(helms[1].objects.keys().chain(ours[1].objects.keys())) {
            let is_kept_kind = ["persistentvolumeclaims/", "customresourcedefinitions/"]
                .iter()
                .any(|kind| key.starts_with(kind));
            match (helms[1].objects.get(key), ours[1].objects.get(key)) {
                (Some(_), None) if name == "uninstall" && self.helms.is_hook(key) => {}
                (None, Some(_)) if is_kept_kind && name != "install" => {}
                (Some(_), Some(_)) => {
                    let [expected, found] = [helms, ours].map(|steps| {
                        self.comparable(steps[0].objects.get(key), &steps[1].objects[key])
                    });
                    for path in BTreeSet::from_iter(expected.keys().chain(found.keys())) {
                        let (expected, found) = (expected.get(path), found.get(path));
                        if expected != found {
                            self.differences.push(format!("{name}: {key} {path} is {expected:?} with Helm, and {found:?} with the bundle"));
                        }
                    }
                }
                (with_helm, _) => self.differences.push(format!(
                    "{name}: {key} exists only with {}",
                    if with_helm.is_some() {
                        "Helm"
                    } else {
                        "the bundle"
                    }
                )),
            }
        }
    }

    /// Of a generated value, all that can be compared is whether the step kept it.
    fn comparable(&self, before: Option<&Fields>, fields: &Fields) -> Fields {
        let label = label_of(fields);
        let compared = fields.iter().filter(|(path, _)| {
            !path.starts_with("status.") && !NOT_COMPARED.iter().any(|part| path.contains(part))
        });
        let describe = |(path, value): (&String, &Value)| {
            let is_generated = ALLOCATED.iter().any(|part| path.contains(part))
                || self.random.contains(&(label.clone(), path.clone()));
            let is_kept = before.and_then(|before| before.get(path)) == Some(value);
            (
                path.clone(),
                if is_generated {
                    json!({"kept": is_kept})
                } else {
                    value.clone()
                },
            )
        };
        compared.map(describe).collect()
    }
}

fn differences(case: &Case) -> Vec<String> {
    let (helms, ours) = (live(case, Tool::Helm), live(case, Tool::Bundle));
    assert!(!helms.steps[0].objects.is_empty());
    let mut comparison = Comparison {
        random: random_fields(&Test::new(), case),
        helms: &helms,
        differences: Vec::new(),
    };
    for index in 0..helms.steps.len() {
        let before = index.saturating_sub(1);
        comparison.compare_writes(&helms.steps[index], &ours.steps[index]);
        comparison.compare_objects(
            [&helms.steps[before], &helms.steps[index]],
            [&ours.steps[before], &ours.steps[index]],
        );
    }
    comparison.differences
}

fn from_corpus(name: &str) -> Case {
    let file = |ending: &str| {
        Some(corpus(&format!("charts/{name}.{ending}"))).filter(|path| path.exists())
    };
    let path =
        |ending: &str| file(ending).map_or("/dev/null".into(), |path| path.display().to_string());
    let spec = file("spec.json").map_or(json!({}), |path| {
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    });
    Case {
        name: name.into(),
        package: path("tgz"),
        values: [path("values.yaml"), path("upgrade.yaml")],
        spec,
    }
}

#[test]
fn a_chart_with_hooks_crds_and_generated_values() {
    let t = Test::new();
    let account = object("v1", "ServiceAccount", "helper", json!({}));
    let files = json!({
        "crds/w.yaml": widget_crd("shop"),
        "templates/w.yaml": widget("shop", "w"),
        "templates/db.yaml": PASSWORD,
        "templates/web.yaml": deployment("web", "web").with("spec/template/metadata/annotations/roll", "x{{ randAlpha 9 }}"),
        "templates/service.yaml": service("{{ .Values.service }}"),
        "templates/kept.yaml": config_map("kept", "{{ .Release.IsUpgrade }}").annotated("helm.sh/resource-policy", "keep"),
        "templates/seed.yaml": config_map("seed", "x{{ randAlpha 9 }}").hook("pre-install", ""),
        "templates/helper.yaml": account.hook("pre-install,post-install,pre-upgrade", "hook-succeeded"),
        "templates/migrate.yaml": job("migrate", "job").hook("post-install,pre-upgrade", ""),
        "templates/backup.yaml": job("backup", "job").hook("pre-delete", "hook-succeeded"),
    });
    write_chart(&t, "shop", files);
    t.write_all(
        ".",
        json!({"install.yaml": {"service": "old"}, "upgrade.yaml": {"service": "new"}}),
    );
    t.sh("helm package shop");
    let path = |name: &str| t.folder().join(name).display().to_string();
    let case = Case {
        name: "shop".into(),
        package: path("shop-1.0.0.tgz"),
        values: [path("install.yaml"), path("upgrade.yaml")],
        spec: json!({}),
    };
    assert_eq!(differences(&case).join("\n"), "");
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn ingress_nginx() {
    assert_eq!(differences(&from_corpus("ingress-nginx")).join("\n"), "");
}

#[test]
#[ignore = "needs BUNDLE_CORPUS, and is long; run `make charts`"]
fn every_chart_of_the_corpus() {
    let only = std::env::var("ONLY").unwrap_or_default();
    let files = std::fs::read_dir(corpus("charts"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = BTreeSet::from_iter(
        files
            .filter_map(|file| file.strip_suffix(".tgz").map(String::from))
            .filter(|name| name.contains(&only)),
    );
    assert!(!names.is_empty());
    let mut failed = Vec::new();
    for name in &names {
        let found = differences(&from_corpus(name));
        println!("{name}: {} differences\n{}", found.len(), found.join("\n"));
        failed.extend((!found.is_empty()).then_some(name));
    }
    assert!(failed.is_empty(), "these differ: {failed:?}");
}
