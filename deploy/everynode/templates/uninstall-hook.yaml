{{- if include "everynode.isEnabled" . }}
{{- /* `helm template` prints hooks like any other object, so that an apply would create them. It gets no answer to a lookup. */}}
{{- $isWanted := and .Values.uninstallHook.enabled (include "everynode.record" .) }}
{{- if and $isWanted (or .Values.uninstallHook.inTemplate (lookup "apps/v1" "DaemonSet" .Release.Namespace "")) }}
{{- $name := printf "%s-uninstall" (include "everynode.name" .) }}
{{- /* Not the controller's, or its Services and its disruption budget would count these pods. */}}
{{- $selector := dict "app.kubernetes.io/name" "everynode-uninstall" "app.kubernetes.io/instance" .Release.Name }}
{{- $when := .Values.uninstallHook.inTemplate | default false | ternary "post-delete" "pre-delete,post-delete" }}
{{- $access := dict "helm.sh/hook" $when "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "everynode.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $access | nindent 4 }}
{{- range $role, $namespace := dict "uninstall" "" "uninstall-certificate" .Release.Namespace }}
{{- $grant := dict "root" $ "suffix" $role "rules" (include (printf "everynode.rules.%s" $role) $) "account" $name "annotations" $access }}
{{- if $namespace }}
{{- include "everynode.grant" (set $grant "namespace" $namespace) }}
{{- else }}
{{- $confined := ($.Values.sidecar).namespaces }}
{{- /* Without its controller there are no sidecars' copies, unless they were abandoned. */}}
{{- if not (or $confined (has "sidecar" $.Values.controllers) $.Values.abandonPolicies) }}
{{- $confined = $.Values.rollout.namespaces | default (list $.Release.Namespace) }}
{{- end }}
{{- if $confined }}{{ $confined = concat $confined ($.Values.rollout.namespaces | default list) | uniq }}{{ end }}
{{- include "everynode.grantConfined" (set $grant "namespaces" $confined) }}
{{- end }}
{{- end }}
{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "everynode.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $access | nindent 4 }}
spec:
  {{- include "everynode.networkPolicy" (dict "root" . "selector" $selector) | nindent 2 }}
{{- end }}
{{- /*
The first Job is a trial, so that a pod which cannot run or read leaves the release in place. The second one writes, and
only once the controller's Deployment has gone.
*/}}
{{- $jobs := dict "pre-delete" (list "-trial" "--dry-run") "post-delete" (list "" (printf "--unless-deployed=%s" (include "everynode.name" .))) }}
{{- range $hook := splitList "," $when }}
{{- $job := get $jobs $hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name | trunc (int (sub 63 (len (first $job)))) }}{{ first $job }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "everynode.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $hook }}
    # One that fails stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- merge dict $selector ($.Values.podLabels | default dict) ($.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- include "everynode.podAnnotations" $ | nindent 8 }}
    spec:
      # It has no priority class, since the quota that GKE wants for one goes with the release.
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "everynode.pod" $ | nindent 6 }}
      containers:
        - name: everynode
          {{- include "everynode.container" $ | nindent 10 }}
          args:
            - uninstall
            - --delete-policies
            - --namespace={{ $.Release.Namespace }}
            - {{ last $job }}
{{- end }}
{{- end }}
{{- end }}
