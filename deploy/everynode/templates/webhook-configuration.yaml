{{- if include "everynode.isEnabled" . }}
{{- if include "everynode.ownsWebhook" . }}
{{- $name := include "everynode.name" . }}
{{- $issuer := .Values.webhook.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" $name }}
{{- /* A certificate that signs itself would change the caBundle at each renewal, before the pods have it. */}}
{{- range $suffix, $spec := dict "-self-signed" (dict "selfSigned" dict) "" (dict "ca" (dict "secretName" (printf "%s-ca" $name))) }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "everynode.labels" $ | nindent 4 }}
spec: {{ toJson $spec }}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "everynode.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: everynode CA
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "everynode.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [everynode-webhook.{{ .Release.Namespace }}.svc]
  usages: [digital signature, key encipherment, server auth]
  issuerRef: {{ toJson $issuer }}
---
{{- /* These do not know the policies, so they spare the call only for pods that no policy could name. */}}
{{- $ownedBy := "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind in %s)" }}
{{- $isOther := "object.metadata.?labels[?'app.kubernetes.io/name'].orValue('') != 'everynode'" }}
{{- $conditions := dict
  "daemon-pods" (printf $ownedBy "['DaemonSet']")
  "first-install" (printf $ownedBy "['DaemonSet']")
  "pod-sizes" (printf $ownedBy "['DaemonSet']")
  "pool-pods" (printf "%s && %s" $isOther (printf $ownedBy "['ReplicaSet', 'StatefulSet']"))
  "sidecar-pods" (printf "%s && !%s" $isOther (printf $ownedBy "['DaemonSet', 'Node']"))
  "probe" "request.dryRun == true" }}
{{- $names := list }}
{{- range include "everynode.hooks" . | fromYamlArray }}{{ $names = append $names .name }}{{ end }}
{{- range .Values.webhook.certManager.skipHooks }}
{{- if not (has . $names) }}
{{- fail (printf "webhook.certManager.skipHooks names %q, which is no hook. The hooks are %s." . (join ", " $names)) }}
{{- end }}
{{- end }}
{{- $hooks := list }}
{{- range include "everynode.hooks" . | fromYamlArray }}
{{- if and (has .controller $.Values.controllers) (not (has .name ($.Values.webhook.certManager.skipHooks | default list))) }}
{{- $hooks = append $hooks . }}
{{- end }}
{{- end }}
{{- $probe := dict "name" "probe" "group" "everynode.dev" "version" "v1alpha1" "resource" "*/status" "operations" (list "UPDATE") }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: 00-everynode
  labels:
    {{- include "everynode.labels" . | nindent 4 }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
    # Without it, AKS rewrites the selectors.
    admissions.enforcer/disabled: "true"
webhooks:
  {{- range $hook := append $hooks $probe }}
  - name: {{ .name }}.everynode.dev
    clientConfig:
      service: {namespace: {{ quote $.Release.Namespace }}, name: everynode-webhook, port: 443, path: /{{ .name }}}
    rules:
      - {apiGroups: [{{ quote .group }}], apiVersions: [{{ .version }}], resources: [{{ quote .resource }}], operations: {{ toJson .operations }}, scope: "*"}
    {{- with get $conditions .name }}
    # Named as the controller names it, so that it replaces that one when the chart takes over.
    matchConditions:
      - {name: {{ eq $hook.name "probe" | ternary "dry-run" "named-by-a-policy" }}, expression: {{ quote . }}}
    {{- end }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    matchPolicy: Equivalent
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
  {{- end }}
{{- end }}
{{- end }}
