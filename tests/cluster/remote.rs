//! Bundles whose members are in another cluster.

use crate::support::*;
use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

fn give(t: &Test, config: &Value) {
    t.apply(secret("edge", json!({"value": config.to_string()})));
}

fn remote(resources: Value) -> Value {
    json!({"kubeConfig": {"secretRef": {"name": "edge"}}, "resources": resources})
}

/// An HTTP proxy that tunnels to one address, and tells of each tunnel.
fn tunnel(port: u16) -> (String, mpsc::Receiver<()>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else {
                continue;
            };
            let _ = (client.write_all(b"HTTP/1.1 200 OK\r\n\r\n"), tell.send(()));
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Both))
                });
            }
        }
    });
    (url, told)
}

#[test]
fn a_bundle_manages_a_second_cluster_through_a_rotation_an_outage_and_a_move() {
    let (t, plane) = (Test::new(), Plane::bare());
    plane
        .admin
        .apply("", &object("v1", "Namespace", &t.ns, json!({})));
    plane.empower(&t.ns, "hub");
    let edge = Test::in_namespace(&plane, &t.ns);
    give(
        &t,
        &plane.config(
            &plane.admin.server,
            json!({"token": plane.token(&t.ns, "hub")}),
        ),
    );
    let update = json!({"target": {"apiVersion": "v1", "kind": "Service", "name": "web"}, "conditions": [{"type": "Live", "status": true, "reason": "Done"}]});
    t.install(
        "app",
        remote(json!([
            config_map("a", "1"),
            config_map("b", "1"),
            service("web")
        ]))
        .with("statusUpdates", json!([update])),
    );
    assert!(
        condition(&edge.get("Service/web"), "Live")["status"] == "True" && !t.exists("ConfigMap/a")
    );

    // From a token to a client certificate, through a proxy.
    let ((certificate, key), (proxy, tunnels)) = (plane.certificate("hub-two"), tunnel(plane.port));
    edge.sh("kubectl create clusterrolebinding hub-two --clusterrole cluster-admin --user hub-two");
    edge.write("tls.crt", certificate);
    edge.write("tls.key", key);
    let encoded = |file: &str| edge.sh(&format!("base64 < {file} | tr -d '\\n'"));
    let user = json!({"client-certificate-data": encoded("tls.crt"), "client-key-data": encoded("tls.key")});
    give(
        &t,
        &plane
            .config(&plane.admin.server, user)
            .with("clusters/0/cluster/proxy-url", proxy)
            .with("current-context", "none"),
    );
    t.fails(
        "app",
        "InvalidKubeConfig",
        &["no context \"none\"", "local"],
    );
    edge.delete("ServiceAccount/hub");
    let spec = |resources| remote(resources).with("kubeConfig/context", "local");
    t.install(
        "app",
        spec(json!([config_map("a", "1"), config_map("b", "1")])),
    );
    edge.delete("ConfigMap/a");
    edge.until_at("ConfigMap/a", "/data/key", "1");
    assert!(tunnels.try_recv().is_ok() && !edge.exists("Service/web"));

    plane.stop_api_server();
    t.fails("app", "ClusterUnreachable", &[]);
    t.bundle("app", spec(json!([config_map("a", "2")])));
    t.fails("app", "ClusterUnreachable", &[]);
    plane.start_api_server();
    t.ready("app");
    assert!(edge.get("ConfigMap/a")["data"]["key"] == "2" && !edge.exists("ConfigMap/b"));

    let bystander = t.apply(config_map("a", "theirs"));
    t.install("app", json!({"resources": [config_map("c", "1")]}));
    t.event("Abandoned", &["another cluster"]);
    assert!(
        edge.exists("ConfigMap/a") && t.exists("ConfigMap/c") && t.get("ConfigMap/a") == bystander
    );
}

#[test]
fn a_kubeconfig_reads_no_file_and_runs_only_what_is_listed() {
    let t = Test::solo();
    let (token, marker) = (t.plane.token(&t.ns, "default"), t.folder().join("ran"));
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    t.write(
        "login",
        format!(
            "#!/bin/sh\ntouch '{}'\necho '{credential}'",
            marker.display()
        ),
    );
    t.write("token", &token);
    t.sh("chmod +x login");
    let (program, server) = (
        t.folder().join("login").display().to_string(),
        &t.plane.admin.server,
    );
    let start = |id: &str| {
        t.controller(&[
            "--allow-source-cidr=127.0.0.1/32",
            &format!("--cluster-id={id}"),
            &format!("--allow-kubeconfig-exec=@server={server} {program} --cluster *"),
        ])
    };
    let controller = start("hub");
    let exec = |last: &str| json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": program, "args": ["--cluster", last]}});
    for (index, (config, reason, words)) in [
        (
            t.plane
                .config(server, json!({"tokenFile": t.folder().join("token")})),
            "InvalidKubeConfig",
            "tokenFile is not allowed",
        ),
        (
            t.plane
                .config(server, json!({"auth-provider": {"name": "gcp"}})),
            "InvalidKubeConfig",
            "auth-provider is not allowed",
        ),
        (
            t.plane.config(server, exec("a")).with(
                "clusters/0/cluster/proxy-url",
                server.replace("https", "http"),
            ),
            "InvalidKubeConfig",
            "--allow-kubeconfig-exec",
        ),
        (
            t.plane.config(server, exec("--debug")),
            "InvalidKubeConfig",
            "--allow-kubeconfig-exec",
        ),
        (
            t.plane.config(
                server,
                exec("a").with("exec/env", json!([{"name": "PATH", "value": "a"}])),
            ),
            "InvalidKubeConfig",
            "--allow-kubeconfig-exec",
        ),
        (
            t.plane.config(
                &server.replace("127.0.0.1", "127.0.0.2"),
                json!({"token": token}),
            ),
            "ClusterUnreachable",
            "--allow-source-cidr",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        give(&t, &config);
        t.bundle("app", remote(json!([config_map("a", &index.to_string())])));
        t.fails("app", reason, &[words]);
    }
    assert!(!marker.exists());
    give(&t, &t.plane.config(server, exec("prod")));
    t.ready("app");
    drop(controller);
    let renamed = start("other");
    t.fails("app", "InvalidKubeConfig", &["--cluster-id=hub"]);
    drop(renamed);
    let _controller = start("hub");
    t.delete("ManifestBundle/app");
    t.gone("ManifestBundle/app");
    assert!(marker.exists() && !t.exists("ConfigMap/a"));
}
