//! The fields of workloads and pods, up to Kubernetes 1.37.

/// Each shape with its fields. `name:Shape` has a shape in turn, and `name:Shape[]` is a list of such.
pub(super) const TYPES: &[(&str, &str)] = &[
    ("DaemonSet", "apiVersion kind metadata:Meta spec:DaemonSetSpec status"),
    ("Deployment", "apiVersion kind metadata:Meta spec:DeploymentSpec status"),
    ("StatefulSet", "apiVersion kind metadata:Meta spec:StatefulSetSpec status"),
    ("Pod", "apiVersion kind metadata:Meta spec:PodSpec status"),
    ("PodDisruptionBudget", "apiVersion kind metadata:Meta spec:DisruptionSpec status"),
    ("DisruptionSpec", "selector:Selector minAvailable maxUnavailable unhealthyPodEvictionPolicy"),
    ("PriorityClass", "apiVersion kind metadata:Meta value globalDefault preemptionPolicy description"),
    (
        "Meta",
        "name namespace labels annotations generateName finalizers ownerReferences:Owner[] uid resourceVersion \
         managedFields:ManagedFields[] generation selfLink creationTimestamp deletionTimestamp \
         deletionGracePeriodSeconds",
    ),
    (
        "DaemonSetSpec",
        "selector:Selector template:Template updateStrategy:Strategy minReadySeconds revisionHistoryLimit",
    ),
    (
        "DeploymentSpec",
        "selector:Selector template:Template strategy:Strategy minReadySeconds revisionHistoryLimit replicas paused \
         progressDeadlineSeconds",
    ),
    (
        "StatefulSetSpec",
        "selector:Selector template:Template updateStrategy:OrderedStrategy minReadySeconds revisionHistoryLimit \
         replicas serviceName ordinals:Ordinals podManagementPolicy volumeClaimTemplates:Claim[] \
         persistentVolumeClaimRetentionPolicy:Retention",
    ),
    ("Strategy", "type rollingUpdate:Budgets"),
    ("Budgets", "maxUnavailable maxSurge"),
    ("OrderedStrategy", "type rollingUpdate:OrderedBudgets"),
    ("OrderedBudgets", "maxUnavailable partition"),
    ("Selector", "matchLabels matchExpressions:Expression[]"),
    ("Expression", "key operator values"),
    ("Template", "metadata:Meta spec:PodSpec"),
    (
        "PodSpec",
        "containers:Container[] initContainers:Container[] ephemeralContainers nodeSelector nodeName \
         affinity:Affinity tolerations:Toleration[] topologySpreadConstraints:Spread[] priorityClassName priority \
         preemptionPolicy schedulerName schedulingGates:Named[] schedulingGroup:SchedulingGroup runtimeClassName \
         serviceAccountName serviceAccount automountServiceAccountToken hostNetwork hostPID hostIPC hostUsers \
         dnsPolicy dnsConfig:Dns hostname hostnameOverride hostAliases:HostAlias[] subdomain setHostnameAsFQDN \
         restartPolicy activeDeadlineSeconds terminationGracePeriodSeconds resources:Resources \
         resourceClaims:PodClaim[] overhead os:Named volumes:Volume[] imagePullSecrets:Named[] \
         securityContext:PodSecurity shareProcessNamespace enableServiceLinks readinessGates:ReadinessGate[] \
         evictionResponders:Responder[] workloadRef",
    ),
    ("Toleration", "key operator value effect tolerationSeconds"),
    ("Affinity", "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity"),
    (
        "NodeAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution:NodeSelector \
         preferredDuringSchedulingIgnoredDuringExecution:NodePreference[]",
    ),
    ("NodeSelector", "nodeSelectorTerms:NodeTerm[]"),
    ("NodePreference", "weight preference:NodeTerm"),
    ("NodeTerm", "matchExpressions:Expression[] matchFields:Expression[]"),
    (
        "PodAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution:PodTerm[] \
         preferredDuringSchedulingIgnoredDuringExecution:PodPreference[]",
    ),
    ("PodPreference", "weight podAffinityTerm:PodTerm"),
    (
        "PodTerm",
        "labelSelector:Selector topologyKey namespaces namespaceSelector:Selector matchLabelKeys mismatchLabelKeys",
    ),
    (
        "Spread",
        "maxSkew topologyKey whenUnsatisfiable labelSelector:Selector matchLabelKeys minDomains nodeAffinityPolicy \
         nodeTaintsPolicy",
    ),
    (
        "Container",
        "name image imagePullPolicy command args workingDir env:Variable[] envFrom:Variables[] ports:Port[] \
         resources:Resources resizePolicy:Resize[] restartPolicy restartPolicyRules:RestartRule[] \
         volumeMounts:Mount[] volumeDevices:Device[] livenessProbe:Probe readinessProbe:Probe startupProbe:Probe \
         lifecycle:Lifecycle securityContext:ContainerSecurity stdin stdinOnce tty \
         terminationMessagePath terminationMessagePolicy",
    ),
    ("Resources", "requests limits claims:ContainerClaim[]"),
    ("Port", "name containerPort hostPort hostIP protocol"),
    ("Mount", "name mountPath readOnly recursiveReadOnly mountPropagation subPath subPathExpr bindMountOptions"),
    (
        "Probe",
        "exec:Exec httpGet:HttpGet tcpSocket:TcpSocket grpc:Grpc initialDelaySeconds periodSeconds timeoutSeconds \
         successThreshold failureThreshold terminationGracePeriodSeconds",
    ),
    (
        "PodSecurity",
        "runAsUser runAsGroup runAsNonRoot fsGroup fsGroupChangePolicy supplementalGroups supplementalGroupsPolicy \
         sysctls:NameValue[] seLinuxOptions:SeLinux seLinuxChangePolicy seccompProfile:Profile \
         appArmorProfile:Profile windowsOptions:Windows",
    ),
    (
        "ContainerSecurity",
        "privileged capabilities:Capabilities allowPrivilegeEscalation readOnlyRootFilesystem procMount runAsUser \
         runAsGroup runAsNonRoot seLinuxOptions:SeLinux seccompProfile:Profile appArmorProfile:Profile \
         windowsOptions:Windows",
    ),
];

