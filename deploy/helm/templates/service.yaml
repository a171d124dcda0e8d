apiVersion: v1
kind: Service
metadata:
  {{- include "streamagg.metadata" (list $ "gateway") | nindent 2 }}
    app.kubernetes.io/component: gateway
  {{- with .Values.gateway.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "streamagg.selector" . | nindent 4 }}
    app.kubernetes.io/component: gateway
  ports:
    - {name: http, port: {{ .Values.gateway.service.port }}, targetPort: http}
