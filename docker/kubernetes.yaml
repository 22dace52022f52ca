# The daemon, its Service, and a volume for its jobs. docs/deploying.md says how to start it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: into
  labels: &labels
    app.kubernetes.io/name: into
spec:
  # Jobs and workspaces belong to one daemon, and only one at a time can use the state's folder.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Or the Service would set variables that start with INTO_, as the daemon's settings do.
      enableServiceLinks: false
      # 20 seconds to drain, and 60 for a commit that has begun.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: intod
          image: into:0.1.0
          ports:
            - {name: http, containerPort: 8642}
          env:
            - {name: INTO_TOKEN_FILE, value: /etc/into/token}
            # The defaults go by the node's cores and by a large disk, not by what this pod has.
            - {name: INTO_MAX_RUNNING, value: "4"}
            - {name: INTO_MAX_JOBS, value: "2"}
            - {name: INTO_MAX_MEMORY, value: 256M}
            - {name: INTO_MAX_UPLOAD, value: 4G}
            - {name: INTO_MAX_SPOOL, value: 16G}
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 20Gi}
            limits: {memory: 4Gi}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: token, mountPath: /etc/into, readOnly: true}
            - {name: state, mountPath: /var/lib/into}
            - {name: spool, mountPath: /var/spool/into}
      volumes:
        - name: token
          secret: {secretName: into, defaultMode: 0440}
        - name: state
          persistentVolumeClaim: {claimName: into}
        - name: spool
          emptyDir: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: into
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: into
spec:
  selector:
    app.kubernetes.io/name: into
  ports:
    - {name: http, port: 8642, targetPort: http}
