//! `kubectl bundle`, through real kubectl.

use crate::support::*;

fn json_of(t: &Test, command: &str) -> Value {
    serde_json::from_slice(
        &t.try_sh(&format!("kubectl bundle {command} -o json"), "")
            .stdout,
    )
    .unwrap()
}

#[track_caller]
fn assert_fails(t: &Test, command: &str, code: i32, words: &[&str]) {
    let output = t.try_sh(&format!("kubectl bundle {command} 2>&1"), "");
    assert_has(String::from_utf8_lossy(&output.stdout), words);
    assert_eq!(output.status.code(), Some(code));
}

#[test]
fn install_check_create_a_service_with_just_its_rbac_and_uninstall() {
    from_install_to_uninstall("small.json");
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn install_check_create_kube_prometheus_with_just_its_rbac_and_uninstall() {
    from_install_to_uninstall(&corpus("kube-prometheus").display().to_string());
}

fn from_install_to_uninstall(contents: &str) {
    let plane = Plane::bare();
    let t = Test::on(&plane);
    assert_fails(
        &t,
        "check",
        1,
        &["API server: ok", "CRD: failed", "kubectl bundle install"],
    );
    assert_has(
        t.sh("kubectl bundle install --export --image example.com/c:1 --concurrency 4 --log-format text"),
        &["example.com/c:1", "--concurrency=4", "--log-format=text"],
    );
    assert_fails(&t, "install --concurrency none", 2, &["--concurrency"]);
    t.sh("kubectl bundle install && kubectl wait crd --all --for=condition=Established");
    assert_fails(&t, "check", 1, &["CRD: ok", "none is alive"]);
    let token = plane.token("manifest-bundle-system", "manifest-bundle");
    let _controller = Controller::spawn(
        &plane,
        controller_program(),
        &plane.admin.server,
        &token,
        &[],
    )
    .ready();

    t.write("small.json", service("web"));
    let create = format!("kubectl bundle create stack -f {contents} --service-account deployer");
    t.sh(&format!("{create} --export > stack.yaml"));
    assert_fails(
        &t,
        "check -f stack.yaml",
        1,
        &["deployer may not", "create, delete, get", " services "],
    );
    t.sh("kubectl bundle rbac -f stack.yaml | kubectl apply -f -");
    eventually(|| {
        Some(json_of(&t, "check -f stack.yaml")["checks"][3].take())
            .filter(|check| check["result"] == "ok")
            .ok_or("rights lacking".into())
    });
    assert_has(
        t.sh(&format!("{create} --wait --for Applied")),
        &["is Applied"],
    );

    assert_fails(&t, "uninstall", 1, &["bundles remain (1)", "/stack"]);
    t.sh("kubectl delete mb stack && kubectl bundle uninstall");
    assert!(t.list("Event?fieldSelector=reason=Abandoned").is_empty());
    t.gone("CustomResourceDefinition/manifestbundles.manifestbundle.dev");
}

#[test]
fn create_packs_charts_overlays_secrets_and_large_files_and_updates() {
    let t = Test::new();
    t.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: c, version: 1.0.0}",
    );
    t.write(
        "chart/templates/a.yaml",
        format!("{:#}", config_map("charted", "{{ .Values.v }}")),
    );
    let mut random = fastrand::Rng::with_seed(1);
    t.write(
        "chart/ballast.txt",
        std::iter::repeat_with(|| random.alphanumeric())
            .take(1_500_000)
            .collect::<String>(),
    );
    for value in ["one", "two"] {
        t.sh(&format!(
            "echo 'v: {value}' > values.yaml; kubectl bundle create chart -f chart --values values.yaml --wait"
        ));
        assert_eq!(t.get("ConfigMap/charted")["data"]["key"], value);
        assert_eq!(
            t.list("Secret?labelSelector=manifestbundle.dev/files-of")
                .len(),
            2
        );
    }
    t.write("k/base/kustomization.yaml", "resources: [a.json]");
    t.write("k/base/a.json", config_map("a", "1"));
    t.write(
        "k/prod/kustomization.yaml",
        "{resources: [../base], namePrefix: prod-}",
    );
    t.write("s.json", secret("s", json!({"pin": "48151623"})));
    t.write("url.json", config_map("fetched", "1"));
    let body = std::fs::read(t.folder().join("url.json")).unwrap();
    let web = testbed::Web::start(None, move |_| testbed::Reply::new(200, body.clone()));
    t.sh(&format!("kubectl create configmap piped --dry-run=client -o yaml | kubectl bundle create mixed -f k/prod -f s.json -f - -f {}/a --wait", web.url));
    assert!(
        [
            "ConfigMap/prod-a",
            "Secret/s",
            "ConfigMap/piped",
            "ConfigMap/fetched"
        ]
        .iter()
        .all(|what| t.exists(what))
    );
    assert!(t.get("ManifestBundle/mixed")["spec"]["sources"][1]["secret"].is_object());
    t.delete("ManifestBundle/chart");
    t.until(
        "Secret?labelSelector=manifestbundle.dev/files-of=chart",
        |parts| items(&parts["items"]).is_empty(),
    );
    t.write("bad/a.yaml", "a: [");
    assert_fails(&t, "create bad -f bad", 1, &["bad: a.yaml, line"]);
}

