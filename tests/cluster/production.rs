//! Replicas, shards, a one-namespace install, restores and metrics.

use crate::support::*;
use testbed::{Fault, Proxy};

const ELECT: [&str; 2] = ["--leader-elect", "--lease-duration=6s"];

fn leads(controller: &Controller) -> Result<(), String> {
    controller
        .fetch("/metrics")?
        .contains("manifestbundle_leader 1")
        .then_some(())
        .ok_or("it does not lead".into())
}

fn writes(controller: &Controller, audit: &Audit) -> Vec<Request> {
    controller
        .requests(audit)
        .into_iter()
        .filter(|request| request.is_write() && request.resource != "leases")
        .collect()
}

#[test]
fn killing_the_leader_in_mid_apply_loses_nothing_and_writers_never_overlap() {
    let t = Test::solo();
    let (audit, proxy) = (Audit::from_now(t.plane), Proxy::start(t.plane));
    let mut written = 0;
    proxy.judge_by(move |asked| {
        written += u32::from(asked.is_write() && asked.path.contains("/configmaps/"));
        if written > 20 && asked.path.contains("/configmaps/") {
            Fault::Silence
        } else {
            Fault::None
        }
    });
    let (token, selector) = (
        t.plane.token("manifest-bundle-system", "manifest-bundle"),
        format!("--watch-label-selector=solo={}", t.ns),
    );
    let leader = Controller::spawn(
        t.plane,
        controller_program(),
        &proxy.url,
        &token,
        &[ELECT[0], ELECT[1], &selector],
    );
    eventually(|| leads(&leader));
    let standby = t.controller(&ELECT);
    t.bundle("app", json!({"resources": config_maps(60)}));
    t.until("ConfigMap", |list| items(&list["items"]).len() == 20);
    assert!(leads(&standby).is_err());
    leader.process.signal("KILL");
    t.ready("app");
    assert_eq!(t.list("ConfigMap").len(), 60);
    let (first, second) = (writes(&leader, &audit), writes(&standby, &audit));
    assert!(
        first.iter().map(|write| &write.answered_at).max().unwrap()
            < second.iter().map(|write| &write.received_at).min().unwrap()
    );
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_sigterm_hands_over() {
    let t = Test::solo();
    let mut frozen = t.controller(&ELECT);
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.event("Succeeded", &[]);
    let mut second = t.controller(&["--leader-elect", "--lease-duration=1h"]);
    frozen.process.signal("STOP");
    let audit = Audit::from_now(t.plane);
    t.delete("ConfigMap/a");
    t.until_at("ConfigMap/a", "/data/key", "1");
    frozen.process.signal("CONT");
    assert!(!eventually(|| frozen.process.exit_status().ok_or("still running".into())).success());
    assert!(writes(&frozen, &audit).is_empty());

    // The lease would last an hour, so only a handover lets the third lead.
    let third = t.controller(&ELECT);
    second.process.signal("TERM");
    assert!(eventually(|| second.process.exit_status().ok_or("still running".into())).success());
    eventually(|| leads(&third));
}

#[test]
fn readiness_follows_the_api_server_on_a_standby_too() {
    let t = Test::solo();
    let (_leader, proxy) = (t.controller(&ELECT), Proxy::start(t.plane));
    let (token, selector) = (
        t.plane.token("manifest-bundle-system", "manifest-bundle"),
        format!("--watch-label-selector=solo={}", t.ns),
    );
    let standby = Controller::spawn(
        t.plane,
        controller_program(),
        &proxy.url,
        &token,
        &[ELECT[0], ELECT[1], &selector],
    )
    .ready();
    proxy.judge_by(|_| Fault::Answer(500));
    eventually(|| standby.fetch("/readyz").err().ok_or("still ready".into()));
    standby.fetch("/healthz").unwrap();
    proxy.judge_by(|_| Fault::None);
    standby.ready();
}

#[test]
fn a_bundle_moves_between_shards_with_no_write_and_depends_across_them() {
    let t = Test::new();
    let _shard = t.controller(&[]);
    t.install("base", json!({"resources": config_maps(2)}));
    let audit = Audit::from_now(t.plane);
    t.patch(
        "ManifestBundle/base",
        json!({"metadata": {"labels": {"solo": t.ns}}}),
    );
    t.bundle("app", json!({"dependsOn": [{"name": "base"}]}));
    t.reconcile("base");
    t.ready("app");
    assert_eq!(t.member_writes(&audit), [""; 0]);
    t.install("base", json!({"resources": config_maps(1)}));
    assert!(!t.exists("ConfigMap/c1"));
    let shards = t.sh("kubectl kustomize $ROOT/deploy/shards | kubectl apply --dry-run=server -f - -o yaml | grep -- '- --watch-label' | sort");
    assert_eq!(
        shards.split_whitespace().collect::<Vec<_>>().join(" "),
        "- --watch-label-selector=manifestbundle.dev/shard!=second - --watch-label-selector=manifestbundle.dev/shard=second"
    );
}

#[test]
fn a_one_namespace_install_needs_no_cluster_wide_right_and_says_what_it_polls() {
    let t = Test::solo();
    t.sh("kubectl kustomize $ROOT/deploy/namespaced | sed \"s/team-a/$NS/\" | kubectl apply -f - > applied; ! grep -i cluster applied");
    let (token, namespace) = (
        t.plane.token(&t.ns, "manifest-bundle"),
        format!("--watch-namespace={}", t.ns),
    );
    let _controller = Controller::spawn(
        t.plane,
        controller_program(),
        &t.plane.admin.server,
        &token,
        &["--leader-elect", &namespace],
    )
    .ready();
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.delete("ConfigMap/a");
    t.until_at("ConfigMap/a", "/data/key", "1");
    t.bundle(
        "app",
        json!({"resources": [config_map("a", "1"), object(RBAC, "ClusterRole", &t.ns, json!({}))]}),
    );
    t.reports("app", "Ready", "Succeeded", &["may not watch ClusterRole"]);
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    assert!(!t.exists(&format!("ClusterRole/{}", t.ns)));
}

#[test]
fn a_restored_bundle_takes_its_members_back_and_keeps_its_password() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    t.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: c, version: 1.0.0}",
    );
    t.write(
        "chart/templates/s.yaml",
        format!(
            "{:#}",
            secret("s", json!({"password": "{{ randAlphaNum 20 }}"}))
        ),
    );
    let spec = json!({"sources": [t.pack("chart", "chart")], "resources": [config_map("a", "1")]});
    let (uid, password) = (
        t.install("app", spec.clone())["metadata"]["uid"].take(),
        t.get("Secret/s")["data"].take(),
    );
    drop(controller);
    let backup = [
        ("Secret", t.list("Secret")),
        ("ConfigMap", t.list("ConfigMap")),
        ("ManifestBundle", t.list("ManifestBundle")),
    ];
    t.patch(
        "ManifestBundle/app",
        json!({"metadata": {"finalizers": null}}),
    );
    for (kind, objects) in backup {
        for mut object in objects {
            t.delete(&format!("{kind}/{}", text(&object["metadata"]["name"])));
            ["uid", "resourceVersion", "managedFields"]
                .iter()
                .for_each(|field| object["metadata"][field] = Value::Null);
            t.plane
                .admin
                .send("POST", &t.path(kind), "application/json", &object)
                .unwrap();
        }
    }
    let audit = Audit::from_now(t.plane);
    let _controller = t.controller(&[]);
    assert_ne!(t.ready("app")["metadata"]["uid"], uid);
    assert_eq!(t.get("Secret/s")["data"], password);
    assert!(
        !t.member_writes(&audit)
            .iter()
            .any(|write| write.starts_with("delete"))
            && t.list("Event?fieldSelector=type=Warning").is_empty()
    );
    t.install("app", spec.with("resources", json!([])));
    assert!(!t.exists("ConfigMap/a"));
}

