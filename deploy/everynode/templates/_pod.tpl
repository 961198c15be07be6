{{/* What the controller's pods and the uninstall hook's have in common. */}}

{{- define "everynode.podAnnotations" -}}
{{- /* Without this one, a Fargate profile that covers the namespace would claim the pod. */}}
{{- merge (dict "eks.amazonaws.com/compute-type" "ec2") (.Values.podAnnotations | default dict) | toYaml }}
{{- end }}

{{/* Takes two maps. The second one's fields replace the first one's, and `merge` would overlook a `false` among them. */}}
{{- define "everynode.overridden" -}}
{{- $result := first . }}
{{- range $field, $value := last . }}
{{- $result = kindIs "invalid" $value | ternary (omit $result $field) (set $result $field $value) }}
{{- end }}
{{- toYaml $result }}
{{- end }}

{{- define "everynode.podSecurityContext" -}}
{{- $given := .Values.podSecurityContext | default dict }}
{{- /* OpenShift assigns the user, and refuses a pod that names one outside the namespace's range. */}}
{{- if or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- range $id := list "runAsUser" "runAsGroup" }}
{{- if eq (int (get $given $id)) 65532 }}{{ $given = omit $given $id }}{{ end }}
{{- end }}
{{- end }}
{{- include "everynode.overridden" (list (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) $given) }}
{{- end }}

{{/* Node selector terms are alternatives, so our own requirements go into each of the user's. */}}
{{- define "everynode.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- if dig "avoidServerlessNodes" true .Values.AsMap }}
{{- $own := list
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet")) }}
{{- $nodes := $affinity.nodeAffinity | default dict }}
{{- $terms := ($nodes.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) }}
{{- range $terms }}{{ $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $own) }}{{ end }}
{{- $_ := set $nodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set $affinity "nodeAffinity" $nodes }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}

{{/* A NetworkPolicy's spec, but for its ingress rules. Takes root and selector. */}}
{{- define "everynode.networkPolicy" -}}
podSelector:
  matchLabels:
    {{- toYaml .selector | nindent 4 }}
policyTypes: [Ingress, Egress]
egress:
  {{- .root.Values.networkPolicy.egress | default (list dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "everynode.pod" -}}
enableServiceLinks: false
{{- $secrets := .Values.imagePullSecrets | default list }}
{{- range (.Values.global).imagePullSecrets }}
{{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end }}
{{- with uniq $secrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- if .Values.hostNetwork }}
hostNetwork: true
# The node's resolver, since the cluster's own needs the daemons that may be waiting for us.
dnsPolicy: Default
{{- end }}
securityContext:
  {{- include "everynode.podSecurityContext" . | nindent 2 }}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 2 }}
affinity:
  {{- include "everynode.affinity" . | nindent 2 }}
tolerations:
  {{- if dig "tolerateSystemNodes" true .Values.AsMap }}
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  {{- end }}
  # Only these pods can open a gate, so they must be able to pass it.
  {{- range prepend .Values.gate.taintKeys "startup-taint.cluster-autoscaler.kubernetes.io/everynode" | uniq }}
  - {key: {{ quote . }}, operator: Exists, effect: NoSchedule}
  {{- end }}
  # For a while only, so that a replica on a dead node is replaced.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
  {{- if .Values.hostNetwork }}
  # A node has these until its network plugin and the cloud's controller run.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  {{- end }}
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "everynode.container" -}}
{{- with .Values.image -}}
{{- $namesRegistry := regexMatch "^([^/]*[.:][^/]*|localhost)/" .repository -}}
image: "{{ if not $namesRegistry }}{{ with ($.Values.global).imageRegistry }}{{ . }}/{{ end }}{{ end }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - name: POD_NAME
    valueFrom:
      fieldRef: {fieldPath: metadata.name}
  {{- if .Values.apiServer.host }}
  - name: KUBERNETES_SERVICE_HOST
    value: {{ quote .Values.apiServer.host }}
  - name: KUBERNETES_SERVICE_PORT
    value: {{ quote .Values.apiServer.port }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  {{- $hardened := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
  {{- include "everynode.overridden" (list $hardened (.Values.securityContext | default dict)) | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