#[test]
fn render_needs_no_cluster_and_gives_what_the_controller_applies() {
    let t = Test::new();
    t.write("app.json", bundle("app", json!({"sources": [{"jinja": {}, "inline": config_map("a", "{{ 1 + 1 }}").to_string()}], "resources": [object(RBAC, "ClusterRole", &t.ns, json!({}))]})));
    let offline: Value = serde_json::from_str(
        &t.sh("KUBECONFIG=/nonexistent kubectl bundle render -n $NS -f app.json -o json"),
    )
    .unwrap();
    assert_eq!(offline, json_of(&t, "render -f app.json"));
    t.sh("kubectl apply -f app.json && kubectl bundle wait app");
    let (live, rendered) = (t.get("ConfigMap/a"), &offline["items"][1]);
    assert_eq!(
        (
            &live["data"],
            &live["metadata"]["annotations"],
            &live["metadata"]["labels"]
        ),
        (
            &rendered["data"],
            &rendered["metadata"]["annotations"],
            &rendered["metadata"]["labels"]
        )
    );
    t.write(
        "typo.json",
        bundle("app", json!({"sources": [{"inline": "", "jinga": {}}]})),
    );
    assert_fails(
        &t,
        "render -f typo.json",
        1,
        &["spec.sources[0].jinga is not a field"],
    );
}

#[test]
fn diff_predicts_what_the_controller_then_does() {
    let t = Test::new();
    let write =
        |resources: Value| t.write("app.json", bundle("app", json!({"resources": resources})));
    write(json!([
        secret("changed", json!({"pin": "48151623", "same": "x"})),
        config_map("pruned", "1"),
        service("same")
    ]));
    assert_fails(&t, "diff -f app.json", 1, &["3 to create"]);
    t.sh("kubectl apply -f app.json && kubectl bundle wait app && kubectl bundle diff -f app.json");

    write(json!([
        secret("changed", json!({"pin": "23421516", "same": "x"})),
        config_map("created", "1"),
        service("same")
    ]));
    let predicted = json_of(&t, "diff -f app.json");
    assert!(
        !predicted.to_string().contains("MjM0MjE1MTY")
            && !predicted.to_string().contains("NDgxNTE2MjM")
    );
    assert_fails(
        &t,
        "diff -f app.json",
        1,
        &["*** (after)", "1 to create, 1 to change, 1 to delete"],
    );
    let audit = Audit::from_now(t.plane);
    t.sh("kubectl apply -f app.json && kubectl bundle wait app");
    let writes = audit
        .requests()
        .into_iter()
        .filter(|request| request.namespace == t.ns && request.impersonated && request.is_write());
    let mut done = Vec::from_iter(writes.map(|write| {
        (
            write.name,
            if write.verb == "delete" {
                "Delete"
            } else if write.code == 201 {
                "Create"
            } else {
                "Update"
            },
        )
    }));
    let mut foreseen = Vec::from_iter(
        items(&predicted["changes"])
            .iter()
            .map(|change| (text(&change["name"]).to_string(), text(&change["action"]))),
    );
    done.sort();
    foreseen.sort();
    assert_eq!((done.len(), done), (3, foreseen));
    write(json!([service("bad").with("spec/ports/0/port", 0)]));
    assert_fails(&t, "diff -f app.json", 2, &["spec.ports[0].port"]);
}

