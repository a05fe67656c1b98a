//! Bundles whose whole state fits in the fixture.

use crate::support::*;

pub fn chart(t: &Test, name: &str, templates: &[Value]) -> Value {
    t.chart(&format!("{name}-chart"), templates)
}

pub fn with_value(source: &Value, n: u32) -> Value {
    json!({"timeout": "99999h", "sources": [source.clone().with("helm/values/n", n)]})
}

pub fn value_of(t: &Test, config_map: &str) -> String {
    text(&t.get(&format!("ConfigMap/{config_map}"))["data"]["key"]).into()
}

pub fn approve(t: &Test, name: &str) {
    t.sh(&format!(
        "kubectl bundle plan {name} && kubectl bundle approve {name} --yes"
    ));
    t.ready(name);
}

pub fn install(t: &Test) {
    install_every_renderer(t);
    install_held_bundles(t);
    start_rollouts(t);
}

fn install_every_renderer(t: &Test) {
    for value in ["1", "2"] {
        t.install(
            "plain",
            json!({"resources": [config_map("plain", value), deployment("plain", "web")]}),
        );
    }

    let account = object("v1", "ServiceAccount", "chart-setup", json!({}));
    let source = chart(
        t,
        "chart",
        &[
            config_map("chart", "x{{ .Values.n }}"),
            secret("chart", json!({"password": "{{ randAlphaNum 20 }}"})),
            config_map("chart-seed", "x{{ randAlphaNum 20 }}").hook("pre-install", ""),
            account.hook("pre-install,post-install,pre-upgrade,post-upgrade", ""),
            job("chart-migrate", "job").hook("pre-install,pre-upgrade", "hook-succeeded"),
            job("chart-backup", "job").hook("pre-delete", ""),
        ],
    );
    t.install("chart", with_value(&source, 1));
    t.install("chart", with_value(&source, 2));

    t.write(
        "overlay/kustomization.yaml",
        "configMapGenerator: [{name: overlay, literals: [key=1]}]",
    );
    t.install(
        "overlay",
        json!({"sources": [t.pack("overlay-files", "overlay")]}),
    );

    let template = format!("{:#}", config_map("jinja", "x{{ values.n }}"));
    t.install(
        "jinja",
        json!({"values": {"n": 1}, "sources": [{"inline": template, "jinja": {}}]}),
    );

    t.write(
        "releases/manifests/v1.0.0/a.json",
        config_map("release", "1"),
    );
    let source = t
        .pack("release-files", "releases")
        .with("releases", json!({}));
    t.install("release", json!({"sources": [source]}));

    t.apply(config_map("theirs", "0"));
    let fields = object("v1", "ConfigMap", "theirs", json!({"data": {"ours": "1"}}));
    let default = config_map("default-value", "1").marked("apply", "IfAbsent");
    t.install(
        "sharing",
        json!({"resources": [fields.marked("apply", "Fields"), default]}),
    );
}

fn install_held_bundles(t: &Test) {
    let source = chart(
        t,
        "waiting",
        &[config_map("waiting", "x{{ .Values.n }}-{{ randAlpha 9 }}")],
    );
    t.install("waiting", with_value(&source, 1));
    t.bundle("waiting", with_value(&source, 2).with("approval", "Manual"));
    t.fails("waiting", "AwaitingApproval", &[]);

    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "self.data.key == 'bad'"});
    let spec = |value| json!({"rollback": {"onFailure": true}, "healthChecks": [check], "resources": [config_map("rejected", value)]});
    t.install("rejected", spec("good"));
    t.bundle("rejected", spec("bad"));
    t.fails("rejected", "RolledBack", &[]);
    t.until_at(
        "ManifestBundle/rejected",
        "/status/history/0/outcome",
        "Healthy",
    );

    for value in ["1", "2"] {
        t.install(
            "pinned",
            json!({"resources": [config_map("pinned", value)]}),
        );
    }
    t.sh("kubectl bundle rollback pinned --wait");

    t.install(
        "suspended",
        json!({"resources": [config_map("suspended", "1")]}),
    );
    t.bundle(
        "suspended",
        json!({"suspend": true, "resources": [config_map("suspended", "2")]}),
    );
    t.fails("suspended", "Suspended", &[]);
}

fn start_rollouts(t: &Test) {
    // The first wave is healthy once its `open` equals its `key`.
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "self.metadata.name != 'gate' || self.data.key in ['1', self.data.open]"});
    let spec = |value| {
        let resources = [
            config_map("gate", value).marked("wave", "-1"),
            config_map("behind-gate", value),
        ];
        json!({"timeout": "99999h", "healthChecks": [check], "resources": resources})
    };
    let first = json!({"resources": spec("1")["resources"]});
    t.install("waves", first);
    t.bundle("waves", spec("2"));
    t.fails("waves", "Progressing", &["wave 0 waits for"]);

    let source = chart(
        t,
        "failed",
        &[
            config_map("failed", "x{{ .Values.n }}"),
            job("failed", "crash").hook("pre-upgrade", "hook-failed"),
        ],
    );
    t.install("failed", with_value(&source, 1));
    t.bundle("failed", with_value(&source, 2));
    t.fails("failed", "HealthCheckFailed", &["Job"]);
    t.gone("Job/failed");
}

/// What was begun under the release can be finished, undone and changed.
pub fn carry_on(t: &Test) {
    let password = t.get("Secret/chart")["data"].take();
    t.delete("Secret/chart");
    t.until_at("Secret/chart", "/data", password);

    approve(t, "waiting");
    assert!(value_of(t, "waiting").starts_with("x2-"));

    t.sh("kubectl bundle rollback plain --wait && kubectl bundle rollback chart --wait");
    assert_eq!([value_of(t, "plain"), value_of(t, "chart")], ["1", "x1"]);

    t.sh("kubectl bundle rollback pinned --unpin --wait && kubectl bundle resume suspended");
    t.ready("suspended");
    assert_eq!(
        [value_of(t, "pinned"), value_of(t, "suspended")],
        ["2", "2"]
    );

    assert_eq!(value_of(t, "behind-gate"), "1");
    t.patch("ConfigMap/gate", json!({"data": {"open": "2"}}));
    t.ready("waves");
    assert_eq!(value_of(t, "behind-gate"), "2");
}
