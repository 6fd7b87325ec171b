# iolens on every Linux node. docs/containers.md says how to build the image and how to ask.
apiVersion: v1
kind: Namespace
metadata:
  name: iolens
  labels:
    # The stricter levels allow neither host paths nor the host's processes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: iolens
  namespace: iolens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: iolens
  template:
    metadata:
      labels:
        app.kubernetes.io/name: iolens
      annotations:
        kubectl.kubernetes.io/default-container: daemon
        prometheus.io/scrape: "true"
        prometheus.io/port: "10105"
    spec:
      # To find stuck tasks. Without it the kernel shows the daemon only its own pod's.
      hostPID: true
      # Nothing here calls the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # It is wanted most on a node that is short of memory or disk.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        # The user and the group iolens. That group may use the socket.
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: daemon
          image: localhost/iolens:1.1.0
          command: [iolensd, --host-root, /host]
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - BPF        # load programs
                - PERFMON    # attach them, and let them read the kernel's memory
                - SYS_ADMIN  # hook filesystems that are modules, and create kprobes
                - SYSLOG     # read addresses in /proc/kallsyms, to tell what a call waited for
                - IPC_LOCK   # stay in memory, and so answer while the node's disk hangs
            # The runtimes' own profiles forbid the private mount of tracefs that kprobes need.
            appArmorProfile:
              type: Unconfined
            # The type of ordinary containers may not load BPF programs.
            seLinuxOptions:
              type: spc_t
          # The kernel charges the BPF maps to this container.
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 512Mi}
          startupProbe:
            exec:
              command: [iolens, status]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          # Patient, since a restart empties the daemon's memory just when the node is in trouble.
          livenessProbe:
            exec:
              command: [iolens, status]
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          volumeMounts:
            - {name: socket, mountPath: /run/iolens}
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true}
            # For `kubectl exec … iolens`, which reads the archive when asked about the past.
            - {name: archive, mountPath: /var/lib/iolens, readOnly: true}

        - name: recorder
          image: localhost/iolens:1.1.0
          command: [iolens, record, /var/lib/iolens]
          securityContext:
            # The kubelet makes the host's folder for root alone to write.
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            # The type of ordinary containers may not write the host's folders.
            seLinuxOptions:
              type: spc_t
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: socket, mountPath: /run/iolens, readOnly: true}
            - {name: archive, mountPath: /var/lib/iolens}

        - name: names
          image: localhost/iolens:1.1.0
          command: [iolens, name-pods, /var/log/pods]
          securityContext:
            # The folder is root's, and the daemon takes names from nobody else.
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            # The type of ordinary containers may not read the host's folders.
            seLinuxOptions:
              type: spc_t
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 32Mi}
          volumeMounts:
            - {name: socket, mountPath: /run/iolens, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}

        # The only one that listens on the network.
        - name: metrics
          image: localhost/iolens:1.1.0
          command: [iolens, web, --metrics-only, --listen, "0.0.0.0:10105"]
          ports:
            - {name: metrics, containerPort: 10105}
          securityContext:
            runAsUser: 65532
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 128Mi}
          readinessProbe:
            tcpSocket:
              port: metrics
          volumeMounts:
            - {name: socket, mountPath: /run/iolens, readOnly: true}

      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: proc
          hostPath: {path: /proc, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: archive
          hostPath: {path: /var/lib/iolens, type: DirectoryOrCreate}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
