//! `Healthy` follows the cluster.

use crate::support::*;

#[test]
fn an_unhealthy_workload_gives_its_pods_cause_and_the_fix_gets_through() {
    let t = Test::new();
    let nowhere = deployment("web", "web").with("spec/template/spec/nodeSelector/nowhere", "x");
    for (web, cause) in [
        (deployment("web", "missing"), "ImagePullBackOff"),
        (deployment("web", "crash"), "CrashLoopBackOff"),
        (nowhere, "Unschedulable"),
    ] {
        t.bundle("app", json!({"resources": [config_map("a", "1"), web.with("spec/strategy/type", "Recreate")]}));
        let bundle = t.fails("app", "Progressing", &["Deployment", cause]);
        assert_eq!(
            (
                text(&condition(&bundle, "Applied")["status"]),
                text(&bundle["status"]["resources"][0]["kind"])
            ),
            ("True", "Deployment")
        );
    }
    t.install("app", json!({"resources": [deployment("web", "web")]}));
}

#[test]
fn real_controllers_make_every_workload_kind_healthy() {
    let t = Test::new();
    let like = |kind: &str| deployment(&kind.to_lowercase(), "web").with("kind", kind);
    let budget = object(
        "policy/v1",
        "PodDisruptionBudget",
        "b",
        json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "replicaset"}}}}),
    );
    let resources = [
        like("StatefulSet").with("spec/serviceName", "s"),
        like("ReplicaSet"),
        like("DaemonSet").with("spec/replicas", Value::Null),
        budget,
    ];
    t.install("app", json!({"resources": resources}));
    assert_eq!(t.list("Pod").len(), 3);
}

#[test]
fn a_timeout_stalls_and_wait_false_does_not_wait() {
    let t = Test::new();
    let spec = json!({"timeout": "1s", "resources": [deployment("web", "missing")]});
    t.bundle("app", spec.clone());
    t.reports("app", "Stalled", "HealthCheckFailed", &["spec.timeout"]);
    assert_eq!(
        condition(&t.install("app", spec.with("wait", false)), "Healthy")["status"],
        "False"
    );
}

#[test]
fn health_follows_standard_conditions_and_cel_for_as_long_as_the_bundle_lives() {
    let t = Test::new();
    let (spec, status) = (
        json!({"resources": [widget_crd(&t.ns), widget(&t.ns, "w")]}),
        widget_path(&t.ns, "w/status"),
    );
    t.install("app", spec.clone());
    t.patch(&status, json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "DiskFull"}]}}));
    t.fails("app", "Progressing", &["Widget", "DiskFull"]);

    let check = json!({"apiVersion": format!("{}.example.com/v1", t.ns), "kind": "Widget", "current": "self.status.phase == 'Up'", "failed": "self.status.phase == 'Down'"});
    let spec = spec.with("healthChecks", json!([check]));
    t.bundle("app", spec.clone());
    t.fails("app", "Progressing", &["phase"]);
    t.patch(&status, json!({"status": {"phase": "Down"}}));
    t.fails("app", "HealthCheckFailed", &["'Down'` is true"]);
    t.patch(&status, json!({"status": {"phase": "Up"}}));
    t.ready("app");
    t.bundle(
        "app",
        spec.with("healthChecks/0/current", "self.status.phase =="),
    );
    t.fails(
        "app",
        "ExpressionFailed",
        &["spec.healthChecks", "`self.status.phase ==`"],
    );
}

#[test]
fn a_failed_job_fails_the_bundle_and_runs_anew_on_request_or_on_change() {
    let t = Test::new();
    t.bundle("app", json!({"resources": [job("work", "crash")]}));
    t.fails("app", "HealthCheckFailed", &["Job", "BackoffLimitExceeded"]);
    let first = t.uid("Job/work");
    t.reconcile("app");
    t.until("Job/work", |job| {
        !job.is_null() && job["metadata"]["uid"] != first
    });
    t.fails("app", "HealthCheckFailed", &["BackoffLimitExceeded"]);
    t.install("app", json!({"resources": [job("work", "fine")]}));
    assert_eq!(t.list("Pod").len(), 1);
}
