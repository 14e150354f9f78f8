//! The chart renders what kustomize renders.

use std::process::Command;

use serde_json::{Value, json};

use super::render::{self, Objects};
use crate::harness::{PROJECT, Sandbox, manual};

const IMAGE: &str = "image.repository=drainguard";
const EVERYTHING: &str = "tls.source=cert-manager,clientCA.enabled=true,failClosed.enabled=true,\
    networkPolicy.enabled=true,networkPolicy.apiServerCIDRs={192.0.2.0/28},\
    serviceMonitor.enabled=true,dashboard.enabled=true,handover.enabled=true";

#[track_caller]
fn chart(namespace: &str, values: &str) -> Objects {
    let output = render::helm(namespace, &format!("{IMAGE},{values}"));
    render::objects(&output.expect_success().stdout)
}

#[track_caller]
fn expect_no_drift(values: &str, mut expected: Objects) {
    // Helm makes the namespace itself, and would delete CRDs that were not marked.
    expected.remove("Namespace/drainguard");
    for object in expected.values_mut() {
        if object["kind"] == "CustomResourceDefinition" {
            object["metadata"]["annotations"]["helm.sh/resource-policy"] = json!("keep");
        }
    }
    let rendered = chart("drainguard", values);
    assert_eq!(Vec::from_iter(rendered.keys()), Vec::from_iter(expected.keys()));
    for (key, object) in &rendered {
        assert_eq!(*object, expected[key], "{key} with {values}");
    }
}

#[test]
fn the_chart_holds_true_copies_and_no_links() {
    let sandbox = Sandbox::new();
    let run = |program: &str, arguments: &[&str]| {
        sandbox.run(Command::new(program).args(arguments).current_dir(sandbox.folder()))
    };
    let chart = format!("{PROJECT}/manifests/helm/drainguard");
    run(&format!("{PROJECT}/manifests/helm/sync"), &["copies"]).expect_success();
    let difference = run("diff", &["-ru", &format!("{chart}/copies"), "copies"]);
    assert_eq!(difference.code, Some(0), "run manifests/helm/sync:\n{}", difference.stdout);
    assert_eq!(run("find", &[&chart, "-type", "l"]).expect_success().stdout, "");
}

#[test]
fn the_chart_has_not_drifted_from_the_base_and_its_components() {
    let base = render::kustomize(&json!({"resources": ["../manifests"]}));
    expect_no_drift("tls.source=self", base);
    expect_no_drift("port=10250", render::with_component("manifests/components/port-10250"));
    expect_no_drift(
        "backstop.enabled=false",
        render::with_component("manifests/components/no-backstop"),
    );
    let on_the_host = render::with_component("manifests/components/host-network");
    expect_no_drift("hostNetwork=true", on_the_host);
    expect_no_drift("tls.source=secret", render::with_component("certs/own-ca"));

    let documented = &manual::blocks("docs/security.md", "Network policy")[0];
    let mut overlay: Value = serde_saphyr::from_str(documented).expect("YAML");
    overlay["resources"] = json!(["../manifests", "../manifests/handover"]);
    overlay["components"].as_array_mut().expect("components").extend([
        json!("../certs/cert-manager"),
        json!("../manifests/components/client-ca"),
        json!("../manifests/components/dashboard"),
        json!("../manifests/components/fail-closed"),
        json!("../manifests/components/service-monitor"),
    ]);
    expect_no_drift(EVERYTHING, render::kustomize(&overlay));
}

