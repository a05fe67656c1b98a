//! From contents to objects.

use crate::support::*;

#[test]
fn every_example_becomes_ready() {
    let t = Test::new();
    t.sh("kubectl apply -f $ROOT/examples/hello.yaml && kubectl -n hello wait mb/hello --for=condition=Ready --timeout=170s");
    t.sh("kubectl apply -f $ROOT/examples && kubectl -n hello wait mb --all --for=condition=Ready --timeout=170s");
    assert_has(
        t.sh("kubectl -n hello get mb hello"),
        &["READY", "Succeeded", "HEALTHY"],
    );
}

#[test]
fn members_get_their_namespace_their_metadata_and_the_applyset_marks() {
    let t = Test::new();
    let target = format!("{}-target", t.ns);
    let own = config_map("b", "ODD")
        .with("metadata/namespace", t.ns.as_str())
        .to_string()
        .replace("ODD", r"\u0085\u007f\u2028");
    let spec = json!({"targetNamespace": target, "createNamespace": true, "commonMetadata": {"labels": {"team": "a"}}, "resources": [deployment("a", "web")], "sources": [{"inline": own}]});
    let bundle = t.install("app", spec);
    let member = t.get(&Client::path(&target, "Deployment/a"));
    let labels = json!({
        "team": "a", "manifestbundle.dev/name": "app", "manifestbundle.dev/namespace": t.ns, "app.kubernetes.io/managed-by": "manifest-bundle",
        "applyset.kubernetes.io/part-of": bundle["metadata"]["labels"]["applyset.kubernetes.io/id"],
    });
    assert_eq!(member["metadata"]["labels"], labels);
    assert_eq!(
        member["spec"]["template"]["metadata"]["labels"],
        json!({"app": "a"})
    );
    assert_eq!(t.get("ConfigMap/b")["data"]["key"], "\u{85}\u{7f}\u{2028}");
    let annotations = &bundle["metadata"]["annotations"];
    assert_eq!(
        annotations["applyset.kubernetes.io/contains-group-kinds"],
        "ConfigMap,Deployment.apps,Namespace"
    );
    assert_eq!(
        annotations["applyset.kubernetes.io/additional-namespaces"],
        target
    );
    assert_eq!(
        bundle["status"]["summary"],
        json!({"total": 3, "healthy": 3})
    );
}

#[test]
fn a_changed_config_map_or_secret_source_is_applied_at_once_and_only_what_changed_is_written() {
    let t = Test::new();
    t.bundle(
        "app",
        json!({"sources": [{"configMap": {"name": "files"}}, {"secret": {"name": "files"}}]}),
    );
    t.fails(
        "app",
        "SourceUnavailable",
        &["sources[0]", "ConfigMap", "files does not exist"],
    );
    let windows = format!("\u{feff}---\r\n{}\r\n---\r\n", config_map("a", "x\n---\ny"));
    t.apply(object(
        "v1",
        "ConfigMap",
        "files",
        json!({"data": {"A.YML": windows, "notes.txt": "not: [yaml"}}),
    ));
    t.apply(secret(
        "files",
        json!({"b.json": config_map("b", "1").to_string()}),
    ));
    t.ready("app");
    assert_eq!(t.get("ConfigMap/a")["data"]["key"], "x\n---\ny");
    let audit = Audit::from_now(t.plane);
    t.apply(secret(
        "files",
        json!({"b.json": config_map("b", "2").to_string()}),
    ));
    t.until_at("ConfigMap/b", "/data/key", "2");
    t.reconcile("app");
    assert_eq!(t.member_writes(&audit), ["patch configmaps/b"]);
}

