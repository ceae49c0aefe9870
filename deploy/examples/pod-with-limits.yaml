# Two slices, through the device plugin. They are of one GPU if any has two free.
apiVersion: v1
kind: Pod
metadata:
  name: with-limits
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: IMAGE  # Any will do. This command needs devbroker's.
      command: [sh, -c, 'devbroker lease show "$DEVBROKER_LEASE"']
      resources:
        limits:
          devbroker/gpu: 2
