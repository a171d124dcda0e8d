{{- if .Values.disruptionBudget.enabled }}
{{- /* None for trainers: an evicted job is read again, and nothing live waits for it. */}}
{{- range $role := list "intake" "aggregator" "gateway" }}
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