#[test]
#[ignore = "needs BUNDLE_CORPUS"]
fn kube_prometheus_goes_in_from_an_archive_and_out_again() {
    let folder = corpus("kube-prometheus");
    // A plane of its own: it must be empty, and the dead APIService would stall every namespace's deletion.
    let plane = Plane::bare();
    let _controller = Controller::start(&plane, controller_program(), &[]);
    let t = Test::on(&plane);
    t.bundle("stack", json!({"sources": [t.pack("stack", folder)]}));
    assert_eq!(
        t.reports("stack", "Applied", "Succeeded", &[])["status"]["summary"]["total"],
        131
    );

    let audit = Audit::from_now(&plane);
    t.reconcile("stack");
    t.install(
        "beside-a-dead-api",
        json!({"resources": [config_map("a", "1")]}),
    );
    let writes = audit
        .requests()
        .into_iter()
        .filter(|request| request.impersonated && request.is_write());
    assert_eq!(Vec::from_iter(writes.map(|request| request.name)), ["a"]);

    t.delete("ManifestBundle/stack");
    t.gone("ManifestBundle/stack");
    let left = t.sh("tar -xzf stack.tgz && kubectl get -R -f . --ignore-not-found -o name --kubeconfig ../kubeconfig");
    assert!(
        left.lines()
            .all(|line| line.starts_with("customresourcedefinition")
                || line == "namespace/monitoring"),
        "{left}"
    );
    assert_eq!(left.lines().count(), 11);
}

#[test]
fn one_invalid_object_among_valid_changes_alters_nothing() {
    let t = Test::new();
    t.install(
        "app",
        json!({"resources": [config_map("a", "1"), config_map("old", "1")]}),
    );
    let audit = Audit::from_now(t.plane);
    let in_new_namespace = service("bad")
        .with("spec/ports/0/port", 0)
        .with("metadata/namespace", format!("{}-new", t.ns));
    for (bad, words) in [
        (service("bad").with("spec/ports/0/port", 99999), "99999"),
        (service("bad").with("spec/prots", 1), "prots"),
        (service("bad").with("metadata/lables", json!({})), "lables"),
        (bundle("bad", json!({"suspnd": true})), "suspnd"),
        (
            deployment("bad", "web").with(
                "spec/template/spec/containers/0/ports",
                json!([{"containerPort": 1}, {"containerPort": 1}]),
            ),
            "duplicate",
        ),
        (in_new_namespace, "spec.ports[0].port"),
    ] {
        let namespace = object("v1", "Namespace", &format!("{}-new", t.ns), json!({}));
        t.bundle(
            "app",
            json!({"resources": [config_map("a", "2"), config_map("new", "1"), bad, namespace]}),
        );
        let bundle = t.fails(
            "app",
            "InvalidManifest",
            &["/bad (resources[2])", words, "stays in force"],
        );
        assert_eq!(condition(&bundle, "Stalled")["status"], "True");
    }
    assert_eq!(t.member_writes(&audit), [""; 0]);
}

#[test]
fn twins_collapse_or_clash_and_nameless_objects_keep_their_names() {
    let t = Test::solo();
    let controller = t.controller(&[]);
    let nameless = |value| config_map("", value).with("metadata", json!({"generateName": "gen-"}));
    let spec = |value| json!({"sources": [{"inline": config_map("a", "1").to_string()}], "resources": [config_map("a", "1"), nameless(value), nameless("x")]});
    let first = t.install("app", spec("1"))["status"]["resources"].clone();
    assert_eq!(items(&first).len(), 3);
    drop(controller);
    let _controller = t.controller(&[]);
    assert_eq!(t.install("app", spec("2"))["status"]["resources"], first);
    t.bundle("app", spec("2").with("resources/0/data/key", "other"));
    t.fails(
        "app",
        "InvalidManifest",
        &["given twice", "sources[0] inline, line 1", "resources[0]"],
    );
}

