# For a Prometheus that runs in the cluster without the Prometheus Operator. Merge this into its
# configuration, with rules.yaml beside it. It needs the right to list and watch pods.
rule_files: [rules.yaml]

scrape_configs:
  - job_name: mcp-operator
    # A server's series have that server's namespace, not the operator's.
    honor_labels: true
    kubernetes_sd_configs:
      - {role: pod, selectors: [{role: pod, label: "app.kubernetes.io/name in (mcp-operator, mcp-operator-sign-in)"}]}
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: admin}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}

  - job_name: mcp-adapters
    kubernetes_sd_configs:
      - {role: pod, selectors: [{role: pod, label: "mcp-operator.dev/role in (serving, trial, stand-in)"}]}
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: mcp-admin}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
      - {source_labels: [__meta_kubernetes_pod_label_mcp_operator_dev_server], target_label: server}
      - {source_labels: [__meta_kubernetes_pod_label_mcp_operator_dev_role], target_label: role}
      - {source_labels: [__meta_kubernetes_pod_annotation_mcp_operator_dev_canary], regex: "true", replacement: canary, target_label: role}
      # Any other trial pod serves nobody, and its failure is reported as a rollback.
      - {action: drop, source_labels: [role], regex: trial}
