# kubectl apply -k docker/kubernetes. docs/deployment.md lists the secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, nightly.yaml]
images:
  - name: causecast
    newName: registry.example.com/causecast
    newTag: 0.1.0
