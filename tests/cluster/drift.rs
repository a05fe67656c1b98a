//! Keeping members as declared.

use crate::support::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
fn edits_by_hand_are_undone_touching_only_their_object() {
    let t = Test::new();
    let web = deployment("web", "web:1").with(
        "spec/template/spec/containers/0/env",
        json!([{"name": "A", "value": "1"}]),
    );
    t.install("app", json!({"resources": [web, secret("s", json!({"pin": "1"})), config_map("a", "1"), config_map("untouched", "1")]}));
    t.write(
        "replacement.json",
        config_map("a", "2").with("data/extra", "1"),
    );
    let audit = Audit::from_now(t.plane);
    for (command, what, path, expected) in [
        (
            "scale deployment/web --replicas=3",
            "Deployment/web",
            "/spec/replicas",
            json!(1),
        ),
        (
            "set image deployment/web main=web:2",
            "Deployment/web",
            IMAGE,
            json!("web:1"),
        ),
        (
            "set env deployment/web A-",
            "Deployment/web",
            "/spec/template/spec/containers/0/env/0/value",
            json!("1"),
        ),
        (
            "replace -f replacement.json",
            "ConfigMap/a",
            "/data",
            json!({"key": "1"}),
        ),
        (
            "delete configmap/a --wait=false",
            "ConfigMap/a",
            "/data/key",
            json!("1"),
        ),
        (
            "label configmap/a manifestbundle.dev/name-",
            "ConfigMap/a",
            "/metadata/labels/manifestbundle.dev~1name",
            json!("app"),
        ),
        (
            "label configmap/a --overwrite applyset.kubernetes.io/part-of-",
            "ConfigMap/a",
            "/metadata/labels/manifestbundle.dev~1name",
            json!("app"),
        ),
        (
            r#"patch secret/s -p '{"stringData":{"pin":"2"}}'"#,
            "Secret/s",
            "/data/pin",
            json!("MQ=="),
        ),
    ] {
        t.sh(&format!("kubectl {command}"));
        t.until_at(what, path, expected);
    }
    t.event(
        "DriftRepaired",
        &["Deployment", "/web was changed by kubectl-set"],
    );
    t.reports("app", "Drifted", "Succeeded", &[]);
    assert!(
        !t.member_writes(&audit)
            .iter()
            .any(|write| write.contains("untouched"))
    );
}

