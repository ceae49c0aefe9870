apiVersion: v2
name: devbroker
description: Shares each node's GPUs and CPUs among pods, as slices
version: 0.1.0
appVersion: 0.1.0
