# Splits one backlog over four pods, which push verified commits to one branch. Replace the image, the
# repository and the branch; docs/nightly.md says what the image and the secret hold.
apiVersion: batch/v1
kind: Job
metadata:
  name: agentic-loop
spec:
  completionMode: Indexed
  # SHARDS below must be the same number.
  completions: 4
  parallelism: 4
  # A retry has a budget of its own, so a shard may spend three times its --max-cost.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      # A pod that is evicted starts again from the branch, with a fresh budget.
      - action: Ignore
        onPodConditions:
          - { type: DisruptionTarget, status: "True" }
      # Red gates, bad input and a missing login do not get better with another try.
      - action: FailIndex
        onExitCodes: { containerName: shard, operator: In, values: [1, 2, 3] }
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      # claude refuses to work with full permissions as root.
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000 }
      containers:
        - name: shard
          image: registry.example.com/your-project-agent:latest
          workingDir: /work
          envFrom:
            - secretRef: { name: agentic-loop }
          env:
            - { name: REPOSITORY, value: "https://git.example.com/you/project.git" }
            - { name: BRANCH, value: agents }
            - { name: SHARDS, value: "4" }
            - { name: HOME, value: /work }
          command:
            - bash
            - -euc
            - |
              git config --global user.name agentic-loop
              git config --global user.email agentic-loop@example.com
              git config --global credential.helper '!f() { echo username=git; echo "password=$GIT_TOKEN"; }; f'
              git clone --branch "$BRANCH" "$REPOSITORY" project
              cd project
              # Kubernetes counts from 0, and shards from 1.
              agentic-loop run --yes --no-sandbox --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS" \
                --max-iterations 1 --max-cost 10 --max-duration 8h &
              loop=$!
              trap 'kill "$loop"; wait "$loop" || true' TERM
              status=0
              wait "$loop" || status=$?
              # Parked work would otherwise vanish with this pod.
              if [ -n "$(git for-each-ref refs/agentic-loop/)" ]; then
                git push origin 'refs/agentic-loop/*:refs/agentic-loop/*' || true
              fi
              exit "$status"
          resources:
            requests: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: work, mountPath: /work }
      volumes:
        - { name: work, emptyDir: {} }
