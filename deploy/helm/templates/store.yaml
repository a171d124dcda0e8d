{{- if not (or .Values.store.url .Values.store.volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "streamagg.metadata" (list $ "store") | nindent 2 }}
spec:
  accessModes: [{{ .Values.store.volume.accessMode }}]
  {{- with .Values.store.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.store.volume.size | quote }}
{{- end }}