/// The fields that not every release from 1.30 on has: the shape, the field, and its first and last minor release.
pub(super) const RECENT: &[(&str, &str, u32, u32)] = &[
    ("PodSecurity", "supplementalGroupsPolicy", 31, u32::MAX),
    ("PodSecurity", "seLinuxChangePolicy", 32, u32::MAX),
    ("PodSpec", "resources", 32, u32::MAX),
    ("PodSpec", "hostnameOverride", 34, u32::MAX),
    ("Container", "restartPolicyRules", 34, u32::MAX),
    ("PodSpec", "workloadRef", 35, 35),
    ("PodSpec", "schedulingGroup", 36, u32::MAX),
    ("PodSpec", "evictionResponders", 37, u32::MAX),
    ("Mount", "bindMountOptions", 37, u32::MAX),
];

/// The recent fields that a server drops unless a feature gate is on: the shape, the field, the gate, and the first minor
/// release in which it is on by default.
pub(super) const GATED: &[(&str, &str, &str, u32)] = &[
    ("PodSecurity", "supplementalGroupsPolicy", "SupplementalGroupsPolicy", 33),
    ("PodSecurity", "seLinuxChangePolicy", "SELinuxChangePolicy", 33),
    ("PodSpec", "resources", "PodLevelResources", 34),
    ("PodSpec", "hostnameOverride", "HostnameOverride", 35),
    ("Container", "restartPolicyRules", "ContainerRestartRules", 35),
    ("VariableSource", "fileKeyRef", "EnvFiles", 35),
    ("Volume", "image", "ImageVolume", 35),
];

/// What people write, and the field that they mean, where the spelling does not tell.
pub(super) const SYNONYMS: &[(&str, &str)] = &[
    ("strategy", "updateStrategy"),
    ("updateStrategy", "strategy"),
    ("rolloutStrategy", "updateStrategy"),
    ("priorityClass", "priorityClassName"),
    ("runtimeClass", "runtimeClassName"),
    ("scheduler", "schedulerName"),
    ("taints", "tolerations"),
    ("tolerate", "tolerations"),
    ("nodeLabels", "nodeSelector"),
    ("selector", "nodeSelector"),
    ("selector", "labelSelector"),
    ("nodeSelector", "nodeSelectorTerms"),
    ("labels", "matchLabels"),
    ("antiAffinity", "podAntiAffinity"),
    ("nodeAntiAffinity", "nodeAffinity"),
    ("topologySpread", "topologySpreadConstraints"),
    ("required", "requiredDuringSchedulingIgnoredDuringExecution"),
    ("requiredDuringScheduling", "requiredDuringSchedulingIgnoredDuringExecution"),
    ("requiredDuringSchedulingRequiredDuringExecution", "requiredDuringSchedulingIgnoredDuringExecution"),
    ("preferred", "preferredDuringSchedulingIgnoredDuringExecution"),
    ("preferredDuringScheduling", "preferredDuringSchedulingIgnoredDuringExecution"),
    ("hostNetworking", "hostNetwork"),
    ("port", "containerPort"),
    ("name", "secretName"),
    ("name", "claimName"),
    ("headers", "httpHeaders"),
];

/// The shape, its fields that have no counterpart there, the cause and the fix.
pub(super) const MISCONCEPTIONS: &[(&str, &str, &str, &str)] = &[
    (
        "DaemonSetSpec",
        "replicas",
        "a DaemonSet has no replicas, since it runs one pod on each eligible node",
        "Remove it. Choose the nodes with a nodeSelector, or use a Deployment.",
    ),
    (
        "DaemonSetSpec",
        "paused progressDeadlineSeconds",
        "only a Deployment has this field",
        "Remove it. A GuardedRollout can pause a DaemonSet's update, and give it a deadline.",
    ),
    (
        "DaemonSetSpec",
        "serviceName podManagementPolicy volumeClaimTemplates",
        "only a StatefulSet has this field",
        "Remove it.",
    ),
    ("Budgets", "partition", "only a StatefulSet has this field", "Remove it."),
    (
        "Resources",
        "cpu memory ephemeral-storage",
        "an amount is either a request or a limit",
        "Move it under requests or limits.",
    ),
    (
        "NodeTerm",
        "matchLabels",
        "node affinity has no matchLabels",
        "Write each label under matchExpressions, with operator In.",
    ),
];
