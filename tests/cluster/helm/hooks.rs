//! Tests, rollback hooks, and the options that skip parts of a chart.

use super::*;

fn app(t: &Test) -> Value {
    let files = json!({
        "templates/a.yaml": config_map("a", "x{{ .Values.n }}"),
        "templates/test.yaml": job("test", "{{ .Values.test | default `job` }}").hook("test", "hook-succeeded"),
        "templates/after.yaml": job("after", "job").hook("post-install,post-upgrade", "hook-succeeded"),
        "templates/undo.yaml": job("undo", "job").hook("pre-rollback", "hook-succeeded"),
        "templates/undone.yaml": job("undone", "job").hook("post-rollback", "hook-succeeded"),
    });
    chart(t, "app", files)
}

#[test]
fn tests_run_last_and_a_failed_one_can_roll_the_revision_back() {
    let t = Test::new();
    let source = app(&t);
    let tested = |values| spec(&source, json!({"tests": true, "values": values}));
    let writes = t.writes_during(|| drop(t.install("app", tested(json!({"n": 1})))));
    assert_eq!(
        writes.join(", "),
        "create a, create after, delete after, create test, delete test"
    );

    let failing = tested(json!({"n": 2, "test": "crash"}));
    t.bundle("app", failing.clone());
    let log = format!("kubectl -n {} logs job/test", t.ns);
    t.fails(
        "app",
        "HealthCheckFailed",
        &["the test hook", "BackoffLimitExceeded", &log],
    );

    let writes = t.writes_during(|| {
        t.bundle("app", failing.with("rollback/onFailure", true));
        t.fails("app", "RolledBack", &[]);
        t.until_at("ConfigMap/a", "/data/key", "x1");
    });
    assert_eq!(writes, ["patch a"]);
}

#[test]
fn a_rollback_runs_its_hooks_where_asked_to() {
    let t = Test::new();
    let source = app(&t);
    for n in [1, 2] {
        t.install(
            "app",
            spec(&source, json!({"values": {"n": n}})).with("rollback/hooks", true),
        );
    }
    let writes = t.writes_during(|| drop(t.sh("kubectl bundle rollback app --wait")));
    assert_eq!(
        writes.join(", "),
        "create undo, delete undo, patch a, create undone, delete undone"
    );
}

#[test]
fn hooks_crds_and_the_schema_can_be_skipped() {
    let t = Test::new();
    write_chart(
        &t,
        "app",
        json!({"crds/w.yaml": widget_crd(&t.ns), "values.schema.json": {"required": ["missing"]}}),
    );
    let source = app(&t);
    t.bundle("app", spec(&source, json!({})));
    t.fails("app", "RenderFailed", &["missing"]);
    let skipping = spec(
        &source,
        json!({"skipHooks": true, "skipCrds": true, "skipSchemaValidation": true}),
    );
    assert_eq!(
        t.writes_during(|| drop(t.install("app", skipping))),
        ["create a"]
    );
    assert!(!t.exists(&format!(
        "CustomResourceDefinition/widgets.{}.example.com",
        t.ns
    )));
}

#[test]
fn a_chart_that_joins_a_bundle_is_installed_while_the_other_is_upgraded() {
    let t = Test::new();
    let source = |name: &str| {
        let files = json!({
            "templates/a.yaml": config_map(name, "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"),
            "templates/i.yaml": config_map(&format!("{name}-installed"), "1").hook("pre-install", ""),
            "templates/u.yaml": config_map(&format!("{name}-upgraded"), "1").hook("pre-upgrade", ""),
        });
        chart(&t, &format!("{name}-chart"), files).with("helm/releaseName", name)
    };
    t.install("app", json!({"sources": [source("old")]}));
    assert_eq!(value_of(&t, "old"), "true false");
    let both = json!({"sources": [source("new"), source("old")]});
    let writes = t.writes_during(|| drop(t.install("app", both)));
    assert_eq!(writes[..2], ["create new-installed", "create old-upgraded"]);
    assert_eq!(
        [value_of(&t, "old"), value_of(&t, "new")],
        ["false true", "true false"]
    );
}
