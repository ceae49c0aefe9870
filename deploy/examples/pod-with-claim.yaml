# Two slices of one GPU that has fp64, through Dynamic Resource Allocation.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-slices
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: devbroker-gpu
            count: 2
            selectors:
              - cel:
                  expression: >-
                    has(device.attributes["devbroker"].fp64) &&
                    device.capacity["devbroker"].memory.isGreaterThan(quantity("8Gi"))
      constraints:
        - matchAttribute: devbroker/device
---
apiVersion: v1
kind: Pod
metadata:
  name: with-claim
spec:
  restartPolicy: Never
  resourceClaims:
    - {name: gpu, resourceClaimTemplateName: two-slices}
  containers:
    - name: main
      image: IMAGE  # Any will do. This command needs devbroker's.
      command: [sh, -c, 'devbroker lease show "$DEVBROKER_LEASE"']
      resources:
        claims:
          - name: gpu
