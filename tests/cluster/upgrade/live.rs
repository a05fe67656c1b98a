//! Bundles that need more than a fixture can hold: a server, a running Job, or the UIDs of objects.

use super::stored::{approve, chart, value_of, with_value};
use crate::support::*;
use testbed::{Reply, Web};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Gives the server of the remote source.
pub fn install(t: &Test) -> Web {
    let web = Web::start(None, |_| {
        Reply::new(200, config_map("fetched", "1").to_string())
    });
    t.install(
        "fetched",
        json!({"sources": [{"http": {"url": format!("{}/a.json", web.url)}}]}),
    );

    let user = json!({"token": t.plane.token(&t.ns, "default")});
    let config = t.plane.config(&t.plane.admin.server, user);
    t.apply(secret("edge", json!({"value": config.to_string()})));
    t.install("remote", json!({"kubeConfig": {"secretRef": {"name": "edge"}}, "resources": [config_map("remote", "1")]}));

    let expiring = job("expired", "job").with("spec/ttlSecondsAfterFinished", 0);
    t.install(
        "jobs",
        json!({"resources": [expiring, job("finished", "job")]}),
    );
    t.gone("Job/expired");

    // Its plan removes a member and a hook.
    let seed = config_map("pruning-seed", "1").hook("pre-install", "");
    t.install(
        "pruning",
        json!({"resources": [config_map("pruning", "1"), config_map("dropped", "1"), seed]}),
    );
    t.bundle(
        "pruning",
        json!({"approval": "Manual", "resources": [config_map("pruning", "2")]}),
    );
    t.fails("pruning", "AwaitingApproval", &[]);

    install_chart(t, 1);
    install_what_lingers(t);

    let source = chart(
        t,
        "running",
        &[
            config_map("running", "x{{ .Values.n }}"),
            job("running-before", "slow").hook("pre-upgrade,post-upgrade", ""),
            job("running-after", "job").hook("post-upgrade", ""),
        ],
    );
    t.install("running", with_value(&source, 1));
    t.bundle("running", with_value(&source, 2));
    t.fails("running", "Progressing", &["running-before"]);

    let backup = job("deleting", "slow").hook("pre-delete", "");
    t.install(
        "deleting",
        json!({"resources": [config_map("deleting", "1"), backup]}),
    );
    t.delete("ManifestBundle/deleting");
    t.fails("deleting", "Deleting", &["hook"]);
    web
}

/// A chart that today's rules render differently in its values, its lookup and its label.
fn install_chart(t: &Test, n: u32) {
    let data = json!({
    "key": "x{{ .Values.n }} {{ .Release.IsUpgrade }} {{ len (lookup `v1` `Namespace` `` .Release.Namespace) | min 1 }} {{ hasKey .Values `list` }}",
    "selector": format!("{MANAGED_BY}=Helm"),
    });
    let labelled = config_map("rules", "")
        .with("data", data)
        .with("metadata/labels", json!({MANAGED_BY: "Helm"}));
    if n == 1 {
        chart(t, "rules", &[labelled]);
    }
    let from = json!([{"configMap": {"name": "theirs", "key": "key"}, "targetPath": "list[0]"}]);
    let source = json!({"configMap": {"name": "rules-chart"}, "helm": {"valuesFrom": from}});
    t.install("rules", with_value(&source, n));
}

/// The release missed what these bundles dropped. Today's controller must leave that until their next change.
fn install_what_lingers(t: &Test) {
    let named =
        deployment("lingering", "web").with("spec/template/spec/serviceAccountName", "default");
    t.install(
        "lingering",
        json!({"resources": [named, service("lingering").with("spec/clusterIP", "None")]}),
    );
    t.install(
        "lingering",
        json!({"resources": [deployment("lingering", "web"), service("lingering")]}),
    );

    let source = chart(t, "nulls", &[config_map("nulls", "x{{ .Values.n }}")]);
    for values in [json!({"n": 1}), json!({"n": 1, "dropped": null})] {
        let nulls = bundle(
            "nulls",
            json!({"sources": [source.clone().with("helm/values", values)]}),
        );
        t.write(
            "nulls.json",
            nulls.with("metadata/labels/solo", t.ns.as_str()),
        );
        t.sh("kubectl apply -f nulls.json");
        t.ready("nulls");
    }
}

/// The new rules for charts start with the next change of inputs.
fn change_chart(t: &Test) {
    let state = || {
        [
            value_of(t, "rules"),
            text(&t.get("ConfigMap/rules")["metadata"]["labels"][MANAGED_BY]).into(),
        ]
    };
    t.delete("ConfigMap/rules");
    t.reconcile("rules");
    assert_eq!(state(), ["x1 false 0 false", "manifest-bundle"]);
    install_chart(t, 2);
    assert_eq!(state(), ["x2 true 1 true", "Helm"]);
}

pub fn carry_on(t: &Test) {
    change_chart(t);
    approve(t, "pruning");
    assert!(!t.exists("ConfigMap/dropped"));

    // The release ran a hook of two phases once, and its rules hold for a rollout that it began.
    let audit = Audit::from_now(t.plane);
    t.finish_job("running-before");
    t.ready("running");
    assert_eq!(
        t.member_writes(&audit),
        ["patch configmaps/running", "patch jobs/running-after"]
    );

    let audit = Audit::from_now(t.plane);
    assert_eq!(value_of(t, "deleting"), "1");
    t.finish_job("deleting");
    t.gone("ManifestBundle/deleting");
    assert_eq!(
        t.member_writes(&audit),
        ["delete configmaps/deleting", "delete jobs/deleting"]
    );
}
