//! The values that a security review asks for, and what `helm template` prints.

use super::*;

fn with_file(lab: &Lab, chart: &str, values: &str, flags: &[&str]) -> Vec<Value> {
    let path = lab.dir().join("values.yaml");
    std::fs::write(&path, values).unwrap();
    let yaml = helm(lab, &[&["template", "everynode", chart, "-f", path.to_str().unwrap()], flags].concat()).unwrap();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml).expect("the chart renders YAML");
    for object in objects.iter().filter(|object| object["apiVersion"] != "cert-manager.io/v1") {
        lab.dry_run(object).unwrap_or_else(|refusal| panic!("{values}: {refusal}"));
    }
    objects
}

fn pod_specs(objects: &[Value]) -> Vec<&Value> {
    objects.iter().filter_map(|object| object.pointer("/spec/template/spec")).collect()
}

pub(super) fn the_usual_ones_are_taken(lab: &Lab) {
    let values = "
        commonLabels: {team: platform}
        serviceAccount: {name: own, annotations: {role: reader}}
        podSecurityContext: {runAsUser: null, fsGroup: 7}
        securityContext: {readOnlyRootFilesystem: false}
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
            {matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]}}}
        networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}
        webhook: {clientCertificate: {configMap: callers}, certManager: {enabled: true}}
        rollout: {holdPolicy: true}
        uninstallHook: {inTemplate: true}";
    let objects = with_file(lab, CHART, values, &[]);
    let one = |kind: &str| objects.iter().find(|object| object["kind"] == kind).expect(kind);
    for labelled in objects.iter().chain(objects.iter().filter_map(|object| object.pointer("/spec/template"))) {
        assert_eq!(labelled["metadata"]["labels"]["team"], "platform", "{labelled}");
    }
    assert!(one("Deployment")["spec"]["selector"]["matchLabels"]["team"].is_null(), "a selector cannot change");
    assert_eq!(one("ServiceAccount")["metadata"]["annotations"]["role"], "reader");
    let accounts = objects.iter().flat_map(|object| items(&object["subjects"])).map(|subject| text(&subject["name"]));
    assert_eq!(accounts.collect::<BTreeSet<_>>(), [HOOK_ACCOUNT, "own"].into());
    assert_eq!(one("NetworkPolicy")["spec"]["ingress"][1]["from"][0]["ipBlock"]["cidr"], "192.0.2.0/28");
    assert_eq!(pod_specs(&objects).len(), 2);
    for spec in pod_specs(&objects) {
        let pod = json!({"runAsNonRoot": true, "runAsGroup": 65532, "fsGroup": 7, "seccompProfile": {"type": "RuntimeDefault"}});
        assert_eq!(spec["securityContext"], pod);
        let own = &spec["containers"][0]["securityContext"];
        assert!(own["readOnlyRootFilesystem"] == false && own["allowPrivilegeEscalation"] == false, "{own}");
        let terms =
            &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
        assert!(items(terms).map(|term| items(&term["matchExpressions"]).count()).eq([3, 3]), "{terms}");
    }

    let on_openshift = with_file(lab, CHART, "", &["--api-versions=security.openshift.io/v1"]);
    assert!(pod_specs(&on_openshift)[0]["securityContext"]["runAsUser"].is_null());
    // `helm upgrade --reuse-values` brings none of the values that the chart has gained.
    let gained = "enabled sidecar serviceAccount commonLabels podSecurityContext securityContext networkPolicy affinity \
                  tolerateSystemNodes avoidServerlessNodes";
    let absent = String::from_iter(gained.split(' ').map(|key| format!("{key}: null\n")));
    let reused = with_file(lab, CHART, &(absent + "webhook: {clientCertificate: null, certManager: null}"), &[]);
    assert_eq!(reused.len(), on_openshift.len());
    assert_eq!(pod_specs(&reused), pod_specs(&on_openshift));

    for (values, words) in [
        ("serviceAccount.create=false", "serviceAccount.name"),
        ("webhook.clientCertificate.configMap=kube-root-ca.crt", "Every kubelet"),
        ("webhook.clientCertificate.names={a}", "needs the authority"),
    ] {
        assert!(helm(lab, &["template", CHART, "--set", values]).stderr.contains(words), "{values}");
    }
}