#[test]
fn from_a_red_condition_to_its_cause() {
    let t = Test::new();
    let inline = format!("{}{}", service("web"), deployment("web", "missing"));
    t.bundle("app", json!({"sources": [{"name": "files", "inline": inline}], "conditions": [{"type": "Note", "status": true, "message": "\u{1b}[2Jboo"}]}));
    t.fails("app", "Progressing", &["ImagePullBackOff"]);
    assert_has(
        t.sh("kubectl bundle status"),
        &["app", "Progressing", "1/2"],
    );
    assert_has(t.sh("kubectl bundle status -A"), &["NAMESPACE", &t.ns]);
    let page = t.sh("kubectl bundle status app");
    assert_has(&page, &["└─ Pod web-", "ImagePullBackOff", "\\u{1b}[2Jboo"]);
    assert!(!page.contains('\u{1b}') && page.rfind("Deployment web") < page.rfind("Service web"));
    let pod = json_of(&t, "status app")["members"][0]["pods"][0]["name"].take();
    assert_has(
        t.sh(&format!("kubectl bundle trace pod/{pod}")),
        &["ReplicaSet", "Deployment", "/app", "files inline, line 1"],
    );
    assert_fails(&t, "trace sa default", 1, &["no bundle owns"]);
    assert_fails(&t, "wait app --timeout 1s", 3, &["ImagePullBackOff"]);

    t.sh(r#"kubectl-bundle status --watch > watched & watcher=$!; until grep -q Progressing watched; do sleep 0.1; done
        kubectl patch mb app --type merge -p '{"spec": {"timeout": "1s"}}'; until grep -q HealthCheckFailed watched; do sleep 0.1; done; kill $watcher"#);
    assert_fails(
        &t,
        "wait app",
        1,
        &["HealthCheckFailed", "ImagePullBackOff"],
    );
    let revision =
        t.install("app", json!({"resources": [service("web")]}))["status"]["currentRevision"]
            .take();
    t.sh(&format!("kubectl bundle wait app --revision {revision}"));
    assert_fails(
        &t,
        "wait app --revision 0000000 --timeout 1s",
        3,
        &["not Ready"],
    );
}

#[test]
fn resources_tells_every_state_past_the_bound_of_the_status() {
    let t = Test::new();
    let spec = |resources: Vec<Value>| json!({"prune": false, "drift": {"mode": "Report"}, "resources": resources});
    t.install("app", spec(config_maps(205)));
    t.install("app", spec(config_maps(204)));
    t.patch("ConfigMap/c0", json!({"data": {"key": "2"}}));
    t.delete("ConfigMap/c1");
    t.apply(config_map("theirs", "1"));
    t.bundle(
        "app",
        spec([config_maps(204), vec![config_map("theirs", "1")]].concat()),
    );
    t.fails("app", "OwnershipConflict", &[]);
    let listed = json_of(&t, "resources app")["resources"].take();
    let states = Vec::from_iter(
        items(&listed)
            .iter()
            .map(|row| format!("{} {}", text(&row["name"]), text(&row["state"]))),
    );
    assert_eq!(
        (&states[..5], states.len()),
        (
            &[
                "c0 drifted",
                "c1 missing",
                "theirs conflicting",
                "c204 extra",
                "c10 correct"
            ]
            .map(String::from)[..],
            206
        )
    );
}

#[test]
fn releases_reconcile_and_a_suspension_that_ends_by_itself() {
    let t = Test::new();
    t.write("folder/manifests/v1/a.json", config_map("a", "1"));
    t.write("folder/manifests/v2/a.json", config_map("a", "2"));
    t.install(
        "app",
        json!({"sources": [t.pack("folder", "folder").with("releases/version", "v1")]}),
    );
    assert_has(t.sh("kubectl bundle releases app"), &["v2\n", "v1       *"]);
    t.sh("kubectl bundle reconcile app --wait");
    assert!(t.get("ManifestBundle/app")["status"]["lastHandledReconcileAt"].is_string());

    t.sh("kubectl bundle suspend app --reason 'on fire' --for 2h");
    t.fails("app", "Suspended", &["on fire", "until"]);
    assert_fails(&t, "reconcile app", 1, &["suspended"]);
    t.sh("kubectl bundle resume app && kubectl bundle wait app && kubectl bundle suspend app --for 3s");
    t.delete("ConfigMap/a");
    t.until_at("ConfigMap/a", "/data/key", "1");
    assert_fails(&t, "status none", 1, &["there is no bundle"]);
}

#[test]
fn kubectl_completes_commands_flags_and_names() {
    let t = Test::new();
    t.bundle("shop", json!({}));
    let complete = |words: &str| {
        t.sh(&format!("kubectl bundle completion kubectl > kubectl_complete-bundle; chmod +x kubectl_complete-bundle; PATH=$PWD:$PATH kubectl __complete bundle {words}"))
    };
    assert_has(complete("sus"), &["suspend\n"]);
    assert_has(complete("status --al"), &["--all-namespaces\n"]);
    assert_has(complete("status ''"), &["shop\n"]);
    assert_has(t.sh("kubectl bundle completion bash"), &["complete -F"]);
}
