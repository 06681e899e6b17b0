# Needs an adapter, such as prometheus-adapter, that serves vino_queue_depth as a pod metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vino
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: vino}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: vino_queue_depth}
        target: {type: AverageValue, averageValue: "16"}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
