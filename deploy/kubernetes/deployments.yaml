# every-deployment.yaml has the rest. Those with no `replicas` are KEDA's to scale.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "api"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: route
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: route}
  template:
    metadata:
      labels: {app.kubernetes.io/component: route}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "route"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deliver-ios
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: deliver-ios}
  template:
    metadata:
      labels: {app.kubernetes.io/component: deliver-ios}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "deliver:ios"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deliver-android
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: deliver-android}
  template:
    metadata:
      labels: {app.kubernetes.io/component: deliver-android}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "deliver:android"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deliver-mail
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: deliver-mail}
  template:
    metadata:
      labels: {app.kubernetes.io/component: deliver-mail}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "deliver:mail"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: record
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: record}
  template:
    metadata:
      labels: {app.kubernetes.io/component: record}
    spec:
      containers:
        - name: bellwire
          args: [serve, --roles, "callbacks,receipts,store"]