pub(super) fn it_works_as_a_subchart(lab: &Lab) {
    let parent = lab.dir().join("parent");
    std::fs::create_dir_all(parent.join("charts")).unwrap();
    let dependency = json!({"name": "everynode", "version": "*"});
    let chart = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::write(parent.join("Chart.yaml"), chart.to_string()).unwrap();
    helm(lab, &["package", CHART, "--destination", parent.join("charts").to_str().unwrap()]).unwrap();
    let values =
        "{global: {imageRegistry: mirror.test, imagePullSecrets: [pull], other: 1}, everynode: {enabled: true}}";
    let objects = with_file(lab, parent.to_str().unwrap(), values, &[]);
    let spec = pod_specs(&objects)[0];
    assert!(text(&spec["containers"][0]["image"]).starts_with("mirror.test/everynode:"), "{spec}");
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "pull"}]));
    for (values, name) in [("nameOverride: guard", "guard-"), ("fullnameOverride: whole", "whole")] {
        let objects =
            with_file(lab, parent.to_str().unwrap(), &format!("everynode: {{openshift: true, {values}}}"), &[]);
        let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
        assert!(text(&deployment["metadata"]["name"]).starts_with(name), "{deployment}");
        let context = &deployment["spec"]["template"]["spec"]["securityContext"];
        assert!(context["runAsUser"].is_null() && context["runAsGroup"].is_null(), "{context}");
    }

    let objects = render(lab, "openshift=true,podSecurityContext.runAsUser=null");
    assert!(pod_specs(&objects)[0]["securityContext"]["runAsGroup"].is_null());
    let misspelt = "--set=webhook.certManager.enabled=true,webhook.certManager.skipHooks={node}";
    let refusal = helm(lab, &["template", "everynode", CHART, misspelt]);
    assert!(!refusal.success && refusal.stderr.contains("which is no hook"), "{}", refusal.stderr);

    let everything =
        format!("{MONITORING},rollout.holdPolicy=true,networkPolicy.enabled=true,webhook.certManager.enabled=true");
    assert_eq!(render(lab, &format!("enabled=false,uninstallHook.inTemplate=true,{everything}")), [Value::Null; 0]);
}

pub(super) fn it_fits_a_cluster_that_keeps_its_system_to_itself(lab: &Lab) {
    let manual = include_str!("../../../../../docs/managed-clusters.md");
    let values = manual.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).expect("the values");
    let printed = Value::from(with_file(lab, CHART, values, &["--set=uninstallHook.inTemplate=true"])).to_string();
    for reserved in ["kube-system", "CriticalAddonsOnly", "control-plane", "nodeAffinity", "system-cluster-critical"] {
        assert!(!printed.contains(reserved), "{reserved}");
    }
}

pub(super) fn an_apply_of_the_template_leaves_no_hook_and_confines_config_maps(lab: &Lab) {
    let guarding = render(lab, "controllers={rollout},rollout.namespaces={default},uninstallHook.inTemplate=true");
    let deletes_copies = |rule: &Value| {
        rule["resources"].to_string().contains("configmaps") && rule["verbs"].to_string().contains("delete")
    };
    let roles = guarding.iter().filter(|role| role["rules"].as_array().into_iter().flatten().any(deletes_copies));
    assert_eq!(Vec::from_iter(roles.map(|role| text(&role["metadata"]["namespace"]))), ["default"; 2]);
    lab.namespace("shop");
    let confined = "sidecar.namespaces={shop}";
    let objects = render(lab, confined);
    assert!(!Value::from(objects.clone()).to_string().contains("uninstall"));
    lab.create_all(objects).unwrap();
    let hook = render(lab, &format!("{confined},uninstallHook.inTemplate=true"));
    lab.create_all(hook.iter().filter(|object| object["metadata"]["annotations"]["helm.sh/hook"].is_string())).unwrap();
    for account in [ACCOUNT, HOOK_ACCOUNT] {
        let may = |verb, namespace| {
            lab.kubectl(&["auth", "can-i", verb, "configmaps", "-n", namespace, "--as", &user(account)]).success
        };
        lab.wait_until("the rights", || may("delete", "shop") && may("list", "kube-system"));
        assert!(!["create", "update", "patch", "delete"].into_iter().any(|verb| may(verb, "kube-system")), "{account}");
    }
}
