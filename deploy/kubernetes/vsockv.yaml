# One enclave and its shim, on a node that runs AWS's Nitro Enclaves device plugin. The shim
# needs Kubernetes 1.29 or later.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vsockv
spec:
  # Each enclave has its own data and its own CA, so one Service cannot spread clients over two.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: vsockv
  template:
    metadata:
      labels:
        app: vsockv
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9379"
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would define VSOCKV_* variables.
      enableServiceLinks: false
      # More than the hook and then run-enclave may wait for a save.
      terminationGracePeriodSeconds: 330
      nodeSelector:
        aws-nitro-enclaves-k8s-dp: enabled
      securityContext:
        # A runtime's default profile may forbid AF_VSOCK, which both containers need.
        seccompProfile:
          type: Unconfined
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
      # As a sidecar, the shim is stopped only after the enclave, which saves through it.
      initContainers:
        - name: shim
          restartPolicy: Always
          image: vsockv-parent:0.1.0
          command: [/usr/local/bin/vsockv-shim]
          args:
            - --listen=tcp:0.0.0.0:6379
            - --upstream=vsock:16:6379
            - --metrics=tcp:0.0.0.0:9379
            - --dir=/var/lib/vsockv
            - --log-format=json
          ports:
            - {name: redis, containerPort: 6379}
            - {name: metrics, containerPort: 9379}
          # The shim gives the server two seconds to answer.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          # It asks only the shim. A slow enclave must not be restarted: its data would go.
          livenessProbe:
            httpGet: {path: /live, port: metrics}
            timeoutSeconds: 3
          resources:
            requests: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65534
          volumeMounts:
            - {name: data, mountPath: /var/lib/vsockv}
      containers:
        - name: enclave
          image: vsockv-parent:0.1.0  # your build of the Dockerfile beside this file
          command: [/usr/local/bin/run-enclave, /etc/vsockv/vsockv.eif]
          env:
            # No other enclave on the node may have this CID.
            - {name: VSOCKV_CID, value: "16"}
            - {name: VSOCKV_CPUS, value: "2"}
            - {name: VSOCKV_MEMORY_MIB, value: "2048"}
            - {name: VSOCKV_STOP_SECONDS, value: "60"}
          lifecycle:
            preStop:
              exec:
                command: [vsockv-shim, stop, "--upstream=vsock:16:6379", --timeout=240]
          resources:
            limits:
              aws.ec2.nitro/nitro_enclaves: "1"
              # Add this if the plugin runs with ENCLAVE_CPU_ADVERTISEMENT:
              # aws.ec2.nitro/nitro_enclaves_cpus: "2"
              hugepages-1Gi: 2Gi
              cpu: 250m
              memory: 256Mi
          volumeMounts:
            - {name: hugepages, mountPath: /dev/hugepages}
      volumes:
        - name: hugepages
          emptyDir: {medium: HugePages-1Gi}
        - name: data
          persistentVolumeClaim: {claimName: vsockv}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: vsockv
spec:
  accessModes: [ReadWriteOnce]
  resources:
    # Room for two snapshots and the log between them.
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: vsockv
spec:
  selector:
    app: vsockv
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
# A server that waits for `vsockv unlock` is not ready, so the Service above does not lead to it.
apiVersion: v1
kind: Service
metadata:
  name: vsockv-owner
spec:
  publishNotReadyAddresses: true
  selector:
    app: vsockv
  ports:
    - {name: redis, port: 6379, targetPort: redis}
