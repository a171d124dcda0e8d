# The GPU's own taint is tolerated already. With s3.yaml, no shared volume is needed.
trainer:
  gpu: {enabled: true}
  nodeSelector: {nvidia.com/gpu.present: "true"}
  tolerations:
    - {key: dedicated, value: training, effect: NoSchedule}
store:
  volume: {accessMode: ReadWriteMany}
