{{- $monitoring := .Values.monitoring }}
{{- $name := include "streamagg.name" . }}
{{- if $monitoring.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "streamagg.metadata" (list $ "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a pod that is restoring or halted matters most
  selector: {{- include "streamagg.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "streamagg.metadata" (list $ "") | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "streamagg.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      interval: {{ $monitoring.serviceMonitor.interval }}
      relabelings:
        # With the namespace in it, `job` alone tells one release from another.
        - {action: replace, targetLabel: job, replacement: {{ printf "%s/%s" .Release.Namespace $name | quote }}}
{{- end }}

{{- if $monitoring.prometheusRule.enabled }}
{{- $job := printf "job=\"%s/%s\"" .Release.Namespace $name }}
{{- $group := .Files.Get "files/alerts.yml" | replace "job=\"streamagg\"" $job | fromYaml | dig "groups" list | first }}
{{- $rules := list }}
{{- $unknown := $monitoring.prometheusRule.without }}
{{- range $group.rules }}
{{- if not (has .alert $monitoring.prometheusRule.without) }}{{ $rules = append $rules . }}{{ end }}
{{- $unknown = without $unknown .alert }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "monitoring.prometheusRule.without: there is no alert %s" (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "streamagg.metadata" (list $ "") | nindent 2 }}
    {{- with $monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "streamagg.metadata" (list $ "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  streamagg.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