#[test]
fn a_restart_of_pods_and_an_autoscalers_replicas_stay() {
    let t = Test::new();
    t.install("app", json!({"resources": [deployment("web", "web:1")]}));
    let audit = Audit::from_now(t.plane);
    t.sh("kubectl rollout restart deployment/web");
    t.sh(r#"kubectl patch deployment/web --subresource=scale --type=merge --field-manager=kube-controller-manager -p '{"spec":{"replicas":2}}'"#);
    t.until_at("Deployment/web", "/status/availableReplicas", 2);
    t.reconcile("app");
    assert_eq!(t.member_writes(&audit), [""; 0]);
    t.install("app", json!({"resources": [deployment("web", "web:2")]}));
    let spec = t.get("Deployment/web")["spec"].take();
    assert!(
        spec["replicas"] == 2
            && spec["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
                .is_string()
    );
}

#[test]
fn dropping_replicas_keeps_the_count_and_the_change_cause_follows_only_real_changes() {
    let t = Test::new();
    t.install(
        "app",
        json!({"resources": [deployment("web", "web").with("spec/replicas", 2)]}),
    );
    let web = deployment("web", "web").with("spec/replicas", Value::Null);
    let revision =
        t.install("app", json!({"resources": [web]}))["status"]["currentRevision"].take();
    t.install("app", json!({"resources": [web, config_map("a", "1")]}));
    t.sh("kubectl set image deployment/web main=other");
    let live = t.until_at("Deployment/web", IMAGE, "web");
    assert_eq!(live["spec"]["replicas"], 2);
    assert_eq!(
        live["metadata"]["annotations"]["kubernetes.io/change-cause"],
        format!(
            "ManifestBundle {}/app, revision {}",
            t.ns,
            &text(&revision)[..12]
        )
    );
}

#[test]
fn idle_costs_nothing_a_restart_writes_nothing_and_drift_from_meanwhile_is_repaired() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    let odd = deployment("web", "web")
        .with(
            "spec/template/spec/containers/0/resources",
            json!({"limits": {"cpu": "1000m"}}),
        )
        .with("spec/template/spec/volumes", json!([]));
    t.install(
        "app",
        json!({"resources": [odd, service("web"), config_map("a", "1"), job("once", "job")]}),
    );
    t.event("Succeeded", &[]);
    let audit = Audit::from_now(t.plane);
    // Silence has no condition to wait for; another bundle's whole life on the same watches stands for time passing.
    let other = Test::new();
    other.install(
        "app",
        json!({"resources": [deployment("web", "web"), job("once", "job")]}),
    );
    assert_eq!(
        Vec::from_iter(
            controller
                .requests(&audit)
                .iter()
                .map(|request| &request.uri)
        ),
        [""; 0]
    );

    drop(controller);
    t.patch("ConfigMap/a", json!({"data": {"key": "2"}}));
    let controller = t.controller(&[]);
    t.event("DriftRepaired", &["by meddler"]);
    let writes = controller
        .requests(&audit)
        .into_iter()
        .filter(|request| request.is_write() && request.resource != "events");
    assert_eq!(
        Vec::from_iter(writes.map(|request| request.resource)),
        ["configmaps"]
    );
}

#[test]
fn report_names_the_drift_and_writes_nothing() {
    let t = Test::new();
    let spec = |mode: &str| json!({"drift": {"mode": mode}, "resources": [config_map("a", "1"), config_map("b", "1")]});
    t.install("app", spec("Report"));
    let audit = Audit::from_now(t.plane);
    t.patch("ConfigMap/a", json!({"data": {"key": "2"}}));
    t.reports(
        "app",
        "Drifted",
        "DriftDetected",
        &["/a was changed by meddler: /data/key"],
    );
    t.patch("ConfigMap/a", json!({"data": {"key": "1"}}));
    t.reports("app", "Drifted", "Succeeded", &[]);
    t.delete("ConfigMap/b");
    t.reports("app", "Drifted", "DriftDetected", &["/b was deleted"]);
    t.bundle("app", spec("Ignore"));
    assert!(condition(&t.fails("app", "Progressing", &["deleted"]), "Drifted").is_null());
    assert_eq!(t.member_writes(&audit), [""; 0]);
    t.install("app", spec("Correct"));
    assert!(t.exists("ConfigMap/b"));
}

#[test]
fn ignored_fields_stay_and_manual_fields_are_named_then_removed() {
    let t = Test::new();
    let drift = json!({"ignore": [{"target": {"kind": "ConfigMap"}, "paths": ["/data/key", "/data/free"]}]});
    let spec = json!({"drift": drift, "resources": [config_map("a", "1").with("data/fixed", "1")]});
    t.install("app", spec.clone());
    t.sh(
        r#"kubectl patch configmap/a -p '{"data":{"key":"2","fixed":"2","free":"2","stray":"2"}}'"#,
    );
    t.until_at(
        "ConfigMap/a",
        "/data",
        json!({"key": "2", "fixed": "1", "free": "2", "stray": "2"}),
    );
    let bundle = t.reports(
        "app",
        "Drifted",
        "ManualFields",
        &["kubectl-patch added /data/stray"],
    );
    assert!(!text(&condition(&bundle, "Drifted")["message"]).contains("free"));
    t.install("app", spec.with("drift/removeManualFields", true));
    assert_eq!(
        t.get("ConfigMap/a")["data"],
        json!({"key": "2", "fixed": "1", "free": "2"})
    );
}

#[test]
fn the_audit_finds_what_watches_cannot() {
    let t = Test::solo();
    let _controller = t.controller(&["--audit-interval=1s"]);
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    // An apply under the bundle's own manager leaves its entry as it was.
    let mut live = t.get("ConfigMap/a");
    let manager = live["metadata"]["managedFields"].take()[0]["manager"].take();
    t.write(
        "a.json",
        live.with("data/key", "2")
            .with("metadata/resourceVersion", Value::Null),
    );
    t.sh(&format!(
        "kubectl apply --server-side --field-manager={manager} -f a.json"
    ));
    t.until_at("ConfigMap/a", "/data/key", "1");
}

#[test]
fn a_manager_that_keeps_writing_back_is_named_and_not_fought() {
    let t = Test::new();
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    eventually(|| {
        t.patch("ConfigMap/a", json!({"data": {"key": "2"}}));
        let drifted = condition(&t.get("ManifestBundle/app"), "Drifted").clone();
        (drifted["reason"] == "DriftContested"
            && text(&drifted["message"]).contains("meddler keeps"))
        .then_some(())
        .ok_or(drifted.to_string())
    });
    t.until_at("ConfigMap/a", "/data/key", "1");
}

#[test]
fn the_stored_revision_repairs_while_the_source_is_gone() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    t.apply(object(
        "v1",
        "ConfigMap",
        "files",
        json!({"data": {"a.json": config_map("a", "1").to_string()}}),
    ));
    t.install(
        "app",
        json!({"sources": [{"configMap": {"name": "files"}}]}),
    );
    drop(controller);
    t.delete("ConfigMap/files");
    t.delete("ConfigMap/a");
    let _controller = t.controller(&[]);
    t.fails("app", "SourceUnavailable", &["stays in force"]);
    assert!(t.exists("ConfigMap/a"));
}