#[test]
fn the_metrics_that_alerts_and_the_dashboard_name_exist_and_logs_name_the_bundle() {
    let t = Test::solo();
    let controller = t.controller(&["--log-format=json"]);
    t.bundle(
        "fetching",
        json!({"sources": [{"http": {"url": "http://127.0.0.1/"}}]}),
    );
    t.install("app", json!({"resources": [config_map("a", "1")]}));
    t.fails("fetching", "SourceUnavailable", &["--allow-source-cidr"]);
    t.delete("ConfigMap/a");
    t.event("DriftRepaired", &[]);
    let metrics = controller.fetch("/metrics").unwrap();
    assert_has(
        &metrics,
        &[
            &format!(
                "manifestbundle_ready{{bundle_namespace=\"{}\",bundle=\"app\",reason=\"Succeeded\"}} 1",
                t.ns
            ),
            "manifestbundle_drift_repairs_total 1",
        ],
    );
    let named = t.sh(
        "kubectl kustomize $ROOT/deploy/monitoring | grep -o 'manifestbundle_[a-z_]*' | grep -v _dev_shard | sort -u",
    );
    assert!(named.lines().count() >= 8);
    named.lines().for_each(|name| {
        assert!(
            metrics
                .lines()
                .any(|line| line.split(['{', ' ']).next() == Some(name)),
            "{name}"
        )
    });
    let lines = Vec::from_iter(
        controller
            .process
            .log()
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(
        lines
            .iter()
            .find(|line| line["reason"] == "DriftRepaired")
            .unwrap()["span"]["bundle"],
        format!("{}/app", t.ns)
    );
    t.delete("ManifestBundle/app");
    eventually(|| {
        (!controller.fetch("/metrics")?.contains("bundle=\"app\""))
            .then_some(())
            .ok_or("still there".into())
    });
}
