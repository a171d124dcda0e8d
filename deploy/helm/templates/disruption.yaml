{{- if .Values.disruptionBudget.enabled }}
{{- /* None for trainers: an evicted job is read again, and nothing live waits for it. */}}
{{- range $role := list "intake" "gateway" "aggregator" }}
{{- /* Pods that share one node can only leave it together, so a budget would block a drain. */}}
{{- if not (has $role (include "streamagg.oneNodeRoles" $ | splitList " ")) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "streamagg.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "streamagg.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
{{- end }}
{{- end }}
