apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, 10 s for calls, 25 s for what is on the wire and 5 s for traces.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bellwire
          image: bellwire
          envFrom:
            - secretRef: {name: bellwire-env}
          ports:
            - {name: http, containerPort: 8470}
          # It listens once it has read every opt-out.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Calls keep coming until the Service has dropped the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/bellwire, readOnly: true}
            - {name: keys, mountPath: /etc/bellwire-keys, readOnly: true}
            - {name: data, mountPath: /var/lib/bellwire}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: bellwire}
        - name: keys
          secret: {secretName: bellwire-keys, defaultMode: 0440}
        # Only a cache of what Kafka holds.
        - name: data
          emptyDir: {}
        - name: scratch
          emptyDir: {}
