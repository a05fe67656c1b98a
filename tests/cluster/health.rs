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

#[test]
fn a_failed_custom_resource_rolls_its_revision_back() {
    let t = Test::new();
    let spec = |size| json!({"rollback": {"onFailure": true}, "resources": [widget_crd(&t.ns), widget(&t.ns, "w").with("spec/size", size)]});
    let report = |phase, generation| {
        t.patch(
            &widget_path(&t.ns, "w/status"),
            json!({"status": {"phase": phase, "observedGeneration": generation}}),
        )
    };
    t.install("app", spec(1));
    report("Running", 1);
    t.bundle("app", spec(2));
    t.fails("app", "Progressing", &["has not seen"]);
    report("Failed", 2);
    t.fails("app", "RolledBack", &["status.phase is Failed"]);
}

#[test]
fn a_kind_that_answers_is_waited_for_and_the_testbed_answers() {
    let t = Test::new();
    let crd = widget_crd("")
        .with("metadata/name", "issuers.cert-manager.io")
        .with("spec/group", "cert-manager.io");
    let crd = crd.with("spec/names", json!({"kind": "Issuer", "plural": "issuers"}));
    t.install(
        "app",
        json!({"resources": [crd, object("cert-manager.io/v1", "Issuer", "a", json!({}))]}),
    );
    let issuer = t.get(&format!(
        "/apis/cert-manager.io/v1/namespaces/{}/issuers/a",
        t.ns
    ));
    assert_eq!(condition(&issuer, "Ready")["reason"], "StandIn");
}

#[test]
fn what_is_idle_by_design_is_healthy_and_a_job_is_still_judged_once_it_runs() {
    let t = Test::new();
    let class = object(
        "storage.k8s.io/v1",
        "StorageClass",
        &t.ns,
        json!({"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}),
    );
    let claim = json!({"spec": {"storageClassName": t.ns, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let idle = [
        class,
        object("v1", "PersistentVolumeClaim", "data", claim),
        deployment("web", "web").with("spec/paused", true),
        job("task", "crash").with("spec/suspend", true),
    ];
    let ready = t.install(
        "app",
        json!({"drift": {"ignore": [{"paths": ["/spec/suspend"]}]}, "resources": idle}),
    );
    assert_has(
        ready["status"]["resources"].to_string(),
        &["first pod", "paused", "suspended"],
    );
    t.patch("Job/task", json!({"spec": {"suspend": false}}));
    t.fails("app", "HealthCheckFailed", &["BackoffLimitExceeded"]);
}

fn judged(t: &Test, objects: &[Value]) -> Vec<Value> {
    t.write(
        "objects.json",
        String::from_iter(objects.iter().map(|object| format!("{object}\n"))),
    );
    let printed: Value = serde_json::from_str(
        &t.sh("KUBECONFIG=/dev/null kubectl-bundle health -f objects.json -o json"),
    )
    .unwrap();
    items(&printed["objects"]).to_vec()
}

#[test]
fn the_plugin_judges_offline_with_a_bundles_checks() {
    let t = Test::new();
    let objects = [
        widget("a", "w").with("status/phase", "Failed"),
        config_map("a", "1"),
    ];
    let expected = json!([
    {"kind": "Widget", "name": "w", "health": "Failed", "message": "status.phase is Failed"},
    {"kind": "ConfigMap", "name": "a", "health": "Healthy", "message": ""},
    ]);
    assert_eq!(judged(&t, &objects), items(&expected));
    let check = json!({"apiVersion": "a.example.com/v1", "kind": "Widget", "current": "self.status.phase.lowerAscii() == 'failed'"});
    assert_eq!(
        judged(
            &t,
            &[
                objects[0].clone(),
                bundle("app", json!({"healthChecks": [check]}))
            ]
        )[0]["health"],
        "Healthy"
    );
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn the_verdicts_on_other_peoples_resources_meet_their_targets() {
    let text = std::fs::read_to_string(corpus("health.jsonl")).unwrap();
    let rows = Vec::from_iter(
        text.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let ours = judged(
        &Test::new(),
        &Vec::from_iter(rows.iter().map(|row| row["object"].clone())),
    );
    assert_eq!(ours.len(), rows.len());
    for (verdict, percent) in [("Failed", 5), ("Progressing", 15), ("Healthy", 3)] {
        let called = Vec::from_iter(
            rows.iter()
                .zip(&ours)
                .filter(|(row, _)| row["verdict"] == verdict)
                .map(|(_, ours)| &ours["health"]),
        );
        let wrong = called
            .iter()
            .filter(|health| (**health == "Healthy") != (verdict == "Healthy"))
            .count();
        println!("{verdict}: {wrong} of {} on the wrong side", called.len());
        assert!(wrong * 100 <= percent * called.len(), "{verdict}");
    }
}