#[test]
fn exports_and_nulls_are_cleaned_up() {
    let t = Test::new();
    let mut export = t.apply(deployment("web", "web"));
    t.delete("Deployment/web");
    export["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    export["spec"]["template"]["spec"]["nodeSelector"] = Value::Null;
    let custom = widget(&t.ns, "w")
        .with("spec/meant", Value::Null)
        .with("metadata/labels", Value::Null);
    t.install(
        "app",
        json!({"sources": [{"inline": format!("{export}{custom}{}", widget_crd(&t.ns))}]}),
    );
    assert_ne!(
        t.get("Deployment/web")["metadata"]["uid"],
        export["metadata"]["uid"]
    );
    assert_eq!(
        t.get(&widget_path(&t.ns, "w"))["spec"],
        json!({"size": 1, "meant": null})
    );
}

#[test]
fn no_value_of_a_secret_shows_in_the_status_or_in_events() {
    let t = Test::new();
    let docker = secret("s", json!({".dockerconfigjson": "48151623"}))
        .with("type", "kubernetes.io/dockerconfigjson");
    let encoded = object("v1", "Secret", "s", json!({"data": {"pin": "48151623!"}}));
    let variable = deployment("s", "web").with(
        "spec/template/spec/containers/0/env",
        json!([{"name": "PIN", "value": 48151623}]),
    );
    for bad in [
        variable,
        secret("s", json!({"pin": 48151623})),
        encoded,
        docker,
        secret("s", json!({"bad key": "48151623"})),
    ] {
        t.bundle("app", json!({"resources": [bad]}));
        let shown = format!(
            "{} {}",
            t.fails("app", "InvalidManifest", &["/s ("])["status"],
            t.get("Event")
        );
        assert!(
            !shown.contains("48151623") && !shown.contains("NDgxNTE2MjM"),
            "{shown}"
        );
    }
}

#[test]
fn a_malformed_or_oversized_bundle_fails_alone() {
    let t = Test::new();
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    t.write(
        "deep.json",
        bundle(
            "deep",
            json!({"resources": [widget("x", "w").with("spec", "DEEP")]}),
        )
        .to_string()
        .replace("\"DEEP\"", &deep),
    );
    t.sh("kubectl create -f deep.json");
    t.bundle(
        "undecodable",
        json!({"drift": {"ignore": [{"target": {"labelSelector": "a b c"}, "paths": ["/x"]}]}}),
    );
    t.bundle(
        "many",
        json!({"sources": [{"inline": "{apiVersion: v1, kind: Secret}\n---\n".repeat(10_001)}]}),
    );
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    t.bundle(
        "bomb",
        json!({"sources": [{"inline": format!("a0: &a0 x\n{}", levels.collect::<String>())}]}),
    );
    t.install("fine", json!({"resources": [config_map("a", "1")]}));
    t.fails(
        "undecodable",
        "InvalidSpec",
        &["spec.drift.ignore[0].target.labelSelector"],
    );
    t.fails("many", "InvalidManifest", &["more than 10000 objects"]);
    t.fails("bomb", "InvalidManifest", &["aliases expand"]);
    eventually(|| {
        Some(t.sh("kubectl get mb deep -o wide"))
            .filter(|row| row.contains("nested more than 100"))
            .ok_or("no verdict".into())
    });
}

#[test]
fn long_and_odd_names_work_and_the_status_is_bounded() {
    let t = Test::new();
    let name = format!("{}.{}", "a".repeat(51), "b".repeat(201));
    let resources = [
        config_maps(205),
        vec![object(RBAC, "Role", "system:foo_bar ?#", json!({}))],
    ]
    .concat();
    let status = t.install(&name, json!({"resources": resources}))["status"].take();
    assert_eq!(
        (
            items(&status["resources"]).len(),
            &status["summary"]["total"]
        ),
        (200, &json!(206))
    );
    t.event("Succeeded", &["206 objects"]);
    t.delete(&format!("ManifestBundle/{name}"));
    t.gone(&format!("ManifestBundle/{name}"));
    assert_eq!((t.list("Role").len(), t.list("Secret").len()), (0, 0));
}

#[test]
fn the_schema_refuses_what_it_can_tell() {
    let t = Test::new();
    for (spec, words) in [
        (json!({"sources": [{}]}), "exactly one of"),
        (
            json!({"sources": [{"inline": "", "secret": {"name": "a"}}]}),
            "exactly one of",
        ),
        (json!({"deletionPolicy": "Keep"}), "Orphan"),
        (json!({"timeout": "soon"}), "spec.timeout"),
        (
            json!({"serviceAccountName": "a:b"}),
            "spec.serviceAccountName",
        ),
    ] {
        assert_has(t.try_bundle("app", spec).unwrap_err(), &[words]);
    }
}
