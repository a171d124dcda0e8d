{{/* With any of our suffixes, it is valid as a Service's name. */}}
{{- define "streamagg.name" -}}
{{- $name := ternary .Release.Name (print "streamagg-" .Release.Name) (hasPrefix "streamagg" .Release.Name) -}}
{{- if gt (len $name) 48 -}}
{{- $name = printf "%s-%s" (trunc 41 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name | replace "." "-" -}}
{{- end }}

{{- define "streamagg.selector" -}}
app.kubernetes.io/name: streamagg
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "streamagg.labels" -}}
{{ include "streamagg.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ suffix). */}}
{{- define "streamagg.metadata" -}}
{{- $root := first . -}}
name: {{ include "streamagg.name" $root }}{{ with last . }}-{{ . }}{{ end }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "streamagg.labels" $root | nindent 2 }}
{{- end }}

{{/* The roles that use the store, with spaces between. */}}
{{- define "streamagg.storeRoles" -}}
aggregator trainer
{{- /* A gateway faces clients and can do without, so it gets the keys or the volume only on request. */}}
{{- if .Values.gateway.readStore }} gateway{{ end }}
{{- end }}

{{/* The roles that a ReadWriteOnce volume keeps on one node, with spaces between. */}}
{{- define "streamagg.oneNodeRoles" -}}
{{- if and (not .Values.store.url) (eq .Values.store.volume.accessMode "ReadWriteOnce") }}
{{- include "streamagg.storeRoles" . }}
{{- end }}
{{- end }}

{{/* Takes (list variable value), and gives nothing for an empty value. */}}
{{- define "streamagg.variable" -}}
{{- if last . }}
- name: {{ first . }}
  value: {{ last . | quote }}
{{- end }}
{{- end }}

{{/* Takes (list variable reference), and gives nothing for a reference with no name. */}}
{{- define "streamagg.secretVariable" -}}
{{- if (last .).name }}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {{ last . | toJson }}
{{- end }}
{{- end }}