#[test]
fn the_default_image_has_the_version_of_the_crate() {
    let deployment = &chart("drainguard", "replicas=2")["Deployment/drainguard"];
    let image = &deployment["spec"]["template"]["spec"]["containers"][0]["image"];
    assert_eq!(image, concat!("drainguard:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn another_namespace_is_used_everywhere() {
    let objects = chart("ops", EVERYTHING);
    let all = json!(objects).to_string();
    for form in [
        r#""namespace":"NS""#,
        r#""values":["NS"]"#,
        r#""NS/drainguard-serving""#,
        "drainguard.NS.svc",
        "system:serviceaccount:NS:drainguard",
        "--namespace=NS",
    ] {
        assert!(all.contains(&form.replace("NS", "ops")), "{form}");
        assert!(!all.contains(&form.replace("NS", "drainguard")), "{form}");
    }
}

#[test]
fn values_reach_their_objects() {
    let values = "image.tag=next,image.pullSecrets={pull},replicas=3,resources.limits.memory=1Gi,\
        nodeSelector.pool=system,tolerations[0].operator=Exists,priorityClassName=high,\
        serviceMonitor.labels.release=prom,networkPolicy.monitoringNamespace=metrics";
    let objects = chart("drainguard", &format!("{EVERYTHING},{values}"));
    let deployment = &objects["Deployment/drainguard"]["spec"];
    let pod = &deployment["template"]["spec"];
    assert_eq!(deployment["replicas"], 3);
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(pod["nodeSelector"], json!({"pool": "system"}));
    assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
    assert_eq!(pod["priorityClassName"], "high");
    let container = &pod["containers"][0];
    assert_eq!(container["image"], "drainguard:next");
    assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
    assert!(container["resources"]["requests"]["memory"].is_string());
    for key in ["ServiceMonitor/drainguard", "PrometheusRule/drainguard"] {
        assert_eq!(objects[key]["metadata"]["labels"]["release"], "prom");
    }
    let scraper = &objects["NetworkPolicy/drainguard"]["spec"]["ingress"][1]["from"][0];
    let namespace = json!({"kubernetes.io/metadata.name": "metrics"});
    assert_eq!(scraper["namespaceSelector"]["matchLabels"], namespace);
}

#[test]
fn the_pod_can_be_fitted_to_a_platform() {
    let values = "defaultMode=Warn,port=9443,opsPort=9090,hostNetwork=true,replicas=1,\
        podLabels.team=sre,podLabels.app\\.kubernetes\\.io/name=other,podAnnotations.mesh=off,\
        securityContext.runAsUser=1234,securityContext.readOnlyRootFilesystem=false,\
        affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight=1,\
        topologySpreadConstraints[0].topologyKey=rack";
    let deployment = &chart("drainguard", values)["Deployment/drainguard"]["spec"];
    // The only replica must not stop before the next is ready.
    assert_eq!(deployment["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    let (metadata, pod) = (&deployment["template"]["metadata"], &deployment["template"]["spec"]);
    assert_eq!(metadata["labels"]["team"], "sre");
    assert_eq!(metadata["labels"]["app.kubernetes.io/name"], "drainguard");
    assert_eq!(metadata["annotations"], json!({"mesh": "off"}));
    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(pod["topologySpreadConstraints"], json!([{"topologyKey": "rack"}]));
    for kind in ["nodeAffinity", "podAntiAffinity"] {
        assert!(pod["affinity"][kind].is_object(), "{kind}");
    }

    let container = &pod["containers"][0];
    let flags = ["--listen=0.0.0.0:9443", "--ops-listen=0.0.0.0:9090", "--default-mode=Warn"];
    assert_eq!(container["args"], json!([&["serve"][..], &flags].concat()));
    assert_eq!([0, 1].map(|index| &container["ports"][index]["containerPort"]), [9443, 9090]);
    let context = json!({
        "runAsUser": 1234,
        "readOnlyRootFilesystem": false,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
    });
    assert_eq!(container["securityContext"], context);
}

#[test]
fn a_missing_or_misspelt_value_is_named() {
    for (values, named) in [
        ("image.repository=", "image.repository"),
        ("networkPolicy.enabled=true", "networkPolicy.apiServerCIDRs"),
        ("failClosed.enable=true", "enable"),
        ("tls.source=vault", "source"),
        ("defaultMode=Audit", "defaultMode"),
        ("port=443", "port"),
        ("defaultMode=null", "defaultMode"),
        ("port=8080", "opsPort"),
        ("port=10250,hostNetwork=true", "kubelet"),
    ] {
        let output = render::helm("drainguard", &format!("{IMAGE},{values}"));
        let error = output.expect_failure().stderr;
        assert!(error.contains(named), "{error}");
    }
}
