//! `lookup`.

use super::*;

fn database(t: &Test) -> Value {
    chart(
        t,
        "db",
        json!({"templates/s.yaml": PASSWORD, "templates/a.yaml": config_map("a", "x{{ .Values.n }}")}),
    )
}

/// An account that may manage ConfigMaps, and nothing else.
fn limited_account(t: &Test) {
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]);
    t.apply(object(RBAC, "Role", "limited", json!({"rules": rules})));
    t.apply(object("v1", "ServiceAccount", "limited", json!({})));
    t.apply(binding("limited", "Role", "limited", &t.ns, "limited"));
}

#[test]
fn a_password_is_kept_by_the_controller_and_by_render_and_diff() {
    let t = Test::new();
    let source = database(&t);
    t.install("app", spec(&source, json!({"values": {"n": 1}})));
    let first = password(&t);

    let next = spec(&source, json!({"values": {"n": 2}}));
    t.write("next.json", bundle("app", next.clone()));
    assert_has(t.sh("kubectl bundle render -f next.json"), &[&first, "x2"]);
    let diff = t.sh("kubectl bundle diff -f next.json || test $? = 1");
    assert!(diff.contains("x2") && !diff.contains("Secret"), "{diff}");

    assert_eq!(
        t.writes_during(|| drop(t.install("app", next))),
        ["patch a"]
    );
    t.install("app", spec(&source, json!({"lookup": "Disabled"})));
    assert_ne!(password(&t), first);
}

#[test]
fn a_forbidden_read_is_an_error_unless_lookup_is_unset() {
    let t = Test::new();
    limited_account(&t);
    t.apply(secret("theirs", json!({"key": "hidden"})));
    let source = chart(
        &t,
        "app",
        json!({"templates/a.yaml": config_map("a", "x{{ len (lookup `v1` `Secret` .Release.Namespace `theirs`) }}")}),
    );
    let limited = |helm| spec(&source, helm).with("serviceAccountName", "limited");

    t.bundle("app", limited(json!({})));
    t.reports(
        "app",
        "Ready",
        "Succeeded",
        &["answered as empty", "theirs"],
    );
    t.event("RenderWarning", &["get", "secrets"]);
    assert_eq!(value_of(&t, "a"), "x0");

    t.bundle("app", limited(json!({"lookup": "Read"})));
    t.fails("app", "Forbidden", &["lookup", "theirs"]);
    let rights = t.sh("kubectl get mb app -o json | kubectl bundle rbac -f - | tee rights.yaml");
    assert_has(rights, &["secrets", "theirs"]);
    t.sh("kubectl apply -f rights.yaml");
    t.until("ConfigMap/a", |a| a["data"]["key"] != "x0");
}

#[test]
fn watch_renders_again_for_what_others_change_and_read_does_not() {
    let t = Test::new();
    t.apply(config_map("input", "1"));
    let source = |name: &str| {
        let one = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `input`).data.key }}";
        let all = "{{ len (lookup `v1` `Service` .Release.Namespace ``).items }}";
        let itself = format!(
            "{{{{ $_ := lookup `v1` `ConfigMap` .Release.Namespace `{name}` }}}}{{{{ randAlpha 9 }}}}"
        );
        chart(
            &t,
            &format!("{name}-chart"),
            json!({"templates/a.yaml": config_map(name, &format!("{one} {all}")).with("data/random", itself)}),
        )
    };
    t.install("watch", spec(&source("watch"), json!({"lookup": "Watch"})));
    t.install("read", spec(&source("read"), json!({"lookup": "Read"})));

    t.apply(config_map("input", "2"));
    t.until_at("ConfigMap/watch", "/data/key", "2 0");
    t.apply(service("new"));
    t.until_at("ConfigMap/watch", "/data/key", "2 1");
    assert_eq!(items(&t.reconcile("watch")["status"]["history"]).len(), 3);
    t.reconcile("read");
    assert_eq!(value_of(&t, "read"), "1 0");
}

#[test]
fn a_remote_bundle_looks_up_as_its_kubeconfigs_user() {
    let t = Test::new();
    limited_account(&t);
    let config = t.plane.config(
        &t.plane.admin.server,
        json!({"token": t.plane.token(&t.ns, "limited")}),
    );
    t.apply(secret("edge", json!({"value": config.to_string()})));
    let remote =
        spec(&database(&t), json!({"lookup": "Read"})).with("kubeConfig/secretRef/name", "edge");
    t.bundle("app", remote);
    t.fails("app", "Forbidden", &["lookup", "db"]);
}

#[test]
fn what_was_read_from_a_secret_stays_out_of_messages() {
    let t = Test::new();
    t.apply(secret("theirs", json!({"key": "4815162342"})));
    let template =
        "{{ fail (b64dec (lookup `v1` `Secret` .Release.Namespace `theirs`).data.key) }}";
    t.bundle(
        "app",
        spec(
            &chart(&t, "app", json!({"templates/a.yaml": template})),
            json!({}),
        ),
    );
    let failed = t.fails("app", "RenderFailed", &["***"]);
    assert!(!failed["status"].to_string().contains("4815162342"));
}

#[test]
fn a_password_is_kept_where_the_rights_come_after_the_bundle() {
    let t = Test::new();
    let source = database(&t);
    t.sh("helm install app ./db");
    let first = password(&t);
    t.bundle(
        "app",
        spec(&source, json!({}))
            .with("adopt", "Unowned")
            .with("serviceAccountName", "late"),
    );
    t.fails("app", "Forbidden", &[]);
    t.tenant("late", "admin");
    t.ready("app");
    assert_eq!(password(&t), first);
}
