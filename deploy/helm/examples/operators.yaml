# Needs the Prometheus Operator and KEDA in the cluster.
monitoring:
  labels: {release: kube-prometheus-stack}
  serviceMonitor: {enabled: true}
  prometheusRule: {enabled: true}
  dashboard: {enabled: true}
intake:
  autoscaling: {enabled: true}
trainer:
  autoscaling: {enabled: true}