#[test]
fn placeholders_do_not_wipe_what_a_controller_fills_in() {
    let t = Test::new();
    let rule = json!({"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]});
    let hook = json!({"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {"url": "https://localhost:1", "caBundle": ""}});
    let hooks = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        &t.ns,
        json!({"webhooks": [hook]}),
    );
    let spec = json!({"resources": [object(RBAC, "ClusterRole", &t.ns, json!({"aggregationRule": rule, "rules": []})), hooks]});
    t.install("app", spec.clone());
    let hooks = format!(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}",
        t.ns
    );
    t.patch(
        &hooks,
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "YQ=="}]),
    );
    t.until(&format!("ClusterRole/{}", t.ns), |role| {
        !items(&role["rules"]).is_empty()
    });
    t.install("app", spec.with("commonMetadata/labels/a", "b"));
    assert_eq!(
        t.get(&hooks)["webhooks"][0]["clientConfig"]["caBundle"],
        "YQ=="
    );
    assert!(
        t.list("Event?fieldSelector=reason=DriftRepaired")
            .is_empty()
    );
}

#[test]
fn defaults_and_edits_that_are_in_the_way_are_cleared() {
    let t = Test::new();
    let node_port = service("web").with("spec/type", "NodePort");
    t.install(
        "app",
        json!({"resources": [deployment("web", "web"), node_port]}),
    );
    let before = t.get("Service/web")["spec"].take();
    t.install("app", json!({"resources": [deployment("web", "web").with("spec/strategy/type", "Recreate"), node_port.with("spec/ports/0/targetPort", 81)]}));
    assert_eq!(
        t.get("Deployment/web")["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
    t.patch(
        "Service/web",
        json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 8080}]),
    );
    let after = t.until_at("Service/web", "/spec/ports/0/port", 80)["spec"].take();
    assert_eq!(
        (&after["clusterIP"], &after["ports"][0]["nodePort"]),
        (&before["clusterIP"], &before["ports"][0]["nodePort"])
    );
}
