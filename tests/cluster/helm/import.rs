//! Taking over what Helm has installed.

use super::*;

/// Has Helm install a chart that generates values, with `lookup` and without.
fn install_with_helm(t: &Test) -> Value {
    let files = json!({
        "values.yaml": {"greeting": "default", "auth": {"token": ""}},
        "templates/db.yaml": PASSWORD,
        "templates/token.yaml": secret("token", json!({"token": "{{ .Values.auth.token }}"})),
        "templates/a.yaml": config_map("a", "{{ .Values.greeting }}"),
        "templates/web.yaml": deployment("web", "web").with("spec/template/metadata/annotations/roll", "x{{ randAlpha 9 }}"),
        "templates/seed.yaml": job("seed", "job").hook("pre-install", "hook-succeeded"),
        "templates/migrate.yaml": job("migrate", "job").hook("pre-upgrade", "hook-succeeded"),
    });
    let source = chart(t, "app", files);
    t.sh("helm install app ./app --set greeting=hello,auth.token=4815162342");
    source
}

fn assert_taken_over_in_place(t: &Test, take_over: impl FnOnce()) {
    let state = || {
        (
            password(t),
            t.get("Deployment/web")["spec"].take(),
            t.uid("Deployment/web"),
            t.get("Secret/token")["data"].take(),
        )
    };
    let before = state();
    let writes = t.writes_during(|| {
        take_over();
        t.ready("app");
    });
    assert_eq!(state(), before);
    assert!(
        writes.iter().all(|write| write.starts_with("patch ")),
        "{writes:?}"
    );
    assert_eq!(
        t.get("Deployment/web")["metadata"]["labels"]["manifestbundle.dev/name"],
        "app"
    );
}

#[test]
fn an_imported_release_runs_on_and_outlives_helm_once_its_records_are_retired() {
    let t = Test::new();
    install_with_helm(&t);
    t.sh("kubectl bundle import helm app >app.yaml");
    assert!(
        !t.try_sh("kubectl bundle import helm app --retire --yes", "")
            .status
            .success()
    );
    assert_taken_over_in_place(&t, || drop(t.sh("kubectl apply --server-side -f app.yaml")));
    let printed = t.get("ManifestBundle/app")["spec"].to_string();
    assert!(
        printed.contains("hello") && !printed.contains("4815162342"),
        "{printed}"
    );

    t.sh("kubectl bundle import helm app --retire --yes");
    assert!(!t.try_sh("helm uninstall app", "").status.success());
    let first = password(&t);
    let writes = t.writes_during(|| {
        t.patch("ManifestBundle/app", json!([{"op": "replace", "path": "/spec/sources/0/helm/values/greeting", "value": "bye"}]));
        t.ready("app");
    });
    assert_eq!(
        (writes[0].as_str(), value_of(&t, "a"), password(&t)),
        ("create migrate", "bye".into(), first)
    );
}

#[test]
fn adopting_a_release_with_its_own_values_does_the_same() {
    let t = Test::new();
    let source = install_with_helm(&t);
    let adopting = spec(
        &source,
        json!({"values": {"greeting": "hello", "auth": {"token": 4_815_162_342_u64}}}),
    )
    .with("adopt", "Unowned");
    assert_taken_over_in_place(&t, || t.bundle("app", adopting));
}

#[test]
fn adopting_a_release_with_other_values_is_an_upgrade() {
    let t = Test::new();
    let source = install_with_helm(&t);
    let first = password(&t);
    let writes = t.writes_during(|| {
        drop(t.install("app", spec(&source, json!({})).with("adopt", "Unowned")))
    });
    assert_eq!(
        (writes[0].as_str(), value_of(&t, "a"), password(&t)),
        ("create migrate", "default".into(), first)
    );
}
